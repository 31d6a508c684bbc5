"""Build one model, count its layers, and run it on every seed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..analysis.checking import Errors
from ..network.model import ReluTransformer
from ..references import Eigenpairs, covariance, eigh
from ..schedules.building import build_transformer
from ..schedules.catalogue import SCHEDULES
from .grid import HI, LO


class Cell(NamedTuple):
    """One model. Each error is the worst over its vectors and seeds.

    `error` is the L2 distance from the exact iterate, `value_error` the relative error of a value, and `distance` the
    L2 distance from the true eigenvector of the nearer sign.
    """

    schedule: str
    d: int
    k: int
    tau: int
    layers: int
    heads: int
    error: float
    value_error: float
    distance: float


@dataclass(frozen=True)
class Bench:
    """The data (seeds, d, N) and starts (seeds, d, d) of one dimension, and how models are to be built and run."""

    x: Tensor
    starts: Tensor
    tol: float
    device: torch.device
    dtype: torch.dtype
    fault: Callable[[ReluTransformer], ReluTransformer] | None

    def measure(self, schedule: str, k: int, tau: int, knots: int | None = None) -> Cell:
        _, d, n = self.x.shape
        model = build_transformer(d, n, k, tau, schedule, tol=self.tol, lo=LO, hi=HI, knots=knots)
        model = self.fault(model) if self.fault else model
        start, matrix = self.starts[:, :k], covariance(self.x)
        output = model(self.x.to(self.device, self.dtype), start)
        found = Eigenpairs(output.values.cpu().double(), output.vectors.cpu().double())
        errors = Errors.between(found, SCHEDULES[schedule].exact(matrix, start, tau))
        values, vectors = eigh(matrix, k)
        nearer = torch.minimum(*(Errors.between(found, Eigenpairs(values, v)).vectors for v in (vectors, -vectors)))
        return Cell(schedule, d, k, tau, model.depth, model.heads, *(float(e.max()) for e in (*errors, nearer)))
