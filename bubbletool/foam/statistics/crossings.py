"""A counting line: the bubbles that cross it, how often and how far apart, and the gas that they carry."""

import logging

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.measuring.settings import numbers_in
from bubbletool.foam.statistics import bodies
from bubbletool.foam.statistics.intervals import Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.statistics.tracks import track_ends
from bubbletool.quantity import Quantity

log = logging.getLogger(__name__)

NEAREST = 7  #: a bubble's size and speed at a line are the medians of so many sightings
#: Where bubbles overlap, a track that stops in mid-view goes on behind another for so many diameters.
HIDDEN_REACH = 3.0


def _line_ends(seen: Sightings, text: str) -> np.ndarray:
    """(start and end, x and y), in an order that does not depend on the way that the line was drawn."""
    x1, y1, x2, y2 = numbers_in(text, "--line", "X1,Y1,X2,Y2")
    if (x1, y1) == (x2, y2):
        raise InputError(f"--line {text} ends where it starts. Give two different points.")
    ends = np.array(sorted([(x1, y1), (x2, y2)]))
    low, high = seen.box
    if (ends.max(axis=0) < low).any() or (ends.min(axis=0) > high).any():
        raise InputError(
            f"--line {text} is away from the bubbles of {seen.name}, which lie within x = {low[0]:.4g} to "
            f"{high[0]:.4g} and y = {low[1]:.4g} to {high[1]:.4g} {seen.unit}. Check its place and its unit."
        )
    return ends


def _hidden_ends(seen: Sightings, ends: pd.DataFrame) -> pd.DataFrame:
    """`x`, `y` and `time` to which tracks reach that start or stop in mid-view, from their `track_ends`."""
    row = ends["row"].to_numpy()
    there = np.column_stack([seen.rows[["x", "y"]].to_numpy()[row], seen.clock[row]])
    step = ends[["x", "y", "time"]] - there
    steps = quotient(HIDDEN_REACH * seen.diameter[row], np.hypot(step["x"], step["y"]).to_numpy())
    established = seen.rows["track"].value_counts()[ends.index] >= NEAREST
    moving = ~np.isnan(seen.heading[row, 0]) & ~seen.attached[row]
    return (step.mul(steps, axis=0) + there)[
        established & moving & ~ends["outside"] & ~ends["at_limit"]
    ].dropna()


def _paths(seen: Sightings) -> pd.DataFrame:
    """Each track's places in order of time. They reach a frame beyond the view, for a line near its edge."""
    parts = [seen.rows[["track", "x", "y"]].assign(time=seen.clock)]
    overlapping = "hidden" in seen.rows and seen.rows["hidden"].any() and not seen.is_foam
    for last in (False, True):
        ends = track_ends(seen, last)
        if overlapping:
            parts.append(_hidden_ends(seen, ends).reset_index())
        parts.append(ends.loc[ends["outside"] & ~ends["at_limit"], ["x", "y", "time"]].reset_index())
    return pd.concat(parts).sort_values(["track", "time"], ignore_index=True)


def _passages(seen: Sightings, paths: pd.DataFrame, ends: np.ndarray) -> pd.DataFrame:
    """The `track`, `time`, place and `sense`, 1 or -1, of each step of a centre across the line."""
    track, time, place = paths["track"].to_numpy(), paths["time"].to_numpy(), paths[["x", "y"]].to_numpy()
    along = ends[1] - ends[0]
    side = (place - ends[0]) @ np.array([along[1], -along[0]])
    before = np.flatnonzero((track[1:] == track[:-1]) & ((side[1:] >= 0) != (side[:-1] >= 0)))
    after = before + 1
    part = side[before] / (side[before] - side[after])
    step, duration = place[after] - place[before], time[after] - time[before]
    point = place[before] + part[:, None] * step
    share = (point - ends[0]) @ along / (along @ along)
    real = (share >= 0) & (share <= 1)
    if seen.is_simulated and seen.velocity is not None:
        # A bubble that leaves by one periodic end and enters by the other has not passed between them.
        fastest = np.nanmax(np.hypot(*seen.velocity.T), initial=0)
        real &= np.hypot(*step.T) < fastest * duration + np.median(seen.diameter)
    found = {
        "track": track[before],
        "time": time[before] + part * duration,
        "x": point[:, 0],
        "y": point[:, 1],
    }
    return pd.DataFrame(found | {"sense": np.sign(side[after] - side[before]).astype(int)})[real]


def _net(passages: pd.DataFrame) -> pd.DataFrame:
    """Without the passages that a bubble took back, as when it dithers on the line."""
    track = passages["track"]
    net = passages["sense"].groupby(track).transform("sum")
    progress = (passages["sense"] * np.sign(net)).groupby(track).cumsum()
    first_so_far = ~pd.concat([track, progress], axis=1).duplicated()
    return passages[first_so_far & (progress > 0) & (progress <= net.abs())]


def _without_twins(seen: Sightings, crossings: pd.DataFrame) -> pd.DataFrame:
    """Without a crossing beyond its track's ends, if the rest of that broken track crosses there too."""
    lives = pd.Series(seen.clock).groupby(seen.rows["track"]).agg(["min", "max"]).loc[crossings["track"]]
    first, last = lives.to_numpy().T
    time, place = crossings["time"].to_numpy(), crossings[["x", "y"]].to_numpy()
    diameter, speed = crossings["diameter"].to_numpy(), crossings["speed"].to_numpy()
    kept = np.ones(len(time), bool)
    for one in np.flatnonzero((time < first) | (time > last)):
        apart = np.hypot(np.hypot(*(place - place[one]).T), (time - time[one]) * speed[one])
        at_other_times = (first > last[one]) | (last < first[one])
        kept[one] = not (kept & at_other_times & (apart < diameter[one])).any()
    return crossings[kept]


