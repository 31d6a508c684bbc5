"""The row on the condition p̃ < ½ of Lemma B.1."""

import itertools
from collections import Counter
from collections.abc import Callable
from fractions import Fraction

from ..kernel import Obligation, Statement, Witness
from ..smt import Query
from .finding import NO_FAULT, Checked, Finding
from .paper import Paper

Tail = Callable[[Fraction, int, Fraction], Fraction]  # of ε, N and p̃

_WORDS, _MOST_SAMPLES = 3, 4
_ENOUGH = Statement("audit.samples", "For any p in (0, 1], Lemma B.1's N makes (1 - eps)^N / p at most delta")
_SMALL = Statement(
    "audit.tail", f"P(risk >= eps) <= (1 - eps)^N / p on {_WORDS} equally likely words, for N up to {_MOST_SAMPLES}"
)


def small_p(_: Paper) -> Finding:
    return Finding(
        "small-p",
        NO_FAULT,
        "The lemma's conclusion at the lemma's N, for any chance p of drawing the teacher's function.",
        Checked("Lemma B.1's condition p < 1/2 is harmless", [samples_suffice(), tail_on_small_classes()]),
        argued="P(risk >= eps) <= (1 - eps)^N / p in general, since a draw with that risk fits N samples with chance "
        "at most (1 - eps)^N, and any samples are fitted with chance at least p. Also ln(1 - eps) <= -eps.",
    )


def samples_suffice(factor: str = "3.0") -> Obligation:
    """In logarithms, from ε·N ≥ ln(1/p̃) + `factor`·ln(2/δ). The false goal says that p̃ < ½ follows."""
    names = ("eps", "samples", "ln_inverse_p", "ln_inverse_delta", "ln_two", "ln_miss")
    facts = (
        "(< 0.0 eps 1.0)",
        "(>= samples 0.0)",
        "(>= ln_inverse_p 0.0)",
        "(> ln_inverse_delta 0.0)",
        "(< 0.69 ln_two 0.7)",
        "(<= ln_miss (- eps))",  # ln(1 − ε)
        f"(>= (* eps samples) (+ ln_inverse_p (* {factor} (+ ln_two ln_inverse_delta))))",
    )
    premises = (*(f"(declare-const {name} Real)" for name in names), *(f"(assert {fact})" for fact in facts))
    goal = "(<= (+ (* samples ln_miss) ln_inverse_p) (- ln_inverse_delta))"
    return _ENOUGH.by_solver([Query("audit-samples", "QF_NRA", premises, goal, ("(> ln_inverse_p ln_two)",))])


def tail_on_small_classes(tail: Tail = lambda eps, samples, p: (1 - eps) ** samples / p) -> Obligation:
    """The argued step, for each set of wrong predictors beside 1 or 8 right ones, so with p̃ on both sides of ½.

    A predictor, and a sample, is a set of words as bits: those that it gets wrong, or those that it holds.
    """
    for samples in range(1, _MOST_SAMPLES + 1):
        draws = itertools.product(range(_WORDS), repeat=samples)
        seen = Counter(sum(1 << word for word in set(draw)) for draw in draws)
        for size, right, errors in itertools.product(range(2**_WORDS), (1, 8), range(1, _WORDS)):
            for wrong in itertools.combinations(range(1, 2**_WORDS), size):
                chance = Fraction(0)
                for words, times in seen.items():
                    fitting = [mistakes.bit_count() >= errors for mistakes in wrong if not mistakes & words]
                    chance += Fraction(times * sum(fitting), (right + len(fitting)) * _WORDS**samples)
                eps, p = Fraction(errors, _WORDS), Fraction(right, right + size)
                if chance > tail(eps, samples, p):
                    return _SMALL.by_evaluation(
                        Witness(f"the chance is {chance} at eps = {eps}, N = {samples}, p = {p}")
                    )
    return _SMALL.by_evaluation(None)
