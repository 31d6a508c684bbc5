"""The certified bound beside a measurement, only where it is about the same learner."""

from collections.abc import Callable, Sequence
from typing import Any

from ...constructions.crasp.program import Op, Program
from ...constructions.transformer.model import Sizes
from .report import Certified

# `narrowproof.verify.certify`, which is passed in so that learning needs no solver.
Certifier = Callable[..., Any]


def certified_bounds(
    certifier: Certifier | None, program: Program, students: Sequence[Sizes], weights: Sequence[float], **settings: Any
) -> list[Certified]:
    """For each student, the bound for a uniform prior on `weights`. `settings` go to the certifier."""
    if certifier is None:
        return [Certified(reason="no certifier was given") for _ in students]
    roomy = certifier(program, **settings).to_json()  # the default student grows to fit the teacher

    def bound(sizes: Sizes) -> Certified:
        if any(program.nodes[index].op in (Op.PERIODIC, Op.PREVIOUS) for index in program.needed()):
            return Certified(reason="the teacher reads positions, which these students cannot")
        teacher = roomy["teacher"]
        if short := [f"{name} {teacher[name]}" for name, size in sizes.given().items() if size < teacher[name]]:
            return Certified(reason=f"the teacher does not fit: it has {', '.join(short)}")
        if reason := _objection(roomy, weights):
            return Certified(reason=reason)
        proof = certifier(program, **sizes.given(), q=len(weights), **settings).to_json()
        if reason := _objection(proof, weights):
            return Certified(reason=reason)
        return Certified(proof["pinned"], proof["samples"], proof["embedding"])

    return [bound(sizes) for sizes in students]


def _objection(proof: dict[str, Any], weights: Sequence[float]) -> str | None:
    if proof["verdict"] != "proved":
        return f"the verdict of certify is {proof['verdict']}"
    if missing := sorted(set(proof["weight_set"]) - set(weights)):
        listed = ", ".join(repr(value).removesuffix(".0") for value in missing[:12])
        return f"the weight set lacks values that the proof pins: {listed}{', ...' if len(missing) > 12 else ''}"
    return None
