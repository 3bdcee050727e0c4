"""Every statistic that a table, or several side by side, can give."""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics import (
    coarsening,
    crossings,
    fractions,
    nucleation,
    rising,
    sizes,
    structure,
    tracks,
)
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.sightings import NONE_CUT, Sightings, check_measurable, sightings
from bubbletool.foam.statistics.sources import SideTables, group_names
from bubbletool.foam.table.columns import frame_rows, length_unit, source_name, with_units, without_units
from bubbletool.foam.table.estimates import completed
from bubbletool.foam.table.events import events_of

log = logging.getLogger(__name__)

#: Of a longer table, about this many rows are used for what takes long: estimating sides, and the laws and
#: events that need each bubble's neighbours. So many give a mean number of sides to 0.2%.
SIDES_ROWS, FILMS_ROWS = 100_000, 40_000
RENEWED = 0.05  #: where a larger share of the bubbles depart, their mean size follows no law of coarsening
MOST_PICTURES = 12  #: unrelated pictures that are groups of their own; more only have their rows of "times"


def with_sides(seen: Sightings, runs: Sequence[pd.DataFrame]) -> Sightings:
    """Those rows, with sides and rim estimated where they lack them."""
    table = with_units(pd.concat(runs, ignore_index=True), seen.unit)
    table.attrs["source"] = seen.name
    return dataclasses.replace(seen, rows=without_units(completed(table, tracks=False)))


def _add_films(result: Statistics, seen: Sightings, runs: Sequence[pd.DataFrame], rates: bool) -> None:
    """What needs each bubble's neighbours."""
    if "track" in seen.rows:
        runs = [rows.sort_values(["frame", "track"], ignore_index=True) for rows in runs]
    pairs, starts = [structure.films(rows) for rows in runs], np.cumsum([0, *map(len, runs[:-1])])
    every_pair = np.concatenate([own + start for own, start in zip(pairs, starts, strict=True)])
    every_row = dataclasses.replace(seen, rows=pd.concat(runs, ignore_index=True))
    structure.add_aboav_weaire(result, every_row, every_pair)
    if rates:
        if "verdict" in seen.rows:  # it is from extract
            log.info("%s: no table of events beside it fits it, so they are found from its rows.", seen.name)
        events = pd.concat(map(events_of, runs, pairs), ignore_index=True)
        # A power diagram shows under half of the swaps that the pictures do.
        coarsening.add_event_rates(result, runs, events, seen.watch, swaps="neighbours" in seen.rows)


def _add_foam(result: Statistics, seen: Sightings, events: pd.DataFrame | None, brief: bool) -> None:
    runs, changing = [seen.rows], seen.tracked and seen.timed
    has_sides = "sides" in seen.rows and "rim" in seen.rows and seen.rows["sides"].notna().all()
    if seen.placed and not has_sides:
        runs = seen.runs(SIDES_ROWS)
        seen = with_sides(seen, runs)
        runs = [seen.rows[seen.rows["frame"].isin(rows["frame"])].reset_index(drop=True) for rows in runs]
    if "sides" not in seen.rows:
        return
    structure.add_sides(result, seen)
    if changing and seen.rows["sides"].notna().all():
        coarsening.add_von_neumann(result, runs, seen.unit)
    if brief:
        return
    if changing and events is not None:
        coarsening.add_event_rates(result, runs, events, seen.watch)
    if seen.placed:
        fewer = runs[:: math.ceil(SIDES_ROWS / FILMS_ROWS)] if len(runs) > 1 else seen.runs(FILMS_ROWS)
        _add_films(result, seen, fewer, rates=changing and events is None)


def _sizes(seen: Sightings, edges: np.ndarray) -> Statistics:
    frames = len(seen.frames) + len(seen.empty_frames)
    facts = {"bubbles": seen.bubbles, "rows": len(seen.rows), "frames": frames, "border": seen.border}
    result = Statistics(seen.name, facts)
    count: np.ndarray | float = np.bincount(seen.by_frame.group)
    if seen.has_classes:
        count = seen.by_frame.total(seen.stands_for).round() if seen.bubbles else np.nan
        del facts["rows"]
    result.add_columns("times", {**seen.frames, "count": count}, time="s")
    sizes.add_sizes(result, seen)
    sizes.add_distribution(result, seen, edges)
    return result


def _facts(seen: Sightings) -> dict[str, object]:
    facts: dict[str, object] = {"series": len(seen.frames) > 1 and not seen.unrelated}
    if "verdict" in seen.rows:
        facts["doubted_frames"] = len(seen.doubted_frames)
    if seen.ignored_verdict:
        facts["verdict"] = seen.ignored_verdict.stored()
    if "still" in seen.rows:
        facts["still"] = seen.still
    if seen.placed or seen.is_foam:
        facts["kind"] = "foam" if seen.is_foam else "dispersed"
    if seen.placed or seen.volume is not None:
        facts["diameter_of"] = "area" if seen.volume is None else "volume"
    return facts


