import random

import numpy as np
import pytest

from narrowproof.constructions import PAPER_EMBEDDING, Sizes, forward, sample_student
from narrowproof.verify import check_construction
from support.damage import verdicts
from support.models import random_model

PINS = [block for block in PAPER_EMBEDDING.blocks() if block.pinned]


def report(construction, zero=("W_Q",)):
    return check_construction(construction.given_zero(*zero), advise=False)


def keeps_the_teacher(construction):
    """A test of whole models, at other sizes than the prover's own search uses."""
    teacher = random_model(Sizes(3, 2, 2, 2, 4), zero="W_Q")
    for seed in range(5):
        student = sample_student(construction, teacher, Sizes(5, 4, 3, 4, 7), seed=seed, values=[-0.7, 0.3, 0.9])
        ours, theirs = forward(student, "abba"), forward(teacher, "abba")
        if not (np.allclose(ours.streams[-1][:, :3], theirs.streams[-1]) and np.allclose(ours.readout, theirs.readout)):
            return False
    return True


@pytest.mark.parametrize("zero", ["W_Q", "W_K"])
def test_the_papers_embedding_is_proved_for_uniform_teachers(zero):
    assert report(PAPER_EMBEDDING, [zero]).verdict == "proved"


def test_it_is_refuted_for_other_teachers_because_of_the_attention_scale():
    refuted = report(PAPER_EMBEDDING, zero=())
    assert verdicts(refuted.obligations)["student.teacher-layers"] == "refuted"
    assert {name for name, size in refuted.counterexample.sizes.items() if size > 1} == {"d_k"}


def test_the_mlp_patterns_as_printed_are_refuted():
    printed = (("teacher", "free"), ("zero", "free"))
    weights = {**PAPER_EMBEDDING.groups[0].weights, "W_1": printed, "W_2": printed}
    assert report(PAPER_EMBEDDING.with_group(0, weights=weights)).counterexample.difference.sublayer == "MLP"


@pytest.mark.parametrize("pin", PINS, ids=lambda block: str(block[:5]))
def test_freeing_a_pin_is_refuted(pin):
    unnecessary = pin[:5] == (0, "weights", "W_K", 0, 0)  # the queries are zero
    assert report(PAPER_EMBEDDING.with_block(pin, "free")).verdict == ("proved" if unnecessary else "refuted")


def test_random_whole_models_get_no_false_proof():
    rng, seen = random.Random(0), []
    for _ in range(40):
        construction = PAPER_EMBEDDING
        for block in rng.sample(list(construction.blocks()), rng.randint(1, 4)):
            construction = construction.with_block(block, rng.choice(["zero", "free"]))
        if rng.random() < 0.3:
            invariant = {rng.choice(["before", "after"]): ("teacher", rng.choice(["zero", "free"]))}
            construction = construction.with_group(rng.randrange(2), **invariant)
        seen.append(report(construction).verdict)
        assert seen[-1] != "proved" or keeps_the_teacher(construction), construction
    assert min(seen.count("proved"), seen.count("refuted")) >= 10


@pytest.mark.parametrize(
    ("group", "invariant", "verdict"),
    [(0, {"after": ("teacher", "free")}, "unknown"), (1, {"before": ("teacher", "zero")}, "refuted")],
)
def test_layers_that_are_right_alone_must_also_chain(group, invariant, verdict):
    """In the first case the model is right, and only its invariant is too weak to show that."""
    found = verdicts(report(PAPER_EMBEDDING.with_group(group, **invariant)).obligations)
    assert {name: value for name, value in found.items() if value != "proved"} == {"student.induction": verdict}
