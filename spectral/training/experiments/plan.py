"""How an experiment is described: panels, each of which varies one option along its axis."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..config import TrainingConfig, configure

Options = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Panel:
    """`score` against the option `axis`, with one line for each series. With `curves`, the figure shows the loss."""

    title: str
    score: str
    base: Options
    axis: str
    values: Sequence[Any]
    series: Mapping[str, Options] = dataclasses.field(default_factory=lambda: {"Transformer": {}})
    curves: bool = False

    @property
    def data(self) -> str:
        return str(self.base.get("data", "synthetic"))

    def points(self, overrides: Options) -> Iterator[tuple[str, Any, TrainingConfig]]:
        """The series, the value and the configuration of each point. What the panel varies is never overridden."""
        for label, options in self.series.items():
            for value in self.values:
                yield label, value, configure(**{**self.base, **overrides, **options, self.axis: value})


@dataclasses.dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    panels: Sequence[Panel]


@dataclasses.dataclass(frozen=True)
class Preset:
    """`label` goes on every table and figure."""

    label: str
    recipe: str
    experiments: Sequence[Experiment]


def cell_name(config: TrainingConfig) -> str:
    """A name from all that experiments vary, so that those that need the same run share it."""
    parts = [config.task, config.data, config.recipe, config.loss, config.attention, config.combine]
    parts += [f"{name}={getattr(config, name)}" for name in ("d", "n", "k", "layers", "steps")]
    if config.separation is not None:
        parts.append(f"separation={config.separation:g}")
    if config.classes:
        parts.append("classes={}+{}".format(*config.classes))
    return "_".join([*parts, *["P"] * config.auxiliary, f"seed={config.seed}"])
