"""narrowproof check"""

from typing import Annotated, Any

from typer import Argument, Option

from . import options
from .output import (
    EXIT_CODES,
    print_assumptions,
    print_error,
    print_json,
    print_line,
    print_obligations,
    print_verdict,
    to_shown,
)


def check(
    paths: Annotated[list[str], Argument(help="Certificate folders.")],
    program: Annotated[
        str | None, Option(metavar="FILE", help="Also fail if a certificate is for another program than this.")
    ] = None,
    as_json: options.Json = False,
) -> int:
    """Prove and count certificates afresh."""
    from .. import constructions, verify
    from ..verify.kernel import overall

    expected = None if program is None else constructions.load_program(program)
    results = []
    for path in paths:
        try:
            results.append({**to_shown(verify.check(path, program=expected)), "path": path})
        except constructions.NarrowproofError as error:
            results.append({"path": path, "verdict": "error", "error": str(error)})
            print_error(str(error))
        if not as_json:
            _print_result(results[-1])
    verdict = overall([verify.Verdict(result["verdict"]) for result in results])
    if as_json:
        print_json({"verdict": verdict.value, "results": results})
    return EXIT_CODES[verdict]


def _print_result(shown: dict[str, Any]) -> None:
    print_verdict(shown["verdict"], shown["path"])
    if shown["verdict"] == "error":
        return
    print_obligations(shown["obligations"])
    if shown["verdict"] == "proved":
        sizes = ", ".join(f"{name} {size:,}" for name, size in shown["student"].items())
        print_line(f"M = {shown['pinned']:,} at {sizes}")
        print_line(f"N = {shown['samples']:,} at eps = {shown['eps']} and delta = {shown['delta']}")
    print_assumptions(shown)
