import pytest

from narrowproof.constructions import InputError
from narrowproof.constructions.crasp.word_files import add_labels, read_words
from narrowproof.constructions.crasp.words import Tokeniser


@pytest.fixture
def read(tmp_path):
    def read(words, labels=None, alphabet="ab"):
        (tmp_path / "words").write_bytes(words.encode("utf-8-sig"))
        entries = read_words(tmp_path / "words", Tokeniser(alphabet))
        if labels is not None:
            (tmp_path / "labels").write_bytes(labels.encode())
            entries = add_labels(entries, tmp_path / "labels")
        return [(" ".join(entry.tokens), entry.label) for entry in entries]

    return read


def test_plain_words(read):
    assert read("ab\r\n\r\n// note\r\nb\u00a0a\t // more\r\n“a b”") == [(w, None) for w in ("a b", "", "b a", "a b")]


@pytest.mark.parametrize(
    "text",
    [
        "+,ab\n-,\n-,b\n",
        "// data\n\n+ , a b // first\n- ,\n\n−,b",
        'label,word\r\n"+","ab"\r\n"-",""\r\n,\r\n"-","b"\r\n',
        "1;ab\n0;\nFALSE;b\n",
    ],
)
def test_labelled_words(read, text):
    assert read(text) == [("a b", True), ("", False), ("b", False)]


@pytest.mark.parametrize("labels", ["1\n0\n0\n", "label\r\n1 // yes\r\n0\r\n0\r\n\r\n", "1, 0, 0"])
def test_a_second_file_of_labels(read, labels):
    assert read("ab\n\n// skipped\nb\n", labels) == [("a b", True), ("", False), ("b", False)]


def test_tokens_win_over_labels_comments_and_quotes(read):
    assert read("+,-\n-,", alphabet="+-,") == [("+ , -", None), ("- ,", None)]
    assert read("+,-\n-,", alphabet="+-") == [("-", True), ("", False)]
    assert read('a//a\n"a"', alphabet='a/"') == [("a / / a", None), ('" a "', None)]


@pytest.mark.parametrize(
    ("words", "labels", "cause"),
    [
        ("ab\nac", None, "words:2: unknown token 'c' at position 2"),
        ("+,ab\n-,ac", None, "words:2: unknown token 'c' at position 2"),
        ("+,ab\nab", None, "words:2: has no label, but line 1 has one"),
        ("ab\n+,ab", None, "words:2: unknown token .*write every line as"),
        ("ab,+", None, "words:1: unknown token .*write every line as"),
        ("ab\n\n", "1", r"1 labels for 2 words.*empty word \(1 here\)"),
        ("ab", "1\n0", "2 labels for 1 words"),
        ("ab\nb", "1\n2", "labels:2: '2' is no label"),
        ("+,ab", "1", "labels already"),
    ],
)
def test_errors(read, words, labels, cause):
    with pytest.raises(InputError, match=cause):
        read(words, labels)
