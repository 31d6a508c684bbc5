"""Definition A.2 on a row of blocks, with a norm before each sublayer if the architecture has one."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...constructions.formulas import ONE, Formula, combine, symbol
from ...constructions.transformer.architecture import Architecture
from .algebra import ZERO, Algebra, Blocks, Term

Weights = Mapping[str, Sequence[Blocks]]


class Model(NamedTuple):
    """One layer of the student, or of the teacher, whose sizes have the suffix "_star"."""

    weights: Weights
    extra_heads: Weights | None
    suffix: str
    eps: Formula
    widths: Sequence[Formula | None]  # of the stream's blocks; None for an empty one


def layer(algebra: Algebra, architecture: Architecture, model: Model, x: Blocks) -> list[Term]:
    """The concatenated heads times W_O are a sum over heads."""
    weights, scalars = model.weights, algebra.scalars

    def add(*rows: Blocks) -> list[Term]:
        return [algebra.plus(*column) for column in zip(*rows, strict=True)]

    def heads(total: str, w: Weights, normed: Blocks) -> list[Term]:
        q, k, v = (algebra.product(normed, w[name]) for name in ("W_Q", "W_K", "W_V"))
        scores = algebra.dot(q, [algebra.call("transpose", block) for block in k])
        if architecture.scale == "sqrt_dk":
            scale = combine("/", ONE, combine("sqrt", symbol(f"d_k{model.suffix}")))
            scores = algebra.scale(scalars.of(scale), scores)
        mixed = algebra.product([algebra.call("softmax", scores)], [v])
        return [algebra.call(total, block) for block in algebra.product(mixed, w["W_O"])]

    normed = _norm(algebra, architecture, model, x, "g_1")
    z = add(x, heads("sum_teacher_heads", weights, normed))
    if model.extra_heads is not None:
        z = add(z, heads("sum_extra_heads", model.extra_heads, normed))
    normed = _norm(algebra, architecture, model, z, "g_2")
    hidden = [algebra.call("relu", block) for block in add(algebra.product(normed, weights["W_1"]), *weights["b_1"])]
    return add(z, algebra.product(hidden, weights["W_2"]), *weights["b_2"])


def _norm(algebra: Algebra, architecture: Architecture, model: Model, x: Blocks, gain: str) -> Blocks:
    """R x G, where R is the diagonal matrix of 1/√(mean of squares + ε), and G that of the gains."""
    if architecture.norm == "none":
        return x
    scalars = algebra.scalars
    share = scalars.of(combine("/", ONE, symbol(f"d{model.suffix}")))

    def mean_of_products(a: Blocks, b: Blocks) -> Term:
        return algebra.scale(share, algebra.dot(a, [algebra.call("transpose", block) for block in b]))

    if architecture.norm == "layer":
        ones = [ZERO if width is None else algebra.constant("ones", width) for width in model.widths]  # each one row
        mean = algebra.scale(Fraction(-1), mean_of_products(x, ones))
        x = [algebra.plus(block, algebra.times(mean, row)) for block, row in zip(x, ones, strict=True)]
    eps = algebra.scale(scalars.of(model.eps), algebra.constant("identity"))
    inverse = algebra.call("rsqrt", algebra.plus(algebra.call("diagonal", mean_of_products(x, x)), eps))
    x = algebra.product([inverse], [x])
    if gain in model.weights:
        x = [algebra.times(block, g) for block, g in zip(x, model.weights[gain][0], strict=True)]
    return x
