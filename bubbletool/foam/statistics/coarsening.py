"""How a foam coarsens: the exponent, the test for a scaling state, von Neumann's law, and events."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.intervals import Interval, Sample, quotient
from bubbletool.foam.statistics.results import Quantity, Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.statistics.sizes import histogram, log_bins
from bubbletool.foam.statistics.structure import MOST_SIDES, interior
from bubbletool.foam.table.events import find_events
from bubbletool.foam.table.fates import Fate, earlier_rows, fates
from bubbletool.foam.table.growth import rate_constant
from bubbletool.foam.tracking.linking import Tracks, follow
from bubbletool.subsets import even_subset

FEWEST_FRAMES, MOST_FRAMES = 4, 100  #: that are fitted; of more, evenly spaced ones
#: The ages at the first frame that are tried, in units of the table's span.
AGES = np.geomspace(1e-4, 100, 1500)
GROWN = 1.05  #: a diameter that has grown by a smaller factor shows no law
#: The drift, d ln(polydispersity) / d ln(diameter), that is too small to matter, and the range within
#: which it shows a scaling state.
NEGLIGIBLE_DRIFT, SCALING_DRIFT = 0.1, 0.5
#: An exponent has no value if its interval spans more than a factor of `LOOSE`, as when the foam has grown
#: little, or if it is above `STEEPEST`, where the growth is exponential.
LOOSE, STEEPEST = 4.0, 5.0
RATES = {"vanish": "vanishing_rate", "rupture": "rupture_rate", "swap": "swap_rate"}
PERIODS = 12  #: in which events are counted


def _power_law(time: np.ndarray, size: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """β of size ∝ (time + age)^β for each row of `size`, at its best age; and the first row's fit."""
    weight = weight / weight.sum()
    x = np.log((time - time[0]) / np.ptp(time) + AGES[:, None])
    x -= (x @ weight)[:, None]
    covariance, variance = (np.log(size) * weight) @ x.T, x**2 @ weight
    best = (covariance**2 / variance).argmax(axis=1)
    exponent = covariance[np.arange(len(size)), best] / variance[best]
    return exponent, np.exp(np.log(size[0]) @ weight + exponent[0] * x[best[0]])


def add_coarsening(result: Statistics, seen: Sightings) -> None:
    """The growth of the diameter of the mean area, and whether the distribution keeps its shape meanwhile."""
    frame, diameter, sample = seen.by_frame.group, seen.diameter, seen.pooled
    filled = np.flatnonzero(seen.by_frame.total(sample.weight))
    if len(filled) < FEWEST_FRAMES:
        return
    chosen = filled[even_subset(len(filled), MOST_FRAMES)]
    column = np.full(len(seen.frames), len(chosen))
    column[chosen] = np.arange(len(chosen))
    sums = [
        sample.resampled(column[frame], len(chosen) + 1, one)[:, :-1] for one in (1.0, diameter, diameter**2)
    ]
    count, first, second = (np.where(sums[0] > 0, one, one[0]) for one in sums)
    time, size = seen.frames["time"].to_numpy()[chosen], np.sqrt(second / count)
    exponent, fit = _power_law(time, size, count[0])
    gain = sample.percentiles(np.log(size[:, -3:] / size[:, :3]).mean(axis=1))
    if fit[-1] < GROWN * fit[0] or not (seen.is_foam or gain.low > 0):
        return
    value, low, high = map(float, sample.percentiles(exponent))
    step = value * np.log(AGES[1] / AGES[0]) / 2  # what the ages' own spacing leaves open
    low, high = min(low, value - step), max(high, value + step)
    loose = high > LOOSE * low or value > STEEPEST
    result.values["coarsening_exponent"] = Quantity(np.nan if loose else value, low, high)
    columns = {"time": time, "d20": sample.percentiles(size), "fit": fit}
    result.add_columns("coarsening", columns, time="s", d20=seen.unit, fit=seen.unit)

    later = np.s_[min(np.searchsorted(fit, np.sqrt(fit[0] * fit[-1])), len(fit) - 3) :]
    spread = np.log(np.maximum(second * count / first**2 - 1, 1e-12))[:, later] / 2
    growth = np.log(fit[later]) - np.log(fit[later]).mean()
    drift = sample.percentiles(spread @ growth / (growth @ growth))
    result.add("polydispersity_drift", drift)
    drifts = (drift.low > 0 or drift.high < 0) and abs(drift.value) > NEGLIGIBLE_DRIFT
    steady = drift.low > -SCALING_DRIFT and drift.high < SCALING_DRIFT
    result.facts["scaling_state"] = "no" if drifts else "yes" if steady else "undecided"
    result.facts["scaling_tested_from_s"] = float(time[later][0])

    relative = diameter / np.nan_to_num(seen.by_frame.spread_out(seen.by_frame.mean(diameter).value), nan=1)
    edges = log_bins([(relative, sample)])
    result.add_columns("scaling", {"relative_from": edges[:-1], "relative_to": edges[1:]})
    column = np.searchsorted(edges, relative) - 1
    for name, index in (("first", 0), ("middle", later.start), ("last", -1)):
        one = Sample(sample.weight[rows := frame == chosen[index]], 0 * frame[rows], 1)
        result.add_columns("scaling", {name: histogram(one, column[rows], len(edges) - 1)})
        result.tables["scaling"][f"{name}_time_s"] = time[index]


