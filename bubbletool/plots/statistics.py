"""The charts of a bubbles table's statistics. Each draws one result, or several side by side."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bubbletool.foam.statistics.coarsening import RATES
from bubbletool.foam.statistics.results import Statistics
from bubbletool.plots.charts import (
    FIT,
    Chart,
    colours,
    curve,
    key,
    label,
    log_sizes,
    not_flat,
    printed,
    shortened,
    steps,
    time_unit,
    with_interval,
)
from bubbletool.plots.film import FILM_CHARTS
from bubbletool.quantity import Quantity

NAMES = {
    "count": "Bubbles",
    "d10": "d₁₀",
    "d32": "d₃₂",
    "mean_area": "Mean area",
    "gas_fraction": "Gas fraction",
    "void_fraction": "Void fraction",
    "liquid_fraction": "Liquid fraction",
    "rise_speed": "Rise speed",
    "speed": "Speed",
    "roundness": "Roundness",
    "aspect_ratio": "Aspect ratio",
    "reynolds": "Reynolds number",
    "eotvos": "Eötvös number",
    "diameter": "Diameter",
    "neighbour_sides": "Neighbours' sides",
    "relative_area": "Area / mean area",
}
#: The column that each law fits, its constant, and that constant's symbol.
LAWS = {
    "aboav_weaire": ("neighbour_sides", "aboav_weaire_a", "a"),
    "lewis": ("relative_area", "lewis_slope", "λ"),
}
FEW_BUBBLES = 10  #: of fewer, each one's history tells more than a distribution
MOST_FILLED = 3  #: of more results, a chart has plain lines
SHIFT, WIDEST_SHIFTS = 0.15, 0.6  #: in sides: between two results' dots, and across those of all
#: The least range of a history's axis: in bubbles, or in percent.
LEAST_RANGES = {"count": 2.0, "gas_fraction": 1.0, "liquid_fraction": 1.0}


@dataclasses.dataclass(frozen=True)
class Charts:
    results: Sequence[Statistics]
    palette: Sequence[Any] = ()

    def has(self, table: str, column: str | None = None) -> bool:
        return any(self._each(table, column))

    def _each(self, table: str, column: str | None = None) -> Iterator[tuple[Statistics, pd.DataFrame, Any]]:
        for result, colour in zip(self.results, self.palette or colours(len(self.results)), strict=False):
            found = result.tables.get(table, pd.DataFrame())
            has_column = column is None or (column in found and found[column].notna().any())
            if len(found) and has_column:
                yield result, found, colour

    def _name(self, result: Statistics, text: str = "") -> str:
        """A legend's entry, which names the result where there are several."""
        if len(self.results) == 1:
            return text
        return f"{shortened(result.name)}: {text}" if text else shortened(result.name)

    def _unit(self, column: str) -> str | None:
        return next((result.units[column] for result in self.results if column in result.units), None)

    @property
    def clock(self) -> tuple[str, float]:
        return time_unit(max((table["time"].max() for _, table, _ in self._each("times", "time")), default=0))

    @property
    def speed(self) -> str:
        """The rise speed, unless some bubbles move and do not go one way."""
        rising = ["rise_speed" in one.values for one in self.results if "speed" in one.values]
        return "rise_speed" if all(rising) else "speed"

    @property
    def _crowded(self) -> bool:
        return len(self.results) > MOST_FILLED

    def _shift(self, result: Statistics) -> float:
        """Along an axis of sides, so that several results' dots do not hide each other."""
        drawn = [one is result for one in self.results if "sides" in one.tables]
        if not any(drawn):
            return 0.0
        from_middle = drawn.index(True) - (len(drawn) - 1) / 2
        return from_middle * min(SHIFT, WIDEST_SHIFTS / len(drawn))

    def _history_name(self, name: str) -> str:
        """A share of the picture must not pass for one of the volume."""
        of_area = any(one.facts.get("gas_fraction_of") == "area" for one in self.results)
        return "Area covered by gas" if name == "gas_fraction" and of_area else NAMES[name]

    def over_time(self, axes: Axes, names: Sequence[str], bands: bool = True) -> None:
        """One column of the table of times, or several diameters of one result."""
        timed = all("time" in table for _, table, _ in self._each("times"))
        (unit, seconds), in_percent = self.clock, names[0].endswith("fraction")
        for index, name in enumerate(names):
            for result, table, colour in self._each("times", name):
                values = table.filter([name, f"{name}_low", f"{name}_high"] if bands else [name])
                text = ""
                if len(names) > 1:
                    colour, text = colours(len(names))[index], NAMES[name]
                x = table["time"] / seconds if timed else table["frame"]
                shown = 100 * values if in_percent else values
                curve(axes, x, shown, name, color=colour, label=self._name(result, text))
        not_flat(axes, LEAST_RANGES.get(names[0], 0.0))
        if timed:
            label(axes.xaxis, "Time", unit)
        else:
            label(axes.xaxis, "Frame")
        title = "Diameter" if len(names) > 1 else self._history_name(names[0])
        label(axes.yaxis, title, "%" if in_percent else self._unit(names[0]), integer=names[0] == "count")
        key(axes)

    def sizes(self, axes: Axes, kinds: Sequence[str]) -> None:
        """By `number`, by `volume`, or for one result by both."""
        shares = []
        for index, kind in enumerate(kinds):
            for result, table, colour in self._each("sizes", f"{kind}_share"):
                edges = np.append(table["from"], table["to"].iat[-1])
                text = ""
                if len(kinds) > 1:
                    colour, text = colours(len(kinds))[index], f"by {kind}"
                steps(axes, table, edges, f"{kind}_share", colour, self._name(result, text), self._crowded)
                shares.append(table["number_share"])
        if shares:
            log_sizes(axes, edges, shares)
        label(axes.xaxis, "Diameter", self._unit("from"))
        titles = {"number": "Bubbles", "volume": "Volume"}
        label(axes.yaxis, "Share" if len(kinds) > 1 else titles[kinds[0]], "%")
        key(axes)

    def sides(self, axes: Axes, moments: bool = True) -> None:
        for result, table, colour in self._each("sides"):
            text = f"μ₂ = {with_interval(result.values['sides_second_moment'])}" if moments else ""
            percent = 100 * table.filter(like="share")
            curve(
                axes,
                table["sides"] + self._shift(result),
                percent,
                "share",
                color=colour,
                marker="o",
                label=self._name(result, text),
            )
        axes.set_ylim(bottom=0)
        label(axes.xaxis, "Sides", integer=True)
        label(axes.yaxis, "Bubbles", "%")
        key(axes)

    def law(self, axes: Axes, name: str) -> None:
        """Means for each number of sides, with the fit."""
        column, quantity, symbol = LAWS[name]
        for result, table, colour in self._each(name):
            text = self._name(result, f"{symbol} = {with_interval(result.values[quantity])}")
            curve(
                axes, table["sides"] + self._shift(result), table, column, dots=True, color=colour, label=text
            )
            axes.plot(table["sides"], table["fit"], **self._fit(colour))
        label(axes.xaxis, "Sides", integer=True)
        label(axes.yaxis, NAMES[column])
        key(axes)

    def _fit(self, colour: Any) -> dict[str, Any]:
        return FIT | ({"color": colour} if len(self.results) > 1 else {})

    def growth(self, axes: Axes) -> None:
        """Median and quartiles of dA/dt for each number of sides, and von Neumann's line."""
        time, seconds = self.clock
        unit = str(self._unit("median_rate")).replace("/s", f"/{time}")
        for result, table, colour in self._each("growth"):
            rates, place = seconds * table.filter(like="rate"), table["sides"] + self._shift(result)
            axes.vlines(place, rates["lower_quartile_rate"], rates["upper_quartile_rate"], colour, lw=0.7)
            axes.plot(place, rates["median_rate"], "o", ms=3, color=colour)
            text = f"K₀ = {with_interval(result.values['k0'], seconds)} {printed(unit)}"
            axes.plot(
                table["sides"], rates["von_neumann_rate"], label=self._name(result, text), **self._fit(colour)
            )
        axes.axhline(0, color="0.85", lw=0.6, zorder=0)
        label(axes.xaxis, "Sides", integer=True)
        label(axes.yaxis, "dA/dt", unit)
        key(axes)

    def coarsening(self, axes: Axes) -> None:
        unit, seconds = self.clock
        for result, table, colour in self._each("coarsening"):
            curve(axes, table["time"] / seconds, table, "d20", color=colour)
            text = self._name(result, f"(t + t₀)ᵝ, β = {with_interval(result.values['coarsening_exponent'])}")
            axes.plot(table["time"] / seconds, table["fit"], ls="--", label=text, **self._fit(colour))
        label(axes.xaxis, "Time", unit)
        label(axes.yaxis, "Diameter d₂₀", self._unit("d20"))
        key(axes)

    def scaling(self, axes: Axes) -> None:
        """The distribution of the diameter over its mean, at three times."""
        (unit, seconds), names = self.clock, ("first", "middle", "last")
        for result, table, _ in self._each("scaling"):
            edges = np.append(table["relative_from"], table["relative_to"].iat[-1])
            for name, colour in zip(names, colours(3), strict=True):
                steps(
                    axes, table, edges, name, colour, f"{table[f'{name}_time_s'].iat[0] / seconds:.3g} {unit}"
                )
            log_sizes(axes, edges, [table[name] for name in names])
            axes.plot([], [], " ", label=f"Scaling: {result.facts['scaling_state']}")
        label(axes.xaxis, "Diameter / mean diameter")
        label(axes.yaxis, "Bubbles", "%")
        key(axes)

    def rates(self, axes: Axes) -> None:
        unit, seconds = self.clock
        for name, colour in zip(RATES.values(), colours(len(RATES)), strict=True):
            for _, table, _ in self._each("rates", name):
                rates, text = seconds * table.filter(like=name), name.removesuffix("_rate")
                curve(axes, table["time"] / seconds, rates, name, color=colour, label=text)
        label(axes.xaxis, "Time", unit)
        label(axes.yaxis, "Rate", f"1/{unit}")
        key(axes)

    def by_size(self, axes: Axes, name: str, against: str = "diameter") -> None:
        for result, table, colour in self._each("by_size", name):
            curve(
                axes,
                table[against],
                table[[name]] if self._crowded else table,
                name,
                color=colour,
                label=self._name(result),
            )
        not_flat(axes)
        label(axes.xaxis, NAMES[against], self._unit(against))
        label(axes.yaxis, NAMES[name], self._unit(name))
        key(axes)

    def groups(self, axes: Axes, named: bool = True) -> None:
        """Each group's mean diameters, in a row of its own."""
        rows = np.arange(len(self.results))
        for name, colour, shift in zip(("d10", "d32"), colours(2), (-0.12, 0.12), strict=True):
            found = pd.DataFrame(vars(one.values.get(name, Quantity(np.nan))) for one in self.results)
            axes.hlines(rows + shift, found["low"], found["high"], colour, lw=0.7)
            axes.plot(found["value"], rows + shift, "o", ms=3, color=colour, label=NAMES[name])
        axes.set_yticks(
            rows, [shortened(one.name) if named else one.name.split()[-1] for one in self.results]
        )
        axes.set(ylim=(len(rows) - 0.4, -0.6), ylabel="" if named else "Picture")
        label(axes.xaxis, "Diameter", self._unit("from"))
        key(axes)


