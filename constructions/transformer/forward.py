"""The forward pass, in float64. Shapes are (..., n, d) for n positions, the first of which is BOS.

A *stage* is a place in the residual stream: 0 after the embedding, 2i + 1 after the attention of layer i, and 2i + 2
after its MLP.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..crasp.words import Rows, Word, encode
from ..errors import ForwardOverflowError, InputError
from .model import Array, Transformer

MAX_ACTIVATIONS = 250_000_000
MAX_SOFTMAX_POSITIONS = 32_769  # where attention is not uniform, its cost is quadratic
_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Activations:
    """A forward pass on one word."""

    streams: tuple[Array, ...]  # (n, d) at each stage
    readout: Array  # (n,)

    @property
    def accepted(self) -> bool:
        return bool(self.readout[-1] > 0)


def forward(model: Transformer, word: Word) -> Activations:
    """Run the model, and keep the residual stream at every stage. Raises `ForwardOverflowError` on overflow."""
    rows = encode(word, model.alphabet)
    _require_room(rows.size * model.sizes.width * (2 * model.sizes.layers + 1))
    stages = tuple(streams(model, rows))
    return Activations(stages, read_out(model, stages[-1]))


def readout(model: Transformer, rows: Rows) -> Array:
    """The readout at each position of encoded words. Only one stage is in memory at a time."""
    return read_out(model, deque(streams(model, rows), maxlen=1)[0])


def streams(model: Transformer, rows: Rows) -> Iterator[Array]:
    sizes = model.sizes
    _require_room(rows.size * max(sizes.width, sizes.d_ff, sizes.heads * sizes.d_k))
    x = _finite(model.tensors["embed"][rows], "the embedding")
    yield x
    for index in range(sizes.layers):
        weights = model.layer(index)
        x = attention(weights, x)
        yield x
        x = mlp(weights, x)
        yield x


def attention(weights: Mapping[str, Array], x: Array) -> Array:
    with np.errstate(all="ignore"):
        heads = []
        for W_Q, W_K, W_V in zip(weights["W_Q"], weights["W_K"], weights["W_V"], strict=True):
            q, k, v = x @ W_Q, _finite(x @ W_K, "the keys"), x @ W_V  # (..., n, d_k)
            heads.append(softmax_attention(q, k, v) if q.any() else uniform_attention(v))
        return _finite(x + np.concatenate(heads, axis=-1) @ weights["W_O"], "attention")


def softmax_attention(q: Array, k: Array, v: Array) -> Array:
    """Causal softmax attention, a band of queries at a time."""
    n, d_k = q.shape[-2:]
    if n > MAX_SOFTMAX_POSITIONS:
        raise InputError(f"softmax attention runs on at most {MAX_SOFTMAX_POSITIONS - 1:,} tokens; use a shorter word")
    out = np.empty_like(v)
    band = max(1, _SCORES_AT_ONCE * d_k // q.size)
    for start in range(0, n, band):
        stop = min(n, start + band)
        scores = q[..., start:stop, :] @ k[..., :stop, :].swapaxes(-1, -2) / math.sqrt(d_k)  # (..., band, stop)
        visible = np.arange(stop) <= np.arange(start, stop)[:, None]
        scores = np.where(visible, _finite(scores, "the attention scores"), -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        out[..., start:stop, :] = shares @ v[..., :stop, :] / shares.sum(axis=-1, keepdims=True)
    return out


def uniform_attention(v: Array) -> Array:
    """What `softmax_attention` gives when the queries are zero: the mean of each prefix."""
    return np.cumsum(v, axis=-2) / np.arange(1, v.shape[-2] + 1)[:, None]


def mlp(weights: Mapping[str, Array], x: Array) -> Array:
    with np.errstate(all="ignore"):
        hidden = np.maximum(_finite(x @ weights["W_1"] + weights["b_1"], "an MLP"), 0)  # (..., n, d_ff)
        return _finite(x + (hidden @ weights["W_2"] + weights["b_2"]), "an MLP")


def read_out(model: Transformer, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return _finite(x @ model.tensors["readout.w"] + model.tensors["readout.b"], "the readout")


def _finite(values: Array, where: str) -> Array:
    if not np.isfinite(values).all():
        raise ForwardOverflowError(
            f"float64 overflow in {where}, so this run has no answer; a narrower or shallower student may stay in range"
        )
    return values


def _require_room(activations: int) -> None:
    if activations > MAX_ACTIVATIONS:
        raise InputError(
            f"this run needs {activations:,} activations, and the limit is {MAX_ACTIVATIONS:,}; "
            "use a shorter word or a narrower model"
        )
