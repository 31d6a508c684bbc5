"""`bound`: a construction's count as a formula, and the sample bound that follows from it."""

from .derivation import Derivation
from .deriving import bound
from .table import compare_builtins

__all__ = ["Derivation", "bound", "compare_builtins"]
