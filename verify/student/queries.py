"""The queries that prove a construction, by induction over the layers. None mentions a size or a length."""

from collections.abc import Mapping, Sequence

from ...constructions.blocks.construction import Construction, Fill, LayerGroup, Pattern, Row
from ...constructions.transformer.model import LAYER_TENSORS
from ..smt import Query, conjunction
from .algebra import ZERO, Algebra, Blocks

Weights = Mapping[str, Sequence[Blocks]]


def embedding_query(construction: Construction) -> Query:
    """Each row of the embedding table satisfies what the first layer expects."""
    algebra = Algebra()
    row = algebra.fresh("teacher_embed")
    (pattern,) = construction.ends["embed"]
    goal = _satisfies(_blocks(algebra, pattern, row, "embed"), construction.groups[0].before, row)
    return algebra.query("embedding", goal)


def layer_query(group: LayerGroup, zero_tensor: str | None) -> Query:
    """One layer takes `before` to `after`, for every teacher whose `zero_tensor` is zero."""
    algebra = Algebra()
    x = algebra.fresh("teacher_stream")
    teacher = {name: ZERO if name == zero_tensor else algebra.fresh(f"teacher_{name}") for name in LAYER_TENSORS}

    def weights(patterns: Mapping[str, Pattern]) -> Weights:
        return {name: [_blocks(algebra, row, teacher[name], name) for row in rows] for name, rows in patterns.items()}

    stream = _blocks(algebra, group.before, x, "stream")
    after = _layer(algebra, stream, weights(group.weights), weights(group.extra_heads), "over_sqrt_d_k")
    (moved,) = _layer(algebra, [x], {name: [[block]] for name, block in teacher.items()}, None, "over_sqrt_d_k_star")
    goal = _satisfies(after, group.after, moved if group.reference == "teacher" else x)
    return algebra.query(f"{group.reference}-layer", goal, [f"(= {moved} {x})", f"(= {after[0]} {ZERO})"])


def induction_query(construction: Construction) -> Query:
    """What a layer leaves is what the next one expects, in its own group and in the following one."""
    algebra = Algebra()
    x = algebra.fresh("teacher_stream")
    teacher, identity = construction.groups
    steps = ((teacher, teacher), (teacher, identity), (identity, identity))
    goals = [_satisfies(_blocks(algebra, this.after, x, "stream"), then.before, x) for this, then in steps]
    return algebra.query("induction", conjunction(goals))


def readout_query(construction: Construction) -> Query:
    """The readouts agree. After any number of identity layers, 0 too, the stream is as those layers expect it."""
    algebra = Algebra()
    x, w, b = (algebra.fresh(f"teacher_{name}") for name in ("stream", "w", "b"))

    def score(stream: Blocks, weights: Blocks, bias: Blocks) -> str:
        return algebra.call("plus", algebra.dot(stream, weights), *bias)

    student = score(
        _blocks(algebra, construction.groups[-1].before, x, "stream"),
        _blocks(algebra, construction.ends["readout.w"][0], w, "w"),
        _blocks(algebra, construction.ends["readout.b"][0], b, "b"),
    )
    return algebra.query("readout", f"(= {student} {score([x], [w], [b])})", [f"(= {student} {b})"])


def _layer(algebra: Algebra, x: Blocks, weights: Weights, extra_heads: Weights | None, scale: str) -> list[str]:
    """Definition A.2 on a row of blocks. The concatenated heads times W_O are a sum over heads."""

    def head(w: Weights) -> list[str]:
        q, k, v = (algebra.product(x, w[name]) for name in ("W_Q", "W_K", "W_V"))
        shares = algebra.call("softmax", algebra.call(scale, algebra.dot(q, algebra.each("transpose", k))))
        return algebra.product(algebra.product([shares], [v]), w["W_O"])

    z = algebra.each("plus", x, algebra.each("sum_teacher_heads", head(weights)))
    if extra_heads is not None:
        z = algebra.each("plus", z, algebra.each("sum_extra_heads", head(extra_heads)))
    hidden = algebra.each("relu", algebra.each("plus", algebra.product(z, weights["W_1"]), *weights["b_1"]))
    return algebra.each("plus", z, algebra.each("plus", algebra.product(hidden, weights["W_2"]), *weights["b_2"]))


def _blocks(algebra: Algebra, row: Row, teacher: str, label: str) -> list[str]:
    pinned = {Fill.TEACHER: teacher, Fill.ZERO: ZERO}
    return [algebra.fresh(f"free_{label}") if fill is Fill.FREE else pinned[fill] for fill in row]


def _satisfies(stream: Blocks, invariant: Row, teacher: str) -> str:
    pinned = {Fill.TEACHER: teacher, Fill.ZERO: ZERO}
    pairs = zip(stream, invariant, strict=True)
    return conjunction(f"(= {block} {pinned[fill]})" for block, fill in pairs if fill is not Fill.FREE)
