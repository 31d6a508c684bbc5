"""Proof by induction on the word. An invariant is guessed, or comes from Z3's Horn engine; the kernel checks it."""

from ..kernel import Obligation, Statement
from ..smt import Query, apply, conjunction
from ..solvers import ask
from .formulas import LOGIC, Variables, assertions, declarations, encode_step, start_state, state_variables
from .guessing import define_invariant, guess_invariant, holds
from .machine import Machine

_FOUND = "reachable"  # the predicate that the Horn engine is asked for


class Induction:
    """The statement must say that the machine's `differs` holds after no token of any word."""

    def __init__(self, statement: Statement, machine: Machine, seconds: float) -> None:
        self._statement, self._machine = statement, machine
        self._guess = guess_invariant(machine, seconds)

    def with_guess(self) -> Obligation:
        definitions = [define_invariant(self._machine, self._guess)]
        return self._statement.by_solver(induction_queries(self._machine, definitions))

    def with_horn_engine(self) -> Obligation:
        """The engine may assume the guess, so the invariant is both together."""
        machine, statement = self._machine, self._statement
        clauses = _horn_clauses(machine, self._guess)
        reply = ask(clauses.smtlib())
        if reply.status == "unsat":
            return statement.unproved("Z3's Horn engine says that some word separates them, but none was found")
        if reply.status != "sat" or (found := _definition(reply.model)) is None:
            reason = f"no inductive invariant was found; Z3's Horn engine answered {reply}"
            return statement.unproved(reason, None, (clauses,))
        both = apply("and", self._guess, holds([name for name, _ in state_variables(machine)], _FOUND))
        return statement.by_solver(induction_queries(machine, [found, define_invariant(machine, both)]))


def induction_queries(machine: Machine, definitions: list[str]) -> list[Query]:
    """`invariant` holds at the start. From a state where it holds, no token separates the programs or breaks it."""
    variables = state_variables(machine)
    state = [name for name, _ in variables]
    move = encode_step(machine, state)
    premises = [*definitions, *declarations(variables + move.variables), *assertions([holds(state), *move.constraints])]
    goal = apply("and", apply("not", move.differs), holds(move.after))
    ends = dict.fromkeys(f"(distinct {move.token} {row})" for row in (machine.tokens[0], machine.tokens[-1]))
    return [
        Query("equiv-start", LOGIC, tuple(definitions), holds(start_state(machine)), ("false",)),
        Query("equiv-step", LOGIC, tuple(premises), goal, tuple(ends)),
    ]


def _horn_clauses(machine: Machine, known: str) -> Query:
    """Its script is `sat` if an invariant exists, and `unsat` if some word separates the programs."""
    variables = state_variables(machine)
    state = [name for name, _ in variables]
    move = encode_step(machine, state)
    body = [holds(state, _FOUND), known, *move.constraints]

    def rule(bound: Variables, premises: list[str], head: str) -> str:
        quantified = " ".join(f"({name} {sort})" for name, sort in bound)
        return f"(forall ({quantified}) (=> {conjunction(premises)} {head}))"

    rules = [
        holds(start_state(machine), _FOUND),
        rule(variables + move.variables, body, holds(move.after, _FOUND)),
        rule(variables + move.variables, [*body, move.differs], "false"),
    ]
    declared = f"(declare-fun {_FOUND} ({' '.join(sort for _, sort in variables)}) Bool)"
    return Query("equiv-horn", "HORN", (declared, *assertions(rules)), "false", ())


def _definition(model: str) -> str | None:
    """The predicate's definition in Z3's model, and nothing after its closing bracket."""
    start, depth = model.find(f"(define-fun {_FOUND} "), 0
    for end in range(start, len(model) if start >= 0 else start):
        depth += {"(": 1, ")": -1}.get(model[end], 0)
        if depth == 0:
            return model[start : end + 1]
    return None
