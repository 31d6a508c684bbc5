"""Counts and sample bounds, derived with SymPy from a construction."""

from .count import count_pinned, substitute
from .samples import sample_bound

__all__ = ["count_pinned", "sample_bound", "substitute"]
