"""Whole blocks as terms of an uninterpreted sort, so that one query covers every size.

The laws have a model. Read a block as one matrix for each head, padded with zeros to infinite size, and a bias as that
row at every position. Then one zero serves every shape, the empty ones too. The laws are stated for each term as it
is built, without quantifiers, so the solver can also answer `sat`.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ..smt import Query, apply

ZERO = "zero"

FUNCTIONS = {  # name: arity
    "plus": 2,
    "times": 2,
    "transpose": 1,
    "relu": 1,
    "softmax": 1,  # with the mask
    "over_sqrt_d_k": 1,
    "over_sqrt_d_k_star": 1,
    "sum_teacher_heads": 1,
    "sum_extra_heads": 1,
}


class Law(NamedTuple):
    """If the argument at `zero` is zero, the result is the argument at `result`."""

    function: str
    zero: int
    result: int


LAWS = (
    Law("plus", 0, 1),
    Law("plus", 1, 0),
    Law("times", 0, 0),
    Law("times", 1, 1),
    Law("transpose", 0, 0),
    Law("relu", 0, 0),
    Law("over_sqrt_d_k", 0, 0),
    Law("over_sqrt_d_k_star", 0, 0),
    Law("sum_teacher_heads", 0, 0),
    Law("sum_extra_heads", 0, 0),
)

Blocks = Sequence[str]


class Algebra:
    """Builds the terms of one query. It names them itself, so two different blocks never share a name."""

    def __init__(self) -> None:
        self._inputs = [ZERO]
        self._lines = ["(declare-sort Block 0)", f"(declare-const {ZERO} Block)"]
        self._lines += [f"(declare-fun {name} ({' '.join(['Block'] * n)}) Block)" for name, n in FUNCTIONS.items()]

    def fresh(self, label: str) -> str:
        """A block about which nothing is known."""
        self._inputs.append(self._declare(label))
        return self._inputs[-1]

    def call(self, function: str, *arguments: str) -> str:
        name = self._declare(function)
        self._lines.append(f"(assert (= {name} {apply(function, *arguments)}))")
        for law in LAWS:
            if law.function == function:
                self._lines.append(f"(assert (=> (= {arguments[law.zero]} {ZERO}) (= {name} {arguments[law.result]})))")
        return name

    def each(self, function: str, *rows: Blocks) -> list[str]:
        return [self.call(function, *arguments) for arguments in zip(*rows, strict=True)]

    def dot(self, row: Blocks, column: Blocks) -> str:
        return reduce(lambda a, b: self.call("plus", a, b), self.each("times", row, column))

    def product(self, row: Blocks, matrix: Sequence[Blocks]) -> list[str]:
        return [self.dot(row, column) for column in zip(*matrix, strict=True)]

    def query(self, name: str, goal: str, false_goals: Sequence[str] = ()) -> Query:
        """A wrong law tends to force unrelated blocks to be equal, so that is always among the false goals."""
        collapse = apply("not", apply("distinct", *self._inputs))
        return Query(f"student-{name}", "QF_UF", tuple(self._lines), goal, (collapse, *false_goals))

    def _declare(self, label: str) -> str:
        name = f"{label}_{len(self._lines)}"
        self._lines.append(f"(declare-const {name} Block)")
        return name
