"""Random models, and edits of constructions."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from narrowproof.constructions import Sizes, Transformer

small_sizes = st.builds(Sizes, *[st.integers(1, 3)] * 5)


@st.composite
def larger_sizes(draw, teacher):
    return Sizes(*(size + draw(st.integers(0, 2)) for size in teacher.given().values()))


def random_model(sizes, seed=0, alphabet=("a", "b"), zero=None):
    """Weights from −1 to 1, except that the layer tensor `zero` is zero."""
    rng = np.random.default_rng(seed)
    shapes = sizes.shapes(len(alphabet))
    return Transformer(
        alphabet, {name: rng.uniform(-1, 1, shape) * (not name.endswith(f".{zero}")) for name, shape in shapes.items()}
    )


def edited(model, name, index, value):
    tensors = {key: tensor.copy() for key, tensor in model.tensors.items()}
    tensors[name][index] = value
    return Transformer(model.alphabet, tensors)


def blocks(construction):
    """(where, fill) for each block, with where = (group or None, table, tensor, row, column)."""
    tables = [(None, "ends", construction.ends)]
    tables += [
        (i, table, getattr(group, table))
        for i, group in enumerate(construction.groups)
        for table in ("weights", "extra_heads")
    ]
    return [
        ((group, table, tensor, r, c), fill)
        for group, table, patterns in tables
        for tensor, pattern in patterns.items()
        for r, row in enumerate(pattern)
        for c, fill in enumerate(row)
    ]


def with_block(construction, where, fill):
    group, table, tensor, r, c = where
    patterns = dict(construction.ends if group is None else getattr(construction.groups[group], table))
    patterns[tensor] = [list(row) for row in patterns[tensor]]
    patterns[tensor][r][c] = fill
    return (
        replace(construction, ends=patterns) if group is None else with_group(construction, group, **{table: patterns})
    )


def with_group(construction, index, **changes):
    groups = list(construction.groups)
    groups[index] = replace(groups[index], **changes)
    return replace(construction, groups=groups)
