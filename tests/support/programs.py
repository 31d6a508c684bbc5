"""Random programs. Each comes with its own plain evaluator, which shares nothing with the parser or the interpreter."""

import itertools
import operator
from typing import NamedTuple

from hypothesis import strategies as st

COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Term(NamedTuple):
    text: str
    values: object  # from [None, *tokens] to the value at each position


class RandomProgram(NamedTuple):
    text: str
    alphabet: str
    statements: dict

    def trace(self, word):
        return {name: term.values([None, *word]) for name, term in self.statements.items()}

    def __repr__(self):
        return repr(self.text)


def pointwise(template, function, *terms):
    return Term(
        template.format(*(term.text for term in terms)),
        lambda word: list(map(function, *(term.values(word) for term in terms))),
    )


def leaf(text, function):
    return Term(text, lambda word: list(map(function, word)))


def counted(term):
    return Term(f"#({term.text})", lambda word: list(itertools.accumulate(term.values(word)[1:], initial=0)))


def random_program(rng):
    alphabet = "abcd"[: rng.choice([2, 2, 3, 1, 4])]
    defined = {bool: [], int: []}

    def boolean(depth):
        kinds = ["token", "token", "name", "name"] if depth <= 0 else ["compare"] * 4 + ["&&", "||"] * 2 + ["!", "name"]
        match rng.choice(kinds):
            case "name" if defined[bool]:
                return rng.choice(defined[bool][-3:])
            case "compare":
                symbol = rng.choice(list(COMPARE))
                return pointwise(f"({{}} {symbol} {{}})", COMPARE[symbol], count(depth - 1), count(depth - 1))
            case "&&":
                return pointwise("({} && {})", operator.and_, boolean(rng.randrange(depth)), boolean(depth - 1))
            case "||":
                return pointwise("({} || {})", operator.or_, boolean(depth - 1), boolean(rng.randrange(depth)))
            case "!":
                return pointwise("(!{})", operator.not_, boolean(depth - 1))
        if rng.randrange(12) == 11:
            truth = rng.choice([True, False])
            return leaf(str(truth).lower(), lambda _: truth)
        token = rng.choice(alphabet)
        return leaf(f'"{token}"', lambda seen: seen == token)

    def count(depth):
        kinds = ["#", "#", "number", "name", "name"] + (
            ["+", "-", "-", "*", "min", "max", "if", "if"] if depth > 0 else []
        )
        match rng.choice(kinds):
            case "name" if defined[int]:
                return rng.choice(defined[int][-3:])
            case "number":
                number = rng.randint(-3, 5)
                return leaf(f"({number})", lambda _: number)
            case "+":
                return pointwise("({} + {})", operator.add, count(depth - 1), count(depth - 1))
            case "-":
                return pointwise("({} - {})", operator.sub, count(depth - 1), count(depth - 1))
            case "*":
                factor = rng.randint(-3, 4)
                return pointwise(f"({factor} * {{}})", lambda value: factor * value, count(depth - 1))
            case "min" | "max" as name:
                return pointwise(
                    f"{name}({{}}, {{}})", {"min": min, "max": max}[name], count(depth - 1), count(depth - 1)
                )
            case "if":
                parts = count(depth - 1), boolean(depth - 1), count(depth - 1)
                return pointwise("({} if {} else {})", lambda a, test, b: a if test else b, *parts)
        return counted(boolean(depth - 1))

    statements = {}
    kinds = [rng.choice([bool, int]) for _ in range(rng.randint(0, 6))]
    for index, kind in enumerate([*kinds, bool]):
        term = statements[f"v{index}"] = (boolean if kind is bool else count)(rng.randint(2 if kind is bool else 1, 4))
        defined[kind].append(Term(f"v{index}", term.values))
    lines = ["#alphabet " + " ".join(f'"{token}"' for token in alphabet)]
    return RandomProgram(
        "\n".join(lines + [f"{name} = {term.text}" for name, term in statements.items()]), alphabet, statements
    )


def telling_program(rng):
    """A random program that accepts some words and rejects others."""
    while True:
        program = random_program(rng)
        *_, output = program.statements.values()
        if len({value for _ in range(4) for value in output.values([None, *rng.choices(program.alphabet, k=12)])}) > 1:
            return program


programs = st.randoms(use_true_random=False).map(random_program)
