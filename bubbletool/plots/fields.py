"""Figures of fields: alone, or beside a reference with the error."""

import dataclasses
import functools

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, is_axisymmetric, mesh_moves, positions, units_of
from bubbletool.flow.domain.observed import match_times
from bubbletool.flow.mesh import liquid_fraction
from bubbletool.metrics.alignment import align
from bubbletool.plots.animation import Animation, chosen_times
from bubbletool.plots.figures import style
from bubbletool.plots.raster import MOST_NODES, PixelGrid, Raster, bounds, thinned
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import SYMBOLS, inches, lay_out, scaled_label, ticks

MOST_PIXELS = 1_000_000  #: of one map
#: The least gap between streamlines, in inches and in pixels. Tracing them is most of a movie's time.
LINE_GAP, LINE_GAP_PIXELS = 0.1, 16
NO_DATA = "0.72"  #: the grey of holes and of what was not observed
LIQUID_TO_GAS = ListedColormap(colormaps["Blues"](np.linspace(0.6, 0, 256)))


@dataclasses.dataclass(frozen=True)
class Panel:
    """One map. Its `fields` give the interface and the streamlines."""

    name: str
    role: str  #: "", "Reference", "Prediction" or "Error"
    values: np.ndarray  #: (time, node)
    fields: xr.Dataset
    colours: ScalarMappable


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The range of the values, less a few spikes (at a corner, say) that would wash out all the rest."""
    seen = values[np.isfinite(values)]
    if not len(seen):
        return 0.0, 0.0
    low, high = float(seen.min()), float(seen.max())
    inner_low, inner_high = np.percentile(seen[:: len(seen) // 10**6 + 1], [0.1, 99.9])
    return (inner_low, inner_high) if 0 < 2 * (inner_high - inner_low) < high - low else (low, high)


def _colours(name: str, values: np.ndarray) -> ScalarMappable:
    """Signed quantities get a diverging map, centred on zero. The zero of pressure means nothing."""
    low, high = _limits(values)
    largest = max(-low, high)
    if name == "phi":
        return ScalarMappable(Normalize(0, 1), LIQUID_TO_GAS)
    if name == "error" or (name not in ("p", "psi", "speed") and min(-low, high) >= 0.05 * largest):
        return ScalarMappable(
            Normalize(-largest or -1, largest or 1), "PuOr_r" if name == "error" else "RdBu_r"
        )
    room = 0 if high - low > 1e-7 * largest else 0.01 * largest or 1
    return ScalarMappable(Normalize(low - room, high + room), "viridis")


def _values(fields: xr.Dataset, name: str) -> np.ndarray:
    return np.hypot(fields["u"].values, fields["v"].values) if name == "speed" else fields[name].values


def _panels(names: list[str], fields: xr.Dataset, reference: xr.Dataset | None) -> list[Panel]:
    panels = []
    for name in names:
        values = _values(fields, name)
        if reference is None:
            panels.append(Panel(name, "", values, fields, _colours(name, values)))
            continue
        truth = _values(reference, name)
        common, error = _colours(name, np.concatenate([truth, values])), values - truth
        panels += [
            Panel(name, "Reference", truth, reference, common),
            Panel(name, "Prediction", values, fields, common),
            Panel(name, "Error", error, reference, _colours("error", error)),
        ]
    return panels


def _label(panel: Panel, axes: Axes, bar: Axes | None, units: dict[str, str]) -> None:
    title = f"{panel.role} {'in ' * (panel.role == 'Error')}{SYMBOLS.get(panel.name, panel.name)}".strip()
    if bar is not None:
        low, high = panel.colours.get_clim()
        beyond = bool((panel.values < low).any()) + 2 * bool((panel.values > high).any())
        extend = ("neither", "min", "max", "both")[beyond * (panel.colours.cmap is not LIQUID_TO_GAS)]
        axes.figure.colorbar(
            panel.colours, cax=bar, ticks=ticks(max(1.3 * inches(bar)[1], 1.6)), extend=extend
        )
        bar.tick_params(length=2)
        # Small changes of a large value, such as an absolute pressure, are counted from a round number.
        offset = round(low, -int(np.floor(np.log10(high - low)))) if high - low < 0.005 * abs(low) else 0.0
        unit = units.get("u" if panel.name == "speed" else panel.name)
        title = scaled_label(bar.yaxis, title, unit, max(offset - low, high - offset), offset)
    axes.set_title(title, loc="left", pad=4)
    axes.set_facecolor(NO_DATA)


def _streamlines(axes: Axes, grid: PixelGrid, u: np.ndarray, v: np.ndarray, colour: str) -> None:
    fastest = np.nanmax(np.hypot(u, v), initial=0)
    if fastest > 0:
        lines = np.minimum(inches(axes) / LINE_GAP, np.array([len(grid.x), len(grid.y)]) / LINE_GAP_PIXELS)
        density = tuple(np.clip(lines, 5, 45) / 30)  # 30 lines for a density of 1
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
    if (alone := raster.alone(values)).any():
        x, y = raster.points[alone].T
        axes.scatter(x, y, 6, values[alone], cmap=colours, norm=norm, lw=0, rasterized=True)
    dark = colours.name == "viridis"
    if (
        panel.name == "p"
        and dark
        and np.nanmax(values) - np.nanmin(values) > 1e-7 * np.nanmax(np.abs(values))
    ):
        isobars = np.linspace(*panel.colours.get_clim(), 26)[1:-1]
        axes.contour(
            grid.x, grid.y, image, isobars, colors="white", linewidths=0.3, alpha=0.6, linestyles="-"
        )
    if streamlines and panel.role != "Error":
        u, v = (raster.image(fields[name].values[row]) for name in "uv")
        _streamlines(axes, grid, u, v, "white" if dark else "0.2")
    if "phi" in fields and ((gas := raster.image(fields["phi"].values[row])) > 0.5).any():
        axes.contour(
            grid.x, grid.y, gas, [0.5], colors="black", linewidths=0.4 if panel.role == "Error" else 0.8
        )


def _draw_nodes(axes: Axes, fields: xr.Dataset, reference: xr.Dataset | None, index: int) -> None:
    """The nodes, over those of the reference at its nearest time."""
    area = inches(axes).prod() * 72**2
    layers = [(positions(fields, index), "#b2182b")]
    if reference is not None:
        nearest = int(np.abs(reference["time"].values - fields["time"].values[index]).argmin())
        layers.insert(0, (positions(reference, nearest), "0.75"))
    elif "dropped_x" in fields.coords and (index == 0 or not mesh_moves(fields)):
        layers.insert(0, (np.column_stack([fields["dropped_x"], fields["dropped_y"]]), "0.75"))
    for points, colour in layers:
        size = np.clip(0.3 * np.sqrt(area / max(len(points), 1)), 0.4, 3)
        points = points[:: len(points) // MOST_NODES + 1]
        axes.plot(*points.T, "o", ms=size, mew=0, color=colour, rasterized=len(points) > 5000)


def _liquid_chart(axes: Axes, fields: xr.Dataset, reference: xr.Dataset | None) -> None:
    if reference is not None and "phi" in reference:
        axes.plot(reference["time"], liquid_fraction(reference), color="0.6", lw=2, label="Reference")
    elif "source_liquid_fraction" in fields.variables:
        axes.plot(fields["time"], fields["source_liquid_fraction"], color="0.6", lw=2, label="All nodes")
    label = "Kept nodes" if _is_coarse(fields) else "Prediction"
    axes.plot(fields["time"], liquid_fraction(fields), ".-", ms=2, lw=1, label=label)
    axes.margins(y=0.25 if len(axes.lines) > 1 else 0.05)
    if 0 <= np.diff(axes.dataLim.intervaly)[0] < 0.005:  # rounding is not a trend
        axes.set_ylim(axes.dataLim.intervaly.mean() + np.array([-0.003, 0.003]))
    axes.yaxis.set_major_locator(ticks(1.6))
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
        for name in field_names(fields)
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
    return fields.copy(
        data={name: np.where(fluid, fields[name].values, np.nan) for name in fields}
    ), reference


def _nodes_title(axes: Axes, source: xr.Dataset, original: xr.Dataset | None) -> None:
    total = source.attrs.get("source_nodes") if original is None else original.sizes["node"]
    count = f"{source.sizes['node']:,}" + (f" of {total:,}" if total and inches(axes)[0] > 1.3 else "")
    axes.set_title("Nodes" if mesh_moves(source) else f"{count} nodes", loc="left", pad=4)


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
    indices = chosen_times(times, units.get("time"), len(times) - 1 - counts[::-1].argmax(), settings, movie)

    liquid = ["liquid"] * ("phi" in source and source.sizes["time"] > 1)
    usual = [name for name in observed if name != "speed" and observed[name][indices].any()]
    usual += ["nodes"] * (not usual or _is_coarse(source)) + liquid
    shown = settings.panels([*observed, "nodes", *liquid], usual)
    names = [name for name in shown if name in observed]
    if movie and shown == ["liquid"]:
        raise InputError("the liquid fraction alone makes no movie. Add a field, as in --show phi.")
    fields, reference = fields.isel(time=indices), None if reference is None else reference.isel(time=indices)
    panels = _panels(names, fields, reference)
    # One quantity carries the streamlines; pressure has its isobars.
    carriers = [name for name in ("phi", "speed", *names) if name in names and name != "p"]
    carrier = carriers[0] if carriers and settings.streamlines and "speed" in observed else None

    box = bounds(fields if original is None else original)
    timed = (len(times) > 1 or times[0] != 0) and shown != ["liquid"]
    sheet = lay_out(
        box,
        units.get("x"),
        [panel.role != "Reference" for panel in panels] + [False] * ("nodes" in shown),
        shown.count("liquid"),
        width=settings.width,
        map_height=max(settings.width, 7) * min(0.4 + 0.1 * len(panels), 0.68 if reference is None else 1.0),
        group=1 if reference is None else 3,
        heading=timed,
        axis_names="rz" if is_axisymmetric(fields) else "xy",
    )
    for panel, axes, bar in zip(panels, sheet.maps, sheet.bars, strict=False):
        _label(panel, axes, bar, units)
    if "nodes" in shown:
        _nodes_title(sheet.maps[-1], source, original)
    if "liquid" in shown:
        _liquid_chart(sheet.charts[0], source, original)
    area = inches(sheet.maps[0]).prod() if sheet.maps else 1.0
    grid = PixelGrid.over(box, min(area * settings.resolution(movie) ** 2, MOST_PIXELS))
    raster_at = functools.lru_cache(1)(lambda row: Raster(fields, row, grid))

    def draw(index: int) -> None:
        row = indices.index(index)
        for panel, axes in zip(panels, sheet.maps, strict=False):
            _draw(panel, axes, row, grid, raster_at(row * mesh_moves(fields)), panel.name == carrier)
        if "nodes" in shown:
            own = match_times(source["time"].values, times[[index]])[0]
            _draw_nodes(sheet.maps[-1], source, original, own)
        if timed:
            sheet.heading(f"t = {times[index]:g} {units.get('time', '')}".strip())
        if sheet.maps and sheet.charts:
            sheet.charts[0].axvline(times[index], color="0.3", lw=0.6, ls=":")

    return Animation(sheet.figure, indices, draw)
