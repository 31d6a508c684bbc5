import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from narrowproof.constructions import PAPER_EMBEDDING, Sizes, forward, sample_student
from narrowproof.verify.kernel import overall
from narrowproof.verify.student import algebra
from narrowproof.verify.student.proof import prove_student
from support.damage import verdicts
from support.models import blocks, random_model, with_block, with_group

PINS = [where for where, fill in blocks(PAPER_EMBEDDING) if fill != "free"]


def verdict(construction, zero="W_Q"):
    return overall([obligation.verdict for obligation in prove_student(construction, zero)])


def keeps_the_teacher(construction):
    """A test of whole models, at other sizes than the prover's own replay uses."""
    teacher = random_model(Sizes(3, 2, 2, 2, 4), zero="W_Q")
    for seed in range(5):
        student = sample_student(construction, teacher, Sizes(5, 4, 3, 4, 7), seed=seed, values=[-0.7, 0.3, 0.9])
        ours, theirs = forward(student, "abba"), forward(teacher, "abba")
        if not (np.allclose(ours.streams[-1][:, :3], theirs.streams[-1]) and np.allclose(ours.readout, theirs.readout)):
            return False
    return True


@pytest.mark.parametrize("zero", ["W_Q", "W_K"])
def test_the_papers_embedding_is_proved_for_uniform_teachers(zero):
    assert verdict(PAPER_EMBEDDING, zero) == "proved"


def test_it_is_refuted_for_other_teachers_because_of_the_attention_scale():
    assert verdicts(prove_student(PAPER_EMBEDDING, None))["student.teacher-layers"] == "refuted"


def test_the_mlp_patterns_as_printed_are_refuted():
    printed = (("teacher", "free"), ("zero", "free"))
    weights = {**PAPER_EMBEDDING.groups[0].weights, "W_1": printed, "W_2": printed}
    assert verdict(with_group(PAPER_EMBEDDING, 0, weights=weights)) == "refuted"


@pytest.mark.parametrize("where", PINS, ids=str)
def test_freeing_a_pin_is_refuted(where):
    unnecessary = where == (0, "weights", "W_K", 0, 0)  # the queries are zero
    assert verdict(with_block(PAPER_EMBEDDING, where, "free")) == ("proved" if unnecessary else "refuted")


def test_random_patterns_get_no_false_proof():
    rng, seen = random.Random(0), []
    for _ in range(120):
        construction = PAPER_EMBEDDING
        for where, _ in rng.sample(blocks(construction), rng.randint(1, 5)):
            construction = with_block(construction, where, rng.choice(["zero", "free"]))
        if rng.random() < 0.3:
            invariant = {rng.choice(["before", "after"]): ("teacher", rng.choice(["zero", "free"]))}
            construction = with_group(construction, rng.randrange(2), **invariant)
        seen.append(verdict(construction))
        assert seen[-1] != "proved" or keeps_the_teacher(construction), construction
    assert min(seen.count("proved"), seen.count("refuted")) >= 30


@pytest.mark.parametrize(
    ("group", "invariant"), [(0, {"after": ("teacher", "free")}), (1, {"before": ("teacher", "zero")})]
)
def test_layers_that_are_right_alone_must_also_chain(group, invariant):
    found = verdicts(prove_student(with_group(PAPER_EMBEDDING, group, **invariant), "W_Q"))
    assert [name for name, verdict in found.items() if verdict != "proved"] == ["student.induction"]


MEANINGS = {  # on arrays of shape (heads, rows, columns)
    "plus": np.add,
    "times": np.matmul,
    "transpose": lambda a: a.swapaxes(1, 2),
    "relu": lambda a: np.maximum(a, 0),
    "over_sqrt_d_k": lambda a: a / np.sqrt(5),
    "over_sqrt_d_k_star": lambda a: a / np.sqrt(3),
    "sum_teacher_heads": lambda a: a[:1].sum(axis=0, keepdims=True),
    "sum_extra_heads": lambda a: a[1:].sum(axis=0, keepdims=True),
}


def law_holds(law, sizes, seed):
    heads, rows, inner, columns = sizes
    shapes = [(heads, rows, inner), (heads, inner, columns) if law.function == "times" else (heads, rows, inner)]
    arguments = [np.random.default_rng(seed).normal(size=shape) for shape in shapes[: algebra.FUNCTIONS[law.function]]]
    arguments[law.zero] *= 0

    def padded(block):
        return np.pad(block, [(0, 4 - size) for size in block.shape])

    return np.array_equal(padded(MEANINGS[law.function](*arguments)), padded(arguments[law.result]))


@pytest.mark.parametrize("law", algebra.LAWS, ids=str)
@given(st.tuples(*[st.integers(0, 4)] * 4), st.integers(0, 99))
def test_each_law_holds_of_rectangular_matrices(law, sizes, seed):
    assert law_holds(law, sizes, seed)


@pytest.mark.parametrize("law", [algebra.Law("plus", 1, 1), algebra.Law("times", 0, 1)], ids=str)
def test_a_wrong_law_is_caught_twice(law, monkeypatch):
    assert not law_holds(law, (2, 2, 3, 4), 0)
    monkeypatch.setattr(algebra, "LAWS", (*algebra.LAWS, law))
    assert verdict(PAPER_EMBEDDING) == "unknown"
