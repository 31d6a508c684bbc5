"""What a program says about its nodes at one position, which has n − 1 tokens up to it."""

from collections.abc import Sequence

from ...constructions.crasp.program import Node, Op
from ..smt import apply, integer
from .stream import N, phase

LOOKS_BACK = (Op.COUNT, Op.PREVIOUS)

_FUNCTIONS = {
    Op.NOT: "not",
    Op.AND: "and",
    Op.OR: "or",
    Op.LT: "<",
    Op.LE: "<=",
    Op.EQ: "=",
    Op.NE: "distinct",
    Op.GE: ">=",
    Op.GT: ">",
    Op.ADD: "+",
    Op.SUB: "-",
}


def name(index: int) -> str:
    return f"node_{index}"


def declaration(index: int, node: Node) -> str:
    return f"(declare-const {name(index)} {'Bool' if node.is_boolean else 'Int'})"


def stored(index: int, node: Node) -> str:
    """n times the number that stands for the node in a stream: 0 or 1 for a Boolean, and count / n for a count."""
    return apply("ite", name(index), N, "0.0") if node.is_boolean else apply("to_real", name(index))


def definition(index: int, node: Node, alphabet: Sequence[str]) -> str:
    """The node in terms of its operands. One that depends on earlier positions only has a range here."""
    operands = [name(arg) for arg in node.args]
    match node.op:
        case Op.COUNT:
            return f"(and (<= 0 {name(index)}) (< {name(index)} n))"
        case Op.PREVIOUS:
            return f"(=> {name(index)} (> n {node.value + 1}))"
        case Op.PERIODIC:
            value = f"(and (> n 1) (= {phase(node.modulus)} {(node.value + 1) % node.modulus}))"
        case Op.TOKEN:
            value = f"(= token {alphabet.index(node.token)})"
        case Op.TRUTH:
            value = "true" if node.value else "false"
        case Op.NUMBER:
            value = integer(node.value)
        case Op.SCALE:
            value = apply("*", integer(node.value), *operands)
        case Op.MIN | Op.MAX:
            value = apply("ite", apply("<=" if node.op is Op.MIN else ">=", *operands), *operands)
        case Op.IF:
            then, condition, otherwise = operands
            value = apply("ite", condition, then, otherwise)
        case _:
            value = apply(_FUNCTIONS[node.op], *operands)
    return apply("=", name(index), value)
