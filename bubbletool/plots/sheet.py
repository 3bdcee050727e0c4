"""A page of equal-aspect maps above a block of charts, laid out in inches so that it fits any domain."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

Box = tuple[float, float, float, float]  #: left, right, bottom, top

# Inches: for a y label, an x label, a title, between maps, for a colour bar with its ticks, for the heading.
LEFT, BELOW, ABOVE, GAP, BAR, HEADING = 0.68, 0.48, 0.27, 0.26, 0.52, 0.24
LEAST = 0.6  #: the least height of a colour bar
TITLE, LONG_TITLE = 0.7, 1.3  #: the least width of a column of maps, without and with colour bars
CHART = 1.55  #: the height of a chart
SYMBOLS = {"phi": "φ", "psi": "ψ", "vorticity": "ω"}
PREFIXES = {-9: "n", -6: "µ", -3: "m", 3: "k", 6: "M"}
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclasses.dataclass(frozen=True)
class Sheet:
    figure: Figure
    maps: list[Axes]
    bars: list[Axes | None]  #: a place for each map's colour bar
    charts: list[Axes]

    def heading(self, text: str) -> None:
        self.figure.text(0.5, 1 - 0.06 / self.figure.get_figheight(), text, ha="center", va="top", size=10)


class _Scaled(Formatter):
    """Plain numbers, less an offset and in multiples of a factor, both of which the label states."""

    def __init__(self, offset: float, factor: float) -> None:
        self.offset, self.factor = offset, factor

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        scaled = np.round((np.asarray(values) - self.offset) / self.factor, 6) + 0.0
        places = next(n for n in range(7) if np.allclose(scaled, scaled.round(n), rtol=0, atol=1e-7))
        return [self.fix_minus(f"{value:.{places}f}") for value in scaled]


def scaled_label(axis: Axis, name: str, unit: str | None, largest: float, offset: float = 0.0) -> str:
    """Give `axis` short ticks for values within `largest` of `offset`; return a label such as "u (mm/s)"."""
    power = 3 * math.floor(math.log10(largest) / 3 + 0.2) if 0 < largest < 0.02 or largest >= 2e4 else 0
    axis.set_major_formatter(_Scaled(offset, 10.0**power))
    unit = "" if unit in (None, "1") else unit
    if offset:
        name += f" {'−' if offset > 0 else '+'} {abs(offset):.10g} {unit if power else ''}".rstrip()
    if unit in ("m", "m/s", "Pa", "s") and power in PREFIXES and (power < 0 or unit == "Pa"):
        unit = PREFIXES[power] + str(unit)
    elif power:
        unit = f"10{str(power).translate(SUPERSCRIPT)} {unit}".strip()
    return f"{name} ({unit})" if unit else name


def inches(axes: Axes) -> np.ndarray:
    """Width and height."""
    return np.array(axes.bbox.size) / axes.figure.dpi


def ticks(room: float, integer: bool = False) -> MaxNLocator:
    """Round ticks for an axis with room for that many inches of labels."""
    count = min(max(round(room / 0.38), 1), 8)
    return MaxNLocator(count, steps=[1, 2, 5, 10], integer=integer)


def _slots(bars: Sequence[bool], columns: int, wide: float) -> list[float]:
    """The width of each column of maps that wide, with its colour bars and titles."""
    return [
        max(wide + BAR, LONG_TITLE) + GAP if any(bars[column::columns]) else max(wide, TITLE) + GAP
        for column in range(columns)
    ]


def _arrange(
    bars: Sequence[bool], aspect: float, width: float, height: float, group: int
) -> tuple[int, float]:
    """The number of columns that looks best, and the width of a map in them."""
    options = []
    for columns in sorted({1, *range(group, len(bars) + 1, group)}):
        rows = math.ceil(len(bars) / columns)
        beside = sum(_slots(bars, columns, width)) - columns * width
        wide = min(
            (width - LEFT - beside) / columns, aspect * max((height - BELOW) / rows - ABOVE - GAP, LEAST)
        )
        if columns == 1 or (wide > 0 and LEFT + sum(_slots(bars, columns, wide)) <= width + 1e-9):
            # Large maps, no empty places, and side by side rather than stacked.
            merit = wide * 0.7 ** (rows * columns - len(bars)) * columns**0.25 * min(columns, group) ** 0.5
            options.append((merit, columns, wide))
    return max(options)[1:]


def lay_out(
    box: Box,
    unit: str | None,
    bars: Sequence[bool],
    charts: int,
    *,
    width: float,
    map_height: float,
    group: int = 1,
    heading: bool = True,
    axis_names: str = "xy",
) -> Sheet:
    """A map of `box` for each entry of `bars` (whether it has a colour bar), and that many charts.

    The maps are as large as fits in `width` by `map_height` inches. Each `group` of them stays in one
    row, unless they are all in one column.
    """
    aspect = (box[1] - box[0]) / (box[3] - box[2])
    columns, wide = _arrange(bars, aspect, width, map_height, group) if bars else (1, 0.0)
    tall, slots = wide / aspect, _slots(bars, columns, wide)
    row_height = ABOVE + max(tall, LEAST * any(bars)) + GAP / 2
    maps_width = LEFT + sum(slots) if bars else 0.0
    maps_height = math.ceil(len(bars) / columns) * row_height + BELOW - GAP / 2 if bars else 0.0

    chart_rows = math.ceil(charts / max(int(width / 2.3), 1))
    per_row = math.ceil(charts / chart_rows) if charts else 0
    strip = bool(bars) and charts == 1
    chart_height = ABOVE / 2 + (0.7 * CHART if strip else CHART) + BELOW
    page_width = max(min(width, 3.4 * per_row + 0.3), maps_width)
    top = HEADING if heading else 0.04
    page_height = top + maps_height + chart_rows * chart_height
    sheet = Sheet(Figure((page_width, page_height)), [], [], [])
    FigureCanvasAgg(sheet.figure)

    def axes(left: float, down: float, across: float, high: float) -> Axes:
        bottom = 1 - (down + high) / page_height
        return sheet.figure.add_axes((left / page_width, bottom, across / page_width, high / page_height))

    for number, has_bar in enumerate(bars):
        row, column = divmod(number, columns)
        left = (page_width - maps_width) / 2 + LEFT + sum(slots[:column])
        down, high = top + row * row_height + ABOVE, row_height - ABOVE - GAP / 2
        panel = axes(left, down + (high - tall) / 2, wide, tall)
        _frame_map(panel, box, unit, axis_names, first=column == 0, last=number + columns >= len(bars))
        sheet.maps.append(panel)
        sheet.bars.append(
            axes(left + wide + (0.08 if tall >= LEAST else 0.14), down, 0.1, high) if has_bar else None
        )
    slot = (
        LEFT + sum(slots[:-1]) + wide
        if strip and maps_width == page_width
        else (page_width - GAP) / max(per_row, 1)
    )
    for number in range(charts):
        row, column = divmod(number, per_row)
        down = top + maps_height + row * chart_height + ABOVE / 2
        chart = axes(LEFT + column * slot, down, slot - LEFT, chart_height - ABOVE / 2 - BELOW)
        chart.spines[["top", "right"]].set_visible(False)
        sheet.charts.append(chart)
    return sheet


def _frame_map(panel: Axes, box: Box, unit: str | None, names: str, first: bool, last: bool) -> None:
    """Only the `first` map of a row and the `last` of a column are labelled."""
    panel.set(xlim=box[:2], ylim=box[2:], aspect="equal")
    panel.tick_params(length=2.5, labelleft=first, labelbottom=last)
    wide, tall = inches(panel)
    for axis, name, room, labelled in (
        (panel.xaxis, names[0], 0.8 * wide, last),
        (panel.yaxis, names[1], 1.3 * tall, first),
    ):
        axis.set_major_locator(ticks(room))
        label = scaled_label(axis, name, unit, float(np.abs(box).max()))
        if room < 0.8:  # more labels would overlap
            values = np.asarray(axis.get_ticklocs())
            low, high = axis.get_view_interval()
            values = values[(low <= values) & (values <= high)]
            axis.set_ticks(values[[0, -1] if room > 0.25 else [-1]])
        axis.set_label_text(label if labelled else "")
