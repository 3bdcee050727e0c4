"""Figures of fields: alone, or beside a reference with the error."""

import dataclasses
import functools
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from bubbletool.errors import InputError
from bubbletool.flow.dataset import (
    OPTIONAL,
    field_names,
    is_axisymmetric,
    mesh_moves,
    positions,
    units_of,
    verdict_of,
)
from bubbletool.flow.domain.observed import match_times
from bubbletool.flow.mesh import liquid_fraction
from bubbletool.flow.units import without_weight
from bubbletool.metrics.alignment import align
from bubbletool.plots.animation import Animation, chosen_times, last_fullest
from bubbletool.plots.colour_scales import colours_of, draw_bar, varies
from bubbletool.plots.figures import style
from bubbletool.plots.raster import MOST_NODES, PixelGrid, Raster, bounds, thinned
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import (
    CHART_TICK_ROOM,
    LONG_TITLE,
    SYMBOLS,
    WARNING_COLOUR,
    Sheet,
    inches,
    lay_out,
    scaled_label,
    ticks,
    unit_of,
)

MOST_PIXELS = 1_000_000  #: of one map
#: The least gap between streamlines, in inches and in pixels. Tracing them is most of a movie's time.
LINE_GAP, LINE_GAP_PIXELS = 0.1, 16
FEWEST_LINES, MOST_LINES = 5, 45  #: across a map
LINES_A_DENSITY = 30  #: in Matplotlib's streamplot
ISOBARS = 24
NO_DATA = "0.72"  #: the grey of holes and of what was not observed
KEPT_NODES, OTHER_NODES = "#b2182b", "0.75"
MOST_VECTOR_DOTS = 5000  #: more are drawn as an image
LEAST_LIQUID_RANGE = 0.006  #: of the chart, so that rounding does not look like a trend
TITLES = {"": "{}", "Reference": "Reference {}", "Prediction": "Prediction {}", "Error": "Error in {}"}
#: What is drawn only when it is asked for.
UNUSUAL = ("speed", *OPTIONAL)


@dataclasses.dataclass(frozen=True)
class Panel:
    """One map. Its `fields` give the interface and the streamlines."""

    name: str
    role: str  #: one of TITLES
    values: np.ndarray  #: (time, node)
    fields: xr.Dataset
    colours: ScalarMappable


def less_weight(
    fields: xr.Dataset, reference: xr.Dataset | None, settings: PlotSettings
) -> tuple[xr.Dataset, xr.Dataset | None]:
    """Both without the weight of the same liquid: that of the options, or else the one that either states."""
    if "p" not in fields:
        raise InputError("it has no p. Leave out --no-weight.")
    stated = fields.attrs if reference is None else reference.attrs | fields.attrs
    density = settings.liquid_density or stated.get("liquid_density")
    gravity = stated.get("gravity") if settings.gravity is None else settings.gravity
    if gravity is None:
        raise InputError(
            "it does not say what its liquid weighs. Give --gravity and --liquid-density, in SI."
        )
    if reference is not None and "p" in reference:
        reference = without_weight(reference, density, gravity)
    return without_weight(fields, density, gravity), reference


def _values(fields: xr.Dataset, name: str) -> np.ndarray:
    return np.hypot(fields["u"].values, fields["v"].values) if name == "speed" else fields[name].values


def _panels(names: list[str], fields: xr.Dataset, reference: xr.Dataset | None) -> list[Panel]:
    panels = []
    for name in names:
        values = _values(fields, name)
        if reference is None:
            panels.append(Panel(name, "", values, fields, colours_of(name, values)))
            continue
        truth = _values(reference, name)
        common, error = colours_of(name, np.concatenate([truth, values])), values - truth
        panels += [
            Panel(name, "Reference", truth, reference, common),
            Panel(name, "Prediction", values, fields, common),
            Panel(name, "Error", error, reference, colours_of("error", error)),
        ]
    return panels


def _label(panel: Panel, axes: Axes, bar: Axes | None, units: dict[str, str], settings: PlotSettings) -> None:
    name = settings.drawn_as(panel.name)
    title = TITLES[panel.role].format(SYMBOLS.get(name, name))
    if bar is not None:
        title = draw_bar(bar, panel.colours, panel.values, title, unit_of(name, units))
    axes.set_title(title, loc="left", pad=4)
    axes.set_facecolor(NO_DATA)


