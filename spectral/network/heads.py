"""Groups of attention heads, stored as the names of the blocks that they read and write.

One head adds (1/N)·(VH)·relu((QH)ᵀ(KH)) to H. Each group has `fused`, which gives what all of its heads add, and
`dense`, which gives their literal Q, K and V, each (heads, D, D). Every V carries a factor N that undoes the 1/N,
unless a `gain` says otherwise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .curves import Curve
from .stream import Layout, Stream, resized


class Dense(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor


@dataclass(frozen=True)
class Linear:
    """target += gain · values · queriesᵀ · keys, by two heads, (V, Q, K) and (−V, Q, −K): relu(s) − relu(−s) = s."""

    target: str
    values: str
    queries: str
    keys: str
    gain: float = 1.0

    def count(self, d: int) -> int:
        return 2

    def flows(self) -> Iterator[tuple[str, str | None]]:
        """Each target, and the block whose height it has, or None if it is one row."""
        yield self.target, self.values

    def fused(self, stream: Stream) -> Iterator[tuple[str, Tensor]]:
        (values, queries), keys = _common(stream[self.values], stream[self.queries]), stream[self.keys]
        (height, inner), (depth, columns) = values.shape[-2:], keys.shape[-2:]
        if height * depth * (inner + columns) < inner * columns * (height + depth):  # the cheaper order
            product = values @ queries.mT @ keys
        else:
            product = values @ (queries.mT @ keys)
        yield self.target, product if self.gain == 1 else self.gain * product

    def dense(self, layout: Layout) -> Dense:
        v = self.gain * _value_matrix(layout, self.target, self.values)
        return _pairs(layout, layout.selector(self.queries)[None], layout.selector(self.keys)[None], v[None])


@dataclass(frozen=True)
class Trace:
    """target += tr(values · queriesᵀ) · keys, where target and keys are single rows: a linear pair for each row."""

    target: str
    values: str
    queries: str
    keys: str

    def count(self, d: int) -> int:
        return 2 * d

    def flows(self) -> Iterator[tuple[str, str | None]]:
        yield self.target, None

    def fused(self, stream: Stream) -> Iterator[tuple[str, Tensor]]:
        values, queries = _common(stream[self.values], stream[self.queries])
        yield self.target, (values * queries).sum((-2, -1), keepdim=True) * stream[self.keys]

    def dense(self, layout: Layout) -> Dense:
        q = layout.selector(self.queries)[:, None]
        v = layout.n * layout.selector(self.target).T @ layout.selector(self.values)[:, None]
        return _pairs(layout, q, layout.selector(self.keys).expand_as(q), v)


class Write(NamedTuple):
    target: str
    values: str
    curve: Curve


@dataclass(frozen=True)
class Hinges:
    """One head for each knot t_m, with the scores t_m·G − S, where G = gateᵀ·gate ≥ 0 and S = queriesᵀ·keys.

    Where G is 1 and S is s, the heads together weigh a column of values by f(s) = Σ c_m relu(t_m − s). The curves of
    all `writes` have the same knots, so they share the heads.
    """

    gate: str
    queries: str
    keys: str
    writes: tuple[Write, ...]

    def count(self, d: int) -> int:
        return len(self.writes[0].curve.knots)

    def flows(self) -> Iterator[tuple[str, str | None]]:
        yield from ((write.target, write.values) for write in self.writes)

    def fused(self, stream: Stream) -> Iterator[tuple[str, Tensor]]:
        blocks = stream[self.gate], stream[self.queries], stream[self.keys]
        columns = max(block.shape[-1] for block in blocks)
        gate, queries, keys = (resized(block, columns) for block in blocks)
        g, s = gate.mT @ gate, queries.mT @ keys
        # The heads with a positive score are those from some m on, and the curve holds their sum for each m.
        # Where G is 0, S/G is infinite and selects all heads or none; 0/0 may select any, as all scores are then 0.
        first = torch.searchsorted(stream.table(self.writes[0].curve)[0], (s / g).contiguous())
        for target, values, curve in self.writes:
            a, b = stream.table(curve)[1][:, first]
            yield target, resized(stream[values], columns) @ (a * g - b * s)

    def dense(self, layout: Layout) -> Dense:
        knots = torch.from_numpy(self.writes[0].curve.knots)[:, None, None]
        gate, queries, keys = (layout.selector(name) for name in (self.gate, self.queries, self.keys))
        q = torch.cat([knots * gate, queries.expand(len(knots), -1, -1)], 1)
        k = torch.cat([gate, -keys]).expand_as(q)
        coefficients = torch.stack([torch.from_numpy(write.curve.coefficients) for write in self.writes], 1)
        matrices = torch.stack([_value_matrix(layout, write.target, write.values) for write in self.writes])
        return Dense(_square(layout, q), _square(layout, k), torch.tensordot(coefficients, matrices, 1))


Heads = Linear | Trace | Hinges


def _common(values: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Both blocks, cut to the columns where neither is zero."""
    columns = min(values.shape[-1], queries.shape[-1])
    return resized(values, columns), resized(queries, columns)


def _value_matrix(layout: Layout, target: str, values: str) -> Tensor:
    return layout.n * layout.selector(target).T @ layout.selector(values)


def _pairs(layout: Layout, q: Tensor, k: Tensor, v: Tensor) -> Dense:
    return Dense(_square(layout, torch.cat([q, q])), _square(layout, torch.cat([k, -k])), torch.cat([v, -v]))


def _square(layout: Layout, matrices: Tensor) -> Tensor:
    return torch.nn.functional.pad(matrices, (0, 0, 0, layout.width - matrices.shape[-2]))
