"""Random programs, most with positions, and near copies of them. The interpreter says what they mean."""

import itertools
import re

import numpy as np

from narrowproof.constructions import parse
from narrowproof.constructions.crasp.interpreter import evaluate

from .programs import telling_program


def positional_text(rng):
    return telling_program(rng, rng.choice(["cr", "crasp"]), positions=rng.random() < 0.7).text


def near_pair(rng):
    """A program, and the same with one comparison or number changed. Often no short word tells them apart."""
    text = positional_text(rng)
    swaps = {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " <= ", " != ": " > "}
    found = rng.choice([*re.finditer(r" [<>]=? | [=!]= |(?<!<\()(?<=\()\d(?=\))", text)] or [None])
    if found is None:
        return near_pair(rng)
    changed = swaps.get(found[0]) or str(int(found[0]) + 1)
    return parse(text), parse(text[: found.start()] + changed + text[found.end() :])


def all_rows(alphabet, length):
    """Every encoded word of that length, in the alphabet's order."""
    return np.array([(len(alphabet), *word) for word in itertools.product(range(len(alphabet)), repeat=length)])


def answers(program, rows):
    return evaluate(program, rows)[program.output]
