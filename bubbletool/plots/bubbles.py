"""The summary figure of a bubbles table, with the panels that suit its bubbles."""

import dataclasses
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.sightings import Sightings, sightings
from bubbletool.foam.statistics.summary import summarise, with_sides
from bubbletool.foam.table.columns import length_unit, table_verdict, without_units
from bubbletool.foam.table.outlines import TableOutlines
from bubbletool.plots.animation import Animation, chosen_times
from bubbletool.plots.charts import COLOURS, Chart, label, time_unit
from bubbletool.plots.figures import style
from bubbletool.plots.foam import BY_SIDES, box_round, draw_bubbles, draw_still, draw_tracks
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import lay_out
from bubbletool.plots.statistics import FEW_BUBBLES, Charts
from bubbletool.subsets import even_subset

MAPS = ("foam", "tracks")
HISTORIES = ("count", "area", "liquid", "speed", "roundness")
MOST_STEPS = 60  #: frames of a track that are drawn
#: The height of the maps over the figure's width, which counts as at least `LEAST_WIDTH` inches: alone, above
#: a row of charts, and above more rows.
MAP_HEIGHTS, LEAST_WIDTH, CHARTS_IN_A_ROW = (1.0, 0.55, 0.4), 6.0, 3
GREY = "0.65"
OWN, OTHER = "This table", "Reference"


def _seen(table: pd.DataFrame, asked: list[str]) -> Sightings:
    if not (table[f"area_{length_unit(table)}2"] > 0).any():
        raise InputError("every bubble in it has vanished. Choose an earlier time or a shorter horizon.")
    wants_foam = "sides" in asked or "growth" in asked
    seen = sightings(table, StatisticsSettings(kind="foam" if wants_foam else None))
    return with_sides(seen, [seen.rows]) if seen.is_foam and seen.placed else seen


def _trusted(table: pd.DataFrame, seen: Sightings, asked: list[str]) -> Sightings:
    """What the charts are of: the frames that are not doubted, if there are any."""
    verdict = table_verdict(table)
    doubted = table["frame"].isin(verdict.doubted_frames)
    if verdict.unusable or not doubted.any() or doubted.all():
        return seen
    return _seen(table[~doubted], asked)


def _clock(seen: Sightings) -> tuple[np.ndarray, str, float]:
    """Each frame's time in a handy unit, that unit, and the seconds in it; without times, its number."""
    if "time" not in seen.frames or seen.unrelated:
        return seen.frames["frame"].to_numpy(), "", 1.0
    unit, seconds = time_unit(seen.frames["time"].max())
    return seen.frames["time"].to_numpy() / seconds, unit, seconds


def _moment(seen: Sightings, index: int) -> str:
    times, unit, _ = _clock(seen)
    if unit:
        return f"{times[index]:.4g} {unit}"
    return f"picture {times[index]}" if seen.unrelated else f"frame {times[index]}"


def _frame(seen: Sightings, index: int) -> Sightings:
    rows = seen.rows[seen.by_frame.group == index % len(seen.frames)].reset_index(drop=True)
    settings = dataclasses.replace(seen.settings, kind="foam" if seen.is_foam else "dispersed")
    return dataclasses.replace(seen, rows=rows, name=_moment(seen, index), settings=settings)


def _statistics(*tables: Sightings) -> Statistics:
    result = summarise(tables, Fluids(), films=False)
    for times in (one.tables.get("times", pd.DataFrame()) for one in (result, *result.groups)):
        if "gas_fraction" in times:
            times["liquid_fraction"] = 1 - times["gas_fraction"]
    return result


