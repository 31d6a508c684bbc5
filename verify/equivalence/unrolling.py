"""Bounded model checking: all words of up to some length in one query. It goes on where states are too many to list."""

import time
from collections.abc import Callable
from typing import NamedTuple

from ..kernel import Obligation, Statement, Verdict
from ..smt import Query, apply, disjunction
from ..solvers import ask, solving
from .formulas import LOGIC, assertions, declarations, encode_step, start_state
from .machine import Machine

_MAX_GATES = 100_000  # in one query


class Unrolled(NamedTuple):
    length: int  # no word of 1 to this many tokens separates the programs
    proof: Obligation | None  # of that, if it is more than was known
    word: list[int] | None  # the shortest separating word that was found, as rows of the alphabet


def unroll(
    machine: Machine, statement: Callable[[int], Statement], known: int, max_len: int | None, seconds: float
) -> Unrolled:
    """Go on from the length `known` in doubling strides. Once there is a word, close in on the shortest."""
    deadline, stride = time.monotonic() + seconds, 2
    limit = _MAX_GATES // len(machine.gates) if max_len is None else min(max_len, _MAX_GATES // len(machine.gates))
    best = Unrolled(known, None, None)
    while best.length < limit and (left := deadline - time.monotonic()) > 0:
        length = min(best.length + stride, limit)
        query, tokens, flags = _query(machine, length)
        reply = ask(query.smtlib(), [*tokens, *flags], seconds=left)
        if reply.status == "sat":
            end = [reply.values[flag] for flag in flags].index(True) + 1
            best, limit = best._replace(word=[int(reply.values[token]) for token in tokens[:end]]), end - 1
            stride = max(1, (end - best.length) // 2)
            continue
        if reply.status != "unsat":
            break
        with solving(timeout=seconds):
            proof = statement(length).by_solver([query])
        if proof.verdict is not Verdict.PROVED:
            break
        best, stride = Unrolled(length, proof, best.word), 2 * stride
    return best


def _query(machine: Machine, length: int) -> tuple[Query, list[str], list[str]]:
    """The query, its constants for the tokens, and those for whether each prefix separates the programs."""
    state, premises, tokens = start_state(machine), [], []
    flags = [f"differs_{position}" for position in range(1, length + 1)]
    for position, flag in enumerate(flags, 1):
        move = encode_step(machine, state, position)
        premises += declarations([*move.variables, (flag, "Bool")])
        premises += assertions([*move.constraints, apply("=", flag, move.differs)])
        state = move.after
        tokens.append(move.token)
    goal, false_goal = apply("not", disjunction(flags)), f"(distinct {tokens[-1]} {machine.tokens[-1]})"
    return Query(f"equiv-unrolled-{length}", LOGIC, tuple(premises), goal, (false_goal,)), tokens, flags
