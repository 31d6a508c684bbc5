"""The only module that issues `proved`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import InitVar, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import z3

from .smt import Query

TIMEOUT_SECONDS = 60  # for each call of the solver

_SEAL = object()


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"
    ERROR = "error"


class Witness(NamedTuple):
    """A counterexample that was evaluated without the solver."""

    evidence: str
    word: str | None = None


@dataclass(frozen=True)
class Obligation:
    """One statement, its verdict and the evidence. If it is `unknown`, its queries are those left undecided."""

    id: str
    statement: str
    verdict: Verdict
    evidence: str
    word: str | None = None
    queries: tuple[Query, ...] = field(default=(), repr=False)
    _seal: InitVar[object] = None

    def __post_init__(self, _seal: object) -> None:
        if self.verdict == Verdict.PROVED and _seal is not _SEAL:
            raise TypeError("only the kernel issues 'proved'")

    def to_json(self) -> dict[str, Any]:
        shown = {"id": self.id, "statement": self.statement, "verdict": self.verdict.value, "evidence": self.evidence}
        return shown if self.word is None else {**shown, "word": self.word}


class Statement(NamedTuple):
    """An obligation that has no verdict yet."""

    id: str
    text: str

    def by_solver(self, queries: Iterable[Query], refute: Callable[[], Witness | None] = lambda: None) -> Obligation:
        """Proved if every query is. A failed query refutes nothing: only a witness from `refute` does."""
        context, solved = z3.Context(), []
        for query in queries:
            if doubt := _doubt(query, context):
                return self.unproved(f"{query.name}: {doubt}", refute(), (query,))
            solved.append(query)
        if not solved:
            return self.unproved("there was no query to prove")
        evidence = f"Z3: unsat on {len(solved):,} {'query' if len(solved) == 1 else 'queries'}"
        return Obligation(*self, Verdict.PROVED, evidence, None, tuple(solved), _SEAL)

    def by_evaluation(self, witness: Witness | None) -> Obligation:
        """For a finite statement of which every case was computed: proved if none gave a witness."""
        if witness is not None:
            return self.unproved("", witness)
        return Obligation(*self, Verdict.PROVED, "computed exactly", None, (), _SEAL)

    def unproved(self, reason: str, witness: Witness | None = None, queries: tuple[Query, ...] = ()) -> Obligation:
        if witness is None:
            return Obligation(*self, Verdict.UNKNOWN, reason, None, queries)
        return Obligation(*self, Verdict.REFUTED, witness.evidence, witness.word)


def overall(verdicts: Sequence[Verdict]) -> Verdict:
    """The worst of the verdicts. Nothing is proved by having nothing to prove."""
    order = (Verdict.ERROR, Verdict.REFUTED, Verdict.UNKNOWN, Verdict.PROVED)
    return min(verdicts, key=order.index, default=Verdict.UNKNOWN)


def _doubt(query: Query, context: z3.Context) -> str | None:
    """Why the query is not proved, or None if it is."""
    if (answer := _solve(query.smtlib(), context)) != "unsat":
        return f"Z3 answered {answer}"
    if not query.false_goals:
        return "no false goal guards its premises"
    for goal in query.false_goals:
        if (answer := _solve(query.smtlib(goal), context)) != "sat":
            return f"Z3 answered {answer} for a false goal, so the premises may be too strong"
    return None


def _solve(script: str, context: z3.Context) -> str:
    solver = z3.SimpleSolver(ctx=context)
    solver.set(timeout=int(TIMEOUT_SECONDS * 1000), ctrl_c=False)  # Z3 would swallow Ctrl-C
    solver.from_string(script)
    answer = solver.check()
    return f"unknown ({solver.reason_unknown()})" if answer == z3.unknown else str(answer)
