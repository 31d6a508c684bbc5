"""CPU time of the batched interpreter on 10,000 words, beside a plain loop over positions.

Both sides start from the words as strings. Exits 1 if they disagree, or if the interpreter is not 20 times faster.
"""

import operator
import random
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

from narrowproof.constructions import Program, load_program
from narrowproof.constructions.crasp.interpreter import accepts_each
from narrowproof.constructions.crasp.program import Op

PROGRAMS = ("dyck1", "anbncn")
WORDS, LONGEST = 10_000, 100
MIN_RATIO = 20

_BINARY: dict[Op, Callable[[Any, Any], Any]] = {
    Op.AND: operator.and_,
    Op.EQ: operator.eq,
    Op.GT: operator.gt,
    Op.ADD: operator.add,
}


def plain(program: Program, words: list[str]) -> list[bool]:
    """For the operations of `PROGRAMS`."""
    answers = []
    for word in words:
        values: list[Any] = [0] * len(program.nodes)
        for token in (None, *word):
            for index, (op, args, number, wanted, _) in enumerate(program.nodes):
                if function := _BINARY.get(op):
                    values[index] = function(values[args[0]], values[args[1]])
                elif args:
                    values[index] += token is not None and values[args[0]]
                else:
                    values[index] = token == wanted if wanted else number
        answers.append(values[program.output])
    return answers


def measure(method: Callable[[Program, list[str]], list[bool]], program: Program, words: list[str]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        method(program, words)
        times.append(time.process_time() - start)
    return min(times)


def main() -> int:
    ratios = []
    for name in PROGRAMS:
        program, rng = load_program(name), random.Random(0)
        words = ["".join(rng.choices(program.alphabet, k=rng.randint(0, LONGEST))) for _ in range(WORDS)]
        tracemalloc.start()
        answers, (_, peak) = accepts_each(program, words), tracemalloc.get_traced_memory()
        tracemalloc.stop()
        if answers != plain(program, words):
            sys.exit(f"{name}: the answers differ")
        fast, slow = measure(accepts_each, program, words), measure(plain, program, words)
        ratios.append(slow / fast)
        print(f"{name:8} plain {slow:.2f} s  batched {fast:.3f} s, {peak / 1e6:.1f} MB  ratio {ratios[-1]:.0f}")
    return int(min(ratios) < MIN_RATIO)


if __name__ == "__main__":
    sys.exit(main())
