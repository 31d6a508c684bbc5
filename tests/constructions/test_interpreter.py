import pytest
from hypothesis import given
from hypothesis import strategies as st

from narrowproof.constructions import BUILTINS, InputError, accepts, load_program, parse, trace
from narrowproof.constructions.crasp.words import read_words, split_word
from support.languages import LANGUAGES, short_words
from support.programs import programs


def test_every_builtin_has_an_independent_definition():
    assert set(BUILTINS) <= set(LANGUAGES)


@pytest.mark.parametrize("name", LANGUAGES)
def test_builtin_recognises_its_language(name):
    program = load_program(name)
    words = short_words(program.alphabet, 5000)
    expected = [word for word in words if LANGUAGES[name](word)]
    assert 0 < len(expected) < len(words)
    assert [word for word in words if accepts(program, word)] == expected


def test_dyck1_has_the_seven_operations_of_algorithm_1():
    program = load_program("dyck1")
    assert (program.operations, len(program.variables), program.alphabet) == (7, 7, ("(", ")"))


@given(programs, st.data())
def test_interpreter_equals_the_plain_evaluator(generated, data):
    word = data.draw(st.text(generated.alphabet, max_size=12))
    assert trace(parse(generated.text), word) == generated.trace(word)


def test_bos_is_no_token_and_is_never_counted():
    program = parse('other = !"a"\nothers = #other\nall = #true\nok = other')
    assert trace(program, "a") == {"other": [True, False], "others": [0, 0], "all": [0, 1], "ok": [True, False]}
    assert accepts(program, "")


def test_counts_past_int64_do_not_wrap():
    program = parse(f'big = {10**18} * #"a"\nok = big > 0')
    assert trace(program, "a" * 10)["big"][-1] == 10**19


@pytest.mark.parametrize(
    ("word", "alphabet", "tokens"),
    [
        ("ab a", "ab", ("a", "b", "a")),
        (" ", "ab", ()),
        ("ab <eos>", ["a", "b", "<eos>"], ("a", "b", "<eos>")),
        ("ab a", ["a", "b", "ab"], ("ab", "a")),
        (["ab", "a"], ["a", "ab"], ("ab", "a")),
    ],
)
def test_split_word(word, alphabet, tokens):
    assert split_word(word, alphabet) == tokens


def test_unknown_and_ambiguous_tokens():
    with pytest.raises(InputError, match="'x' at position 3"):
        split_word("abx", "ab")
    with pytest.raises(InputError, match="separate tokens with spaces"):
        split_word("aba", ["a", "b", "ab"])


def test_word_files(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("ab\r\n\r\n// note\r\nb a \r\n".encode("utf-8-sig"))
    assert read_words(path, "ab") == ["ab", "", "b a"]
    with pytest.raises(InputError, match=r"words\.txt:1: unknown token 'b'"):
        read_words(path, "a")
