"""What `equiv` found."""

from dataclasses import dataclass
from typing import Any

from ..kernel import Obligation, Verdict


@dataclass(frozen=True)
class Difference:
    """A word that the interpreter has run through both programs. `shortest` is True only if that was proved."""

    word: str
    length: int
    accepted: tuple[bool, bool]
    shortest: bool


@dataclass(frozen=True)
class Comparison:
    """Whether two programs accept the same words or, with `inclusion`, the second accepts all that the first does."""

    programs: tuple[str, str]
    inclusion: bool
    max_len: int | None  # as asked
    all_lengths: Obligation
    bounded: Obligation | None  # proved, for words of up to `length` tokens
    length: int | None
    difference: Difference | None  # it may be longer than `max_len`
    method: str  # of the proof that gives the scope, or of finding the word: "search", "induction" or "unrolling"

    @property
    def obligations(self) -> tuple[Obligation, ...]:
        return (self.all_lengths,) if self.bounded is None else (self.bounded, self.all_lengths)

    @property
    def verdict(self) -> Verdict:
        if self.max_len is None or self.all_lengths.verdict is Verdict.PROVED:
            return self.all_lengths.verdict
        if self.difference is not None and self.difference.length <= self.max_len:
            return Verdict.REFUTED
        reached = self.bounded is not None and self.length is not None and self.length >= self.max_len
        return self.bounded.verdict if self.bounded and reached else Verdict.UNKNOWN

    @property
    def scope(self) -> str | int:
        """What was proved or refuted: "all" or a length. If the verdict is `unknown`, the length that was proved."""
        if self.all_lengths.verdict is Verdict.PROVED:
            return "all"
        if self.verdict is Verdict.UNKNOWN:
            return self.length or 0
        return self.max_len or "all"

    @property
    def word(self) -> str | None:
        """The separating word, if the verdict is `refuted`."""
        return self.difference.word if self.difference and self.verdict is Verdict.REFUTED else None

    def to_json(self) -> dict[str, Any]:
        shown = {
            "verdict": self.verdict.value,
            "scope": self.scope,
            "max_len": self.max_len,
            "programs": list(self.programs),
            "relation": "inclusion" if self.inclusion else "equivalence",
            "method": self.method,
            "obligations": [obligation.to_json() for obligation in self.obligations],
        }
        if self.difference is None or self.verdict is not Verdict.REFUTED:
            return shown
        return {**shown, **vars(self.difference), "accepted": list(self.difference.accepted)}
