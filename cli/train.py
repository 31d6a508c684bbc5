"""narrowproof spectral train"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Exit, Option

from . import options
from .output import EXIT_CODES, print_error, print_json, print_line, print_table
from .spectral_shared import Device
from .sweep_options import INTERRUPTED

if TYPE_CHECKING:
    from ..spectral.training import TrainingResult

Download = Annotated[bool, Option("--download", help="Fetch a missing data set through scikit-learn.")]
Precision = Annotated[str, Option(help="float32, or bfloat16 for the encoder's products in training.")]
Mnist = Annotated[str | None, Option(metavar="PATH", help="MNIST: a folder of IDX files, or a table.")]
FashionMnist = Annotated[str | None, Option(metavar="PATH", help="Fashion-MNIST, likewise. Default: Debian's copy.")]
Covertype = Annotated[str | None, Option(metavar="FILE", help="Covertype: covtype.data.gz, or a sample of it.")]
TestSize = Annotated[int | None, Option(help="Unseen instances to score on. Default: 1,280; for clustering 512.")]


def train(
    task: Annotated[str, Option(help="eigenvectors, eigenvalues or clustering.")] = "eigenvectors",
    recipe: Annotated[str, Option(help="strong (ours) or paper.")] = "strong",
    data: Annotated[
        str | None, Option(help="synthetic, mnist, fashion-mnist or covertype. Default: the one whose path is given.")
    ] = None,
    mnist: Mnist = None,
    fashion_mnist: FashionMnist = None,
    covertype: Covertype = None,
    download: Download = False,
    d: Annotated[int | None, Option("--d", help="Features. Default: 5; for images 10; for Covertype 54.")] = None,
    n: Annotated[int | None, Option("--n", help="Samples in an instance. Default: 10; for clustering 200.")] = None,
    k: Annotated[int, Option("--k", help="How many eigenvalues or eigenvectors.")] = 1,
    separation: Annotated[float | None, Option(help="The distance between a mixture's means. Default: 10.")] = None,
    classes: Annotated[tuple[int, int] | None, Option(metavar="A B", help="The real classes to cluster.")] = None,
    layers: Annotated[int, Option(help="The encoder's layers.")] = 3,
    heads: Annotated[int, Option(help="Heads in each layer.")] = 2,
    width: Annotated[int, Option(help="The width of the stream.")] = 64,
    hidden: Annotated[int | None, Option(help="The hidden units of an MLP. Default: 4 times the width.")] = None,
    attention: Annotated[str, Option(help="relu or softmax.")] = "relu",
    combine: Annotated[str, Option(help="How heads combine: average or concat.")] = "average",
    auxiliary: Annotated[bool, Option("--auxiliary", help="Give the model the matrix P too.")] = False,
    loss: Annotated[
        str | None, Option(help="cosine, eigenspace or projector; for clustering, permutation or pairs.")
    ] = None,
    optimizer: Annotated[str, Option(help="adam or sgd.")] = "adam",
    lr: Annotated[float | None, Option(help="The learning rate. Default: the recipe's.")] = None,
    steps: Annotated[int | None, Option(help="Training steps. Default: the recipe's.")] = None,
    batch: Annotated[int | None, Option(help="Instances in a step. Default: 64; for clustering 16.")] = None,
    precision: Precision = "float32",
    test_size: TestSize = None,
    seed: Annotated[int, Option(help="The seed of the weights and the instances.")] = 0,
    out: Annotated[
        str, Option(metavar="FILE", help="The checkpoint. If it exists, the run goes on from it.")
    ] = "model.safetensors",
    save_every: Annotated[int, Option(metavar="STEPS", help="How often the checkpoint is written.")] = 200,
    stop_at: Annotated[int | None, Option(metavar="STEP", help="Stop there, to go on later.")] = None,
    device: Device = "auto",
    as_json: options.Json = False,
) -> int:
    """Train a Transformer on PCA or clustering, and score it on unseen instances. A diverged run exits 3."""
    from ..spectral import training

    paths = data_paths(mnist, fashion_mnist, covertype)
    data = next(iter(paths), "synthetic") if data is None else data
    if unused := [name for name in paths if name != data]:
        raise BadParameter(f"--{unused[0]} would not be read, since the data are {data}")
    config = training.configure(
        task,
        recipe=recipe,
        data=data,
        d=d,
        n=n,
        k=k,
        separation=separation,
        classes=classes,
        layers=layers,
        heads=heads,
        width=width,
        hidden=hidden,
        attention=attention,
        combine=combine,
        auxiliary=auxiliary,
        loss=loss,
        optimizer=optimizer,
        learning_rate=lr,
        steps=steps,
        batch=batch,
        precision=precision,
        test_size=test_size,
        seed=seed,
    )
    with _step_progress(config.steps, out) as progress:
        result = training.train(
            config,
            out,
            data_path=paths.get(data),
            download=download,
            device=device,
            save_every=save_every,
            stop_at=stop_at,
            progress=progress,
        )
    if as_json:
        print_json(result.to_json() | {"checkpoint": out})
    else:
        _print_result(result, out)
    return EXIT_CODES["unknown"] if result.status == "diverged" else 0


def data_paths(mnist: str | None, fashion_mnist: str | None, covertype: str | None) -> dict[str, str]:
    paths = {"mnist": mnist, "fashion-mnist": fashion_mnist, "covertype": covertype}
    return {name: path for name, path in paths.items() if path is not None}


@contextlib.contextmanager
def _step_progress(steps: int, out: str) -> Iterator[Callable[[int, float], None]]:
    """A bar on a terminal, and elsewhere a line for each tenth of the run. Both go to standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("loading", total=steps)

    def show(step: int, loss: float) -> None:
        if console.is_terminal:
            bar.update(task, completed=step, description=f"loss {loss:<9.4g}")
        elif 10 * step // steps > 10 * (step - 1) // steps:
            print_error(f"step {step:,} of {steps:,}, loss {loss:.4g}", "training")

    try:
        with bar if console.is_terminal else contextlib.nullcontext():
            yield show
    except KeyboardInterrupt:
        kept = f"run the same command to go on from {out}" if os.path.lexists(out) else "training had not begun"
        print_error(kept, "interrupted")
        raise Exit(INTERRUPTED) from None


def _print_result(result: "TrainingResult", out: str) -> None:
    from ..spectral.training.config import RECIPES
    from ..spectral.training.names import BASELINES, SCORES

    config, scores = result.config, result.scores
    resumed = f", resumed from step {result.resumed_from:,}" if result.resumed_from else ""
    print_line(f"{result.status} at step {result.step:,} of {config.steps:,}{resumed}")
    print_line(f"Task        {config.task}, d = {config.d}, N = {config.n}, k = {config.k}; {config.loss} loss")
    print_line(f"Data        {result.data}")
    print_line(f"Recipe      {RECIPES[config.recipe]}")
    print_line(f"Model       {result.parameters:,} parameters, on {result.device}")
    print_line(f"Checkpoint  {out}")
    if result.status == "diverged":
        print_line("The loss blew up, so there are no scores. Train again with a lower --lr and another --out.")
        return
    baseline = next(name for score, (_, name) in BASELINES.items() if score in scores)
    rows = [[f"On {config.test_size:,} unseen instances", "model", baseline]]
    for score in filter(scores.__contains__, SCORES):
        other = f"{scores[BASELINES[score][0]]:.4f}" if score in BASELINES else ""
        rows.append([SCORES[score], f"{scores[score]:.4f}", other])
    print_table(rows)
    if result.status == "stopped":
        print_line("Run the command again without --stop-at to go on.")
