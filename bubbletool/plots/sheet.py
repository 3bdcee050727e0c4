"""A page of equal-aspect maps above a block of charts, laid out in inches so that it fits any domain."""

import dataclasses
import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import Formatter, MaxNLocator

from bubbletool.plots.figures import style
from bubbletool.verdict import Verdict

Box = tuple[float, float, float, float]  #: left, right, bottom, top

# Inches: for a y label, an x label, a title, between maps, for a colour bar with its ticks, for the heading.
LEFT, BELOW, ABOVE, GAP, BAR, HEADING = 0.68, 0.48, 0.27, 0.26, 0.52, 0.24
LEAST = 0.6  #: the least height of a colour bar
TITLE, LONG_TITLE = 0.7, 1.3  #: the least width of a column of maps, without and with colour bars
CHART = 1.55  #: the height of a chart
STRIP = 0.7  #: the share of that height which a lone chart under maps has
NARROWEST_CHART, WIDEST_CHART = 2.3, 3.4
BAR_WIDTH, BAR_GAP, FLAT_BAR_GAP = 0.1, 0.08, 0.14  #: the last is beside a map that is lower than its bar
MARGIN = 0.04  #: above a page without a heading
TICK_ROOM, MOST_TICKS = 0.38, 8  #: inches for a label, and labels on an axis
CHART_TICK_ROOM = 1.6  #: inches of labels along a chart
LEVEL_ROOM, UPRIGHT_ROOM = 0.8, 1.3  #: inches of labels for an inch of a map's axis
#: With less room than this, an axis has a label at its ends alone, or at one end.
ENDS_ONLY, ONE_END = 0.8, 0.25
EMPTY_PLACE = 0.7  #: what each empty place among the maps leaves of a layout's merit
PLAIN_NUMBERS = (0.02, 2e4)  #: others are written in a power of a thousand
MOST_PLACES = 6  #: decimal places
WARNING_COLOUR = "#b2182b"
BANNER_LINE, BANNER_LETTER, BANNER_LINES = 0.15, 0.066, 3  #: the first two in inches
SYMBOLS = {"p_less_weight": "p + ρgy", "phi": "φ", "psi": "ψ", "vorticity": "ω"}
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
        scaled = np.round((np.asarray(values) - self.offset) / self.factor, MOST_PLACES) + 0.0  # no -0
        exact = (n for n in range(MOST_PLACES) if np.allclose(scaled, scaled.round(n), rtol=0, atol=1e-7))
        places = next(exact, MOST_PLACES)
        return [self.fix_minus(f"{value:.{places}f}") for value in scaled]


def scaled_label(axis: Axis, name: str, unit: str | None, largest: float, offset: float = 0.0) -> str:
    """Give `axis` short ticks for values within `largest` of `offset`; return a label such as "u (mm/s)"."""
    power = 0
    if largest > 0 and not PLAIN_NUMBERS[0] <= largest < PLAIN_NUMBERS[1]:
        power = 3 * math.floor(math.log10(4 * largest) / 3)  # so that the largest is from 0.25 to 250
    axis.set_major_formatter(_Scaled(offset, 10.0**power))
    unit = "" if unit in (None, "1") else unit
    if offset:
        name += f" {'−' if offset > 0 else '+'} {abs(offset):.10g} {unit if power else ''}".rstrip()
    if unit in ("m", "m/s", "Pa", "s") and power in PREFIXES and (power < 0 or unit == "Pa"):
        unit = PREFIXES[power] + str(unit)
    elif power:
        unit = f"10{str(power).translate(SUPERSCRIPT)} {unit}".strip()
    return f"{name} ({unit})" if unit else name


def unit_of(name: str, units: dict[str, str]) -> str | None:
    """That of a field, or of what is drawn from fields."""
    return units.get({"speed": "u", "p_less_weight": "p"}.get(name, name))


def inches(axes: Axes) -> np.ndarray:
    """Width and height."""
    return np.array(axes.bbox.size) / axes.figure.dpi


