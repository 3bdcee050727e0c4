"""What the figures of `measure` share: a journal's column of charts, with nothing written over the data."""

import itertools
import math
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
from bubbletool.plots.sheet import SUPERSCRIPT, inches, scaled_label, ticks
from bubbletool.quantity import Quantity

Chart = Callable[[Axes], None]

#: Okabe and Ito's, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
FIT: dict[str, Any] = {"color": "0.15", "lw": 0.8, "zorder": 1}
MOST_MARKERS = 15  #: a curve of more points is a line with a band
NARROWEST_AXIS = 1.2  #: the least ratio of its ends, for sizes
UNSEEN_SHARE = 0.002  #: the smallest bubbles are left off a distribution's axis if they are no more than this
LONGEST_NAME = 28  #: characters of a group's name that are shown
PLAIN_NUMBERS = (0.01, 1e4)  #: others are written with a power of ten
NO_WIDTH = 1e-6  #: an interval narrower than this share of its value is only rounding
#: A logarithmic axis whose ends are over the first ratio apart has these ticks in each decade.
LOG_TICKS = ((300, (1,)), (40, (1, 3)), (4, (1, 2, 5)))
#: How many more ticks than usual fit on an inch of a vertical axis, of whole numbers, and of other numbers.
UPRIGHT_TICKS, WHOLE_TICKS, WIDE_TICKS = 1.3, 1.5, 0.9
FLAT = 0.02  #: the least range of an axis, as a share of its values
LETTER, LEGEND_HANDLE, LEGEND_OVERHANG = 0.055, 0.3, 0.2  #: widths, in inches
LONE_HEIGHT, STACKED_HEIGHT = 0.72, 0.5  #: of a chart, over the figure's width


def colours(count: int) -> list[Any]:
    return list(COLOURS[:count] if count <= len(COLOURS) else colormaps["turbo"](np.linspace(0, 1, count)))


def printed(unit: str | None) -> str | None:
    return unit and unit.replace("^2", "²").replace("^3", "³")


def shortened(name: str) -> str:
    """Matplotlib would leave a name that starts with `_` out of a legend."""
    half = LONGEST_NAME // 2
    if len(name) > LONGEST_NAME:
        name = f"{name[: half - 1]}…{name[-half:]}"
    return f" {name}" if name.startswith("_") else name


def with_interval(quantity: Quantity, scale: float = 1.0) -> str:
    """`0.52 (0.48 to 0.57)`, to the digits that the interval calls for."""
    value, low, high = quantity.times(scale).parts
    if math.isnan(value):
        return "undetermined"
    if not high - low > NO_WIDTH * abs(value):
        return f"{value:.3g}".replace("-", "−")
    largest = max(-low, high)
    power = 0 if PLAIN_NUMBERS[0] <= largest < PLAIN_NUMBERS[1] else math.floor(math.log10(largest))
    value, low, high = quantity.times(scale / 10.0**power).parts
    places = max(0, -math.floor(math.log10((high - low) / 5)))
    text = f"{value:.{places}f} ({low:.{places}f} to {high:.{places}f})".replace("-", "−")
    return f"{text} 10{str(power).translate(SUPERSCRIPT)}" if power else text


def time_unit(latest: float) -> tuple[str, float]:
    """A handy unit for times up to `latest` seconds, and the seconds in it."""
    if latest >= 4 * 3600:
        return "h", 3600.0
    if latest >= 5 * 60:
        return "min", 60.0
    return "s", 1.0


def label(axis: Axis, name: str, unit: str | None = None, integer: bool = False) -> None:
    """Name an axis once its data is drawn, and give it short ticks."""
    axis.axes.autoscale_view()
    low, high = sorted(axis.get_view_interval())
    log_ticks = [steps for ratio, steps in LOG_TICKS if high > ratio * low]
    if axis.get_scale() == "log" and log_ticks:
        axis.set_major_locator(LogLocator(subs=log_ticks[0]))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
        axis.set_label_text(f"{name} ({printed(unit)})" if unit not in (None, "1") else name)
        return
    across, up = inches(axis.axes)
    if axis is axis.axes.yaxis:
        room = up * UPRIGHT_TICKS
    else:
        room = across * (WHOLE_TICKS if integer else WIDE_TICKS)
    axis.set_major_locator(ticks(room, integer))
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(scaled_label(axis, name, printed(unit), max(-low, high)))


def not_flat(axes: Axes, least: float = 0.0) -> None:
    """Keep y's range to `least`, and to `FLAT`, so that rounding does not look like a trend."""
    low, high = axes.dataLim.intervaly
    least = max(least, FLAT * abs(high))
    if 0 <= high - low < least:
        bottom, margin = (low + high - least) / 2, axes.get_ymargin() * least
        if low >= 0:
            bottom = max(bottom, 0)
        axes.set_ylim(bottom - margin, bottom + least + margin)


def curve(axes: Axes, x: Any, table: pd.DataFrame, name: str, dots: bool = False, **look: Any) -> None:
    """A column with its interval, as dots with bars or as a line with a band."""
    x, known = np.asarray(x), table[name].notna().to_numpy()
    x, table, few = x[known], table[known], dots or known.sum() <= MOST_MARKERS
    usual: dict[str, Any] = {"lw": 0 if dots else 1.1, "marker": "o" if few else "", "ms": 3}
    axes.plot(x, table[name], **usual | look)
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
    one_bin = edges[1] / edges[0]
    low, high = edges[first] / one_bin, edges[-1]
    room = max(np.sqrt(NARROWEST_AXIS * low / high), 1)
    axes.set_xlim(low / room, high * room)


def _entries(axes: Axes) -> list[str]:
    return axes.get_legend_handles_labels()[1]


def key(axes: Axes) -> None:
    """The legend, above the axes."""
    labels = _entries(axes)
    if labels:
        widest = LETTER * max(map(len, labels)) + LEGEND_HANDLE
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=int(np.clip((inches(axes)[0] + LEGEND_OVERHANG) // widest, 1, len(labels))),
            fontsize=7,
            handlelength=1.1,
            handletextpad=0.4,
            columnspacing=0.9,
            labelspacing=0.2,
            borderpad=0,
            borderaxespad=0.35,
        )


def _share_x(panels: Sequence[Axes]) -> None:
    """Give them one range that holds them all, with its name under the last."""
    if len(panels) > 1:
        limits = np.array([axes.get_xlim() for axes in panels])
        for axes in panels[:-1]:
            axes.set_xlabel("")
            axes.sharex(panels[-1])
        panels[-1].set_xlim(limits.min(), limits.max())


@style()
def column(charts: Sequence[Chart], width: float) -> Figure:
    """The charts one above another, in a figure so many inches wide."""
    height = LONE_HEIGHT if len(charts) == 1 else STACKED_HEIGHT * len(charts)
    figure = new_figure(width, width * height)
    panels = figure.subplots(len(charts), squeeze=False)[:, 0]
    for chart, axes in zip(charts, panels, strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        chart(axes)
    for _, alike in itertools.groupby(panels, Axes.get_xlabel):
        _share_x([axes for axes in alike if axes.get_aspect() == "auto"])
    for axes, below in itertools.pairwise(panels):
        legend = below.get_legend()
        if legend and _entries(below) == _entries(axes) and not legend.get_title().get_text():
            legend.remove()
    legends = [axes.get_legend() for axes in panels]
    legends_height = sum(legend.get_window_extent().height for legend in legends if legend)
    figure.set_figheight(figure.get_figheight() + legends_height / figure.dpi)
    figure.align_ylabels()
    return figure
