from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from narrowproof.constructions import (
    PAPER_EMBEDDING,
    ForwardOverflowError,
    InputError,
    Sizes,
    compile_program,
    forward,
    load_program,
    parse,
    sample_student,
    student_sizes,
    weight_set,
)
from support.models import larger_sizes, random_model, small_sizes
from support.programs import programs

free_values = st.lists(st.floats(-3, 3), min_size=1, max_size=5)


def with_block(construction, where, entry):
    return construction.with_block(next(block for block in construction.blocks() if block[:5] == where), entry)


def assert_keeps_the_stream(teacher, data):
    sizes = data.draw(larger_sizes(teacher.sizes))
    seed, values = data.draw(st.integers(0, 99)), data.draw(free_values)
    student = sample_student(PAPER_EMBEDDING, teacher, sizes, seed=seed, values=values)
    word = data.draw(st.lists(st.sampled_from(teacher.alphabet), max_size=10))
    ours, theirs = forward(student, word), forward(teacher, word)
    for stage, stream in enumerate(ours.streams):
        kept, spare = np.split(stream, [teacher.sizes.width], axis=1)
        np.testing.assert_allclose(kept, theirs.streams[min(stage, 2 * teacher.sizes.layers)], atol=1e-6)
        assert stage > 2 * teacher.sizes.layers or not spare.any()
    np.testing.assert_allclose(ours.readout, theirs.readout, atol=1e-6)


@given(programs, st.data())
def test_students_keep_a_compiled_teachers_stream(generated, data):
    assert_keeps_the_stream(compile_program(parse(generated.text), 10).teacher, data)


@given(small_sizes, st.integers(0, 99), st.data())
def test_students_keep_any_uniform_teachers_stream(sizes, seed, data):
    assert_keeps_the_stream(random_model(sizes, seed, zero="W_Q"), data)


def test_free_weights_are_small_members_of_the_set_unless_told_otherwise():
    teacher = compile_program(load_program("dyck1")).teacher
    sizes, members = student_sizes(teacher.sizes, width=64, layers=24), weight_set(PAPER_EMBEDDING, teacher)
    student = sample_student(PAPER_EMBEDDING, teacher, sizes)
    assert set(student.tensors["layers.5.W_Q"].flat) == {value for value in members if abs(value) <= 1}
    assert forward(student, "()").accepted
    with pytest.raises(ForwardOverflowError):
        forward(sample_student(PAPER_EMBEDDING, teacher, sizes, values=members), "()")


def test_default_sizes_grow_and_given_ones_do_not():
    assert student_sizes(Sizes(8, 2, 1, 2, 4), heads=4) == Sizes(512, 12, 4, 128, 512)
    assert student_sizes(Sizes(600, 20, 1, 400, 900), heads=2) == Sizes(600, 20, 2, 400, 900)
    with pytest.raises(InputError, match="fits with --width 8 --d-ff 4"):
        student_sizes(Sizes(8, 2, 1, 2, 4), width=7, layers=2, d_ff=3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: with_block(c, (0, "weights", "W_1", 1, 0), "teacher"), "no weights"),
        (lambda c: with_block(c, (0, "extra_heads", "W_Q", 0, 0), "teacher"), "no weights"),
        (lambda c: with_block(c, (1, "weights", "W_Q", 0, 0), "teacher"), "no weights"),
        (lambda c: with_block(c, (0, "weights", "W_1", 0, 0), "one"), "'one' is not known"),
        (lambda c: c.with_group(0, weights={"W_1": [["zero"]]}), "2 × 2"),
        (lambda c: c.with_group(0, extra_heads={"W_1": []}), "not one of"),
        (lambda c: c.with_group(0, after=("free", "zero")), "promises nothing"),
        (lambda c: c.with_group(0, reference="other"), "reference"),
        (lambda c: replace(c, groups=c.groups[1:]), "teacher layers"),
    ],
)
def test_malformed_constructions(change, cause):
    with pytest.raises(InputError, match=cause):
        change(PAPER_EMBEDDING)