def _distributions(seen: Sightings, reference: Sightings | None) -> Charts | None:
    """Those to compare, if any: of a foam's first and last frames, and of the reference."""
    changing = seen.is_foam and len(seen.frames) > 1 and not seen.unrelated
    if changing:
        shown, palette = [_frame(seen, 0), _frame(seen, -1)], [COLOURS[1], COLOURS[0], GREY]
    else:
        shown, palette = [dataclasses.replace(seen, name=OWN)], [COLOURS[0], GREY]
    if reference:
        compared = _frame(reference, -1) if changing else reference
        shown.append(dataclasses.replace(compared, name=OTHER))
    return Charts(_statistics(*shown).groups, palette) if len(shown) > 1 else None


def _charts(seen: Sightings, reference: Sightings | None) -> tuple[dict[str, Chart], list[str]]:
    """The charts that can be drawn, and the names of those that usually are."""
    result = dataclasses.replace(_statistics(seen), name=OWN)
    whole, series = Charts([result]), result.facts["series"]
    if reference:
        whole = Charts([dataclasses.replace(_statistics(reference), name=OTHER), result], [GREY, COLOURS[0]])
    spread = _distributions(seen, reference) or whole
    alone = len(spread.results) == 1

    charts: dict[str, Chart] = {}
    columns = ("count", "mean_area", "liquid_fraction", whole.speed, "roundness")
    for name, column in zip(HISTORIES, columns, strict=True):
        if len(seen.frames) > 1 and whole.has("times", column):
            charts[name] = partial(whole.over_time, names=[column], bands=False)
    if result.groups:
        charts["groups"] = partial(Charts(result.groups).groups, named=False)
    charts["sizes"] = partial(spread.sizes, kinds=["number", "volume"] if alone else ["number"])
    if spread.has("sides"):
        charts["sides"] = partial(spread.sides, moments=alone)
    if "growth" in result.tables:
        charts["growth"] = Charts([result]).growth
    for name, column in (("rise", whole.speed), ("aspect", "aspect_ratio")):
        if whole.has("by_size", column):
            charts[name] = partial(whole.by_size, name=column)

    if not series:
        unusual = set(HISTORIES)
    elif result.facts["bubbles"] < FEW_BUBBLES:
        unusual = {"sizes", "rise", "aspect", "liquid"}
    else:
        unusual = {"speed", "roundness"}
    return charts, [name for name in charts if name not in unusual]


def _maps(seen: Sightings) -> tuple[list[str], list[str]]:
    """The maps that can be drawn, and those that usually are."""
    if not seen.placed:
        return [], []
    if len(seen.frames) == 1 or "track" not in seen.rows:
        return ["foam"], ["foam"]
    return list(MAPS), list(MAPS) if seen.is_film else ["foam"]


def _map_height(width: float, charts: int, overlay: bool) -> float:
    alone, above_a_row, above_rows = MAP_HEIGHTS
    if not charts:
        share = alone
    elif charts <= CHARTS_IN_A_ROW or overlay:
        share = above_a_row
    else:
        share = above_rows
    return share * max(width, LEAST_WIDTH)


