"""The picture of N against the student's width and depth."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

_COLOURS = ("#0072B2", "#D55E00", "#009E73")


class Mark(NamedTuple):
    """N at one size: by the construction, and by counting all parameters."""

    size: int
    samples: int
    all_parameters: int


Curves = Mapping[str, Sequence[Mark]]


def plot_samples(title: str, by_width: Curves, by_depth: Curves) -> Figure:
    """Two panels, with up to three labelled curves in each."""
    figure = Figure((10, 4.4), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize="medium", wrap=True)
    widths, depths = figure.subplots(1, 2, sharey=True)
    _panel(widths, "width, d", by_width)
    _panel(depths, "layers, L", by_depth)
    widths.set_xscale("log", base=2)
    widths.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    widths.set(yscale="log", ylabel="samples, N")
    depths.xaxis.set_major_locator(MaxNLocator(integer=True))
    styles = [Line2D([], [], color="black", linestyle=style) for style in ("-", "--")]
    figure.legend(styles, ["proved bound", "counting all parameters"], loc="outside lower center", ncols=2)
    return figure


def _panel(axes: Axes, label: str, curves: Curves) -> None:
    for colour, (name, marks) in zip(_COLOURS, curves.items(), strict=False):
        sizes = [mark.size for mark in marks]
        axes.plot(sizes, [float(mark.samples) for mark in marks], ".-", color=colour, label=name)
        axes.plot(sizes, [float(mark.all_parameters) for mark in marks], "--", color=colour)
    axes.set_xlabel(label)
    axes.margins(y=0.1)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", ncols=3, fontsize="small")
