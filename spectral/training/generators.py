"""Random instances, as arrays (count, n, d) whose rows are samples."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]


def gaussian_instances(rng: np.random.Generator, count: int, n: int, d: int) -> Floats:
    """The paper's data for PCA: X = LZ, where each instance has its own L, and L and Z are standard normal."""
    return rng.standard_normal((count, n, d)) @ rng.standard_normal((count, d, d))


def mixture_instances(rng: np.random.Generator, count: int, n: int, d: int, separation: float) -> tuple[Floats, Labels]:
    """The paper's data for clustering: two equal, isotropic Gaussian classes whose means are `separation` apart.

    Each instance draws its variance from U[0.5, 5], a direction, and a centre, which we take to be standard normal.
    """
    labels = balanced_labels(rng, count, n)
    centre, direction = rng.standard_normal((2, count, 1, d))
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
    noise = np.sqrt(rng.uniform(0.5, 5.0, (count, 1, 1))) * rng.standard_normal((count, n, d))
    return centre + (labels[..., None] - 0.5) * separation * direction + noise, labels


def drawn_instances(rng: np.random.Generator, count: int, n: int, rows: Floats) -> Floats:
    """Each instance is `n` different rows of a data set."""
    return rows[np.stack([rng.choice(len(rows), n, replace=False) for _ in range(count)])]


def drawn_mixtures(
    rng: np.random.Generator, count: int, n: int, first: Floats, second: Floats
) -> tuple[Floats, Labels]:
    """Each instance takes half of its rows from each class."""
    labels = balanced_labels(rng, count, n)
    x = np.empty((count, n, first.shape[1]))
    for label, (rows, size) in enumerate([(first, n - n // 2), (second, n // 2)]):
        x[labels == label] = drawn_instances(rng, count, size, rows).reshape(count * size, -1)
    return x, labels


def balanced_labels(rng: np.random.Generator, count: int, n: int) -> Labels:
    """In random order, so that a sample's position says nothing about its class."""
    return rng.permuted(np.tile(np.arange(n) % 2, (count, 1)), axis=1)
