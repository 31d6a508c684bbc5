"""A forward pass in rational arithmetic.

Only exp and the square root are rounded, each as a function of an exact argument. So equal attention scores give equal
shares, shares sum to exactly 1, and the pass is exact for a compiled teacher.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crasp.words import Rows
from .architecture import Architecture
from .forward import offset_attention
from .model import Array, Transformer

SOFTMAX_DIGITS = 100  # where scores differ
ROOT_BITS = 320

Exact = NDArray[Any]  # of Fractions


def exact_readout(model: Transformer, rows: Rows) -> Fraction:
    """The readout at the last position of one encoded word. The weights must be finite."""
    return Fraction(exact_read_out(model, deque(exact_streams(model, exact_embed(model, rows)), maxlen=1)[0][-1]))


def exact_embed(model: Transformer, rows: Rows) -> Exact:
    x = rational(model.tensors["embed"])[rows]
    if model.period:
        x = x + rational(model.tensors["positions"])[np.arange(len(rows)) % model.period]
    return x


def exact_streams(model: Transformer, x: Exact) -> Iterator[Exact]:
    """The stream `x`, of shape (n, d), and what each sublayer makes of it."""
    yield x
    for index in range(model.sizes.layers):
        weights, architecture = model.layer(index), model.architecture
        normed = _normalise(x, architecture, weights.get("g_1"))
        heads = [_head(normed, weights, head, architecture) for head in range(model.sizes.heads)]
        x = x + _product(np.concatenate(heads, axis=1), weights["W_O"])
        yield x
        normed = _normalise(x, architecture, weights.get("g_2"))
        hidden = np.maximum(_product(normed, weights["W_1"]) + rational(weights["b_1"]), 0)
        x = x + _product(hidden, weights["W_2"]) + rational(weights["b_2"])
        yield x


def exact_read_out(model: Transformer, x: Exact) -> Any:
    return x @ rational(model.tensors["readout.w"]) + rational(model.tensors["readout.b"])[0]


def rational(values: Array) -> Exact:
    return np.array([Fraction(value) for value in values.flat]).reshape(values.shape)


def _head(x: Exact, weights: Mapping[str, Array], head: int, architecture: Architecture) -> Exact:
    q, k, v = (_product(x, weights[name][head]) for name in ("W_Q", "W_K", "W_V"))
    if (offset := architecture.offset(head)) is not None:
        return offset_attention(v, offset)
    seen = range(1, len(x) + 1) if architecture.mask == "causal" else [len(x)] * len(x)
    if not (q.any() and k.any()):
        totals = np.cumsum(v, axis=0)
        return np.array([totals[n - 1] / Fraction(n) for n in seen])
    divisor = q.shape[1] if architecture.scale == "sqrt_dk" else 1
    return np.array([_softmax(k[:n] @ query, divisor) @ v[:n] for n, query in zip(seen, q, strict=True)])


def _softmax(scores: Exact, divisor: int) -> Exact:
    """Of scores / √divisor. The root is taken last, so that equal quotients give equal shares at any divisor."""
    squares = [Fraction(gap**2, divisor) for gap in scores - scores.max()]
    with localcontext(Context(prec=SOFTMAX_DIGITS, Emin=-SOFTMAX_DIGITS)):
        powers = np.array([Fraction((-(Decimal(s.numerator) / s.denominator).sqrt()).exp()) for s in squares])
    return np.array(powers / powers.sum())


def _normalise(x: Exact, architecture: Architecture, gain: Array | None) -> Exact:
    if architecture.norm == "none":
        return x
    width = Fraction(x.shape[1])
    if architecture.norm == "layer":
        x = x - x.sum(axis=1, keepdims=True) / width
    x = np.array([row * _inverse_root(row @ row / width + Fraction(architecture.eps)) for row in x])
    return x if gain is None else x * rational(gain)


def _inverse_root(value: Fraction) -> Fraction:
    """1 / √value, or 0 at 0. It is rounded in binary, so a factor of 4 in the value gives exactly a factor of ½."""
    if not value:
        return value
    shift = Fraction(2) ** (ROOT_BITS + (value.numerator.bit_length() - value.denominator.bit_length()) // 2)
    root = math.isqrt(math.floor(shift**2 / value))
    spare = root.bit_length() - (ROOT_BITS - 8)
    return (root >> spare << spare) / shift


def _product(x: Exact, weight: Array) -> Exact:
    """x @ weight, over the weight's non-zero entries."""
    out = np.zeros((len(x), weight.shape[1]), dtype=object)
    for row, column in zip(*np.nonzero(weight), strict=True):
        out[:, column] += x[:, row] * Fraction(weight[row, column])
    return out
