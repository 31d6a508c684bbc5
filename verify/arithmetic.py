"""Formulas in the sizes as SMT-LIB. Every name comes from our own whitelist."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from ..constructions.formulas import Comparison, Formula
from .smt import Query, apply, conjunction, integer, real

Ratio = tuple[str, str]  # a numerator and a positive denominator


class Ratios:
    """Arithmetic without division, which solvers leave unconstrained at 0 and are slow at."""

    def __init__(self, reals: bool) -> None:
        self.number: Callable[[int], str] = real if reals else integer
        self.one = self.number(1)

    def literal(self, value: Fraction) -> Ratio:
        return self.number(value.numerator), self.number(value.denominator)

    def plus(self, a: Ratio, b: Ratio, sign: str = "+") -> Ratio:
        if a[1] == b[1]:
            return apply(sign, a[0], b[0]), a[1]
        return apply(sign, self._product(a[0], b[1]), self._product(b[0], a[1])), self._product(a[1], b[1])

    def times(self, *factors: Ratio) -> Ratio:
        return self._product(*(a[0] for a in factors)), self._product(*(a[1] for a in factors))

    def over(self, a: Ratio, positive: Ratio) -> Ratio:
        return self.times(a, positive[::-1])

    def compare(self, relation: str, a: Ratio, b: Ratio) -> str:
        return apply(relation, self._product(a[0], b[1]), self._product(b[0], a[1]))

    def of(self, formula: Formula) -> Ratio:
        """For a formula without roots. Its divisors are positive by their form."""
        operations: dict[str, Callable[..., Ratio]] = {
            "+": self.plus,
            "-": lambda a, b: self.plus(a, b, "-"),
            "neg": lambda a: (apply("-", a[0]), a[1]),
            "*": self.times,
            "/": self.over,
            "**": lambda a, power: self.times(*[a] * power),
        }
        found: Ratio = formula.fold(self.literal, lambda name: (name, self.one), operations)
        return found

    def _product(self, *factors: str) -> str:
        kept = [factor for factor in factors if factor != self.one] or [self.one]
        return kept[0] if len(kept) == 1 else apply("*", *kept)


class SizeSpace:
    """Positive sizes that meet some conditions, as integers or, with `reals`, as any real numbers from 1 up."""

    def __init__(self, names: Sequence[str], conditions: Iterable[Comparison], reals: bool = False) -> None:
        self._names, self._conditions, self._reals = tuple(names), tuple(conditions), reals
        self._ratios = Ratios(reals)

    def comparison(self, comparison: Comparison) -> str:
        relation = {"==": "=", "!=": "distinct"}.get(comparison.relation, comparison.relation)
        return self._ratios.compare(relation, self._ratios.of(comparison.left), self._ratios.of(comparison.right))

    def premises(self) -> list[str]:
        lines = [f"(declare-const {name} {'Real' if self._reals else 'Int'})" for name in self._names]
        lines += [f"(assert (>= {name} {self._ratios.one}))" for name in self._names]
        return lines + [f"(assert {self.comparison(condition)})" for condition in self._conditions]

    def equal_to(self, values: Mapping[str, int]) -> str:
        return conjunction(f"(= {name} {self._ratios.number(values[name])})" for name in self._names)

    def logic(self, others: Iterable[Comparison] = ()) -> str:
        sides = [side for left, _, right in (*self._conditions, *others) for side in (left, right)]
        return "QF_NRA" if self._reals else "QF_LIA" if all(map(_is_linear, sides)) else "QF_NIA"

    def search(self, wishes: Sequence[Comparison]) -> str:
        """A script that is `sat` exactly when some sizes also meet the wishes."""
        lines = [*self.premises(), *(f"(assert {self.comparison(wish)})" for wish in wishes)]
        return "\n".join([f"(set-logic {self.logic(wishes)})", *lines, "(check-sat)", ""])

    def query(self, name: str, goals: Sequence[Comparison], example: Mapping[str, int]) -> Query:
        """That the goals hold at all such sizes. The false goal says that `example` is not among those."""
        goal, absent = conjunction(map(self.comparison, goals)), apply("not", self.equal_to(example))
        return Query(name, self.logic(goals), tuple(self.premises()), goal, (absent,))


def _is_linear(formula: Formula) -> bool:
    """In the narrow sense of SMT-LIB, where one factor of each product is a numeral."""
    return not any(
        node.op in ("/", "**")
        or (node.op == "number" and node.args[0].denominator > 1)
        or (node.op == "*" and all(arg.op != "number" for arg in node.args))
        for node in formula.nodes()
    )
