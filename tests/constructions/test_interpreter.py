import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from narrowproof.constructions import BUILTINS, InputError, accepts, load_program, parse, trace
from narrowproof.constructions.crasp import interpreter
from narrowproof.constructions.crasp.words import split_word
from support.languages import LANGUAGES, short_words
from support.programs import programs, telling_program


def test_every_builtin_has_an_independent_definition():
    assert set(BUILTINS) <= set(LANGUAGES)


@pytest.mark.parametrize("name", LANGUAGES)
def test_builtin_recognises_its_language(name):
    program = load_program(name)
    words = short_words(program.alphabet, 5000)
    expected = {word for word in words if LANGUAGES[name](word)}
    assert 0 < len(expected) < len(words)
    assert interpreter.accepts_each(program, words) == [word in expected for word in words]


def test_dyck1_has_the_seven_operations_of_algorithm_1():
    program = load_program("dyck1")
    assert (program.operations, len(program.variables), program.alphabet) == (7, 7, ("(", ")"))


@given(programs, st.data())
def test_interpreter_equals_the_plain_evaluator(generated, data):
    word = data.draw(st.text(generated.alphabet, max_size=12))
    assert trace(parse(generated.text), word) == generated.trace(word)


@pytest.mark.parametrize("seed", range(10))
def test_batches_equal_the_plain_evaluator(seed, monkeypatch):
    monkeypatch.setattr(interpreter, "_BATCH_VALUES", 2_000)  # so that words of one length fill several batches
    rng = random.Random(seed)
    generated = telling_program(rng, "crasp", positions=True)
    words = [rng.choices(generated.alphabet, k=rng.randrange(8)) for _ in range(60)]
    written = [rng.choice([list, "".join, "".join, " ".join])(word) for word in words]
    assert interpreter.accepts_each(parse(generated.text), written) == [generated.answers(word)[-1] for word in words]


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
        ("e\u0301a", "a\u00e9", ("\u00e9", "a")),
        ("\u00e9a", ["a", "e\u0301"], ("e\u0301", "a")),
        (["\u00e9"], ["e\u0301"], ("e\u0301",)),
        ("\u00e9 e\u0301", ["e\u0301", "\u00e9"], ("\u00e9", "e\u0301")),
    ],
)
def test_split_word(word, alphabet, tokens):
    assert split_word(word, alphabet) == tokens


def test_unknown_and_ambiguous_tokens():
    with pytest.raises(InputError, match="'x' at position 3"):
        split_word("abx", "ab")
    with pytest.raises(InputError, match="separate tokens with spaces"):
        split_word("aba", ["a", "b", "ab"])
