"""One step of a machine in SMT-LIB, over linear integer arithmetic. A state is a list of terms."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..smt import apply, disjunction, integer
from .machine import Kind, Machine

LOGIC = "QF_LIA"

Variables = list[tuple[str, str]]  # (name, sort)


class Step(NamedTuple):
    variables: Variables
    constraints: list[str]  # they fix every variable but `token`
    token: str
    after: list[str]
    differs: str


def state_variables(machine: Machine) -> Variables:
    booleans = set(machine.history_slots.values())
    return [(f"state_{slot}", "Bool" if slot in booleans else "Int") for slot in range(machine.width)]


def start_state(machine: Machine) -> list[str]:
    return ["false" if sort == "Bool" else "0" for _, sort in state_variables(machine)]


def declarations(variables: Variables) -> list[str]:
    return [f"(declare-const {name} {sort})" for name, sort in variables]


def assertions(formulas: Iterable[str]) -> list[str]:
    return [apply("assert", formula) for formula in formulas]


def integer_sum(terms: Iterable[tuple[int, str]], constant: int = 0) -> str:
    parts = [term if c == 1 else apply("*", integer(c), term) for c, term in terms]
    parts += [integer(constant)] if constant or not parts else []
    return apply("+", *parts) if len(parts) > 1 else parts[0]


def encode_step(machine: Machine, state: Sequence[str], position: int = 1) -> Step:
    """The step from `state`. Steps at different positions share no variable."""
    token = f"token_{position}"
    variables = [(token, "Int")]
    constraints = [disjunction(f"(= {token} {row})" for row in machine.tokens)]
    terms: dict[int, str] = {}
    after = list(state)

    def define(label: str, sort: str, term: str) -> str:
        variables.append((name := f"{label}_{position}", sort))
        constraints.append(apply("=", name, term))
        return name

    for index, (kind, args, value, modulus, linear) in machine.gates.items():
        operands = [terms[arg] for arg in args]
        total = integer_sum(((c, terms[term]) for term, c in linear.terms), linear.constant)
        match kind:
            case Kind.TRUE:
                terms[index] = "true"
            case Kind.TOKEN:
                terms[index] = f"(= {token} {value})"
            case Kind.NOT:
                terms[index] = apply("not", *operands)
            case Kind.AND:
                terms[index] = define(f"gate_{index}", "Bool", apply("and", *operands))
            case Kind.PERIODIC:
                terms[index] = f"(= {state[machine.phase_slots[modulus]]} {value})"
            case Kind.PREVIOUS:
                terms[index] = state[machine.history_slots[args[0], value]]
            case Kind.TEST:
                terms[index] = define(f"gate_{index}", "Bool", f"(>= {total} 0)")
            case Kind.IF:
                terms[index] = define(f"gate_{index}", "Int", apply("ite", *operands, total, "0"))
            case Kind.COUNT:
                slot = machine.counter_slots[index]
                counted = f"(+ {state[slot]} (ite {operands[0]} 1 0))"
                terms[index] = after[slot] = define(f"gate_{index}", "Int", counted)
    for (index, age), slot in machine.history_slots.items():
        after[slot] = define(f"held_{index}", "Bool", terms[index]) if age == 1 else state[slot - 1]
    for modulus, slot in machine.phase_slots.items():
        turned = f"(ite (= {state[slot]} {modulus - 1}) 0 (+ {state[slot]} 1))"
        after[slot] = define(f"phase_{modulus}", "Int", turned)
    return Step(variables, constraints, token, after, terms[machine.differs])
