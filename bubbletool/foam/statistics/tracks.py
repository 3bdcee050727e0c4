"""A row for each bubble of a film: where it came from and went to, and what it was like meanwhile."""

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.headings import unit_vectors
from bubbletool.foam.statistics.intervals import quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.rising import shapes, speeds
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.statistics.view import extents
from bubbletool.foam.table.fates import Fate, fates, is_cut


def track_ends(seen: Sightings, last: bool) -> pd.DataFrame:
    """Each track's first or `last` row, and where it would have been a frame beyond that.

    The index is the track. `row` is that row; `time`, `x` and `y` are of the frame beyond. `at_limit` says
    that the film has no such frame, and `outside` that the bubble is cut, or would be beyond all others.
    """
    assert seen.velocity is not None
    columns = {"row": np.arange(len(seen.rows)), "vx": seen.velocity[:, 0], "vy": seen.velocity[:, 1]}
    tracks = pd.DataFrame(columns).groupby(seen.rows["track"])
    ends = tracks.last() if last else tracks.first()  # which skip the unknown velocities of cut bubbles
    rows, now = seen.rows.iloc[ends["row"]], seen.clock[ends["row"]]

    frame = np.searchsorted(seen.watch.frames, rows["frame"]) + (1 if last else -1)
    at_limit = (frame < 0) | (frame == len(seen.watch.frames))
    time = seen.watch.times.take(frame, mode="clip")
    step = np.nan_to_num(ends[["vx", "vy"]].to_numpy()) * (time - now)[:, None]
    centre = rows[["x", "y"]].to_numpy() + step
    tip = centre + np.nan_to_num(unit_vectors(step)) * extents(rows) / 2
    outside = is_cut(rows) | ((tip < seen.box[0]) | (tip > seen.box[1])).any(axis=1)
    beyond = {"time": time, "x": centre[:, 0], "y": centre[:, 1], "at_limit": at_limit, "outside": outside}
    return ends[["row"]].assign(**beyond)


def _had(events: pd.DataFrame | None, kind: str, tracks: pd.Index) -> np.ndarray:
    if events is None:
        return np.zeros(len(tracks), bool)
    return tracks.isin(events["track"][events["event"] == kind])


def _first_that_holds(conditions: dict[str, np.ndarray], otherwise: str) -> np.ndarray:
    return np.select(list(conditions.values()), list(conditions), otherwise)


def _stories(
    seen: Sightings, first: pd.DataFrame, last: pd.DataFrame, events: pd.DataFrame | None
) -> dict[str, np.ndarray]:
    """How each track `began` and `ended`."""
    beginnings = {
        "present": first["at_limit"],
        "breakup": _had(events, "breakup", first.index),
        "entered": first["outside"],
    }
    endings = {
        "present": last["at_limit"],
        "depart": np.isin(last["row"], seen.departures),
        "merge": _had(events, "merge", last.index),
        "rupture": _had(events, "rupture", last.index),
        "left": last["outside"],
        "vanish": fates(seen.rows)[last["row"]] == Fate.VANISHED,
    }
    return {"began": _first_that_holds(beginnings, "appeared"), "ended": _first_that_holds(endings, "lost")}


def _growth_rates(whole: pd.DataFrame) -> pd.Series:
    """The slope of each track's diameter against time, by least squares."""
    both = whole[["time", "diameter"]]
    offset = both - both.groupby(whole["track"]).transform("mean")
    sums = offset.mul(offset["time"], axis=0).groupby(whole["track"]).sum()
    return pd.Series(quotient(sums["diameter"].to_numpy(), sums["time"].to_numpy()), sums.index)


def add_tracks(result: Statistics, seen: Sightings, events: pd.DataFrame | None) -> None:
    """Sizes and shapes are medians, and speeds means, over the sightings of the whole bubble.

    Of one that departs in view, they are over those after it has.
    """
    counted, unit = np.sort(seen.counted_tracks), seen.unit
    first, last = track_ends(seen, last=False).loc[counted], track_ends(seen, last=True).loc[counted]
    result.add_columns("tracks", {"track": counted})
    for name, ends in (("first", first), ("last", last)):
        rows = seen.rows.iloc[ends["row"]]
        for column, own_unit in (("frame", "1"), ("time", "s"), ("x", unit), ("y", unit)):
            if column in rows:
                named = f"{name}_{column}"
                result.add_columns("tracks", {named: rows[column].to_numpy()}, **{named: own_unit})
    sightings = seen.rows["track"].value_counts()[counted].to_numpy()
    result.add_columns("tracks", {"sightings": sightings, **_stories(seen, first, last, events)})

    form = {"diameter": seen.diameter, **shapes(seen)}
    motion = {} if seen.is_foam and "speed" not in result.values else speeds(seen)
    whole = pd.DataFrame({"track": seen.rows["track"], "time": seen.clock, **form, **motion})
    used = seen.pooled.weight > 0
    leaves = pd.Series(used & ~seen.attached).groupby(whole["track"]).transform("any").to_numpy()
    by_track = whole[used & ~(seen.attached & leaves)].groupby("track")
    typical = by_track[list(form)].median().join(by_track[list(motion)].mean())
    if seen.timed:
        typical["growth_rate"] = _growth_rates(whole[used])
    columns = {name: column.to_numpy() for name, column in typical.reindex(counted).items()}
    result.add_columns(
        "tracks", columns, diameter=unit, **dict.fromkeys([*motion, "growth_rate"], f"{unit}/s")
    )