def _streamlines(axes: Axes, grid: PixelGrid, u: np.ndarray, v: np.ndarray, colour: str) -> None:
    fastest = np.nanmax(np.hypot(u, v), initial=0)
    if fastest > 0:
        lines = np.minimum(inches(axes) / LINE_GAP, np.array([len(grid.x), len(grid.y)]) / LINE_GAP_PIXELS)
        density = tuple(np.clip(lines, FEWEST_LINES, MOST_LINES) / LINES_A_DENSITY)
        u, v = np.ma.masked_invalid(u / fastest), np.ma.masked_invalid(v / fastest)
        axes.streamplot(
            grid.x,
            grid.y,
            u,
            v,
            density,
            linewidth=0.45,
            color=colour,
            arrowsize=0.55,
            maxlength=2.5,
            zorder=2,
        )


def _draw(panel: Panel, axes: Axes, row: int, grid: PixelGrid, raster: Raster, streamlines: bool) -> None:
    values, fields = panel.values[row], panel.fields
    norm, colours = Normalize(*panel.colours.get_clim()), panel.colours.cmap
    if not np.isfinite(values).any():
        axes.text(0.5, 0.5, "not observed", ha="center", va="center", transform=axes.transAxes)
        return
    image = raster.image(values)
    axes.imshow(image, colours, norm, extent=grid.box, origin="lower", interpolation="nearest")
    alone = raster.alone(values)
    if alone.any():
        x, y = raster.points[alone].T
        axes.scatter(x, y, s=6, c=values[alone], cmap=colours, norm=norm, lw=0, rasterized=True)
    dark = colours.name == "viridis"
    if panel.name == "p" and dark and varies(np.nanmin(values), np.nanmax(values)):
        isobars = np.linspace(*panel.colours.get_clim(), ISOBARS + 2)[1:-1]
        axes.contour(
            grid.x, grid.y, image, isobars, colors="white", linewidths=0.3, alpha=0.6, linestyles="-"
        )
    if streamlines and panel.role != "Error":
        u, v = (raster.image(fields[name].values[row]) for name in "uv")
        _streamlines(axes, grid, u, v, "white" if dark else "0.2")
    if "phi" in fields:
        gas = raster.image(fields["phi"].values[row])
        if (gas > 0.5).any():
            width = 0.4 if panel.role == "Error" else 0.8
            axes.contour(grid.x, grid.y, gas, [0.5], colors="black", linewidths=width)


def _is_doubted(fields: xr.Dataset, name: str, time: float) -> bool:
    """Whether the verdict of `fields` is against what a map shows."""
    verdict = verdict_of(fields)
    made_from = {"u", "v"} if name in ("speed", "psi", "vorticity") else {name}
    index = int(np.abs(fields["time"].values - time).argmin())
    return (
        verdict.unusable or bool(made_from & set(verdict.doubted_fields)) or index in verdict.doubted_frames
    )


def _stamp(axes: Axes) -> None:
    box = {"facecolor": WARNING_COLOUR, "edgecolor": "none", "pad": 2}
    look: dict[str, Any] = {
        "color": "white",
        "weight": "bold",
        "size": 8,
        "va": "top",
        "bbox": box,
        "zorder": 5,
    }
    axes.annotate("DOUBTED", (0, 1), (4, -4), "axes fraction", "offset points", **look)


