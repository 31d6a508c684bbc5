"""Random programs. Each comes with its own plain evaluator, which shares nothing with the parser or the interpreter."""

import itertools
import operator
import re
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


class Spelling(NamedTuple):
    """How a syntax writes each operation. In paper notation, @ stands for the position."""

    alphabet: str
    statement: str
    name: str
    token: str
    count: str
    choice: str
    operators: dict


SPELLINGS = {
    "cr": Spelling('#alphabet "{}"', "{} = {}", "v{}", '"{}"', "#({})", "({0} if {1} else {2})", {}),
    "crasp": Spelling(
        "ALPHABET: {}", "{} = {}", "V{}", "{}", "#({})", "({1} ? {0} : {2})", {"&&": "&", "||": "|", "==": "="}
    ),
    "paper": Spelling(
        "ALPHABET: {}",
        "{} := {}",
        "V_{{{}}}(@)",
        "Q_{}(@)",
        "#[{inner} ≤ @] ({})",
        "({1} ? {0} : {2})",
        {"&&": "∧", "||": "\N{LOGICAL OR}", "!": "¬", "==": "=", "<=": "≤", ">=": "≥", "!=": "≠", "*": "·"},
    ),
}


class Term(NamedTuple):
    text: str
    values: object  # from [None, *tokens] to the value at each position


class RandomProgram(NamedTuple):
    text: str
    alphabet: str
    statements: dict
    rejects_empty: bool = False

    def trace(self, word):
        return {name: term.values([None, *word]) for name, term in self.statements.items()}

    def answers(self, word):
        """For each prefix."""
        *_, output = self.statements.values()
        first, *rest = output.values([None, *word])
        return [first and not self.rejects_empty, *rest]

    def __repr__(self):
        return repr(self.text)


def pointwise(template, function, *terms):
    return Term(
        template.format(*(term.text for term in terms)),
        lambda word: list(map(function, *(term.values(word) for term in terms))),
    )


def leaf(text, function):
    return Term(text, lambda word: list(map(function, word)))


def bind(template, term, **fields):
    """A count of the term. Its position variable is one that no count inside the term has taken."""
    inner = next((letter for letter in "jklmnopqrs" if f"[{letter} " not in term.text), None)
    return template.format(term.text.replace("@", inner), inner=inner, **fields)


def counted(spelling, term):
    return Term(bind(spelling.count, term), lambda word: list(itertools.accumulate(term.values(word)[1:], initial=0)))


def periodic(rng, syntax):
    modulus = rng.choice([1, 2, 3, 4, 6]) if syntax == "crasp" else 2
    remainder = rng.randrange(modulus) if syntax == "crasp" else 0
    return Term(
        f"(% {modulus} = {remainder})" if syntax == "crasp" else "pos_even",
        lambda word: [False, *(position % modulus == remainder for position in range(len(word) - 1))],
    )


def local(rng, syntax, term):
    near = rng.choice([0, 1, 1, 2, 4])
    far = near + rng.choice([0, 0, 1, 2, 7]) * (syntax == "crasp")
    template = {
        "cr": "#[pred{near}] ({})",
        "crasp": "#<({near}) ({})" if near == far else "#<({near},{far}) ({})",
        "paper": "#[{inner} ≤ @, {inner} = @ − {near}] ({})",
    }[syntax]

    def values(word):
        held = term.values(word)
        return [sum(held[j] for j in range(max(1, i - far), i - near + 1)) for i in range(len(word))]

    return Term(bind(template, term, near=near, far=far), values)


def random_program(rng, syntax="cr", positions=False):
    """Without `positions`, one state of `rng` gives the same program in every syntax."""
    spelling = SPELLINGS[syntax]

    def operation(template, symbol, function, *terms):
        return pointwise(template.replace("?", spelling.operators.get(symbol, symbol)), function, *terms)

    alphabet = "abcd"[: rng.choice([2, 2, 3, 1, 4])]
    defined = {bool: [], int: []}

    def boolean(depth):
        kinds = ["token", "token", "name", "name"] if depth <= 0 else ["compare"] * 4 + ["&&", "||"] * 2 + ["!", "name"]
        match rng.choice(kinds + ["%"] * (positions and syntax != "paper")):
            case "%":
                return periodic(rng, syntax)
            case "name" if defined[bool]:
                return rng.choice(defined[bool][-3:])
            case "compare":
                symbol = rng.choice(list(COMPARE))
                return operation("({} ? {})", symbol, COMPARE[symbol], count(depth - 1), count(depth - 1))
            case "&&":
                return operation("({} ? {})", "&&", operator.and_, boolean(rng.randrange(depth)), boolean(depth - 1))
            case "||":
                return operation("({} ? {})", "||", operator.or_, boolean(depth - 1), boolean(rng.randrange(depth)))
            case "!":
                return operation("(?{})", "!", operator.not_, boolean(depth - 1))
        if rng.randrange(12) == 11:
            truth = rng.choice([True, False])
            return leaf(str(truth).lower(), lambda _: truth)
        token = rng.choice(alphabet)
        return leaf(spelling.token.format(token), lambda seen: seen == token)

    def count(depth):
        kinds = ["#", "#", "number", "name", "name"] + (
            ["+", "-", "-", "*", "min", "max", "if", "if"] if depth > 0 else []
        )
        match rng.choice(kinds + ["local"] * 3 * positions):
            case "local":
                return local(rng, syntax, boolean(depth - 1))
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
                return operation(f"({factor} ? {{}})", "*", lambda value: factor * value, count(depth - 1))
            case "min" | "max" as name:
                return pointwise(
                    f"{name}({{}}, {{}})", {"min": min, "max": max}[name], count(depth - 1), count(depth - 1)
                )
            case "if":
                parts = count(depth - 1), boolean(depth - 1), count(depth - 1)
                return pointwise(spelling.choice, lambda a, test, b: a if test else b, *parts)
        return counted(spelling, boolean(depth - 1))

    statements, lines = {}, []
    kinds = [rng.choice([bool, int]) for _ in range(rng.randint(0, 6))]
    for index, kind in enumerate([*kinds, bool]):
        name = "Out" if syntax == "crasp" and index == len(kinds) else spelling.name.format(index)
        term = (boolean if kind is bool else count)(rng.randint(2 if kind is bool else 1, 4))
        statements[re.sub("[{}(@)]", "", name)] = term
        defined[kind].append(Term(name, term.values))
        lines.append(spelling.statement.format(name, term.text).replace("@", "i"))
    header = [spelling.alphabet.format(('" "' if syntax == "cr" else " ").join(alphabet))]
    header += ["#import pos_even pred0 pred1 pred2 pred4"] * (positions and syntax == "cr")
    text = "\n".join(header + (lines[::-1] if syntax == "crasp" else lines))
    return RandomProgram(text, alphabet, statements, syntax == "crasp")


def telling_program(rng, syntax="cr", positions=False):
    """A random program that accepts some words and rejects others."""
    while True:
        program = random_program(rng, syntax, positions)
        *_, output = program.statements.values()
        if len({value for _ in range(4) for value in output.values([None, *rng.choices(program.alphabet, k=12)])}) > 1:
            return program


programs = st.randoms(use_true_random=False).map(random_program)