def ticks(room: float, integer: bool = False) -> MaxNLocator:
    """Round ticks for an axis with room for that many inches of labels."""
    count = min(max(round(room / TICK_ROOM), 1), MOST_TICKS)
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
        tallest = max((height - BELOW) / rows - ABOVE - GAP, LEAST)
        wide = min((width - LEFT - beside) / columns, aspect * tallest)
        if columns == 1 or (wide > 0 and LEFT + sum(_slots(bars, columns, wide)) <= width + 1e-9):
            # Large maps, no empty places, and side by side rather than stacked.
            merit = (
                wide
                * EMPTY_PLACE ** (rows * columns - len(bars))
                * columns**0.25
                * min(columns, group) ** 0.5
            )
            options.append((merit, columns, wide))
    _, columns, wide = max(options)
    return columns, wide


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
    row_height = ABOVE + (max(tall, LEAST) if any(bars) else tall) + GAP / 2
    maps_width = LEFT + sum(slots) if bars else 0.0
    maps_height = math.ceil(len(bars) / columns) * row_height + BELOW - GAP / 2 if bars else 0.0

    chart_rows = math.ceil(charts / max(int(width / NARROWEST_CHART), 1))
    per_row = math.ceil(charts / chart_rows) if charts else 0
    strip = bool(bars) and charts == 1
    chart_height = ABOVE / 2 + (STRIP * CHART if strip else CHART) + BELOW
    page_width = max(min(width, WIDEST_CHART * per_row + 0.3), maps_width)
    top = HEADING if heading else MARGIN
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
        bar_left = left + wide + (BAR_GAP if tall >= LEAST else FLAT_BAR_GAP)
        sheet.bars.append(axes(bar_left, down, BAR_WIDTH, high) if has_bar else None)
    slot = (page_width - GAP) / max(per_row, 1)
    if strip and maps_width == page_width:
        slot = LEFT + sum(slots[:-1]) + wide  # it ends where the last map does
    for number in range(charts):
        row, column = divmod(number, per_row)
        down = top + maps_height + row * chart_height + ABOVE / 2
        chart = axes(LEFT + column * slot, down, slot - LEFT, chart_height - ABOVE / 2 - BELOW)
        chart.spines[["top", "right"]].set_visible(False)
        sheet.charts.append(chart)
    return sheet


def lengthen(figure: Figure, added: float) -> float:
    """Adds that many inches of blank page at the bottom, and returns their share of the new height."""
    width, height = figure.get_size_inches()
    share = added / (height + added)
    figure.set_size_inches(width, height + added)
    if figure.get_constrained_layout():
        figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
        return share
    for axes in figure.axes:
        left, bottom, across, high = axes.get_position(original=True).bounds
        axes.set_position((left, share + bottom * (1 - share), across, high * (1 - share)))
    return share


@style()
def mark_doubts(figure: Figure, verdict: Verdict, of_reference: Verdict | None = None) -> None:
    """Adds a red band below the figure that gives the verdicts, unless they are sound."""
    said = {"Verdict": verdict, "Verdict on the reference": of_reference or Verdict()}
    text = " ".join(f"{subject}: {each}" for subject, each in said.items() if not each.sound)
    if not text:
        return
    letters = int(figure.get_figwidth() / BANNER_LETTER)
    lines = textwrap.wrap(text, letters, max_lines=BANNER_LINES, placeholder=" …")
    share = lengthen(figure, BANNER_LINE * (len(lines) + 0.7))
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, share, 1, 1 - share))
    figure.add_artist(Rectangle((0, 0), 1, share, color=WARNING_COLOUR, lw=0, transform=figure.transFigure))
    figure.text(0.5, share / 2, "\n".join(lines), ha="center", va="center", color="white", size=8)


def _frame_map(panel: Axes, box: Box, unit: str | None, names: str, first: bool, last: bool) -> None:
    """Only the `first` map of a row and the `last` of a column are labelled."""
    panel.set(xlim=box[:2], ylim=box[2:], aspect="equal")
    panel.tick_params(length=2.5, labelleft=first, labelbottom=last)
    wide, tall = inches(panel)
    for axis, name, room, labelled in (
        (panel.xaxis, names[0], LEVEL_ROOM * wide, last),
        (panel.yaxis, names[1], UPRIGHT_ROOM * tall, first),
    ):
        axis.set_major_locator(ticks(room))
        label = scaled_label(axis, name, unit, float(np.abs(box).max()))
        if room < ENDS_ONLY:
            values = np.asarray(axis.get_ticklocs())
            low, high = axis.get_view_interval()
            values = values[(low <= values) & (values <= high)]
            axis.set_ticks(values[[0, -1]] if room > ONE_END else values[-1:])
        axis.set_label_text(label if labelled else "")