def _still(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that stand still, which `Sightings` leaves out."""
    rows = without_units(table)
    return rows[rows["still"].eq(True)] if "still" in rows else rows[:0]


def _title(axes: Axes, text: str) -> None:
    axes.annotate(text, (0, 1), (0, 4), "axes fraction", "offset points", va="baseline")


@style()
def bubbles_scene(
    table: pd.DataFrame,
    other: pd.DataFrame | None,
    settings: PlotSettings,
    movie: bool = False,
    drawings: TableOutlines | None = None,
    overlay: tuple[np.ndarray, str] | None = None,
) -> Animation:
    """`table` has the standard columns, in order of frames. `other` is a reference for its charts.

    `overlay` is a picture to show first, with its title.
    """
    asked = settings.panels_asked()
    seen = _seen(table, asked)
    reference = None if other is None else _trusted(other, _seen(other, asked), asked)
    if reference and reference.unit != seen.unit:
        raise InputError("one is in pixels and the other in mm. Give --pixel-size.")
    times, unit, seconds = _clock(seen)
    indices = chosen_times(times * seconds, "s" if unit else None, len(times) - 1, settings, movie)

    only_maps = bool(settings.show) and set(asked) <= set(MAPS)
    charts, usual_charts = ({}, []) if only_maps else _charts(_trusted(table, seen, asked), reference)
    maps, usual_maps = _maps(seen)
    if movie:
        usual_maps = usual_maps[:1]
        usual_charts = [name for name in usual_charts if name in HISTORIES]
    shown = settings.panels([*maps, *charts], usual_maps + usual_charts)
    maps = [name for name in shown if name in MAPS]
    charts = {name: charts[name] for name in shown if name not in MAPS}
    by_sides = seen.is_foam and "sides" in seen.rows

    rows, still = seen.rows.assign(time=times[seen.by_frame.group]), _still(table)
    box = (0.0, 1.0, 0.0, 1.0)
    if maps:
        framed = rows[rows["time"].isin(times[indices])] if seen.unrelated else rows
        if len(still):
            framed = pd.concat([framed, still])
        box = box_round(framed, overlay[0].shape if overlay else None)
    colour_bars = [name == "tracks" or by_sides for name in maps]
    if overlay:
        colour_bars.append(False)
    map_height = _map_height(settings.width, len(charts), bool(overlay))
    sheet = lay_out(
        box, seen.unit, colour_bars, len(charts), width=settings.width, map_height=map_height, heading=False
    )
    by_time = ScalarMappable(Normalize(times[0], times[-1]), "viridis_r")
    for name, axes, bar in zip(maps, sheet.maps, sheet.bars, strict=False):
        axes.yaxis.set_inverted(not (drawings and drawings.y_up))
        if name == "tracks":
            scale = sheet.figure.colorbar(by_time, cax=bar)
            label(scale.ax.yaxis, "Time" if unit else "Frame", unit or None)
        elif by_sides:
            sheet.figure.colorbar(BY_SIDES, cax=bar, label="Sides", ticks=[3, 6, 9]).minorticks_off()
    if overlay:
        sheet.maps[-1].clear()
        sheet.maps[-1].imshow(overlay[0])
        sheet.maps[-1].set_axis_off()
        _title(sheet.maps[-1], overlay[1])
    for chart, axes in zip(charts.values(), sheet.charts, strict=True):
        chart(axes)
    steps = rows[rows["time"].isin(times[even_subset(len(times), MOST_STEPS)])]

    def draw(index: int) -> None:
        now = times[index]
        for name, axes in zip(maps, sheet.maps, strict=False):
            if name == "foam":
                draw_bubbles(axes, rows[rows["time"] == now], drawings, by_sides)
                standing = still[still["frame"] == seen.frames["frame"].iat[index]]
                if len(standing):
                    draw_still(axes, standing, drawings)
                if len(times) > 1:
                    when = f"at {_moment(seen, index)}" if unit else f"in {_moment(seen, index)}"
                    _title(axes, f"Bubbles {when}; dotted: still" if len(standing) else f"Bubbles {when}")
            else:
                draw_tracks(axes, steps[steps["time"] <= now], drawings, by_time)
                _title(axes, f"Tracks to {_moment(seen, index)}")
        for name, axes in zip(charts, sheet.charts, strict=True):
            if maps and name in HISTORIES and (movie or settings.time is not None):
                axes.axvline(now, color="0.3", lw=0.6, ls=":")

    return Animation(sheet.figure, indices, draw)


def plot_bubbles(
    table: pd.DataFrame,
    drawings: TableOutlines | None = None,
    overlay: np.ndarray | None = None,
    overlay_title: str = "",
) -> Figure:
    """The summary of `extract`. `overlay` is an RGB picture of a frame with its outlines."""
    picture = None if overlay is None else (overlay, overlay_title)
    return bubbles_scene(table, None, PlotSettings(), drawings=drawings, overlay=picture).picture()