def _one(
    seen: Sightings, edges: np.ndarray, fluids: Fluids, events: pd.DataFrame | None, brief: bool
) -> Statistics:
    if seen.settings.depth:
        fractions.check_depth(seen)
    result = _sizes(seen, edges)
    result.facts.update(_facts(seen))
    fractions.add_gas_fraction(result, seen)
    if seen.settings.depth:
        fractions.add_void_fraction(result, seen, seen.settings.depth)
    if seen.is_foam:
        _add_foam(result, seen, events, brief)
    renewed = len(seen.departures) > RENEWED * (seen.bubbles or 0)
    if seen.timed and not seen.unrelated and not renewed:
        coarsening.add_coarsening(result, seen)
    rising.add_motion(result, seen, fluids)
    if seen.settings.line:
        crossings.add_lines(result, seen)
    if seen.is_film and not brief:
        tracks.add_tracks(result, seen, events)
        if len(seen.departures):
            nucleation.add_departures(result, seen)
    return result


def _pooled_sizes(tables: Sequence[Sightings], edges: np.ndarray) -> Statistics:
    """The sizes of several tables as one, in which none shares a frame or a bubble with another."""
    counts = [seen.bubbles for seen in tables]
    counted = None not in counts
    parts, frames, bubbles = [], 0, 0
    for seen in tables:
        bubble = np.arange(len(seen.rows)) if seen.pooled.bubble is None else seen.pooled.bubble
        weight = seen.pooled.weight
        if not counted:  # shares have no scale, so each table counts the same
            weight = weight / weight.sum()
        own = {"frame": frames + seen.by_frame.group, "track": bubbles + bubble, "weight": weight}
        parts.append(pd.DataFrame({**own, "area": seen.rows["area"], "volume": np.pi / 6 * seen.diameter**3}))
        frames, bubbles = frames + len(seen.frames), bubbles + bubble.max() + 1
    borders = dict.fromkeys(seen.border for seen in tables if seen.border != NONE_CUT)
    every = Sightings(
        pd.concat(parts, ignore_index=True),
        "All",
        tables[0].unit,
        StatisticsSettings(),
        ", ".join(borders) or NONE_CUT,
        repeats=float(np.max([seen.pooled.repeats for seen in tables])),
    )
    result = _sizes(every, edges)
    result.facts["bubbles"] = sum(filter(None, counts)) if counted else None
    del result.tables["times"]
    return result


def _pictures(seen: Sightings, names: Mapping[int, str]) -> list[Sightings]:
    """Unrelated pictures as tables of their own, called by `names` of their frames. None if they are many."""
    if not seen.unrelated or len(seen.frames) > MOST_PICTURES:
        return []
    found = []
    for number, span in zip(seen.frames["frame"].tolist(), frame_rows(seen.rows), strict=True):
        rows, name = seen.rows.iloc[span].reset_index(drop=True), names.get(number, f"Picture {number}")
        found.append(Sightings(rows, name, seen.unit, seen.settings, seen.border))
    return found


def summarise(
    tables: Sequence[Sightings], fluids: Fluids, sides: Sequence[SideTables] = (), films: bool = True
) -> Statistics:
    """Of one table; or the pooled sizes of several, which share a unit, with each as a group.

    Without `films`, what needs each bubble's neighbours or its whole story is left out.
    """
    brief, sides = not films, sides or [SideTables()] * len(tables)
    if len(tables) > 1:
        groups = [(seen, side.events) for seen, side in zip(tables, sides, strict=True)]
    else:
        groups = [(picture, None) for picture in _pictures(tables[0], sides[0].pictures)]
    edges = sizes.size_bins([seen for seen, _ in groups] or tables)
    if len(tables) > 1:
        result = _pooled_sizes(tables, edges)
    else:
        result = _one(tables[0], edges, fluids, sides[0].events, brief)
    result.groups.extend(_one(seen, edges, fluids, events, brief) for seen, events in groups)
    return result


def statistics_of(
    sources: Sequence[object], tables: Sequence[pd.DataFrame], settings: StatisticsSettings, fluids: Fluids
) -> Statistics:
    """`tables` are the `sources` as `read_tables` gives them without estimates."""
    by_unit = {length_unit(table): source_name(table) for table in tables}
    if len(by_unit) > 1:
        raise InputError(f"{by_unit['px']} is in pixels and {by_unit['mm']} in mm. Give --pixel-size.")
    sides, seen = list(map(SideTables.of, sources, tables)), []
    for table, side, name in zip(tables, sides, group_names(sources), strict=True):
        check_measurable(table, settings)
        seen.append(dataclasses.replace(sightings(side.completing(table), settings), name=name))
    return summarise(seen, fluids, sides)
