from dataclasses import replace

import pytest

from narrowproof.verify import Obligation, Verdict
from narrowproof.verify.kernel import Statement, Witness, overall
from narrowproof.verify.smt import Query
from narrowproof.verify.solvers import solving

CLAIM = Statement("claim", "x is positive")
TRUE = Query("q", "QF_LIA", ("(declare-const x Int)", "(assert (> x 1))"), "(> x 0)", ("(> x 2)",))
FALSE = replace(TRUE, goal="(> x 5)")


def test_a_true_goal_is_proved():
    assert CLAIM.by_solver([TRUE]).verdict == "proved"


@pytest.mark.parametrize(
    "queries",
    [
        [],
        [TRUE, FALSE],
        [replace(TRUE, premises=(*TRUE.premises, "(assert (< x 0))"))],
        [replace(TRUE, premises=(*TRUE.premises, "(assert (> x 9))"))],
        [replace(TRUE, false_goals=())],
    ],
    ids=["nothing to prove", "sat", "contradictory premises", "a false goal follows", "no false goal"],
)
def test_anything_else_is_unknown(queries):
    obligation = CLAIM.by_solver(queries)
    assert (obligation.verdict, list(obligation.queries)) == ("unknown", queries[-1:])


def test_only_a_witness_refutes():
    assert CLAIM.by_solver([FALSE], lambda: Witness("x = 2")).verdict == "refuted"
    assert CLAIM.by_evaluation(Witness("x = 0")).verdict == "refuted"


def test_a_time_out_is_unknown():
    pigeons = [f"p{i}" for i in range(40)]
    premises = [f"(declare-const {p} Int) (assert (and (< 0 {p}) (< {p} 40)))" for p in pigeons]
    with solving(timeout=0.05):
        obligation = CLAIM.by_solver(
            [Query("q", "QF_LIA", tuple(premises), f"(not (distinct {' '.join(pigeons)}))", ("false",))]
        )
    assert obligation.verdict == "unknown" and "answered unknown" in obligation.evidence


def test_nobody_else_issues_proved():
    with pytest.raises(TypeError):
        Obligation("id", "statement", Verdict.PROVED, "trust me")
    with pytest.raises(TypeError):
        replace(CLAIM.by_solver([TRUE]), statement="something else")


def test_the_worst_verdict_wins():
    ranked = [Verdict.ERROR, Verdict.REFUTED, Verdict.UNKNOWN, Verdict.PROVED]
    assert [overall(ranked[i:][::-1]) for i in range(5)] == [*ranked, Verdict.UNKNOWN]
