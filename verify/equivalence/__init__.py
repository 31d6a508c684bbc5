"""Equivalence and inclusion between programs."""

from .comparing import equiv
from .result import Comparison, Difference

__all__ = ["Comparison", "Difference", "equiv"]