def _with_bubbles(seen: Sightings, crossings: pd.DataFrame) -> pd.DataFrame:
    """With each bubble's `diameter`, `length` and `speed` there. They are NaN if it was never whole."""
    assert seen.velocity is not None
    columns = {
        "diameter": seen.diameter,
        "length": bodies.lengths(seen.rows, seen.way),
        "speed": np.hypot(*seen.velocity.T),
    }
    whole = pd.DataFrame({"track": seen.rows["track"], "seen_at": seen.clock, **columns})
    whole = whole[seen.pooled.weight > 0]
    pairs = crossings[["track", "time"]].reset_index(names="crossing").merge(whole, on="track")
    pairs = pairs.iloc[np.argsort((pairs["seen_at"] - pairs["time"]).abs().to_numpy(), kind="stable")]
    nearest = pairs.groupby("crossing").head(NEAREST)
    return crossings.join(nearest.groupby("crossing")[list(columns)].median())


def _product(rate: Quantity, mean: Quantity) -> Quantity:
    """Of independent estimates, whose relative errors add as squares."""
    value = rate.value * mean.value
    below = np.hypot(rate.value - rate.low, rate.value * np.nan_to_num(1 - mean.low / mean.value))
    above = np.hypot(rate.high - rate.value, rate.value * np.nan_to_num(mean.high / mean.value - 1))
    return Quantity(value, value - below * np.abs(mean.value), value + above * np.abs(mean.value))


def _add_gas_flow(line: Statistics, seen: Sightings, crossings: pd.DataFrame, rate: Quantity) -> None:
    """What bubbles carry against the stream is taken off. A foam and a planar flow carry area."""
    diameter = crossings["diameter"].to_numpy()
    if seen.is_foam or seen.is_planar:
        gas, unit = np.pi / 4 * diameter**2, f"{seen.unit}^2/s"
    else:
        gas, unit = np.pi / 6 * diameter**3, f"{seen.unit}^3/s"
    gas *= crossings["sense"].to_numpy()
    if np.nansum(gas):
        mean = Sample.plain(len(gas)).mean(gas * np.sign(np.nansum(gas)))
        line.add("gas_flow", _product(rate, mean).within(0), unit)


def _add_spacing(line: Statistics, seen: Sightings, stream: pd.DataFrame) -> None:
    """A bubble's distance from the next is the wait between them, times their speed."""
    time, speed = stream["time"].to_numpy(), stream["speed"].fillna(stream["speed"].mean()).to_numpy()
    distance = (np.diff(time) * (speed[1:] + speed[:-1]) / 2)[seen.watch.unbroken(time)]
    if len(distance):
        line.add("spacing", Sample.plain(len(distance)).mean(distance).within(0), seen.unit)


def _line_statistics(seen: Sightings, text: str, crossings: pd.DataFrame) -> Statistics:
    count, unit = len(crossings), seen.unit
    line = Statistics(text, {"against": int((crossings["sense"] < 0).sum())})
    rate = seen.watch.rate(crossings["time"].to_numpy())
    expected = rate.times(seen.watch.duration)
    line.add("crossings", Quantity(count, min(expected.low, count), max(expected.high, count)))
    if seen.timed:
        line.add("frequency", rate, "1/s")
    if not count:
        log.warning("No bubble of %s crosses --line %s. It should lie across their way.", seen.name, text)
        if seen.timed:
            line.add("gas_flow", Quantity(0.0, 0.0), f"{unit}^3/s")
        return line
    sample, diameter = Sample.plain(count), crossings["diameter"].to_numpy()
    _add_spacing(line, seen, crossings[crossings["sense"] > 0])
    line.add("length", sample.mean(crossings["length"].to_numpy()).within(0), unit)
    if seen.timed:
        _add_gas_flow(line, seen, crossings, rate)
        line.add("crossing_speed", sample.mean(crossings["speed"].to_numpy()).within(0), f"{unit}/s")
    line.add("crossing_d10", sample.mean(diameter).within(0), unit)
    line.add("crossing_d32", sample.mean(diameter, np.nan_to_num(diameter) ** 2).within(0), unit)
    return line


def add_lines(result: Statistics, seen: Sightings) -> None:
    """Each line's values are in `result.lines`, and those of the first also in `result` itself."""
    if not seen.is_film:
        raise InputError(
            f"{seen.name} follows no bubble from one frame to the next, so none can cross a line. "
            "Leave out --line, or measure a film."
        )
    if not seen.timed:
        log.info("%s has no times. For the frequency and the gas flow, give --interval.", seen.name)
    paths, tables = _paths(seen), []
    for text in dict.fromkeys(seen.settings.line):
        crossings = _net(_passages(seen, paths, _line_ends(seen, text)))
        crossings = crossings[seen.watch.saw(crossings["time"].to_numpy())].sort_values("time")
        if crossings["sense"].sum() < 0:
            crossings = crossings.assign(sense=-crossings["sense"])
        crossings = _without_twins(seen, _with_bubbles(seen, crossings))
        result.lines.append(_line_statistics(seen, text, crossings))
        tables.append(crossings.assign(line=text))
    result.values.update(result.lines[0].values)

    table = pd.concat(tables, ignore_index=True)
    if not seen.timed:
        table = table.rename(columns={"time": "frame"}).drop(columns="speed")
    units = dict.fromkeys(("x", "y", "diameter", "length"), seen.unit) | {
        "time": "s",
        "speed": f"{seen.unit}/s",
    }
    result.add_columns("crossings", {"line": table.pop("line"), **table}, **units)
