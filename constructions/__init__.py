"""C-RASP programs, the Transformer, the compiler from one to the other, and block constructions. No solver."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .exports import *  # noqa: F403
else:

    def __getattr__(name):
        exports = importlib.import_module(".exports", __name__)
        if name == "__all__" or name in exports.__all__:
            return getattr(exports, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
