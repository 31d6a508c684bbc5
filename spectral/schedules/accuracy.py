"""From a tolerance and a spectral range to the knots of the curves, and so to the number of heads."""

import math
from dataclasses import dataclass
from functools import cached_property

from ..network.curves import Curve

MAX_KNOTS = 4_000_000
MIN_OVERLAP = 1e-4  # the first ‖Au‖ is an eigenvalue times the overlap of the start u with its eigenvector
SENSITIVITY = 1000  # an iterate that has not converged magnifies a change of A, by about 1/overlap
COARSE_STEP = 0.75  # 1/t² is then at most 1.6 times too large, which the next trace takes out again


@dataclass(frozen=True)
class Accuracy:
    """The curves for d features and eigenvalues in [lo, hi]. `lengths` is the range of ‖w‖ that can be normalised."""

    d: int
    lo: float
    hi: float
    lengths: tuple[float, float]
    knots: int

    @classmethod
    def plan(
        cls, d: int, k: int, tol: float, lo: float, hi: float, squared: bool, knots: int | None = None
    ) -> "Accuracy":
        """Enough knots for an L2 error of `tol`, unless `knots` gives their number.

        `squared` says that the matrix is rescaled, so that its top eigenvalue lies between 1/d² and 2.
        """
        smallest, largest = (1 / d**2, 2.0) if squared else (lo, hi)
        lengths = MIN_OVERLAP * smallest, 2 * largest
        step = math.sqrt(32 / 3 * _normaliser_error(k, tol, lo, hi))
        return cls(d, lo, hi, lengths, knots or _count(lengths[0] ** 2, lengths[1] ** 2, step))

    @cached_property
    def inverse_root(self) -> Curve:
        return Curve.power(-0.5, self.lengths[0] ** 2, self.lengths[1] ** 2, self.knots)

    @cached_property
    def root(self) -> Curve:
        return Curve.power(0.5, self.lengths[0] ** 2, self.lengths[1] ** 2, self.knots)

    @cached_property
    def inverse_square(self) -> Curve:
        """1/t² for a trace t, roughly."""
        return Curve.power(-2, *self._traces, _count(*self._traces, COARSE_STEP))

    @cached_property
    def inverse(self) -> Curve:
        """1/t for a trace t, with the normaliser's error: t⁻¹ bends 8/3 times as much as t^(−½)."""
        step = 2 * math.log(self.lengths[1] / self.lengths[0]) / (self.knots - 2)
        return Curve.power(-1, *self._traces, _count(*self._traces, step * math.sqrt(3 / 8)))

    @property
    def _traces(self) -> tuple[float, float]:
        """The range of tr A, and of the trace of each rescaled square."""
        return min(self.lo, 1 / self.d), max(self.d * self.hi, 2.0)


def _normaliser_error(k: int, tol: float, lo: float, hi: float) -> float:
    """The relative error ε that a normaliser may have.

    A vector is off by ε itself. Removing it, once polished, leaves a false eigenvalue of up to 6ε²·hi, which disturbs
    the later vectors in proportion to 1/lo.
    """
    return tol / 2 if k == 1 else min(tol / 2, math.sqrt(tol * lo / (6 * hi * SENSITIVITY)))


def _count(low: float, high: float, step: float) -> int:
    return math.ceil(math.log(high / low) / step) + 2
