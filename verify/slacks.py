"""Sizes as polynomials in slacks, which is the form in which solvers can compare polynomials.

They do badly on d·d_k ≥ d_star·d_k_star and well on a sum of products of numbers from 0 up. So a size is written as its
lower bound plus a slack, as in d = d_star + slack_d, and a size that an equality fixes is written out. No size is
defined through itself and a slack is any integer, so this loses no sizes. Every condition stays a premise.
"""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from sympy import ZZ, ring

from ..constructions.formulas import MAX_DEGREE, ZERO, Comparison, Formula, combine, number, symbol
from .arithmetic import Ratios, SizeSpace
from .smt import Query, apply, conjunction

Point = dict[str, int]

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TRIALS = 120
_SCALES = (1, 3, 30, 10**4, 10**12, 10**40)  # of the slacks that are tried
_MAX_PRODUCTS = 50_000  # of terms, in one multiplication


class Chart:
    """The sizes of a domain as polynomials in slacks. The earlier of two bounds on one size is the one that is used."""

    def __init__(
        self, lowest: Mapping[str, int], conditions: Sequence[Comparison], derived: Mapping[str, Formula]
    ) -> None:
        self._lowest, self._derived = lowest, derived
        self._conditions = [*conditions, *(Comparison(symbol(name), ">=", number(low)) for name, low in lowest.items())]
        self._rules: dict[str, Formula] = {}
        self._bounds: dict[str, Formula] = {}  # of the sizes that have a slack
        both = [form for c in self._conditions for form in (c, Comparison(c.right, _MIRRORED[c.relation], c.left))]
        for left, relation, right in sorted(both, key=lambda form: form.relation != "=="):
            if left.op == "name" and relation in ("==", ">=", ">") and _is_whole(right):
                self._define(left.args[0], right, relation != "==")
        self._order = sorted(self._rules, key=self._depth)
        self.slacks = [_slack(name) for name in self._bounds]

    def point(self, slacks: Point) -> Point:
        values = dict(slacks)
        for name in self._order:
            values[name] = self._rules[name].value(values)
        return {name: values[name] for name in self._lowest}

    def slacks_at(self, point: Point) -> Point:
        return {_slack(name): point[name] - bound.value(point) for name, bound in self._bounds.items()}

    def trials(self) -> Iterator[Point]:
        generator = random.Random(0)
        yield dict.fromkeys(self.slacks, 0)
        for trial in range(_TRIALS):
            scales = _SCALES[: 1 + trial * len(_SCALES) // _TRIALS]
            yield {name: generator.randint(0, generator.choice(scales)) for name in self.slacks}

    def premises(self, reals: bool = False) -> tuple[str, ...]:
        sort, space = "Real" if reals else "Int", SizeSpace((), (), reals)
        return (
            *(f"(declare-const {name} {sort})" for name in self.slacks),
            *(f"(define-fun {name} () {sort} {term})" for name, term in self._terms(reals).items()),
            *(f"(assert {space.comparison(condition)})" for condition in self._conditions),
        )

    def query(self, name: str, goal: str, example: Point, reals: bool = False, lemmas: Sequence[str] = ()) -> Query:
        """The false goal denies that `example` is among the sizes."""
        numeral, premises = Ratios(reals).number, (*self.premises(reals), *(f"(assert {lemma})" for lemma in lemmas))
        there = conjunction(f"(= {slack} {numeral(value)})" for slack, value in self.slacks_at(example).items())
        return Query(name, "QF_NRA" if reals else "QF_NIA", premises, goal, (apply("not", there),))

    def expanded(self, term: str) -> list[tuple[int, list[str]]] | None:
        """An integer term as its coefficients and their slacks, or None if it is too long. It is only a hint."""
        polynomials, *generators = ring([*self.slacks, "unused"], ZZ)
        known = dict(zip(self.slacks, generators, strict=False))
        try:
            for name, text in (*self._terms(False).items(), ("", term)):
                known[name] = _evaluated(text, known, polynomials)
        except OverflowError:
            return None
        return [
            (int(factor), [slack for slack, power in zip(self.slacks, powers, strict=False) for _ in range(power)])
            for powers, factor in known[""].terms()
        ]

    def _terms(self, reals: bool) -> dict[str, str]:
        rules = {name: self._rules[name] for name in self._order} | dict(self._derived)
        return {name: Ratios(reals).of(rule)[0] for name, rule in rules.items()}

    def _define(self, name: str, bound: Formula, has_slack: bool) -> None:
        if name in self._rules or self._reaches(bound, name):
            return
        self._rules[name] = combine("+", bound, symbol(_slack(name))) if has_slack else bound
        if max(map(self._degree, self._rules.values())) > MAX_DEGREE:  # powers of powers would outgrow any memory
            del self._rules[name]
        elif has_slack:
            self._bounds[name] = bound

    def _reaches(self, formula: Formula, name: str) -> bool:
        inner = (self._rules[other] for other in formula.names if other in self._rules)
        return name in formula.names or any(self._reaches(rule, name) for rule in inner)

    def _depth(self, name: str) -> int:
        return 1 + max(map(self._depth, self._rules[name].names)) if self._rules.get(name, ZERO).names else 0

    def _degree(self, formula: Formula) -> int:
        """Only a name counts, so a constant has degree 0."""
        degrees = {name: max(1, self._degree(self._rules[name])) for name in formula.names if name in self._rules}
        return int(formula.fold(lambda _: 0, lambda name: degrees.get(name, 1), _DEGREES))


_DEGREES: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("+", "-", "neg"), lambda *degrees: max(degrees)),
    "*": lambda a, b: a + b,
    "**": lambda degree, power: degree * power,
}


def _slack(name: str) -> str:
    return f"slack_{name}"


def _is_whole(formula: Formula) -> bool:
    return not any(node.op == "/" or (node.op == "number" and node.args[0].denominator > 1) for node in formula.nodes())


def _evaluated(term: str, known: Mapping[str, Any], polynomials: Any) -> Any:
    """An SMT-LIB term of +, - and * as a polynomial."""
    stack: list[list[Any]] = [[]]
    for token in re.findall(r"\([-+*]|\)|\w+", term):
        if token[0] == "(":
            stack.append([token[1]])
        elif token != ")":
            stack[-1].append(polynomials(int(token)) if token.isdigit() else known[token])
        else:
            op, first, *others = stack.pop()
            if op == "-":
                first, others = (first, [-others[0]]) if others else (-first, [])
            stack[-1].append(reduce(_times, others, first) if op == "*" else sum(others, first))
    return stack[0][0]


def _times(a: Any, b: Any) -> Any:
    if len(a) * len(b) > _MAX_PRODUCTS:
        raise OverflowError
    return a * b
