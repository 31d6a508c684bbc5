"""Real students of a construction."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import require_int
from ..transformer.model import Array, Sizes, Transformer, tensor_name
from .construction import HEAD_TENSORS, Block, Construction, Fill, Span, size_values
from .sizing import require_fit

Masks = dict[str, NDArray[np.bool_]]


def weight_set(construction: Construction, teacher: Transformer) -> tuple[float, ...]:
    """The values that the construction pins, with 0, in increasing order."""
    values = {0.0}
    for block, name, _ in _pinned_blocks(construction, teacher, teacher.sizes):
        if block.fill is Fill.TEACHER:
            values.update(np.unique(teacher.tensors[name]).tolist())
    return tuple(sorted(values))


def pinned_masks(construction: Construction, teacher: Transformer, sizes: Sizes) -> Masks:
    """For each tensor of the student, which entries the construction fixes."""
    masks = {
        name: np.zeros(shape, dtype=bool) for name, shape in sizes.shapes(len(teacher.alphabet), teacher.period).items()
    }
    for block, name, index in _pinned_blocks(construction, teacher, sizes):
        _by_head(masks[name], block, sizes)[index] = True
    return masks


def pins(
    construction: Construction, teacher: Transformer, student: Transformer
) -> Iterator[tuple[str, Array, Array | float]]:
    """For each pinned block: its tensor's name, a view of it in the student, and what it has to hold."""
    for block, name, index in _pinned_blocks(construction, teacher, student.sizes):
        value = _by_head(teacher.tensors[name], block, teacher.sizes) if block.fill is Fill.TEACHER else 0.0
        yield name, _by_head(student.tensors[name], block, student.sizes)[index], value


def require_seed(seed: int) -> int:
    return require_int("seed", seed, 0, 2**63 - 1)


def sample_student(
    construction: Construction,
    teacher: Transformer,
    sizes: Sizes,
    *,
    seed: int = 0,
    values: Sequence[float] | None = None,
) -> Transformer:
    """A student with the construction's pins, and each free weight drawn uniformly from `values`.

    By default they are the members of the weight set from −1 to 1. With the gain among them, most students overflow.
    """
    generator = np.random.default_rng(require_seed(seed))
    if values is None:
        values = [value for value in weight_set(construction, teacher) if abs(value) <= 1]
    if len(values) == 0:
        raise InputError("values is empty; give one or more values for the free weights")
    choices = np.array(values, dtype=np.float64)
    shapes = sizes.shapes(len(teacher.alphabet), teacher.period)
    tensors = {name: generator.choice(choices, shape) for name, shape in shapes.items()}
    student = Transformer(teacher.alphabet, tensors, teacher.architecture)
    for _, block, value in pins(construction, teacher, student):
        block[...] = value
    return student


def _pinned_blocks(
    construction: Construction, teacher: Transformer, sizes: Sizes
) -> Iterator[tuple[Block, str, tuple[slice, ...]]]:
    """Each pinned block in each layer: the block, its tensor's name, and its (heads, rows, columns)."""
    require_fit(teacher.sizes, sizes)
    size = size_values(teacher.sizes, sizes, len(teacher.alphabet))

    def ends(span: Span) -> list[int]:
        return [size[end] if isinstance(end, str) else end for end in span]

    for block in construction.blocks():
        if block.fill is not Fill.FREE:
            index = tuple(slice(*ends(span)) for span in (block.heads, block.rows, block.columns))
            for layer in range(*ends(block.layers)):
                yield block, tensor_name(block.tensor, layer), index
            if block.tensor == "embed" and teacher.period:
                yield block, "positions", (index[0], slice(None), index[2])


def _by_head(tensor: NDArray[Any], block: Block, sizes: Sizes) -> NDArray[Any]:
    """A view of shape (heads, rows, columns)."""
    return tensor.reshape(sizes.heads if block.tensor in HEAD_TENSORS else 1, -1, tensor.shape[-1])
