"""Counterexamples to a construction, from forward passes of small random teachers and students."""

from collections.abc import Iterator

import numpy as np

from ...constructions.blocks.construction import Construction, Fill, Row
from ...constructions.blocks.sampler import sample_student
from ...constructions.transformer.forward import attention, mlp, read_out
from ...constructions.transformer.model import Array, Sizes, Transformer
from ..kernel import Witness

_TEACHER = Sizes(width=2, layers=1, heads=1, d_k=2, d_ff=2)
_STUDENT = Sizes(width=4, layers=2, heads=2, d_k=3, d_ff=3)  # layer i belongs to group i
_VALUES = (-1.0, -0.5, 0.5, 1.0)
_POSITIONS = 4
_TRIALS = 20
_TOLERANCE = 1e-6  # rounding stays below 1e-10 at these sizes


class Replay:
    """Tests each statement of the proof on numbers, for teachers whose `zero_tensor` is zero."""

    def __init__(self, construction: Construction, zero_tensor: str | None) -> None:
        self._construction = construction
        self._zero_tensor = zero_tensor

    def embedding(self) -> Witness | None:
        first = self._construction.groups[0].before
        return _worst(
            _gap(student.tensors["embed"], first, teacher.tensors["embed"]) for teacher, student, _ in self._trials()
        )

    def layer(self, group_index: int) -> Witness | None:
        group = self._construction.groups[group_index]

        def gap(teacher: Transformer, student: Transformer, noise: Array) -> float:
            x = noise[:, : _TEACHER.width]
            expected = _layer(teacher, 0, x) if group.reference == "teacher" else x
            return _gap(_layer(student, group_index, _stream(noise, group.before)), group.after, expected)

        return _worst(gap(*trial) for trial in self._trials())

    def readout(self) -> Witness | None:
        last = self._construction.groups[-1].before
        return _worst(
            abs(read_out(student, _stream(noise, last)) - read_out(teacher, noise[:, : _TEACHER.width])).max()
            for teacher, student, noise in self._trials()
        )

    def _trials(self) -> Iterator[tuple[Transformer, Transformer, Array]]:
        generator = np.random.default_rng(0)
        for seed in range(_TRIALS):
            tensors = {name: generator.choice(_VALUES, shape) for name, shape in _TEACHER.shapes(1).items()}
            if self._zero_tensor:
                tensors[f"layers.0.{self._zero_tensor}"][...] = 0
            teacher = Transformer(("a",), tensors)
            student = sample_student(self._construction, teacher, _STUDENT, seed=seed + 1, values=_VALUES)
            yield teacher, student, generator.uniform(-1, 1, (_POSITIONS, _STUDENT.width))


def _layer(model: Transformer, index: int, x: Array) -> Array:
    return mlp(model.layer(index), attention(model.layer(index), x))


def _stream(noise: Array, invariant: Row) -> Array:
    return np.where(np.repeat([fill is Fill.ZERO for fill in invariant], _TEACHER.width), 0.0, noise)


def _gap(stream: Array, invariant: Row, teacher: Array) -> float:
    kept, spare = np.split(stream, [_TEACHER.width], axis=-1)
    return float(max(abs(kept - teacher).max(), abs(spare).max() if invariant[1] is Fill.ZERO else 0))


def _worst(gaps: Iterator[float]) -> Witness | None:
    if (gap := max(gaps)) <= _TOLERANCE:
        return None
    return Witness(f"off by {gap:.3g} for a random teacher of {_TEACHER} in a student of {_STUDENT}")