def _draw_nodes(axes: Axes, fields: xr.Dataset, reference: xr.Dataset | None, index: int) -> None:
    """The nodes, over those of the reference at its nearest time."""
    layers = [(positions(fields, index), KEPT_NODES)]
    if reference is not None:
        nearest = int(np.abs(reference["time"].values - fields["time"].values[index]).argmin())
        layers.insert(0, (positions(reference, nearest), OTHER_NODES))
    elif "dropped_x" in fields.coords and (index == 0 or not mesh_moves(fields)):
        layers.insert(0, (np.column_stack([fields["dropped_x"], fields["dropped_y"]]), OTHER_NODES))
    for points, colour in layers:
        spacing = 72 * np.sqrt(inches(axes).prod() / max(len(points), 1))  # in printer's points
        size = np.clip(0.3 * spacing, 0.4, 3)
        points = points[:: len(points) // MOST_NODES + 1]
        axes.plot(*points.T, "o", ms=size, mew=0, color=colour, rasterized=len(points) > MOST_VECTOR_DOTS)


def _liquid_chart(axes: Axes, fields: xr.Dataset, reference: xr.Dataset | None) -> None:
    if reference is not None and "phi" in reference:
        axes.plot(reference["time"], liquid_fraction(reference), color="0.6", lw=2, label="Reference")
    elif "source_liquid_fraction" in fields.variables:
        axes.plot(fields["time"], fields["source_liquid_fraction"], color="0.6", lw=2, label="All nodes")
    label = "Kept nodes" if _is_coarse(fields) else "Prediction"
    axes.plot(fields["time"], liquid_fraction(fields), ".-", ms=2, lw=1, label=label)
    axes.margins(y=0.25 if len(axes.lines) > 1 else 0.05)
    low, high = axes.dataLim.intervaly
    if 0 <= high - low < 0.8 * LEAST_LIQUID_RANGE:
        axes.set_ylim((low + high - LEAST_LIQUID_RANGE) / 2, (low + high + LEAST_LIQUID_RANGE) / 2)
    axes.yaxis.set_major_locator(ticks(CHART_TICK_ROOM))
    axes.set_ylabel(scaled_label(axes.yaxis, "Liquid fraction", None, 1))
    largest = float(np.abs(fields["time"].values).max())
    axes.set_xlabel(scaled_label(axes.xaxis, "Time", units_of(fields).get("time"), largest))
    if len(axes.lines) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.92), ncols=2, borderaxespad=0)


def _is_coarse(fields: xr.Dataset) -> bool:
    return "source_nodes" in fields.attrs


def _observed(fields: xr.Dataset, reference: xr.Dataset | None) -> dict[str, np.ndarray]:
    """For each quantity that can be drawn, (time,) whether it has values (in both, with a reference)."""
    both = [fields] if reference is None else [fields, reference]
    seen = {
        name: np.all([np.isfinite(item[name].values).any(axis=1) for item in both], axis=0)
        for name in (*field_names(fields), *OPTIONAL)
        if name in fields
    }
    if "u" in seen and "v" in seen:
        seen["speed"] = seen["u"] & seen["v"]
    return {name: times for name, times in seen.items() if times.any()}


def _pair(
    source: xr.Dataset, original: xr.Dataset | None, asked: list[str]
) -> tuple[xr.Dataset, xr.Dataset | None]:
    """The fields to map and, if they are to be compared, the reference on the same nodes and times."""
    if original is None:
        return thinned(source), None
    if set(asked) <= {"nodes", "liquid"} and (asked or _is_coarse(source)):
        return source.drop_vars(field_names(source)), None
    fields, reference = align(source, thinned(original), interpolate=True)
    if not _observed(fields, reference):
        raise InputError("no point has a value in both. Check their times and regions.")
    # A solid is often stored as nodes that never have a value.
    fluid = np.any([np.isfinite(reference[name].values).any(axis=0) for name in reference], axis=0)
    in_fluid = {name: np.where(fluid, fields[name].values, np.nan) for name in fields}
    return fields.copy(data=in_fluid), reference


def _nodes_title(axes: Axes, source: xr.Dataset, original: xr.Dataset | None) -> None:
    total = source.attrs.get("source_nodes") if original is None else original.sizes["node"]
    count = f"{source.sizes['node']:,}"
    if total and inches(axes)[0] > LONG_TITLE:
        count += f" of {total:,}"
    axes.set_title("Nodes" if mesh_moves(source) else f"{count} nodes", loc="left", pad=4)


