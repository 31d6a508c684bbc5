"""What a teacher's weights say about its residual stream at one position.

Every value is multiplied by n, the number of positions so far. ReLU commutes with that, and it turns a mean into a
sum, so all terms are linear. A channel is the sum of the *writes* to it up to a stage.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from fractions import Fraction

from ...constructions.channels import Place
from ..smt import apply, disjunction, total
from .wiring import Column, Terms, Wiring, Write

N = "(to_real n)"


def phase(period: int) -> str:
    """The position, where BOS is 0, modulo the period."""
    return f"(mod (- n 1) {period})"


class Stream:
    """Terms for the stream, and their declarations in `lines`.

    The embedding's writes are always defined, from `token` and n. An MLP's are defined on request, and attention's
    never: a write without a definition may be any real, which can only make a goal harder to prove.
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

    def offered(self, place: Place, offset: int | None) -> str | None:
        """n times the value that this position offers to `place`, if only heads with this offset write there."""
        added = [(Fraction(place.constant), N)]
        for coefficient, stage, channel in self._wiring.expand(place.terms, place.stage):
            heads = self._wiring.attention.get((stage, channel), {})
            if heads.keys() != {offset}:
                return None
            added.append((Fraction(coefficient), self.read(heads[offset].items(), stage - 1)))
        return total(added)

    def define_mlp_writes(self, places: Iterable[Place], known: Container[Write] = ()) -> None:
        """`known` writes stay undefined. In these definitions, a hidden unit with such a write stands as that write."""
        wiring = self._wiring

        def relu(stage: int, unit: int) -> str:
            own = stage, wiring.width + unit
            return self._write(*own) if own in known else self._relu(stage, unit)

        for stage, channel in sorted(w for w in wiring.writes(places) if w in wiring.mlp and w not in known):
            column, bias = wiring.mlp[stage, channel]
            value = total([*((weight, relu(stage, unit)) for unit, weight in column.items()), (bias, N)])
            self._lines.append(f"(assert (= {self._write(stage, channel)} {value}))")

    def _write(self, stage: int, channel: int) -> str:
        name = f"write_{stage}_{channel}"
        if self._declare(name) and stage == 0:
            cases = _cases("token", self._wiring.tokens.get(channel, {}))
            if channel in self._wiring.positions:
                period, column = self._wiring.positions[channel]
                cases += _cases(phase(period), column)
            self._lines.append(f"(assert (= {name} {total(cases)}))")
        return name

    def _relu(self, stage: int, unit: int) -> str:
        name = f"unit_{stage}_{unit}"
        if self._declare(name):
            column, bias = self._wiring.units.get((stage, unit), ({}, 0))
            self._lines.append(f"(assert (= {name} {self.read(column.items(), stage - 1, bias)}))")
        return apply("ite", f"(> {name} 0.0)", name, "0.0")

    def _declare(self, name: str) -> bool:
        if name in self._declared:
            return False
        self._declared.add(name)
        self._lines.append(f"(declare-const {name} Real)")
        return True


def _cases(row: str, column: Column) -> list[tuple[Fraction, str]]:
    """Terms that sum to n times the column's entry in `row`. There is one for each value, not for each row."""
    tests: dict[Fraction, list[str]] = defaultdict(list)
    for index, value in column.items():
        tests[value].append(f"(= {row} {index})")
    return [(value, apply("ite", disjunction(rows), N, "0.0")) for value, rows in tests.items()]
