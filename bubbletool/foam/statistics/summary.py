"""Every statistic that a table, or several side by side, can give."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics import coarsening, rising, sizes, structure
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import NONE_CUT, Sightings
from bubbletool.foam.table.columns import SOUND, frame_rows, with_units, without_units
from bubbletool.foam.table.estimates import completed

#: Of a longer table, about this many rows are used for what takes long: estimating sides, and the laws and
#: events that need each bubble's neighbours. So many give a mean number of sides to 0.2%.
SIDES_ROWS, FILMS_ROWS = 100_000, 40_000
MOST_PICTURES = 12  #: unrelated pictures that are groups of their own; more only have their rows of "times"


def with_sides(seen: Sightings, runs: Sequence[pd.DataFrame]) -> Sightings:
    """Those rows, with sides and rim estimated where they lack them."""
    table = with_units(pd.concat(runs, ignore_index=True), seen.unit)
    table.attrs["source"] = seen.name
    return dataclasses.replace(seen, rows=without_units(completed(table, tracks=False)))


def _add_films(result: Statistics, seen: Sightings, runs: Sequence[pd.DataFrame], rates: bool) -> None:
    """What needs each bubble's neighbours."""
    runs = [
        rows.sort_values(["frame", "track"], ignore_index=True) if "track" in rows else rows for rows in runs
    ]
    pairs, starts = [structure.films(rows) for rows in runs], np.cumsum([0, *map(len, runs)])
    every = np.concatenate([one + start for one, start in zip(pairs, starts, strict=False)])
    structure.add_aboav_weaire(
        result, dataclasses.replace(seen, rows=pd.concat(runs, ignore_index=True)), every
    )
    if rates:  # a power diagram shows under half of the swaps that the pictures do
        found = pd.concat(map(coarsening.events_of, runs, pairs), ignore_index=True)
        coarsening.add_event_rates(result, runs, found, swaps="neighbours" in seen.rows)


def _add_foam(result: Statistics, seen: Sightings, events: pd.DataFrame | None, films: bool) -> None:
    runs, rates = [seen.rows], seen.tracked and seen.timed
    if seen.placed and not ("sides" in seen.rows and "rim" in seen.rows and seen.rows["sides"].notna().all()):
        seen = with_sides(seen, runs := seen.runs(SIDES_ROWS))
        runs = [seen.rows[seen.rows["frame"].isin(rows["frame"])].reset_index(drop=True) for rows in runs]
    if "sides" not in seen.rows:
        return
    structure.add_sides(result, seen)
    if rates and seen.rows["sides"].notna().all():
        coarsening.add_von_neumann(result, runs, seen.unit)
    if films and rates and events is not None:
        coarsening.add_event_rates(result, runs, events)
    if films and seen.placed:
        few = runs[:: -(-SIDES_ROWS // FILMS_ROWS)] if len(runs) > 1 else seen.runs(FILMS_ROWS)
        _add_films(result, seen, few, rates and events is None)


def _sizes(seen: Sightings, name: str, edges: np.ndarray) -> Statistics:
    used = seen.pooled.weight > 0
    bubbles = seen.rows["track"][used].nunique() if "track" in seen.rows else int(used.sum())
    facts = {"bubbles": bubbles, "rows": len(used), "frames": len(seen.frames), "border": seen.border}
    result = Statistics(name, facts)
    result.add_columns("times", {**seen.frames, "count": np.bincount(seen.by_frame.group)}, time="s")
    sizes.add_sizes(result, seen)
    sizes.add_distribution(result, seen, edges)
    return result


def _one(
    seen: Sightings, edges: np.ndarray, fluids: Fluids, events: pd.DataFrame | None, films: bool
) -> Statistics:
    result = _sizes(seen, seen.name, edges)
    result.facts["series"] = len(seen.frames) > 1 and not seen.unrelated
    if "verdict" in seen.rows:
        result.facts["doubted_frames"] = seen.rows["frame"][seen.rows["verdict"] != SOUND].nunique()
    if seen.placed or seen.is_foam:
        result.facts["kind"] = "foam" if seen.is_foam else "dispersed"
    sizes.add_gas_fraction(result, seen)
    if seen.is_foam:
        _add_foam(result, seen, events, films)
    if seen.timed and not seen.unrelated:
        coarsening.add_coarsening(result, seen)
    rising.add_motion(result, seen, fluids)
    return result


def _pooled(tables: Sequence[Sightings]) -> Sightings:
    """The sizes of several tables as one, in which none shares a frame or a bubble with another."""
    parts, frames, bubbles = [], 0, 0
    for seen in tables:
        bubble = np.arange(len(seen.rows)) if seen.pooled.bubble is None else seen.pooled.bubble
        own = {"frame": frames + seen.by_frame.group, "track": bubbles + bubble, "weight": seen.pooled.weight}
        parts.append(pd.DataFrame({**own, "area": seen.rows["area"], "volume": np.pi / 6 * seen.diameter**3}))
        frames, bubbles = frames + len(seen.frames), bubbles + bubble.max() + 1
    borders = ", ".join(dict.fromkeys(seen.border for seen in tables if seen.border != NONE_CUT)) or NONE_CUT
    repeats = max(seen.pooled.repeats for seen in tables)
    return dataclasses.replace(
        tables[0], rows=pd.concat(parts, ignore_index=True), border=borders, repeats=repeats
    )


def pictures(seen: Sightings, names: Mapping[int, str]) -> list[Sightings]:
    """Unrelated pictures as tables of their own, called by `names` of their frames. None if they are many."""
    if not seen.unrelated or len(seen.frames) > MOST_PICTURES:
        return []
    frames = [seen.rows.iloc[rows].reset_index(drop=True) for rows in frame_rows(seen.rows)]
    numbers = seen.frames["frame"].tolist()
    return [
        dataclasses.replace(seen, rows=rows, name=names.get(number, f"Picture {number}"), empty_frames=0)
        for number, rows in zip(numbers, frames, strict=True)
    ]


def summarise(
    tables: Sequence[Sightings],
    fluids: Fluids,
    events: Sequence[pd.DataFrame | None] | None = None,
    names: Mapping[int, str] | None = None,
    films: bool = True,
) -> Statistics:
    """Of one table; or the pooled sizes of several, which share a unit, with each as a group.

    `events` are each table's as `extract` listed them, where known. `names` are those of one table's frames.
    Without `films`, what needs each bubble's neighbours is left out.
    """
    groups = tables if len(tables) > 1 else pictures(tables[0], names or {})
    edges = sizes.log_bins([(seen.diameter, seen.pooled) for seen in groups or tables])
    known = events if events and len(events) == len(groups or tables) else [None] * len(groups or tables)
    if len(tables) > 1:
        result = _sizes(_pooled(tables), "All", edges)
        del result.tables["times"]
    else:
        result = _one(tables[0], edges, fluids, None if groups else known[0], films)
    result.groups.extend(
        _one(seen, edges, fluids, own, films) for seen, own in zip(groups, known, strict=False)
    )
    return result
