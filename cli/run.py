"""narrowproof run"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from . import options
from .output import print_error, print_json, print_line, print_table

if TYPE_CHECKING:
    from ..verify import Trace


def run(
    source: Annotated[str, Argument(help="A .cr file, a built-in such as dyck1, or a certificate folder.")],
    word: Annotated[
        list[str] | None,
        Argument(help="Words, such as '(())' or 'a b b'. '' is the empty word. Put -- before a word like -+."),
    ] = None,
    words: Annotated[str | None, Option(metavar="FILE", help="Also read words from a file, one a line.")] = None,
    via: Annotated[str, Option(help="What answers: program, teacher or student.")] = "program",
    trace: Annotated[bool, Option("--trace", help="Show every variable at every position.")] = False,
    max_len: Annotated[int | None, Option(metavar="T", help="The longest word. Default for a model: 1024.")] = None,
    width: options.Width = None,
    layers: options.Layers = None,
    heads: options.Heads = None,
    d_k: options.HeadSize = None,
    d_ff: options.HiddenSize = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Say which words a program, its teacher or a student accepts."""
    from .. import verify

    if not word and words is None:
        raise BadParameter("give one or more words, or --words FILE; '' is the empty word")
    answers = verify.run(
        source,
        word or (),
        words_file=words,
        via=via,
        trace=trace,
        max_len=max_len,
        width=width,
        layers=layers,
        heads=heads,
        d_k=d_k,
        d_ff=d_ff,
        seed=seed,
    )
    if warning := next((answer.warning for answer in answers if answer.warning), None):
        print_error(warning, "warning")
    if as_json:
        print_json({"via": via, "results": [answer.to_json() for answer in answers]})
        return 0
    for answer in answers:
        print_line(f"{'accepted' if answer.accepted else 'rejected'}  {answer.word or '(the empty word)'}")
        if answer.trace:
            _print_trace(answer.trace, via)
    return 0


def _print_trace(trace: "Trace", via: str) -> None:
    """One row for each position."""
    tokens = ("BOS", *trace.tokens)
    columns = [("position", *map(str, range(len(tokens)))), ("token", *tokens)]
    columns += [(name, *(str(value).lower() for value in values)) for name, values in trace.variables.items()]
    if trace.readout is not None:
        columns.append((f"{via}'s readout", *(f"{score:.4g}" for score in trace.readout)))
    print_table(list(zip(*columns, strict=True)), left=2)