def add_von_neumann(result: Statistics, runs: Sequence[pd.DataFrame], unit: str) -> None:
    """K₀, and the median and quartiles of dA/dt for each number of sides."""
    if (found := rate_constant(*runs)) is None:
        return
    result.add("k0", Interval(*np.array([found.value, found.low, found.high])), f"{unit}^2/s")
    steps = []
    for rows in runs:
        earlier, inner = earlier_rows(rows), interior(rows)
        after = np.flatnonzero((earlier >= 0) & (inner & inner[earlier] if inner.any() else True))
        change = {
            name: np.diff(rows[name].to_numpy()[[earlier[after], after]], axis=0)[0]
            for name in ("area", "time")
        }
        sides = rows["sides"].to_numpy(int)[earlier[after]].clip(0, MOST_SIDES)
        steps.append(pd.Series(change["area"] / change["time"], sides))
    by_sides = pd.concat(steps).groupby(level=0)
    rates = by_sides.quantile([0.25, 0.5, 0.75]).unstack()[by_sides.size() >= 3]
    names = ["lower_quartile_rate", "median_rate", "upper_quartile_rate", "von_neumann_rate"]
    columns = dict(zip(names, [*rates.to_numpy().T, found.value * (rates.index - 6.0)], strict=True))
    result.add_columns("growth", {"sides": rates.index} | columns, **dict.fromkeys(names, f"{unit}^2/s"))


def events_of(rows: pd.DataFrame, pairs: np.ndarray) -> pd.DataFrame:
    """The events that `extract` would list for a table with tracks, given its `films`."""
    number, merged = np.unique(rows["track"], return_inverse=True)[1] + 1, {}  # 0 is the open air
    if (lost := fates(rows) == Fate.LOST).any():
        again = follow(rows)
        burst = (
            lost & np.isin(again.track, list(again.merged_into)) & (fates(rows.assign(track=again.track)) > 0)
        )
        merged = dict.fromkeys(number[burst].tolist(), 0)
    air = np.flatnonzero(rows["rim"])
    own, other = np.append(pairs[:, 0], air), np.append(number[pairs[:, 1]], 0 * air)
    by_frame = pd.DataFrame({"own": number[own], "other": other}).groupby(rows["frame"].to_numpy()[own])
    found = {frame: part.to_numpy() for frame, part in by_frame}
    each = [found.get(frame, np.empty((0, 2), int)) for frame in rows["frame"].unique()]
    return find_events(rows.assign(track=number), each, Tracks(number, merged))


def _poisson(count: np.ndarray, exposure: np.ndarray) -> Interval:
    """Garwood's exact interval."""
    from scipy.special import gammaincinv

    limits = np.nan_to_num(gammaincinv(count, 0.025)), gammaincinv(count + 1, 0.975)
    return Interval(*(quotient(part, exposure) for part in (count, *limits)))


def add_event_rates(
    result: Statistics, runs: Sequence[pd.DataFrame], events: pd.DataFrame, swaps: bool = True
) -> None:
    """Events for each bubble and second, in the steps between the frames of the `runs`."""
    steps = []
    for rows in runs:
        frames = rows.groupby("frame")["time"].agg(["first", "size"])
        step = frames["first"].diff()
        steps.append(
            pd.DataFrame({"time": frames["first"] - step / 2, "exposure": step * frames["size"].shift()})[1:]
        )
    table = pd.concat(steps)
    for event in RATES:
        named = events["event"].replace("merge", "rupture") == event
        table[event] = events["frame"][named].value_counts().reindex(table.index, fill_value=0)
    periods = table.groupby(np.arange(len(table)) * PERIODS // len(table))
    sums = periods.sum()
    result.add_columns("rates", {"time": periods["time"].mean().to_numpy()}, time="s")
    for event, name in RATES.items():
        if event == "swap" and not swaps:
            continue
        result.add(name, _poisson(table[event].sum(), table["exposure"].sum()), "1/s")
        rate = _poisson(sums[event].to_numpy(), sums["exposure"].to_numpy())
        result.add_columns("rates", {name: rate}, **{name: "1/s"})
