"""M, the number of weights that a construction pins."""

from collections.abc import Mapping

import sympy

from ..constructions.blocks.construction import Construction, Fill, Span
from ..constructions.errors import InputError
from ..constructions.inputs import brief, suggestion

_SIZES = ("d", "L", "h", "d_k", "d_ff")
SYMBOLS = {
    name: sympy.Symbol(name, positive=True, integer=True) for name in ("V", *_SIZES, *(f"{s}_star" for s in _SIZES))
}


def count_pinned(construction: Construction) -> sympy.Expr:
    """M as a polynomial in the student's sizes, the teacher's starred sizes, and V, the number of embedding rows."""
    return sympy.expand(
        sympy.Add(
            *(
                sympy.Mul(*map(_length, (block.layers, block.heads, block.rows, block.columns)))
                for block in construction.blocks()
                if block.fill is not Fill.FREE
            )
        )
    )


def substitute(formula: sympy.Expr, sizes: Mapping[str, int]) -> sympy.Expr:
    """Set sizes by name, as in `{"d": 512, "d_star": 8}`."""
    if unknown := [name for name in sizes if name not in SYMBOLS]:
        raise InputError(f"{brief(unknown[0])} is not the name of a size{suggestion(unknown[0], SYMBOLS)}")
    return formula.xreplace({SYMBOLS[name]: sympy.Integer(size) for name, size in sizes.items()})


def _length(span: Span) -> sympy.Expr:
    start, stop = (SYMBOLS[end] if isinstance(end, str) else sympy.Integer(end) for end in span)
    return stop - start
