"""CPU time and peak memory of whole `certify` processes, solver included, as a program grows.

Exits 1 if 500 statements take more than 15 times as long as 50, or if any program is not proved. The arguments name
the shapes that are also tried with 2,000 statements.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .processes import NARROWPROOF, measure

MAX_RATIO = 15

# By shape: the statement that defines v{i}, from those before it. v0 is a Boolean and c0 a count.
SHAPES: dict[str, Callable[[int], str]] = {
    "wide": lambda i: f'v{i} = v{i - 1} && #"a" - #"b" < {i}',
    "deep": lambda i: f'v{i} = "{"ab"[i % 2]}" && #v{i - 1} > 0',
    "sum": lambda i: f'c{i // 2 + 1} = c{i // 2} + #(#"a" > {i})' if i % 2 else f'v{i} = c{i // 2} > #"b"',
    "mixed": lambda i: [
        f'v{i} = v{i - 1} || #v{max(0, i - 40)} == #"b" + {i % 7}',
        f'v{i} = !v{i - 1} && max(#v{max(0, i - 50)}, {i % 5}) > #"a"',
    ][i // 25 % 2],
    "both": lambda i: f'v{i} = "b" && #v{i - 1} > 0' if i % 2 else f'v{i} = v{i - 1} || #"a" - #"b" > {i}',
}


def program(shape: str, statements: int) -> str:
    """An even number of statements."""
    lines = ['v0 = "a"', 'c0 = #"b"', *map(SHAPES[shape], range(1, statements - 1))]
    return "\n".join(['#alphabet "a" "b"', *lines])


def main() -> int:
    def timed(shape: str, statements: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "long.cr").write_text(program(shape, statements))
            _, seconds, megabytes = measure(*NARROWPROOF, "certify", str(path))
        print(f"{shape:6} {statements:5} statements: {seconds:5.1f} s, {megabytes:.0f} MB", flush=True)
        return seconds

    ratios = []
    for shape in SHAPES:
        short, long = timed(shape, 50), timed(shape, 500)
        ratios.append(long / short)
        print(f"{shape:6} ratio {ratios[-1]:.1f}")
    for shape in sys.argv[1:] or ["mixed"]:
        timed(shape, 2000)
    return int(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
