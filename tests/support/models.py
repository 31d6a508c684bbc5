"""Random models, and edits of constructions."""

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
