"""The curves of a flow's measurements."""

from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from bubbletool.flow.dataset import DERIVED, FIELDS
from bubbletool.flow.measuring.measurements import Measurements
from bubbletool.plots.charts import MOST_MARKERS, Chart, colours, key, label, shortened
from bubbletool.plots.sheet import SYMBOLS
from bubbletool.subsets import even_subset

NAMES = SYMBOLS | {
    "flux": "Flux",
    "gas_flux": "Flux of gas",
    "wall_pressure": "Pressure",
    "wall_shear": "Wall shear",
    "shear_rate": "Shear rate",
}
PARTS = {"force": "total", "pressure_force": "pressure", "viscous_force": "viscous"}
MOST_TIMES = 4  #: at which a profile is drawn; its table has them all


def _label_values(axes: Axes, found: Measurements, column: str, title: str) -> None:
    if column == "phi":
        axes.set_ylim(-0.05, 1.05)
    label(axes.yaxis, title, found.units.get(column))


def _legend_text(name: str, detail: str, several: bool) -> str:
    """A probe, line or wall is named if there are several, or if there is nothing else to say."""
    if not detail:
        return shortened(name)
    return f"{shortened(name)}, {detail}" if several else detail


def _history(axes: Axes, found: Measurements, kind: str, columns: dict[str, str], title: str) -> None:
    """`columns` maps each to its name in the legend."""
    table = found.tables[kind]
    several = table["name"].nunique() > 1
    curves = [
        (rows.dropna(subset=column), column, _legend_text(name, text, several))
        for name, rows in table.groupby("name", sort=False)
        for column, text in columns.items()
    ]
    for (rows, column, text), colour in zip(curves, colours(len(curves)), strict=True):
        marker = "o" if len(rows) <= MOST_MARKERS else ""
        axes.plot(rows["time"], rows[column], color=colour, lw=1.1, marker=marker, ms=3, label=text)
    label(axes.xaxis, "Time", found.units.get("time"))
    _label_values(axes, found, next(iter(columns)), title)
    key(axes)


def _along(axes: Axes, found: Measurements, kind: str, column: str) -> None:
    """One line or wall at a few times, or each of several at the last."""
    table = found.tables[kind]
    times, names = table.dropna(subset=column)["time"].unique(), table["name"].unique()
    several = len(names) > 1
    drawn_times = times[-1:] if several else times[even_subset(len(times), MOST_TIMES)]
    curves = list(table[table["time"].isin(drawn_times)].groupby(["name", "time"], sort=False))
    early_to_late = colormaps["viridis"](np.linspace(0.85, 0, len(curves)))
    palette = early_to_late if not several and len(curves) > 1 else colours(len(curves))
    for ((name, time), rows), colour in zip(curves, palette, strict=True):
        moment = f"t = {time:.4g} {found.units.get('time', '')}".strip()
        text = _legend_text(name, moment if table["time"].nunique() > 1 else "", several)
        axes.plot(rows["distance"], rows[column], color=colour, lw=1.1, label=text)
    label(axes.xaxis, f"Distance along {'each' if several else names[0]}", found.units.get("distance"))
    _label_values(axes, found, column, NAMES.get(column, column))
    key(axes)


def figures_of(found: Measurements) -> dict[str, list[Chart]]:
    """The charts of each figure, under the name of the table that holds its numbers."""
    figures: dict[str, list[Chart]] = {}
    for kind, table in found.tables.items():
        known = [name for name in table if table[name].notna().any()]
        drawn = [name for name in known if name in (*FIELDS, *DERIVED, *NAMES)]
        if "wall_shear" in drawn:
            drawn.remove("shear_rate")
        history = partial(_history, found=found, kind=kind)
        if kind in ("profiles", "shear"):
            figures[kind] = [partial(_along, found=found, kind=kind, column=name) for name in drawn]
        elif table["time"].nunique() > 1:
            figures[kind] = [
                partial(history, columns={name: ""}, title=NAMES.get(name, name)) for name in drawn
            ]
            for axis in "xy":
                parts = {f"{part}_{axis}": text for part, text in PARTS.items() if f"{part}_{axis}" in known}
                if parts:
                    figures[kind].append(partial(history, columns=parts, title=f"Force along {axis}"))
    return {kind: charts for kind, charts in figures.items() if charts}
