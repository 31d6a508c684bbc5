"""The compiler from C-RASP to Transformer weights. Nothing in it is trusted: `verify` proves what it emits."""

from dataclasses import dataclass

from ..channels import ChannelMap
from ..crasp.program import Program
from ..errors import InputError
from ..inputs import require_int
from ..transformer.model import MAX_SIZE, Transformer
from .emit import emit_channel_map, emit_weights, teacher_sizes
from .lowering import lower

DEFAULT_MAX_LEN = 1024


@dataclass(frozen=True)
class Compiled:
    """A teacher that is meant to equal its program on words of up to `max_len` tokens."""

    teacher: Transformer
    channel_map: ChannelMap
    max_len: int
    gain: int


def compile_program(program: Program, max_len: int = DEFAULT_MAX_LEN) -> Compiled:
    """Compile to a single-head softmax Transformer. Only the gain depends on `max_len`; no size does."""
    max_len = require_int("max_len", max_len, 1, MAX_SIZE)
    # A gain of 2(T + 1) saturates every comparison. The half as much again is room for rounding.
    gain = 1 << (3 * (max_len + 1) - 1).bit_length()
    candidates = [lower(program, gain, one_hot) for one_hot in (False, True)]
    # The narrower one, unless its weights do not fit float64 and the other's do.
    for lowered in sorted(candidates, key=lambda candidate: teacher_sizes(candidate).width):
        try:
            return Compiled(emit_weights(lowered, program.alphabet), emit_channel_map(lowered), max_len, gain)
        except InputError as error:
            cause = error
    raise InputError(f"{program.name}: {cause}")
