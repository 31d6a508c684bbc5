"""`narrowproof.verify.testing`: what its strategies draw, and what its assertion passes and fails."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from narrowproof.constructions import (
    PAPER_EMBEDDING,
    Architecture,
    InputError,
    Sizes,
    Transformer,
    accepts,
    compile_program,
    forward,
    load_construction,
    parse_construction,
    sample_student,
    tight_embedding,
)
from narrowproof.constructions.blocks.admission import misfit
from narrowproof.constructions.blocks.sampler import broken_pin
from narrowproof.constructions.crasp.program import Op
from narrowproof.verify.testing import (
    StreamMismatchError,
    admitted_sizes,
    assert_streams_match,
    pairs,
    programs,
    sizes,
    students,
    teachers,
    words,
)
from support.models import edited, random_model
from support.patterns import GALLERY

FILES = {path.stem: load_construction(path) for path in GALLERY}
LEMMA = FILES["lemma-b2"].construction
FIRST = settings(phases=[Phase.generate], max_examples=200)  # without shrinking
MODES = pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])


def variant(name, *changes):
    text = FILES[name].text
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return parse_construction(text).construction


def fails(teacher, student, word, *construction, **options):
    try:
        assert_streams_match(teacher, student, word, *construction, **options)
    except StreamMismatchError as error:
        return error
    return None


@MODES
@pytest.mark.parametrize("name", [name for name, file in FILES.items() if file.expect == "proved"])
@settings(max_examples=5)
@given(st.data())
def test_the_students_of_a_right_construction_pass(name, exact, data):
    construction = FILES[name].construction
    teacher, student = data.draw(pairs(construction, positions=True, exact=exact, max_size=2))
    assert (misfit(construction, teacher, student.sizes), broken_pin(construction, teacher, student)) == (None, None)
    assert_streams_match(teacher, student, data.draw(words("ab", min_len=1, max_len=2)), construction, exact=exact)


@MODES
@pytest.mark.parametrize("name", [name for name, file in FILES.items() if file.expect == "refuted"])
def test_a_wrong_construction_fails_and_is_blamed(name, exact):
    construction = FILES[name].construction
    drawn = pairs(construction, exact=exact, max_size=2)
    pair = find(drawn, lambda pair: fails(*pair, "a", construction, exact=exact), settings=FIRST)
    assert "the construction is at fault" in str(fails(*pair, "a", construction, exact=exact))


@settings(max_examples=10)
@given(programs(periodic=True, local=True, max_statements=4), st.data())
def test_the_tight_embedding_keeps_the_answer_of_any_program(program, data):
    teacher = compile_program(program, 8).teacher
    construction = tight_embedding(teacher, data.draw(sizes(at_least=teacher.sizes)))
    student = data.draw(students(construction, teacher, exact=True, max_size=1))
    word = data.draw(words(program.alphabet, max_len=3))
    assert_streams_match(teacher, student, word, construction, exact=True)
    assert forward(student, word).accepted == accepts(program, word)


@pytest.mark.parametrize(("option", "op"), [("periodic", Op.PERIODIC), ("local", Op.PREVIOUS)])
def test_programs_see_positions_when_asked(option, op):
    def ops(program):
        return {program.nodes[index].op for index in program.needed()}

    assert {Op.PERIODIC, Op.PREVIOUS} & ops(
        find(programs(**{option: True}), lambda p: op in ops(p), settings=FIRST)
    ) == {op}


@settings(max_examples=15)
@given(programs(max_tokens=2, max_statements=30))
def test_plain_programs_keep_to_their_limits(program):
    assert len(program.alphabet) <= 2 and len(program.variables) <= 30
    assert not {Op.PERIODIC, Op.PREVIOUS} & {node.op for node in program.nodes}


@settings(max_examples=15)
@given(admitted_sizes(replace(LEMMA, assume=("d == h * d_k", "d_k > d_k_star", "d_ff_star >= 100")), exact=True))
def test_sizes_meet_the_assumptions_and_make_roots_rational(both):
    teacher, student = both
    assert student.width == student.heads * student.d_k and student.d_ff >= teacher.d_ff >= 100
    assert student.d_k / teacher.d_k in (4, 9)


@pytest.mark.parametrize(
    "construction",
    [
        variant(
            "expand-values", ('V = [["teacher"', 'V = [["teacher / 3"'), ('O = [["teacher"', 'O = [["3 * teacher"')
        ),
        variant("expand-stream", ("[architecture]", 'assume = ["d == 9", "d_star == 4", "L == 1"]\n[architecture]')),
    ],
    ids=["a third", "a root of 4/9 under a norm"],
)
@settings(max_examples=8)
@given(st.data())
def test_exact_mode_has_factors_that_are_no_power_of_two(construction, data):
    teacher = data.draw(teachers(construction, exact=True, max_size=2))
    student = data.draw(students(construction, teacher, exact=True, max_size=1))
    assert_streams_match(teacher, student, "a", construction, exact=True)


def test_a_rounded_pin_is_refused_in_exact_mode_and_passes_in_floats():
    teacher = random_model(Sizes(2, 1, 1, 1, 2))
    student = sample_student(LEMMA, teacher, Sizes(3, 1, 2, 2, 3))
    assert_streams_match(teacher, student, "ab", LEMMA)
    with pytest.raises(InputError, match=r"sqrt.* in layers.0.W_Q is rounded"):
        assert_streams_match(teacher, student, "ab", LEMMA, exact=True)


def test_exact_mode_sees_what_the_tolerance_hides_and_the_message_names_the_broken_pin():
    teacher = random_model(Sizes(2, 1, 1, 1, 2))
    student = edited(sample_student(LEMMA, teacher, Sizes(3, 1, 2, 4, 3)), "layers.0.b_2", 2, 1e-30)
    assert fails(teacher, student, "ab", LEMMA) is None
    error = fails(teacher, student, "ab", LEMMA, exact=True)
    found = error.difference
    assert (found.sublayer, found.block, found.gap, error.word) == ("MLP", 1, 1e-30, ("a", "b"))
    assert "its layers.0.b_2 is not what is pinned" in str(error)
    assert ["2", "b", "0", "0", "1e-30", "1e-30"] in [line.split() for line in str(error).splitlines()]


@MODES
def test_a_pair_without_a_construction(exact):
    teacher = random_model(Sizes(2, 2, 1, 2, 2), zero="W_Q")
    student = sample_student(PAPER_EMBEDDING, teacher, Sizes(3, 3, 2, 3, 3))
    assert fails(teacher, student, "ab", exact=exact) is None
    for name, index, place in [
        ("embed", (0, 1), (None, "embedding")),
        ("layers.1.W_O", (0, 0), (1, "attention")),
        ("layers.2.b_2", 0, (2, "MLP")),
        ("readout.b", 0, (None, "readout")),
    ]:
        found = fails(teacher, edited(student, name, index, 5), "ab", exact=exact).difference
        assert (found.layer, found.sublayer) == place
    assert fails(teacher, edited(student, "readout.b", 0, 5), "ab", exact=exact, readout=False) is None


def test_the_teacher_may_lie_in_other_channels_and_layers():
    teacher = random_model(Sizes(2, 1, 1, 1, 3))
    flips = {"W_Q": 1, "W_K": 1, "W_V": 1, "W_O": 1, "W_1": 0, "b_1": (), "W_2": 1, "b_2": 0}
    tensors = {f"layers.1.{name}": np.flip(tensor, flips[name]) for name, tensor in teacher.layer(0).items()}
    tensors |= {f"layers.0.{name}": 0 * tensor for name, tensor in teacher.layer(0).items()}
    tensors |= {name: np.flip(teacher.tensors[name], -1) for name in ("embed", "readout.w", "readout.b")}
    student = Transformer(teacher.alphabet, tensors)
    assert fails(teacher, student, "ab", channels=[1, 0], layers=[1], exact=True) is None
    assert fails(teacher, student, "ab", layers=[1]) and fails(teacher, student, "ab", channels=[1, 0])


def test_the_tolerance_is_relative_to_the_stream():
    teacher = edited(random_model(Sizes(2, 1, 1, 1, 2), zero="W_Q"), "layers.0.b_2", 0, 1e6)
    student = edited(teacher, "layers.0.b_2", 0, 1e6 + 1e-4)
    assert fails(teacher, student, "a") is None
    assert fails(teacher, student, "a", tolerance=1e-11).difference.gap == pytest.approx(1e-4, rel=1e-4)


def test_rounding_that_a_norm_blows_up_is_no_difference():
    zero = edited(random_model(Sizes(1, 1, 1, 1, 1)), "embed", -1, 0)
    teacher, student = (
        Transformer(zero.alphabet, model.tensors, Architecture(norm="rms"))
        for model in (zero, edited(zero, "embed", -1, 1e-17))
    )
    with pytest.raises(InputError, match="divides by almost 0"):
        assert_streams_match(teacher, student, "")


SMALL, LARGE = random_model(Sizes(2, 1, 1, 1, 1)), random_model(Sizes(3, 2, 1, 1, 1))
PLACED = Transformer(SMALL.alphabet, {**SMALL.tensors, "positions": np.ones((2, 2))})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: words([]), "one or more tokens"),
        (lambda: words("ab", min_len=3, max_len=2), "max_len=2"),
        (lambda: programs(max_statements=0), "max_statements=0"),
        (lambda: pairs(FILES["lemma-b2"]), "must be a Construction"),
        (lambda: pairs(replace(LEMMA, assume=("d < d_star",))), "no sizes meet"),
        (lambda: pairs(replace(LEMMA, assume=("d_k == 2 * d_k_star",)), exact=True), "exact=False"),
        (lambda: teachers(LEMMA, architecture=Architecture()), "its own architecture"),
        (lambda: students(LEMMA, LARGE), "more layers"),
        (lambda: assert_streams_match(LARGE, SMALL, "a"), "the teacher comes first"),
        (lambda: assert_streams_match(SMALL, LARGE, "a", channels=[1, 1]), "2 different indices"),
        (lambda: assert_streams_match(SMALL, SMALL, "a", LEMMA, layers=[0]), "give it, or else"),
        (lambda: assert_streams_match(SMALL, PLACED, "a", LEMMA), "rows of positions"),
        (lambda: assert_streams_match(SMALL, SMALL, "a", tolerance=float("nan")), "finite number"),
        (lambda: assert_streams_match(SMALL, SMALL, "a", tolerance=0.1, exact=True), "no tolerance"),
        (lambda: assert_streams_match(SMALL, edited(SMALL, "embed", 0, np.nan), "a"), "NaN"),
        (lambda: assert_streams_match(SMALL, random_model(SMALL.sizes, alphabet=("b", "a")), "a"), "alphabets differ"),
        (lambda: assert_streams_match(SMALL, SMALL, "a", FILES["theorem-b1"].construction), "assumes zeros"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
