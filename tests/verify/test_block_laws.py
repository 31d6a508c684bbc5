"""Every premise that the block algebra gives the solver is true of rectangular matrices."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from narrowproof.constructions import PAPER_EMBEDDING
from narrowproof.constructions.formulas import ZERO, parse_formula
from narrowproof.verify import check_construction
from narrowproof.verify.kernel import Statement
from narrowproof.verify.student import algebra, queries
from narrowproof.verify.student.algebra import Algebra
from narrowproof.verify.student.scalars import Scalars
from narrowproof.verify.student.sizes import admitted

SIZES = admitted(PAPER_EMBEDDING)
FACTORS = ["2", "-1", "0", "1/3", "sqrt(2)", "d", "-d", "1/d", "1 - d_star/d", "d_star/d", "sqrt(d_star/d)", "d - 5"]
SHAPE = (3, 4, 4)  # heads, rows, columns


def square(block):
    return np.broadcast_to(block, SHAPE)


MEANINGS = {
    "+": lambda *terms: sum(terms),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "scale": np.multiply,
    "times": lambda a, b: square(a) @ square(b),
    "transpose": lambda a: square(a).swapaxes(1, 2),
    "diagonal": lambda a: a * np.eye(4),
    "sum_teacher_heads": lambda a: square(square(a)[:1].sum(axis=0)),
    "sum_extra_heads": lambda a: square(square(a)[1:].sum(axis=0)),
    "relu": lambda a: np.maximum(a, 0),
    "rsqrt": lambda a: np.where(a > 1e-9, 1 / np.sqrt(np.maximum(a, 1e-9)), 0),
    "softmax": lambda a: np.cos(square(a)),  # no law speaks of it, so any function will do
}


def read(text):
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", text):
        if token == "(":
            stack.append([])
        else:
            done = stack.pop() if token == ")" else token
            stack[-1].append(done)
    return stack[0]


def false_premises(seed):
    """Build random terms, and evaluate the query's premises on random matrices."""
    rng, blocks = random.Random(seed), Algebra(Scalars(SIZES, ZERO))
    terms = [algebra.ZERO, *(blocks.fresh("x") for _ in range(3))]
    for _ in range(14):
        a, b, factor = rng.choice(terms), rng.choice(terms), parse_formula(rng.choice(FACTORS), SIZES.names)
        step = rng.choice(["plus", "plus", "times", "scale", "scale", *algebra.LINEAR[:2], "call"])
        if step in ("plus", "times"):
            terms.append(getattr(blocks, step)(a, b))
        elif step == "scale":
            terms.append(blocks.scale(blocks.scalars.of(factor), a))
        else:
            terms.append(blocks.call(rng.choice(list(MEANINGS)[6:]), a))
    example, numbers = rng.randrange(len(SIZES.examples)), np.random.default_rng(seed)
    known = {factor.name: factor.values[example] for factor in blocks.scalars.factors}
    for term in terms[1:4]:
        known[term.text] = np.zeros(SHAPE)
        filled = known[term.text][: rng.randint(1, 3), : rng.randint(0, 4), : rng.randint(0, 4)]
        filled[...] = numbers.uniform(-1, 1, filled.shape)

    def value(tree):
        if isinstance(tree, str):
            return known[tree] if tree in known else float(tree)
        return MEANINGS[tree[0]](*map(value, tree[1:]))

    wrong = []
    for command, body, *_ in read(" ".join(blocks.query("q", "true").premises)):
        if command == "assert" and isinstance(body[1], str) and body[1][0].isalpha() and body[1] not in known:
            known[body[1]] = value(body[2])
        elif command == "assert" and not np.allclose(value(body[1]), value(body[2]), atol=1e-6):
            wrong.append(body)
    return wrong


@given(st.integers(0, 10**6))
def test_each_instance_of_a_law_holds(seed):
    assert false_premises(seed) == []


def test_a_wrong_law_is_caught_twice(monkeypatch):
    times = Algebra.times

    def with_zero_as_one(self, a, b):
        if a == algebra.ZERO:
            self._law(f"(times 0.0 {b.text})", b.expansion)
        return times(self, a, b)

    monkeypatch.setattr(Algebra, "times", with_zero_as_one)
    monkeypatch.setattr(queries, "_layer_step", queries._layer_step.__wrapped__)
    assert any(false_premises(seed) for seed in range(40))
    assert check_construction(PAPER_EMBEDDING.given_zero("W_Q"), advise=False).verdict == "unknown"


def test_relu_is_not_linear(monkeypatch):
    monkeypatch.setattr(algebra, "LINEAR", (*algebra.LINEAR, "relu"))
    assert any(false_premises(seed) for seed in range(200))


def verdict_on_equality(left, right):
    scalars = Scalars(SIZES, ZERO)
    a, b = (scalars.of(parse_formula(text, SIZES.names)) for text in (left, right))
    return Statement("s", "").by_solver(scalars.lemmas("q")).verdict if a == b else "not guessed"


VANISHES = "*".join(f"(d - {example['d']})" for example in SIZES.named_examples())  # at every example


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        ("sqrt(d_k / d_k_star) / sqrt(d_k)", "1 / sqrt(d_k_star)", "proved"),
        ("(1 + sqrt(d)) * (1 - sqrt(d))", "1 - d", "proved"),
        ("sqrt(4 * d) / 2", "sqrt(d)", "proved"),
        ("sqrt(d)", "-sqrt(d)", "not guessed"),
        ("d / d_star", "d_k / d_k_star", "not guessed"),
        ("sqrt(2)", "1.41421356237309504880", "not guessed"),
        ("sqrt(d)", "sqrt(d + 0.00000000000000000001)", "unknown"),
        (f"d + {VANISHES}", "d", "unknown"),
    ],
)
def test_a_guess_about_scalars_is_only_a_guess(left, right, verdict):
    assert verdict_on_equality(left, right) == verdict
