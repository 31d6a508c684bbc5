"""Property testing: Hypothesis strategies, an assertion on residual streams, and the Transformer in torch."""

from .asserting import StreamMismatchError, assert_streams_match
from .languages import programs, words
from .models import pairs, students, teachers
from .sizing import admitted_sizes, sizes
from .torch_bridge import to_torch

__all__ = [
    "StreamMismatchError",
    "admitted_sizes",
    "assert_streams_match",
    "pairs",
    "programs",
    "sizes",
    "students",
    "teachers",
    "to_torch",
    "words",
]
