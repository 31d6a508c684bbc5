"""narrowproof spectral reproduce"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options, sweep_options, train
from .output import EXIT_CODES, print_json, print_line, print_table


def reproduce(
    experiment: Annotated[
        list[str] | None, Argument(help="Experiments, such as pca-depth or attention. Default: all of the preset.")
    ] = None,
    preset: Annotated[str, Option(help="quick (undertrained), converged (small cases) or paper.")] = "quick",
    out: Annotated[str | None, Option(metavar="DIR", help="The results folder. Default: spectral-PRESET.")] = None,
    mnist: train.Mnist = None,
    fashion_mnist: train.FashionMnist = None,
    covertype: train.Covertype = None,
    download: train.Download = False,
    synthetic_only: Annotated[bool, Option("--synthetic-only", help="Leave out the panels on real data.")] = False,
    seeds: Annotated[int, Option(help="How many seeds each point has.")] = 3,
    recipe: Annotated[str | None, Option(help="paper or strong, in place of the preset's recipe.")] = None,
    steps: Annotated[int | None, Option(help="Training steps, in place of the preset's.")] = None,
    test_size: train.TestSize = None,
    precision: train.Precision = "float32",
    workers: sweep_options.Workers = 1,
    scheduler: sweep_options.Scheduler = None,
    device: sweep_options.Device = "auto",
    as_json: options.Json = False,
) -> int:
    """Run the paper's experiments, and write their tables and figures. Exits 3 if a run diverged."""
    from ..spectral import training

    out = f"spectral-{preset}" if out is None else out
    with sweep_options.sweep_progress("training") as progress:
        found = training.reproduce(
            out,
            preset,
            experiment or (),
            data_paths=train.data_paths(mnist, fashion_mnist, covertype),
            download=download,
            synthetic_only=synthetic_only,
            seeds=seeds,
            recipe=recipe,
            steps=steps,
            test_size=test_size,
            precision=precision,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    code = EXIT_CODES["unknown"] if found.diverged else 0
    if as_json:
        print_json({"preset": preset, "out": out} | found.to_json())
        return code
    print_line("\n".join([found.label, *found.notes]))
    for finding in found.experiments:
        print_line(f"\n{finding.title} ({finding.name})")
        for rows in finding.tables():
            print_table(rows)
    print_line()
    for name in found.diverged:
        print_line(f"diverged  {name}")
    print_line(f"{found.cells:,} runs took {found.cpu_seconds / 60:,.1f} CPU minutes; see {Path(out, 'report.md')}")
    return code
