"""The only module that issues `proved`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import InitVar, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from .smt import Query
from .solvers import TITLES, ask, settings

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
        solved = []
        for query in queries:
            if doubt := _doubt(query):
                return self.unproved(f"{query.name}: {doubt}", refute(), (query,))
            solved.append(query)
        if not solved:
            return self.unproved("there was no query to prove")
        solvers = " and ".join(TITLES[solver] for solver in settings().solvers)
        evidence = f"{solvers}: unsat on {len(solved):,} {'query' if len(solved) == 1 else 'queries'}"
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


def _doubt(query: Query) -> str | None:
    """Why the query is not proved, or None if it is. Every chosen solver has to prove it."""
    if not query.false_goals:
        return "no false goal guards its premises"
    for solver in settings().solvers:
        if (reply := ask(query.smtlib(), solver=solver)).status != "unsat":
            return f"{TITLES[solver]} answered {reply}"
        for goal in query.false_goals:
            if (reply := ask(query.smtlib(goal), solver=solver)).status != "sat":
                return f"{TITLES[solver]} answered {reply} for a false goal, so the premises may be too strong"
    return None
