"""The compiler from C-RASP to Transformer weights. Nothing in it is trusted: `verify` proves what it emits."""

from dataclasses import dataclass

from ..channels import ChannelMap
from ..crasp.program import Program
from ..errors import InputError
from ..inputs import require_int
from ..transformer.model import MAX_SIZE, Transformer
from .circuit import Relus
from .emit import emit_channel_map, emit_weights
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
    gain = _gain(max_len)
    lowered = lower(program, gain, _prefers_one_hot(program))
    try:
        teacher = emit_weights(lowered, program.alphabet)
    except InputError as error:
        raise InputError(f"{program.name}: {error}") from None
    return Compiled(teacher, emit_channel_map(lowered), max_len, gain)


def _gain(max_len: int) -> int:
    """The least power of two from 3(T + 1) up. A comparison saturates from 2(T + 1); the rest is room for rounding."""
    return 1 << (3 * (max_len + 1) - 1).bit_length()


def _prefers_one_hot(program: Program) -> bool:
    """If it is narrower, and its larger biases fit float64 at every length. So the choice does not depend on T."""
    flagged, one_hot = (lower(program, _gain(MAX_SIZE), choice).circuit for choice in (False, True))
    biases = [form.constant for c in one_hot.channels if isinstance(c.writer, Relus) for _, form in c.writer.units]
    return len(one_hot.channels) < len(flagged.channels) and all(-(2**53) <= bias <= 2**53 for bias in biases)
