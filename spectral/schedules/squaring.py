"""Repeated squaring, for one vector: B becomes a multiple of A^τ in log₂τ rounds, and the answer is Bu/‖Bu‖."""

from ..network.heads import Hinges, Trace, Write
from ..network.model import Layer
from ..network.stream import IDENTITY, ONES, STARTS, A
from .accuracy import Accuracy
from .steps import FIRST, Loop, Size, Step, covariance, multiply, normalise, value

ROUND = 2  # layers
VECTOR = "v"


def steps(k: Size, rounds: Size, n: int, accuracy: Accuracy) -> list[Step]:
    def square(_: int) -> Layer:
        return multiply("C", "B", "B") + Layer((Trace("t", "B", IDENTITY, ONES),), clear=("B",))

    def rescale(_: int) -> Layer:
        # With I as the gate the scores are t_m − t on the diagonal and −t < 0 off it, so each column is only scaled.
        return Layer((Hinges(IDENTITY, ONES, "t", (Write("B", "C", accuracy.inverse_square),)),), clear=("C", "t"))

    def apply() -> Layer:
        return multiply("w", "B", STARTS) + Layer((Trace("t", "B", IDENTITY, FIRST), Trace("tAB", A, "B", FIRST)))

    def finish() -> Layer:
        quotient = Hinges(FIRST, FIRST, "t", (Write(value(0), "tAB", accuracy.inverse),))
        return normalise(accuracy, VECTOR, "w") + Layer((quotient,))

    loops, done = (Loop(rounds, ROUND),), 1 + ROUND * rounds
    return [
        Step("A = B = XX'/N", 1, (), lambda: covariance(n) + covariance(n, "B")),
        Step("C = BB and t = tr B", 2, loops, square),
        Step("B = C/t^2", 3, loops, rescale),
        Step("w = Bu", done + 1, (), apply),
        Step("v = w/|w|", done + 2, (), finish),
    ]
