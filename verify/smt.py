"""Queries as SMT-LIB text. The text that is saved is the text that was solved, and no user's text enters it."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Query:
    """The claim that `goal` follows from `premises`.

    None of `false_goals` may follow. That shows that the premises are satisfiable, and not too strong.
    """

    name: str
    logic: str
    premises: tuple[str, ...]  # declarations and assertions
    goal: str
    false_goals: tuple[str, ...]

    def smtlib(self, goal: str | None = None) -> str:
        """A script that is `unsat` exactly when the goal follows."""
        lines = [f"(set-logic {self.logic})", *self.premises, f"(assert (not {goal or self.goal}))", "(check-sat)", ""]
        return "\n".join(lines)


def apply(function: str, *arguments: str) -> str:
    return f"({function} {' '.join(arguments)})"


def integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def real(value: Fraction | int) -> str:
    size = f"{abs(value.numerator)}.0"
    if value.denominator != 1:
        size = f"(/ {size} {value.denominator}.0)"
    return size if value >= 0 else f"(- {size})"


def total(terms: Iterable[tuple[Fraction | int, str]]) -> str:
    """Σ coefficient · term, over the reals."""
    return _fold("+", "0.0", [term if c == 1 else apply("*", real(c), term) for c, term in terms if c])


def conjunction(terms: Iterable[str]) -> str:
    return _fold("and", "true", list(terms))


def disjunction(terms: Iterable[str]) -> str:
    return _fold("or", "false", list(terms))


def _fold(function: str, neutral: str, terms: list[str]) -> str:
    """Some solvers reject these functions with fewer than two arguments."""
    return apply(function, *terms) if len(terms) > 1 else terms[0] if terms else neutral
