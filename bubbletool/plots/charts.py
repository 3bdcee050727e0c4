"""What the figures of `measure` share: a journal's column of charts, with nothing written over the data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bubbletool.plots.figures import new_figure, style
from bubbletool.plots.sheet import inches, scaled_label, ticks

Chart = Callable[[Axes], None]

#: Okabe and Ito's, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
FIT = {"color": "0.15", "lw": 0.8, "zorder": 1}
MOST_MARKERS = 15  #: a curve of more points is a line with a band
NARROWEST_AXIS = 1.2  #: the least ratio of its ends, for sizes
UNSEEN_SHARE = 0.002  #: the smallest bubbles are left off a distribution's axis if they are no more than this
LONGEST_NAME = 28  #: characters of a group's name that are shown


def colours(count: int) -> list[Any]:
    return list(COLOURS[:count] if count <= len(COLOURS) else colormaps["turbo"](np.linspace(0, 1, count)))


def printed(unit: str | None) -> str | None:
    return unit and unit.replace("^2", "²").replace("^3", "³")


def shortened(name: str) -> str:
    """Matplotlib would leave a name that starts with `_` out of a legend."""
    half = LONGEST_NAME // 2
    name = name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
    return " " * name.startswith("_") + name


def time_unit(latest: float) -> tuple[str, float]:
    """A handy unit for times up to `latest` seconds, and the seconds in it."""
    return ("h", 3600.0) if latest >= 4 * 3600 else ("min", 60.0) if latest >= 300 else ("s", 1.0)


def label(axis: Axis, name: str, unit: str | None = None, integer: bool = False) -> None:
    """Name an axis once its data is drawn, and give it short ticks."""
    axis.axes.autoscale_view()
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high > 4 * low:
        axis.set_major_locator(
            LogLocator(subs=(1,) if high > 300 * low else (1, 3) if high > 40 * low else (1, 2, 5))
        )
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
        axis.set_label_text(f"{name} ({printed(unit)})" if unit not in (None, "1") else name)
        return
    across, up = inches(axis.axes)
    axis.set_major_locator(
        ticks(1.3 * up if axis is axis.axes.yaxis else across * (1.5 if integer else 0.9), integer)
    )
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(scaled_label(axis, name, printed(unit), max(-low, high)))


def not_flat(axes: Axes, least: float = 0.0) -> None:
    """Keep y's range to `least`, and to 2% of its values, so that rounding does not look like a trend."""
    low, high = axes.dataLim.intervaly
    if 0 <= high - low < (least := max(least, 0.02 * abs(high))):
        bottom = (low + high) / 2 - 0.55 * least
        bottom = max(bottom, -0.05 * least) if low >= 0 else bottom
        axes.set_ylim(bottom, bottom + 1.1 * least)


def curve(axes: Axes, x: Any, table: pd.DataFrame, name: str, dots: bool = False, **look: Any) -> None:
    """A column with its interval, as dots with bars or as a line with a band."""
    x, known = np.asarray(x), table[name].notna().to_numpy()
    x, table, few = x[known], table[known], dots or known.sum() <= MOST_MARKERS
    axes.plot(x, table[name], **{"lw": 1.1 * (not dots), "marker": "o" * bool(few), "ms": 3, **look})
    low, high = (table.get(f"{name}_{end}", table[name] * np.nan) for end in ("low", "high"))
    if few:
        axes.vlines(x, low, high, look["color"], lw=0.7)
    else:
        axes.fill_between(x, low, high, color=look["color"], alpha=0.2, lw=0)


def steps(
    axes: Axes, table: pd.DataFrame, edges: np.ndarray, name: str, colour: Any, text: str, plain: bool = False
) -> None:
    """A histogram in percent, or if `plain` a line through its tops."""
    if plain:
        axes.plot(np.sqrt(edges[1:] * edges[:-1]), 100 * table[name], color=colour, lw=1, label=text)
    else:
        axes.stairs(100 * table[name], edges, color=colour, lw=1.1, label=text)
        axes.stairs(100 * table[name], edges, color=colour, fill=True, alpha=0.12)


def log_sizes(axes: Axes, edges: np.ndarray, shares: Sequence[pd.Series]) -> None:
    """Set the axis of a histogram of sizes, from its bins and the shares by number in them."""
    axes.set_xscale("log")
    first = min(int((share.cumsum() > UNSEEN_SHARE).argmax()) for share in shares)
    low, high = edges[first] ** 2 / edges[first + 1], edges[-1]
    room = max(np.sqrt(NARROWEST_AXIS * low / high), 1)
    axes.set_xlim(low / room, high * room)


def key(axes: Axes) -> None:
    """The legend, above the axes."""
    labels = axes.get_legend_handles_labels()[1]
    if labels:
        widest = 0.055 * max(map(len, labels)) + 0.3  # inches
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=int(np.clip((inches(axes)[0] + 0.2) // widest, 1, len(labels))),
            fontsize=7,
            handlelength=1.1,
            handletextpad=0.4,
            columnspacing=0.9,
            labelspacing=0.2,
            borderpad=0,
            borderaxespad=0.35,
        )


@style()
def column(charts: Sequence[Chart], width: float) -> Figure:
    """The charts one above another, in a figure so many inches wide."""
    figure = new_figure(width, width * (0.72 if len(charts) == 1 else 0.5 * len(charts)))
    for chart, axes in zip(charts, figure.subplots(len(charts), squeeze=False)[:, 0], strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        chart(axes)
    for axes, below in zip(figure.axes, figure.axes[1:], strict=False):
        if axes.get_xlabel() == below.get_xlabel():
            axes.set_xlabel("")
            axes.sharex(below)
        if (legend := below.get_legend()) and below.get_legend_handles_labels()[
            1
        ] == axes.get_legend_handles_labels()[1]:
            legend.remove()
    keys = [legend.get_window_extent().height for axes in figure.axes if (legend := axes.get_legend())]
    figure.set_figheight(figure.get_figheight() + sum(keys) / figure.dpi)
    figure.align_ylabels()
    return figure
