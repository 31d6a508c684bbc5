"""A forward pass in rational arithmetic, for models whose attention is uniform."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crasp.words import Rows
from .model import Array, Transformer


def exact_readout(model: Transformer, rows: Rows) -> Fraction:
    """The readout at the last position of one encoded word, without rounding. The weights must be finite."""
    if model.zero_score_tensor() is None:
        raise ValueError("softmax is rational only where the scores are equal")
    n = np.array([[Fraction(position + 1)] for position in range(len(rows))])
    x = _rational(model.tensors["embed"])[rows]
    for index in range(model.sizes.layers):
        weights = model.layer(index)
        values = _product(x, np.concatenate(list(weights["W_V"]), axis=1))
        x = x + _product(np.cumsum(values, axis=0) / n, weights["W_O"])
        hidden = np.maximum(_product(x, weights["W_1"]) + _rational(weights["b_1"]), 0)
        x = x + _product(hidden, weights["W_2"]) + _rational(weights["b_2"])
    return Fraction(x[-1] @ _rational(model.tensors["readout.w"]) + _rational(model.tensors["readout.b"])[0])


def _rational(values: Array) -> NDArray[Any]:
    return np.array([Fraction(value) for value in values.flat]).reshape(values.shape)


def _product(x: NDArray[Any], weight: Array) -> NDArray[Any]:
    """x @ weight, over the weight's non-zero entries."""
    out = np.zeros((len(x), weight.shape[1]), dtype=object)
    for row, column in zip(*np.nonzero(weight), strict=True):
        out[:, column] += x[:, row] * Fraction(weight[row, column])
    return out
