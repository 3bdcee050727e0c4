"""Figures of fields whose nodes make no map: the histories of a few probes, and profiles along a line."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, is_axisymmetric, mesh_moves, positions, units_of
from bubbletool.metrics.alignment import align
from bubbletool.plots.animation import Animation, chosen_times, last_fullest
from bubbletool.plots.figures import style
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import (
    CHART_TICK_ROOM,
    MARGIN,
    SYMBOLS,
    Sheet,
    lay_out,
    lengthen,
    scaled_label,
    ticks,
    unit_of,
)

MOST_PROBES = 10  #: as many as Matplotlib's cycle has colours
#: Nodes lie on a line if their spread across it is under this share of that along it: five digits' rounding.
LINE_WIDTH = 1e-4
MOST_MARKERS = 40  #: on one curve
ROOM = 0.05  #: above and below a curve, as a share of its range
LEGEND_COLUMN = 2.2  #: inches
REFERENCE = {"lw": 3, "alpha": 0.3}


def _are_probes(fields: xr.Dataset) -> bool:
    return fields.sizes["node"] <= MOST_PROBES and fields.sizes["time"] > 1


def makes_curves(fields: xr.Dataset) -> bool:
    if mesh_moves(fields):
        return False
    points = positions(fields)
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return _are_probes(fields) or (len(points) > 1 and spread[1] <= LINE_WIDTH * spread[0])


def _along(fields: xr.Dataset, axis_names: str) -> tuple[np.ndarray, str]:
    """Each node's place on the line, and what to call that."""
    points = positions(fields)
    extent = np.ptp(points, axis=0)
    longer = int(extent.argmax())
    if extent.min() <= LINE_WIDTH * extent.max():
        return points[:, longer], axis_names[longer]
    return np.hypot(*(points - points[points[:, longer].argmin()]).T), "Distance"


def _curve(axes: Axes, x: np.ndarray, y: np.ndarray, **look: object) -> None:
    """Joined across the values that were not observed, which the markers show."""
    order = np.argsort(x)
    order = order[np.isfinite(y[order])]
    marker = "." if len(order) <= MOST_MARKERS and "alpha" not in look else ""
    axes.plot(x[order], y[order], **{"lw": 1, "marker": marker, "ms": 3, **look})  # type: ignore[arg-type]


def _label(
    sheet: Sheet,
    values: dict[str, list[np.ndarray]],
    x: np.ndarray,
    x_label: tuple[str, str | None],
    units: dict[str, str],
) -> None:
    """Fix the scales, so that they hold at every time of a movie."""
    for axes, (name, both) in zip(sheet.charts, values.items(), strict=True):
        low, high = np.nanmin(both), np.nanmax(both)
        room = ROOM * (high - low or abs(high) or 1)
        axes.set(xlim=(x.min(), x.max()), ylim=(low - room, high + room))
        axes.xaxis.set_major_locator(ticks(CHART_TICK_ROOM))
        axes.yaxis.set_major_locator(ticks(CHART_TICK_ROOM))
        axes.set_xlabel(scaled_label(axes.xaxis, *x_label, float(np.abs(x).max())))
        unit = unit_of(name, units)
        axes.set_ylabel(scaled_label(axes.yaxis, SYMBOLS.get(name, name), unit, max(-low, high)))


def _on_curves(fields: xr.Dataset, reference: xr.Dataset | None) -> list[xr.Dataset]:
    """The fields and then any reference, on the nodes of whichever is the probes or the line."""
    if reference is None:
        return [fields]
    if makes_curves(reference):
        return list(align(fields, reference, interpolate=True))
    reference, fields = align(reference, fields, interpolate=True)
    return [fields, reference]


def _shown_values(both: list[xr.Dataset], settings: PlotSettings) -> dict[str, list[np.ndarray]]:
    """For each chart, the (time, node) values of the fields and of any reference."""
    values = {name: [each[name].values for each in both] for name in field_names(both[0])}
    if "u" in values and "v" in values:
        values["speed"] = list(map(np.hypot, values["u"], values["v"]))
    possible = [name for name, arrays in values.items() if np.isfinite(arrays[0]).any()]
    if not possible:
        raise InputError("no point has a value in both. Check their times and regions.")
    usual = [name for name in possible if name != "speed"]
    return {settings.drawn_as(name): values[name] for name in settings.panels(possible, usual)}


@style()
def curves_scene(
    fields: xr.Dataset, reference: xr.Dataset | None, settings: PlotSettings, movie: bool = False
) -> Animation:
    """A chart of each field. With a `reference`, either of the two may be the probes or the line."""
    both = _on_curves(fields, reference)
    fields, values = both[0], _shown_values(both, settings)
    times, units = fields["time"].values, units_of(fields)
    axis_names = "rz" if is_axisymmetric(fields) else "xy"
    sheet = lay_out((0, 1, 0, 1), None, [], len(values), width=settings.width, map_height=0)
    looks = [{}, REFERENCE]
    key = "" if reference is None else "pale: the reference"

    if _are_probes(fields) and not movie and settings.time is None:
        _label(sheet, values, times, ("Time", units.get("time")), units)
        for node, (x, y) in enumerate(positions(fields)):
            label = f"{axis_names[0]} = {x:.4g}, {axis_names[1]} = {y:.4g} {units.get('x', '')}".strip()
            for axes, arrays in zip(sheet.charts, values.values(), strict=True):
                for array, look in zip(arrays, looks, strict=False):
                    _curve(axes, times, array[:, node], color=f"C{node}", label="" if look else label, **look)
        _legend_below(sheet, key.capitalize())
        return Animation(sheet.figure, [0], lambda index: None)

    if fields.sizes["node"] == 1 or not makes_curves(fields.isel(time=[0])):
        raise InputError("its probes are drawn over all times. Write .png, .svg or .pdf, without --time.")
    places, name = _along(fields, axis_names)
    _label(sheet, values, places, (name, units.get("x")), units)
    counts = np.sum([np.isfinite(arrays[0]).any(axis=1) for arrays in values.values()], axis=0)
    indices = chosen_times(times, units.get("time"), last_fullest(counts), settings, movie)

    def draw(index: int) -> None:
        for axes, arrays in zip(sheet.charts, values.values(), strict=True):
            for array, look in zip(arrays, looks, strict=False):
                _curve(axes, places, array[index], color="C0", **look)
        heading = f"t = {times[index]:g} {units.get('time', '')}".strip()
        sheet.heading(f"{heading} ({key})" if key else heading)

    return Animation(sheet.figure, indices, draw)


def _legend_below(sheet: Sheet, title: str) -> None:
    """Lengthen the page by the room that the probes' names need."""
    figure = sheet.figure
    handles, labels = sheet.charts[0].get_legend_handles_labels()
    columns = max(1, min(len(labels), int(figure.get_figwidth() / LEGEND_COLUMN)))
    legend = figure.legend(handles, labels, loc="lower center", ncols=columns, title=title or None)
    lengthen(figure, legend.get_window_extent().height / figure.dpi + 2 * MARGIN)
