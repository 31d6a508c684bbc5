"""The training losses. Each takes the output of `SpectralModel` and the exact answers, and averages over instances."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

EPSILON = 1e-8


def relative(values: Tensor, exact: Tensor) -> Tensor:
    return ((exact - values) / (exact + EPSILON)).square().mean()


def cosine(vectors: Tensor, exact: Tensor) -> Tensor:
    """1 − cosine against the nearer of ±v: both are eigenvectors, and LAPACK's choice differs between machines."""
    return 1 - (vectors * exact).sum(-1).abs().mean()


def eigenspace(vectors: Tensor, exact: Tensor) -> Tensor:
    return (vectors.mT @ vectors - exact.mT @ exact).square().sum((-2, -1)).mean() / 2


def projector(matrices: Tensor, exact: Tensor) -> Tensor:
    """Unlike v, vvᵀ is a continuous function of the data wherever the eigenvalue is simple."""
    return (matrices - exact[..., :, None] * exact[..., None, :]).square().sum((-2, -1)).mean() / 2


def permutation(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy under the better of the two ways to name the classes."""
    signed = logits * (2 * labels - 1)
    return torch.minimum(functional.softplus(-signed).mean(-1), functional.softplus(signed).mean(-1)).mean()


def pairs(features: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy of "these two samples share a class", which needs no names for the classes."""
    signed = features * (2 * labels - 1)[..., None]
    return functional.softplus(-signed @ signed.mT).mean()


LOSS_FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    loss.__name__: loss for loss in (relative, cosine, eigenspace, projector, permutation, pairs)
}
