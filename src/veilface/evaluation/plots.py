"""Line plots of rates."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")


class Axis(NamedTuple):
    label: str
    scale: Literal["linear", "log"] = "linear"
    rate: bool = True  # Otherwise, a plain number.


def line_plot(lines: Mapping[str, Sequence[tuple[float, float]]], x: Axis, y: Axis) -> Figure:
    """A line for each label. A logarithmic axis leaves out the points at zero."""
    plot = Figure(figsize=(5.4, 3.6 + 0.2 * len(lines)), layout="constrained")
    axes, logarithmic = plot.add_subplot(), [x.scale == "log", y.scale == "log"]
    for number, line in enumerate(lines.values()):
        points = np.reshape(line, (-1, 2))
        axes.plot(
            *points[(points[:, logarithmic] > 0).all(axis=1)].T,
            color=_COLOURS[number % len(_COLOURS)],
            linestyle=_DASHES[number % len(_DASHES)],
            marker="" if x.rate else "o",
            markersize=3,
        )
    drawn = np.concatenate([line.get_xydata() for line in axes.lines])
    for axis, rescale, (label, scale, rate), values in (
        (axes.xaxis, axes.set_xscale, x, drawn[:, 0]),
        (axes.yaxis, axes.set_yscale, y, drawn[:, 1]),
    ):
        axis.set_label_text(label, parse_math=False)
        if scale == "log" and values.size:
            rescale("log")
            narrow = values.max() < 300 * values.min()
            ticks = LogLocator(subs=(1, 2, 5) if narrow else (1,))
            axis.set_major_locator(ticks if rate else FixedLocator(np.unique(values).tolist()))
        elif not rate:
            axis.set_major_locator(MaxNLocator(integer=True))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_as_rate if rate else _as_number))
    if y.rate and y.scale == "linear":
        bottom, top = axes.get_ylim()
        margin = (top - bottom) / 50
        axes.set_ylim(max(bottom, -margin), min(top, 1 + margin))
    if x.rate and x.scale == "log":
        axes.tick_params("x", labelrotation=30)  # Or the smallest rates run into each other.
    axes.grid(color="#e3e5ea")
    axes.spines[["top", "right"]].set_visible(False)
    labels = [textwrap.fill(label, 55) for label in lines]
    legend = plot.legend(axes.lines, labels, loc="outside lower left", frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return plot


def _as_rate(value: float, _: int) -> str:
    return (
        f"{np.format_float_positional(100 * value, 6, trim='-')}%" if 0 <= value <= 1.0001 else ""
    )


def _as_number(value: float, _: int) -> str:
    return f"{round(value, 6):z,.10g}"
