"""The charts of a film: its bubbles one by one, a counting line, and bubbles on a wall."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bubbletool.foam.statistics.results import Statistics
from bubbletool.plots.charts import (
    COLOURS,
    FIT,
    colours,
    key,
    label,
    not_flat,
    printed,
    shortened,
    time_unit,
    with_interval,
)

MANY_DOTS = 2000  #: more are drawn as a picture, even in a PDF
MOST_DRAWN = 100  #: bubbles' curves of growth
#: What is drawn against each bubble's diameter: the first of these that is known.
ORDINATES = {"rise_speed": "Rise speed", "speed": "Speed", "growth_rate": "Rate of growth"}
LARGEST_SITE = 70.0  #: the area of its dot, in square points


def _stated(result: Statistics, name: str) -> str:
    quantity = result.values[name]
    unit = {"1": "", "1/s": " Hz"}.get(quantity.unit, f" {printed(quantity.unit)}")
    return with_interval(quantity) + unit


def _clock(table: pd.DataFrame) -> tuple[pd.Series, str, str | None]:
    """The rows' times in a handy unit or else their frames, with that axis's name and unit."""
    if "time" not in table:
        return table["frame"], "Frame", None
    unit, seconds = time_unit(table["time"].max())
    return table["time"] / seconds, "Time", unit


def _dots(axes: Axes, x: pd.Series, y: pd.Series, colour: object, text: str = "") -> None:
    many = len(x) > MANY_DOTS
    axes.plot(x, y, "o", ms=1 if many else 2.5, mew=0, alpha=0.7, color=colour, label=text, rasterized=many)


def each_bubble(result: Statistics, axes: Axes) -> None:
    table = result.tables["tracks"]
    known = [name for name in ORDINATES if name in table and table[name].notna().any()]
    name = known[0] if known else "sightings"
    _dots(axes, table["diameter"], table[name], COLOURS[0], f"Each of {len(table)} bubbles")
    not_flat(axes)
    label(axes.xaxis, "Diameter", result.units["diameter"])
    label(axes.yaxis, ORDINATES.get(name, "Sightings"), result.units.get(name))
    key(axes)


def crossing_count(result: Statistics, axes: Axes) -> None:
    table = result.tables["crossings"]
    time, name, unit = _clock(table)
    for line, colour in zip(result.lines, colours(len(result.lines)), strict=True):
        own = time[table["line"] == line.name]
        text = shortened(line.name)
        if "frequency" in line.values:
            text += f": {_stated(line, 'frequency')}"
        count = np.arange(len(own))
        stairs = np.column_stack([count, count + 1]).ravel()
        axes.plot(own.repeat(2), stairs, color=colour, lw=1.1, label=text)
    label(axes.xaxis, name, unit)
    label(axes.yaxis, "Crossings", integer=True)
    key(axes)


def crossing_sizes(result: Statistics, axes: Axes) -> None:
    table = result.tables["crossings"]
    time, name, unit = _clock(table)
    for line, colour in zip(result.lines, colours(len(result.lines)), strict=True):
        own = table["line"] == line.name
        text = f"d₃₂ = {_stated(line, 'crossing_d32')}" if "crossing_d32" in line.values else ""
        _dots(axes, time[own], table["diameter"][own], colour, text)
    not_flat(axes)
    label(axes.xaxis, name, unit)
    label(axes.yaxis, "Diameter", result.units["diameter"])
    key(axes)


def departure_sizes(result: Statistics, axes: Axes) -> None:
    table = result.tables["departures"]
    time, name, unit = _clock(table)
    _dots(axes, time, table["diameter"], COLOURS[0])
    if "departure_diameter" in result.values:
        text = f"Mean {_stated(result, 'departure_diameter')}"
        axes.axhline(result.values["departure_diameter"].value, ls="--", label=text, **FIT)
    not_flat(axes)
    label(axes.xaxis, name, unit)
    label(axes.yaxis, "Diameter of departure", result.units["diameter"])
    key(axes)


def site_map(result: Statistics, axes: Axes) -> None:
    """Each site is a dot as wide as its bubbles, to a scale of its own, in the colour of its frequency."""
    table = result.tables["sites"]
    active, idle = table[table["departures"] > 0], table[table["departures"] == 0]
    shown = "frequency" if "frequency" in table else "departures"
    area = (LARGEST_SITE * (active["diameter"] / active["diameter"].max()) ** 2).fillna(LARGEST_SITE / 4)
    dots = axes.scatter(active["x"], active["y"], area, active[shown], cmap="viridis", vmin=0, lw=0)
    if len(idle):
        axes.plot(idle["x"], idle["y"], "x", ms=3, color="0.4", label="No departure")
    axes.figure.colorbar(dots, ax=axes, label="Frequency (Hz)" if shown == "frequency" else "Departures")
    axes.margins(0.08)
    axes.set_aspect("equal", "datalim")
    axes.invert_yaxis()
    label(axes.xaxis, "x", result.units["x"])
    label(axes.yaxis, "y", result.units["y"])
    key(axes)


def growth_law(result: Statistics, axes: Axes) -> None:
    """Each bubble's radius against its age, and the law with the median constant."""
    table, exponent = result.tables["growth_law"], result.values["growth_exponent"].value
    timed = "age" in table
    table = table.rename(columns={"age_in_frames": "age"}).query("age > 0")
    table = table[table["track"].isin(table["track"].unique()[:MOST_DRAWN])]
    curves = [rows[["age", "radius"]].to_numpy() for _, rows in table.groupby("track")]
    axes.add_collection(LineCollection(curves, color=COLOURS[0], lw=0.6, alpha=0.5))
    constant = (table["fit"] / table["age"] ** exponent).median()
    ages = table["age"].quantile([0.01, 1]).to_numpy()
    text = f"R ∝ ageⁿ, n = {_stated(result, 'growth_exponent')}"
    axes.loglog(ages, constant * ages**exponent, ls="--", label=text, **FIT | {"zorder": 3, "lw": 1.1})
    axes.set_xlim(ages * [0.8, 1.25])
    label(axes.xaxis, "Age", "s" if timed else "frames")
    label(axes.yaxis, "Radius", result.units["radius"])
    key(axes)


#: The charts of each table's figure.
FILM_CHARTS: dict[str, list[Callable[[Statistics, Axes], None]]] = {
    "tracks": [each_bubble],
    "crossings": [crossing_count, crossing_sizes],
    "departures": [departure_sizes],
    "sites": [site_map],
    "growth_law": [growth_law],
}
