"""The narrow-teacher paper's closed form, for comparison. Our own M never comes from here."""

import sympy

from ..constructions.blocks.axes import size_values
from ..constructions.blocks.sizing import shortfalls
from ..constructions.crasp.program import Op, Program
from ..constructions.transformer.model import Sizes
from .count import SYMBOLS, substitute


def theorem_b1() -> sympy.Expr:
    """M as Theorem B.1 prints it."""
    d, L, h, d_k, d_ff = (SYMBOLS[name] for name in ("d", "L", "h", "d_k", "d_ff"))
    d_s, L_s, h_s, d_k_s, d_ff_s = (SYMBOLS[f"{name}_star"] for name in ("d", "L", "h", "d_k", "d_ff"))
    attention = h_s * (d_s * d_k_s + 2 * d_s * d_k) + (h - h_s) * d_s * d_k + d * d_s
    mlp = d * d_ff_s + d_s * d_ff + d + d_ff
    return (d - d_s) + L_s * (attention + mlp) + (L - L_s) * (h * d_k + d_ff + 1) * d_s


def printed_count(width: int, layers: int, student: Sizes) -> int | None:
    """Theorem B.1 on a single-head teacher with d_k = d_ff = d, or None if the student is too small for it.

    For a student of the same form, this is M_C-RASP of Corollary B.2.
    """
    teacher = Sizes(width, 1, 1, width, width)  # a program without operations has no layers, which Sizes forbids
    if shortfalls(teacher, student) or layers > student.layers:
        return None
    return int(substitute(theorem_b1(), {**size_values(teacher, student, 0), "L_star": layers}))


def paper_width(program: Program) -> int:
    """2m + c, with c = 0. As in the paper's Example 1, m is the number of operations and tokens."""
    return 2 * (program.operations + len(program.alphabet))


def counting_depth(program: Program) -> int:
    """How deeply # nests in the output."""
    depths: list[int] = []
    for node in program.nodes:
        depths.append(max((depths[arg] for arg in node.args), default=0) + (node.op is Op.COUNT))
    return depths[program.output]
