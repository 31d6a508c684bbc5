"""The description of a construction, which the count, the prover and the sampler all read.

Each axis of a student is split [teacher part, spare part]. Rows are inputs and columns are outputs. A starred size,
such as d_star, is the teacher's.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from ..errors import InputError
from ..inputs import brief
from ..transformer.model import LAYER_TENSORS, Sizes


class Fill(StrEnum):
    """What a block of a weight, or of the residual stream, holds."""

    TEACHER = "teacher"
    ZERO = "zero"
    FREE = "free"


Row = tuple[Fill, ...]
Pattern = tuple[Row, ...]  # a vector has one row


class Span(NamedTuple):
    """The indices from `start` up to `stop`. Each end is a number or the name of a size."""

    start: int | str
    stop: int | str


def _split(size: str) -> tuple[Span, Span]:
    return Span(0, f"{size}_star"), Span(f"{size}_star", size)


_STREAM, _HEAD, _HIDDEN, _SINGLE = _split("d"), _split("d_k"), _split("d_ff"), (Span(0, 1),)
_TEACHER_HEADS, _EXTRA_HEADS = _split("h")
_LAYERS = dict(zip(("teacher", "identity"), _split("L"), strict=True))

HEAD_TENSORS = ("W_Q", "W_K", "W_V", "W_O")
# The blocks of the rows and of the columns of each tensor. Those in HEAD_TENSORS are given for one head.
AXES: dict[str, tuple[tuple[Span, ...], tuple[Span, ...]]] = {
    "embed": ((Span(0, "V"),), _STREAM),
    **dict.fromkeys(("W_Q", "W_K", "W_V"), (_STREAM, _HEAD)),
    "W_O": (_HEAD, _STREAM),
    "W_1": (_STREAM, _HIDDEN),
    "b_1": (_SINGLE, _HIDDEN),
    "W_2": (_HIDDEN, _STREAM),
    "b_2": (_SINGLE, _STREAM),
    "readout.w": (_SINGLE, _STREAM),
    "readout.b": (_SINGLE, _SINGLE),
}


class Block(NamedTuple):
    """One block, in each of some layers and heads."""

    tensor: str
    fill: Fill
    layers: Span
    heads: Span
    rows: Span
    columns: Span


@dataclass(frozen=True)
class LayerGroup:
    """Layers of one pattern, which take a stream that satisfies `before` to one that satisfies `after`.

    With `reference="teacher"` they are the first L_star layers, and each is to act as the teacher's layer does. With
    "identity" they are the rest, and each is to change nothing. `weights` describes the MLP and each of the first
    h_star heads, and `extra_heads` each other head. A tensor that is left out is free.
    """

    reference: str
    before: Row
    after: Row
    weights: Mapping[str, Pattern]
    extra_heads: Mapping[str, Pattern] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.reference not in _LAYERS:
            raise InputError(f"reference={brief(self.reference)} must be 'teacher' or 'identity'")
        for name in ("before", "after"):
            (row,) = _checked(name, (getattr(self, name),), AXES["b_2"], has_teacher=True)
            if row[0] is not Fill.TEACHER:
                raise InputError(f"{name} must start with 'teacher', or the layer promises nothing")
            object.__setattr__(self, name, row)
        object.__setattr__(self, "weights", _completed(self.weights, LAYER_TENSORS, self.reference == "teacher"))
        object.__setattr__(self, "extra_heads", _completed(self.extra_heads, HEAD_TENSORS, has_teacher=False))


@dataclass(frozen=True)
class Construction:
    """A whole student. `ends` has the patterns of `embed`, `readout.w` and `readout.b`."""

    name: str
    ends: Mapping[str, Pattern]
    groups: tuple[LayerGroup, ...]

    def __post_init__(self) -> None:
        if [group.reference for group in self.groups] != list(_LAYERS):
            raise InputError("a construction needs a group of teacher layers, and then a group of identity layers")
        object.__setattr__(self, "groups", tuple(self.groups))
        object.__setattr__(self, "ends", _completed(self.ends, ("embed", "readout.w", "readout.b"), has_teacher=True))

    def blocks(self) -> Iterator[Block]:
        """Every block, free ones too. Together they cover each weight of the student once."""
        (once,) = _SINGLE
        yield from _blocks("embed", self.ends["embed"], once, once)
        for group in self.groups:
            layers = _LAYERS[group.reference]
            for tensor, pattern in group.weights.items():
                yield from _blocks(tensor, pattern, layers, _TEACHER_HEADS if tensor in HEAD_TENSORS else once)
            for tensor, pattern in group.extra_heads.items():
                yield from _blocks(tensor, pattern, layers, _EXTRA_HEADS)
        for tensor in ("readout.w", "readout.b"):
            yield from _blocks(tensor, self.ends[tensor], once, once)


def named_sizes(sizes: Sizes, suffix: str = "") -> dict[str, int]:
    names = {"d": sizes.width, "L": sizes.layers, "h": sizes.heads, "d_k": sizes.d_k, "d_ff": sizes.d_ff}
    return {name + suffix: size for name, size in names.items()}


def size_values(teacher: Sizes, student: Sizes, tokens: int) -> dict[str, int]:
    """The value of each size that a `Span` can name. V is the number of embedding rows: the tokens and BOS."""
    return {**named_sizes(student), **named_sizes(teacher, "_star"), "V": tokens + 1}


def _blocks(tensor: str, pattern: Pattern, layers: Span, heads: Span) -> Iterator[Block]:
    row_spans, column_spans = AXES[tensor]
    for rows, fills in zip(row_spans, pattern, strict=True):
        for columns, fill in zip(column_spans, fills, strict=True):
            yield Block(tensor, fill, layers, heads, rows, columns)


def _completed(patterns: Mapping[str, Pattern], tensors: tuple[str, ...], has_teacher: bool) -> Mapping[str, Pattern]:
    if unknown := [name for name in patterns if name not in tensors]:
        raise InputError(f"{brief(unknown[0])} is not one of {', '.join(tensors)}")
    complete = {}
    for tensor in tensors:
        rows, columns = AXES[tensor]
        free = ((Fill.FREE,) * len(columns),) * len(rows)
        complete[tensor] = _checked(tensor, patterns.get(tensor, free), AXES[tensor], has_teacher)
    return MappingProxyType(complete)


def _checked(name: str, pattern: Pattern, axes: tuple[tuple[Span, ...], ...], has_teacher: bool) -> Pattern:
    rows, columns = map(len, axes)
    try:
        pattern = tuple(tuple(Fill(fill) for fill in row) for row in pattern)
    except (TypeError, ValueError):
        raise InputError(f"{name}={brief(pattern)} must be rows of 'teacher', 'zero' or 'free'") from None
    if [len(row) for row in pattern] != [columns] * rows:
        raise InputError(f"{name} must have {rows} × {columns} blocks")
    if Fill.TEACHER in [fill for row in pattern for fill in row][has_teacher:]:
        raise InputError(f"{name} has 'teacher' in a block where the teacher has no weights")
    return pattern
