"""N, the number of samples that Corollary B.1 asks for."""

import math
from decimal import Context
from fractions import Fraction

from ..constructions.errors import InputError
from ..constructions.inputs import brief, require_int

MAX_Q = 2**128


def accuracy(eps: float, delta: float) -> tuple[Fraction, Fraction]:
    """ε and δ as the decimals that they print as, if they are in the ranges of Lemma B.1."""
    for name, value, limit, shown in (("eps", eps, 1, "1"), ("delta", delta, 0.2, "1/5")):
        if not isinstance(value, int | float) or not 0 < value < limit:
            raise InputError(f"{name}={brief(value)} must lie strictly between 0 and {shown}")
    return Fraction(repr(float(eps))), Fraction(repr(float(delta)))


def sample_bound(pinned: int, q: int, eps: float, delta: float) -> int:
    """N = ⌈(M ln Q + 3 ln(2/δ)) / ε⌉, exactly.

    The logarithms are enclosed ever more tightly until both ends round up to one integer. That happens, since the
    logarithm of a rational above 1 is irrational.
    """
    pinned, q = require_int("pinned", pinned, 0, 10**60), require_int("q", q, 1, MAX_Q)
    risk, failure = accuracy(eps, delta)
    terms = ((pinned, q), (3, 2 * failure.denominator), (-3, failure.numerator))
    digits = 40
    while True:
        # Decimal rounds ln correctly, so each is off by less than one part in 10^(digits − 1).
        logs = [factor * Fraction(Context(prec=digits).ln(number)) for factor, number in terms]
        slack = Fraction(sum(map(abs, logs)), 10 ** (digits - 1))
        low, high = (math.ceil((sum(logs) + error) / risk) for error in (-slack, slack))
        if low == high:
            return low
        digits *= 2