def _shown(
    source: xr.Dataset, observed: dict[str, np.ndarray], indices: list[int], settings: PlotSettings
) -> list[str]:
    """The names of the panels, for the times of those indices."""
    possible = [*observed, "nodes"]
    usual = [name for name, times in observed.items() if name not in UNUSUAL and times[indices].any()]
    if not usual or _is_coarse(source):
        usual.append("nodes")
    if "phi" in source and source.sizes["time"] > 1:
        possible.append("liquid")
        usual.append("liquid")
    return settings.panels(possible, usual)


def _carrier_of_streamlines(names: list[str]) -> str | None:
    """Pressure has its isobars, and so is never the one."""
    return next((name for name in ("phi", "speed", *names) if name in names and name != "p"), None)


def _sheet(
    fields: xr.Dataset,
    unit: str | None,
    panels: list[Panel],
    shown: list[str],
    width: float,
    compared: bool,
    timed: bool,
) -> Sheet:
    bars = [panel.role != "Reference" for panel in panels]
    if "nodes" in shown:
        bars.append(False)
    height_share = min(0.4 + 0.1 * len(panels), 1.0 if compared else 0.68)
    return lay_out(
        bounds(fields),
        unit,
        bars,
        shown.count("liquid"),
        width=width,
        map_height=max(width, 7) * height_share,
        group=3 if compared else 1,
        heading=timed,
        axis_names="rz" if is_axisymmetric(fields) else "xy",
    )


@style()
def fields_scene(
    source: xr.Dataset, original: xr.Dataset | None, settings: PlotSettings, movie: bool = False
) -> Animation:
    """`source`, compared with `original` if there is one.

    A comparison is on the reference's nodes, and interpolates `source` linearly where it lacks them.
    """
    if original is not None and (is_axisymmetric(source) or is_axisymmetric(original)):
        source, original = (each.assign_attrs(axisymmetric=1) for each in (source, original))
    fields, reference = _pair(source, original, settings.panels_asked())
    observed = _observed(fields, reference)
    times, units = fields["time"].values, units_of(source) | units_of(fields)
    counts = np.sum([np.zeros(len(times)), *observed.values()], axis=0)
    indices = chosen_times(times, units.get("time"), last_fullest(counts), settings, movie)
    shown = _shown(source, observed, indices, settings)
    if movie and shown == ["liquid"]:
        raise InputError("the liquid fraction alone makes no movie. Add a field, as in --show phi.")

    fields = fields.isel(time=indices)
    if reference is not None:
        reference = reference.isel(time=indices)
    names = [name for name in shown if name in observed]
    panels = _panels(names, fields, reference)
    carrier = _carrier_of_streamlines(names) if settings.streamlines and "speed" in observed else None
    timed = (len(times) > 1 or times[0] != 0) and shown != ["liquid"]
    framed = fields if original is None else original
    sheet = _sheet(framed, units.get("x"), panels, shown, settings.width, reference is not None, timed)
    for panel, axes, bar in zip(panels, sheet.maps, sheet.bars, strict=False):
        _label(panel, axes, bar, units, settings)
    if "nodes" in shown:
        _nodes_title(sheet.maps[-1], source, original)
    if "liquid" in shown:
        _liquid_chart(sheet.charts[0], source, original)
    area = inches(sheet.maps[0]).prod() if sheet.maps else 1.0
    grid = PixelGrid.over(bounds(framed), min(area * settings.resolution(movie) ** 2, MOST_PIXELS))

    @functools.lru_cache(1)
    def raster_at(row: int) -> Raster:
        return Raster(fields, row, grid)

    def draw(index: int) -> None:
        row = indices.index(index)
        for panel, axes in zip(panels, sheet.maps, strict=False):
            _draw(panel, axes, row, grid, raster_at(row if mesh_moves(fields) else 0), panel.name == carrier)
            judged = original if original is not None and panel.role == "Reference" else source
            if _is_doubted(judged, panel.name, times[index]):
                _stamp(axes)
        if "nodes" in shown:
            own = match_times(source["time"].values, times[[index]])[0]
            _draw_nodes(sheet.maps[-1], source, original, own)
        if timed:
            sheet.heading(f"t = {times[index]:g} {units.get('time', '')}".strip())
        if sheet.maps and sheet.charts:
            sheet.charts[0].axvline(times[index], color="0.3", lw=0.6, ls=":")

    return Animation(sheet.figure, indices, draw)
