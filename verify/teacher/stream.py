"""What a teacher's weights say about its residual stream at one position.

Every value is multiplied by n, the number of positions so far. ReLU commutes with that, and it turns a mean into a
sum, so all terms are linear. A channel is the sum of the *writes* to it up to a stage. The weights must be finite,
and attention uniform.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from ...constructions.channels import Place
from ...constructions.transformer.model import Array, Transformer
from ..smt import apply, disjunction, total

N = "(to_real n)"

Column = dict[int, Fraction]  # the non-zero entries, by row
Terms = Iterable[tuple[int, Fraction | int]]  # (channel, coefficient)


def _columns(matrix: Array) -> dict[int, Column]:
    columns: dict[int, Column] = defaultdict(dict)
    for row, column in zip(*np.nonzero(matrix), strict=True):
        columns[int(column)][int(row)] = Fraction(matrix[row, column])
    return dict(columns)


class Wiring:
    """The non-zero weights, as exact rationals, by the (stage, channel) that they write."""

    def __init__(self, teacher: Transformer) -> None:
        # A column's rows are embedding rows at stage 0, channels at an attention, and hidden units at an MLP.
        self.writes: dict[tuple[int, int], Column] = {
            (0, c): col for c, col in _columns(teacher.tensors["embed"]).items()
        }
        self.hidden: dict[int, dict[int, Column]] = {}
        self.biases: dict[int, tuple[Array, Array]] = {}
        for index in range(teacher.sizes.layers):
            weights, attention, mlp = teacher.layer(index), 2 * index + 1, 2 * index + 2
            values = _columns(np.concatenate(list(weights["W_V"]), axis=1))
            for channel, column in _columns(weights["W_O"]).items():
                product: Column = defaultdict(Fraction)
                for dimension, outer in column.items():
                    for row, inner in values.get(dimension, {}).items():
                        product[row] += inner * outer
                if any(product.values()):
                    self.writes[attention, channel] = dict(product)
            outputs = _columns(weights["W_2"])
            for channel in {*outputs, *np.flatnonzero(weights["b_2"]).tolist()}:
                self.writes[mlp, channel] = outputs.get(channel, {})
            self.hidden[mlp] = _columns(weights["W_1"])
            self.biases[mlp] = weights["b_1"], weights["b_2"]
        self._stages: dict[int, list[int]] = defaultdict(list)
        for stage, channel in self.writes:
            self._stages[channel].append(stage)

    def expand(self, terms: Terms, stage: int) -> Iterator[tuple[Fraction | int, int, int]]:
        """Channels at a stage, as the (coefficient, stage, channel) of their writes."""
        for channel, coefficient in terms:
            for written in self._stages.get(channel, ()):
                if written <= stage:
                    yield coefficient, written, channel


class Stream:
    """Terms for the stream, and their declarations in `lines`.

    The embedding's writes are always defined, from `token`. An MLP's are defined on request, and attention's never:
    a write without a definition may be any real, which can only make a goal harder to prove.
    """

    def __init__(self, wiring: Wiring, lines: list[str]) -> None:
        self._wiring = wiring
        self._lines = lines
        self._declared: set[str] = set()

    def read(self, terms: Terms, stage: int, constant: Fraction | int = 0) -> str:
        """n times an affine function of the stream."""
        writes = [(c, self._write(written, channel)) for c, written, channel in self._wiring.expand(terms, stage)]
        return total([*writes, (constant, N)])

    def place(self, place: Place) -> str:
        return self.read(place.terms, place.stage, place.constant)

    def increment(self, place: Place) -> str | None:
        """n times what this position adds to the sum whose mean `place` holds, if only attention writes there."""
        added = [(Fraction(place.constant), N)]
        for coefficient, stage, channel in self._wiring.expand(place.terms, place.stage):
            if stage % 2 == 0:
                return None
            added.append((Fraction(coefficient), self.read(self._wiring.writes[stage, channel].items(), stage - 1)))
        return total(added)

    def define_mlp_writes(self, places: Iterable[Place]) -> None:
        writes = {write[1:] for place in places for write in self._wiring.expand(place.terms, place.stage)}
        for stage, channel in sorted(writes):
            if stage in self._wiring.hidden:
                units = [(w, self._unit(stage, unit)) for unit, w in self._wiring.writes[stage, channel].items()]
                bias = Fraction(self._wiring.biases[stage][1][channel])
                self._lines.append(f"(assert (= {self._write(stage, channel)} {total([*units, (bias, N)])}))")

    def _write(self, stage: int, channel: int) -> str:
        name = f"write_{stage}_{channel}"
        if self._declare(name) and stage == 0:
            tests: dict[Fraction, list[str]] = defaultdict(list)  # one case for each value, not for each token
            for row, value in self._wiring.writes[stage, channel].items():
                tests[value].append(f"(= token {row})")
            cases = [(value, apply("ite", disjunction(rows), N, "0.0")) for value, rows in tests.items()]
            self._lines.append(f"(assert (= {name} {total(cases)}))")
        return name

    def _unit(self, stage: int, unit: int) -> str:
        """The ReLU of a hidden unit."""
        name = f"unit_{stage}_{unit}"
        if self._declare(name):
            bias = Fraction(self._wiring.biases[stage][0][unit])
            before = self.read(self._wiring.hidden[stage].get(unit, {}).items(), stage - 1, bias)
            self._lines.append(f"(assert (= {name} {before}))")
        return apply("ite", f"(> {name} 0.0)", name, "0.0")

    def _declare(self, name: str) -> bool:
        if name in self._declared:
            return False
        self._declared.add(name)
        self._lines.append(f"(declare-const {name} Real)")
        return True
