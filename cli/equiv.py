"""narrowproof equiv"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..verify.query_files import to_shown
from . import options
from .output import EXIT_CODES, print_json, print_line, print_obligations, print_verdict

if TYPE_CHECKING:
    pass

_OUTPUT = "statement that decides. Default: the last, or Out in .crasp."


def equiv(
    first: Annotated[str, Argument(metavar="A", help="A program file, or a built-in such as dyck1.")],
    second: Annotated[str, Argument(metavar="B", help="Another, with the same tokens.")],
    max_len: Annotated[
        int | None, Option(metavar="T", help="Accept a proof for words of up to T tokens. Default: all lengths.")
    ] = None,
    inclusion: Annotated[bool, Option("--inclusion", help="Only claim that B accepts every word that A does.")] = False,
    output_a: Annotated[str | None, Option(metavar="NAME", help=f"A's {_OUTPUT}")] = None,
    output_b: Annotated[str | None, Option(metavar="NAME", help=f"B's {_OUTPUT}")] = None,
    solver: options.Solver = "z3",
    timeout: Annotated[float, Option(metavar="SECONDS", help="The limit for each method that is tried.")] = 10,
    as_json: options.Json = False,
) -> int:
    """Prove that two programs accept the same words, or find a shortest word that separates them."""
    from ..constructions import load_program
    from ..verify import equivalence

    a, b = load_program(first, output=output_a), load_program(second, output=output_b)
    comparison = equivalence.equiv(a, b, max_len=max_len, inclusion=inclusion, solver=solver, timeout=timeout)
    (print_json if as_json else _print_comparison)(to_shown(comparison))
    return EXIT_CODES[comparison.verdict]


def _print_comparison(shown: dict[str, Any]) -> None:
    first, second = shown["programs"]
    claim = f"{first} {'is included in' if shown['relation'] == 'inclusion' else 'equals'} {second}"
    is_bounded = shown["max_len"] is not None and shown["scope"] != "all"
    lengths = f"up to {_tokens(shown['max_len'])}" if is_bounded else "every length"
    print_verdict(shown["verdict"], f"{claim} on words of {lengths}")
    print_line()
    print_obligations(shown["obligations"])
    if "word" in shown:
        kind = "A shortest separating word" if shown["shortest"] else "A separating word, perhaps not the shortest,"
        print_line()
        print_line(f"{kind} has {_tokens(shown['length'])}:")
        print_line(f"  {shown['word'] or '(the empty word)'}")
    if "undecided" in shown:
        print_line()
        print_line(f"The undecided queries are in {shown['undecided']}")


def _tokens(count: int) -> str:
    return f"{count:,} token{'s' * (count != 1)}"
