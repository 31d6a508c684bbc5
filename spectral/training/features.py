"""The affine map from a real data set's columns to a model's d features, fitted on training rows alone."""

import dataclasses

import numpy as np

from .datasets import Array, Dataset
from .generators import Floats

_COVERTYPE_MEASUREMENTS = 10  # the other 44 columns are indicators


@dataclasses.dataclass(frozen=True)
class FeatureMap:
    shift: Floats  # (columns,)
    basis: Floats  # (columns, d)

    def __call__(self, rows: Array) -> Floats:
        features: Floats = (rows - self.shift) @ self.basis
        return features


def fit_features(dataset: Dataset, d: int) -> FeatureMap:
    """Images go to their `d` principal axes, with pixels in [0, 1]. Covertype's measurements are standardised.

    Its indicators are only centred: standardised, a rare soil type would be an outlier of 100 deviations.
    """
    rows = dataset.train.rows
    shift = rows.mean(0, dtype=np.float64)
    if dataset.name == "covertype":
        deviation = rows.std(0, dtype=np.float64)
        deviation[(np.arange(d) >= _COVERTYPE_MEASUREMENTS) | (deviation == 0)] = 1
        return FeatureMap(shift, np.diag(1 / deviation))
    centred = rows - shift
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :d]
    signs = np.sign(axes[np.abs(axes).argmax(0), np.arange(d)])  # LAPACK's differ between machines
    return FeatureMap(shift, axes * signs / 255)
