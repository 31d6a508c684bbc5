"""The scalar factors of a block proof, such as 1/√d_k.

Two scalars get one name if they agree at some example sizes. That is only a guess, so it becomes a goal of a query in
real arithmetic, on which the block proof then rests. Scalars of one known sign are compared by their squares, which
takes the roots out of most goals.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...constructions.blocks.construction import EPS
from ...constructions.formulas import ZERO as NOTHING
from ...constructions.formulas import Comparison, Formula
from ..arithmetic import Ratio, Ratios, SizeSpace
from ..smt import Query, apply, conjunction
from .sizes import Admitted


class Factor(NamedTuple):
    """A scalar that depends on the sizes, or is irrational."""

    name: str
    values: tuple[float, ...]  # at each example
    value: Ratio
    square: Ratio
    sign: int  # 1 or −1 if its form shows that, and otherwise 0


Scalar = Fraction | Factor
ZERO, ONE = Fraction(0), Fraction(1)

_CLOSE = 1e-11
_REALS = Ratios(reals=True)


class Scalars:
    def __init__(self, sizes: Admitted, eps: Formula) -> None:
        self._sizes, self._eps = sizes, eps
        self._examples = sizes.named_examples()
        self._lines: list[str] = []
        self._goals: list[str] = []
        self._known: dict[object, Scalar] = {}  # by how it was made
        self.factors: list[Factor] = []

    def of(self, formula: Formula) -> Scalar:
        operations: dict[str, Callable[..., Scalar]] = {
            "+": self.plus,
            "-": lambda a, b: self.plus(a, self.times(-ONE, b)),
            "neg": lambda a: self.times(-ONE, a),
            "*": self.times,
            "/": self.over,
            "**": self._power,
            "sqrt": self.root,
        }
        found: Scalar = formula.fold(Fraction, self._size, operations)
        return found

    def plus(self, a: Scalar, b: Scalar) -> Scalar:
        if isinstance(a, Fraction) and isinstance(b, Fraction):
            return a + b
        if ZERO in (a, b):
            return b if a == ZERO else a
        x, y = self._factor(a), self._factor(b)
        values = [0 if math.isclose(u, -v, rel_tol=_CLOSE) else u + v for u, v in zip(x.values, y.values, strict=True)]
        total = _REALS.plus(x.value, y.value)
        return self._scalar(values, total, _REALS.times(total, total), x.sign * (x.sign == y.sign))

    def times(self, a: Scalar, b: Scalar) -> Scalar:
        if isinstance(a, Fraction) and isinstance(b, Fraction):
            return a * b
        if ZERO in (a, b) or ONE in (a, b):
            return ZERO if ZERO in (a, b) else b if a == ONE else a
        x, y = self._factor(a), self._factor(b)
        values = [u * v for u, v in zip(x.values, y.values, strict=True)]
        return self._scalar(values, _REALS.times(x.value, y.value), _REALS.times(x.square, y.square), x.sign * y.sign)

    def over(self, a: Scalar, b: Scalar) -> Scalar:
        """`b` must be positive: by its form, or by `magnitude`."""
        if isinstance(b, Fraction) or a == b:
            return self.times(a, 1 / b) if isinstance(b, Fraction) else ONE
        x = self._factor(a)
        values = [u / v for u, v in zip(x.values, b.values, strict=True)]
        return self._scalar(values, _REALS.over(x.value, b.value), _REALS.over(x.square, b.square), x.sign)

    def root(self, a: Scalar) -> Scalar:
        """`a` must be positive: by its form, or by `magnitude`."""
        if a != ONE and ("sqrt", a) not in self._known:
            name, x = f"root_{len(self._lines)}", self._factor(a)
            root = (name, _REALS.one)
            # Under a condition, so that this premise can never rule out any sizes.
            usable = conjunction(f"(> {part} 0.0)" for part in x.value)
            defined = conjunction([f"(> {name} 0.0)", _REALS.compare("=", _REALS.times(root, root), x.value)])
            self._lines += [f"(declare-const {name} Real)", f"(assert (=> {usable} {defined}))"]
            self._known["sqrt", a] = self._scalar([*map(math.sqrt, x.values)], root, x.value, 1)
        return self._known.get(("sqrt", a), a)

    def magnitude(self, a: Scalar) -> Scalar:
        """A positive scalar: |a| if `a` seems to keep its sign, and otherwise 1."""
        if isinstance(a, Fraction):
            return abs(a) or ONE
        if not (all(value > 0 for value in a.values) or all(value < 0 for value in a.values)):
            return ONE
        size = a if a.values[0] > 0 else self.times(-ONE, a)
        if self._factor(size).sign != 1:
            self._goals.append(_REALS.compare(">", self._factor(size).value, _REALS.literal(ZERO)))
        return size

    def lemmas(self, name: str) -> list[Query]:
        """What was guessed. Sizes are taken as any real numbers, which asks for more than is needed."""
        if not self._goals:
            return []
        sizes = self._sizes
        empty = [Comparison(size, "==", NOTHING) for size in sizes.empty]
        space = SizeSpace(sizes.names, [*sizes.conditions, *empty], reals=True)
        premises = (*space.premises(), f"(declare-const {EPS} Real)", f"(assert (> {EPS} 0.0))", *self._lines)
        absent = apply("not", conjunction([space.equal_to(self._examples[0]), f"(= {EPS} 1.0)"]))
        return [Query(name, "QF_NRA", premises, conjunction(dict.fromkeys(self._goals)), (absent,))]

    def _size(self, name: str) -> Scalar:
        if name == EPS and self._eps.op == "number":
            return Fraction(self._eps.args[0])
        values = [math.pi / (i + 1) if name == EPS else example[name] for i, example in enumerate(self._examples)]
        size = (name, _REALS.one)
        return self._scalar(values, size, _REALS.times(size, size), 1)

    def _power(self, base: Scalar, exponent: int) -> Scalar:
        return self.times(base, self._power(base, exponent - 1)) if exponent else ONE

    def _factor(self, a: Scalar) -> Factor:
        if isinstance(a, Factor):
            return a
        return Factor(
            "", (float(a),) * len(self._examples), _REALS.literal(a), _REALS.literal(a * a), (a > 0) - (a < 0)
        )

    def _scalar(self, values: Sequence[float], value: Ratio, square: Ratio, sign: int) -> Scalar:
        """The scalar that this one seems to equal, or a new one."""
        if value not in self._known:
            if not all(map(math.isfinite, values)):
                raise OverflowError
            new = Factor(f"scalar_{len(self.factors)}", tuple(values), self._named(value), self._named(square), sign)
            candidates: list[Scalar] = [Fraction(values[0]).limit_denominator(1_000), *self.factors]
            self._known[value] = next((other for other in candidates if self._equated(new, self._factor(other))), new)
            self.factors += [new] * (self._known[value] is new)
        return self._known[value]

    def _equated(self, a: Factor, b: Factor) -> bool:
        if not all(math.isclose(u, v, rel_tol=_CLOSE) for u, v in zip(a.values, b.values, strict=True)):
            return False
        sides = (a.square, b.square) if a.sign * b.sign == 1 else (a.value, b.value)
        self._goals.append(_REALS.compare("=", *sides))
        return True

    def _named(self, ratio: Ratio) -> Ratio:
        """So that the text grows only linearly."""

        def named(term: str) -> str:
            if "(" not in term:
                return term
            self._lines.append(f"(define-fun term_{len(self._lines)} () Real {term})")
            return f"term_{len(self._lines) - 1}"

        return named(ratio[0]), named(ratio[1])
