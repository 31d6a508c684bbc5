"""Counts and sample bounds, derived with SymPy from a construction."""

from .count import count_parameters, count_pinned, substitute
from .latex import construction_latex
from .samples import risk_bound, sample_bound

__all__ = ["construction_latex", "count_parameters", "count_pinned", "risk_bound", "sample_bound", "substitute"]
