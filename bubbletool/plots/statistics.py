"""The charts of a bubbles table's statistics. Each draws one result, or several side by side."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bubbletool.foam.statistics.coarsening import RATES
from bubbletool.foam.statistics.results import Quantity, Statistics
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
)
from bubbletool.plots.sheet import SUPERSCRIPT

NAMES = {
    "count": "Bubbles",
    "d10": "d₁₀",
    "d32": "d₃₂",
    "mean_area": "Mean area",
    "gas_fraction": "Gas fraction",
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


def with_interval(quantity: Quantity, scale: float = 1.0) -> str:
    """`0.52 (0.48 to 0.57)`, to the digits that the interval calls for."""
    value, low, high = (scale * part for part in (quantity.value, quantity.low, quantity.high))
    if math.isnan(value):
        return "undetermined"
    if not high - low > 1e-6 * abs(value):
        return f"{value:.3g}".replace("-", "−")
    power = math.floor(math.log10(largest)) if not 0.01 <= (largest := max(-low, high)) < 1e4 else 0
    value, low, high = (part / 10.0**power for part in (value, low, high))
    places = max(0, -math.floor(math.log10((high - low) / 5)))
    text = f"{value:.{places}f} ({low:.{places}f} to {high:.{places}f})".replace("-", "−")
    return text + f" 10{str(power).translate(SUPERSCRIPT)}" * bool(power)


@dataclasses.dataclass(frozen=True)
class Charts:
    results: Sequence[Statistics]
    palette: Sequence[Any] = ()

    def has(self, table: str, column: str | None = None) -> bool:
        return any(self._each(table, column))

    def _each(self, table: str, column: str | None = None) -> Iterator[tuple[Statistics, pd.DataFrame, Any]]:
        for result, colour in zip(self.results, self.palette or colours(len(self.results)), strict=False):
            found = result.tables.get(table, pd.DataFrame())
            if len(found) and (column is None or (column in found and found[column].notna().any())):
                yield result, found, colour

    def _name(self, result: Statistics, text: str = "") -> str:
        """A legend's entry, which names the result where there are several."""
        return ": ".join(filter(None, [shortened(result.name) * (len(self.results) > 1), text]))

    def _unit(self, column: str) -> str | None:
        return next((result.units[column] for result in self.results if column in result.units), None)

    @property
    def clock(self) -> tuple[str, float]:
        return time_unit(max((table["time"].max() for _, table, _ in self._each("times", "time")), default=0))

    @property
    def speed(self) -> str:
        """The rise speed, unless the bubbles move mostly across."""
        both = [
            (one.values["rise_speed"].value, one.values["speed"].value)
            for one in self.results
            if "speed" in one.values
        ]
        return "rise_speed" if all(abs(rise) >= speed / 3 for rise, speed in both) else "speed"

    @property
    def _crowded(self) -> bool:
        return len(self.results) > MOST_FILLED

    def _shift(self, result: Statistics) -> float:
        """Along an axis of sides, so that several results' dots do not hide each other."""
        drawn = [one is result for one in self.results if "sides" in one.tables]
        return (drawn.index(True) - (len(drawn) - 1) / 2) * min(0.15, 0.6 / len(drawn)) if any(drawn) else 0.0

    def over_time(self, axes: Axes, names: Sequence[str], bands: bool = True) -> None:
        timed, (unit, seconds) = all("time" in table for _, table, _ in self._each("times")), self.clock
        for index, name in enumerate(names):
            for result, table, colour in self._each("times", name):
                if name.endswith("fraction"):
                    table = table.assign(
                        **{column: 100 * table[column] for column in table if name in column}
                    )
                colour, text = (colours(len(names))[index], NAMES[name]) if len(names) > 1 else (colour, "")
                x = table["time"] / seconds if timed else table["frame"]
                curve(
                    axes,
                    x,
                    table if bands else table[[name]],
                    name,
                    color=colour,
                    label=self._name(result, text),
                )
        not_flat(axes, 2 if names[0] == "count" else names[0].endswith("fraction"))
        label(axes.xaxis, *(("Time", unit) if timed else ("Frame", None)))
        own_unit = "%" if names[0].endswith("fraction") else self._unit(names[0])
        label(
            axes.yaxis,
            NAMES["diameter" if len(names) > 1 else names[0]],
            own_unit,
            integer=names[0] == "count",
        )
        key(axes)

    def sizes(self, axes: Axes, kinds: Sequence[str]) -> None:
        """By `number`, by `volume`, or for one result by both."""
        shares = []
        for index, kind in enumerate(kinds):
            for result, table, colour in self._each("sizes", f"{kind}_share"):
                edges = np.append(table["from"], table["to"].iat[-1])
                colour, text = (colours(2)[index], f"by {kind}") if len(kinds) > 1 else (colour, "")
                steps(axes, table, edges, f"{kind}_share", colour, self._name(result, text), self._crowded)
                shares.append(table["number_share"])
        if shares:
            log_sizes(axes, edges, shares)
        label(axes.xaxis, "Diameter", self._unit("from"))
        label(axes.yaxis, "Share" if len(kinds) > 1 else "Volume" if "volume" in kinds else "Bubbles", "%")
        key(axes)

    def sides(self, axes: Axes, moments: bool = True) -> None:
        for result, table, colour in self._each("sides"):
            text = f"μ₂ = {with_interval(result.values['sides_second_moment'])}" * moments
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
            curve(axes, table["sides"] + self._shift(result), table, column, True, color=colour, label=text)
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


def figures_of(result: Statistics) -> dict[str, list[Chart]]:
    """The charts of each figure that a result has, under the name of the table that holds its numbers."""
    charts, several = Charts(result.groups or [result]), bool(result.groups)
    found: dict[str, list[Chart]] = {"groups": [charts.groups] * several}
    if result.facts["bubbles"] > 1:
        kinds = [["number"], ["volume"]] if several else [["number", "volume"]]
        found["sizes"] = [partial(charts.sizes, kinds=each) for each in kinds]
        pairs = ((charts.speed, "diameter"), ("aspect_ratio", "diameter"), ("reynolds", "eotvos"))
        found["by_size"] = [
            partial(charts.by_size, name=name, against=against)
            for name, against in pairs
            if charts.has("by_size", name) and charts.has("by_size", against)
        ]
    if any(one.facts.get("series") for one in charts.results):
        last = "roundness" if result.facts["bubbles"] < FEW_BUBBLES else "gas_fraction"
        histories = [["d32"] if several else ["d10", "d32"], [charts.speed], [last]]
        found["times"] = [
            partial(charts.over_time, names=each) for each in histories if charts.has("times", each[0])
        ]
    single: dict[str, Chart] = {
        "sides": charts.sides,
        "aboav_weaire": partial(charts.law, name="aboav_weaire"),
        "lewis": partial(charts.law, name="lewis"),
        "coarsening": charts.coarsening,
        "growth": charts.growth,
    }
    found |= {name: [chart] for name, chart in single.items() if charts.has(name)}
    for name in ("scaling", "rates"):
        own = [one for one in charts.results if name in one.tables]
        found[name] = [partial(_titled, getattr(Charts([one]), name), one.name * several) for one in own]
    return {name: each for name, each in found.items() if each}


def _titled(chart: Chart, title: str, axes: Axes) -> None:
    chart(axes)
    if title and (legend := axes.get_legend()):
        legend.set_title(shortened(title))
        legend.get_title().set_fontsize(8)
        legend.set_alignment("left")
