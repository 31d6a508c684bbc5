"""A forward pass in rational arithmetic. It is exact where attention scores are equal, as in a compiled teacher."""

from collections.abc import Mapping
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crasp.words import Rows
from .model import Array, Transformer

SOFTMAX_DIGITS = 100  # where scores differ


def exact_readout(model: Transformer, rows: Rows) -> Fraction:
    """The readout at the last position of one encoded word. The weights must be finite."""
    x = _rational(model.tensors["embed"])[rows]
    for index in range(model.sizes.layers):
        weights = model.layer(index)
        heads = [_head(x, weights, head) for head in range(model.sizes.heads)]
        x = x + _product(np.concatenate(heads, axis=1), weights["W_O"])
        hidden = np.maximum(_product(x, weights["W_1"]) + _rational(weights["b_1"]), 0)
        x = x + _product(hidden, weights["W_2"]) + _rational(weights["b_2"])
    return Fraction(x[-1] @ _rational(model.tensors["readout.w"]) + _rational(model.tensors["readout.b"])[0])


def _head(x: NDArray[Any], weights: Mapping[str, Array], head: int) -> NDArray[Any]:
    q, k, v = (_product(x, weights[name][head]) for name in ("W_Q", "W_K", "W_V"))
    if not (q.any() and k.any()):
        return np.array([total / Fraction(n) for n, total in enumerate(np.cumsum(v, axis=0), 1)])
    return np.array([_softmax(k[:n] @ query, len(query)) @ v[:n] for n, query in enumerate(q, 1)])


def _softmax(scores: NDArray[Any], d_k: int) -> NDArray[Any]:
    """The shares sum to exactly 1, and equal scores get exactly equal shares."""
    with localcontext(Context(prec=SOFTMAX_DIGITS, Emin=-SOFTMAX_DIGITS)):
        gaps = [Decimal(gap.numerator) / gap.denominator for gap in scores - scores.max()]
        powers = np.array([Fraction((gap / Decimal(d_k).sqrt()).exp()) for gap in gaps])
    return np.array(powers / powers.sum())


def _rational(values: Array) -> NDArray[Any]:
    return np.array([Fraction(value) for value in values.flat]).reshape(values.shape)


def _product(x: NDArray[Any], weight: Array) -> NDArray[Any]:
    """x @ weight, over the weight's non-zero entries."""
    out = np.zeros((len(x), weight.shape[1]), dtype=object)
    for row, column in zip(*np.nonzero(weight), strict=True):
        out[:, column] += x[:, row] * Fraction(weight[row, column])
    return out