def _histories(result: Statistics, charts: Charts) -> list[Chart]:
    last = "roundness" if (result.facts["bubbles"] or FEW_BUBBLES) < FEW_BUBBLES else "gas_fraction"
    if charts.has("times", "void_fraction"):
        last = "void_fraction"
    diameters = ["d32"] if result.groups else ["d10", "d32"]
    return [
        partial(charts.over_time, names=names)
        for names in (diameters, [charts.speed], [last])
        if charts.has("times", names[0])
    ]


def _one_by_one(result: Statistics) -> dict[str, list[Chart]]:
    """The figures in which each group has charts of its own."""
    found: dict[str, list[Chart]] = {}
    for one in result.groups or [result]:
        own: dict[str, list[Chart]] = {"scaling": [Charts([one]).scaling], "rates": [Charts([one]).rates]}
        own |= {name: [partial(chart, one) for chart in charts] for name, charts in FILM_CHARTS.items()}
        for name, charts in own.items():
            if len(one.tables.get(name, ())):
                titled = [partial(_titled, chart, one.name) for chart in charts]
                found.setdefault(name, []).extend(titled if result.groups else charts)
    return found


def figures_of(result: Statistics) -> dict[str, list[Chart]]:
    """The charts of each figure that a result has, under the name of the table that holds its numbers."""
    charts = Charts(result.groups or [result])
    found: dict[str, list[Chart]] = {}
    if result.groups:
        found["groups"] = [charts.groups]
    if result.facts["bubbles"] != 1:
        kinds = [["number"], ["volume"]] if result.groups else [["number", "volume"]]
        found["sizes"] = [partial(charts.sizes, kinds=each) for each in kinds]
        pairs = ((charts.speed, "diameter"), ("aspect_ratio", "diameter"), ("reynolds", "eotvos"))
        found["by_size"] = [
            partial(charts.by_size, name=name, against=against)
            for name, against in pairs
            if charts.has("by_size", name) and charts.has("by_size", against)
        ]
    if any(one.facts.get("series") for one in charts.results):
        found["times"] = _histories(result, charts)
    single: dict[str, Chart] = {
        "sides": charts.sides,
        "aboav_weaire": partial(charts.law, name="aboav_weaire"),
        "lewis": partial(charts.law, name="lewis"),
        "coarsening": charts.coarsening,
        "growth": charts.growth,
    }
    found |= {name: [chart] for name, chart in single.items() if charts.has(name)}
    return {name: each for name, each in found.items() if each} | _one_by_one(result)


def _titled(chart: Chart, title: str, axes: Axes) -> None:
    chart(axes)
    legend = axes.get_legend()
    if legend is None:
        axes.set_title(shortened(title), loc="left", fontsize=8)
        return
    legend.set_title(shortened(title))
    legend.get_title().set_fontsize(8)
    legend.set_alignment("left")
