"""Transformers that run the power method. Needs the extra 'torch', and neither Z3 nor Lark.

Each name is imported on first use, so that a missing extra is reported by name.
"""

# ruff: noqa: F403, F405

import importlib
from typing import TYPE_CHECKING

from ..constructions.extras import require_extra

__all__ = ["read_matrix"]

if TYPE_CHECKING:
    from .exports import *
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        require_extra("torch", "torch", "sklearn")
        return getattr(importlib.import_module(".exports", __name__), name)

    def __dir__():
        return __all__
