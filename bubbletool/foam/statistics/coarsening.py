"""How a foam coarsens: the exponent, the test for a scaling state, von Neumann's law, and events."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.intervals import Sample
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.statistics.sizes import histogram, log_bins
from bubbletool.foam.statistics.structure import MOST_SIDES, interior
from bubbletool.foam.statistics.watch import Watch, poisson_rate
from bubbletool.foam.table.fates import earlier_rows
from bubbletool.foam.table.growth import rate_constant, with_cell_areas
from bubbletool.quantity import Quantity
from bubbletool.subsets import even_subset

FEWEST_FRAMES, MOST_FRAMES = 4, 100  #: that are fitted; of more, evenly spaced ones
#: The ages at the first frame that are tried, in units of the table's span.
AGES = np.geomspace(1e-4, 100, 1500)
GROWN = 1.05  #: a diameter that has grown by a smaller factor shows no law
END_FRAMES = 3  #: so many at each end show whether it has grown, and so many are the least that show a drift
#: The drift, d ln(polydispersity) / d ln(diameter), that is too small to matter, and the range within
#: which it shows a scaling state.
NEGLIGIBLE_DRIFT, SCALING_DRIFT = 0.1, 0.5
LEAST_VARIANCE = 1e-12  #: relative; equal bubbles have none, and that has no logarithm
#: An exponent has no value if its interval spans more than a factor of `LOOSE`, as when the foam has grown
#: little, or if it is above `STEEPEST`, where the growth is exponential.
LOOSE, STEEPEST = 4.0, 5.0
FEWEST_STEPS = 3  #: that give the quartiles of dA/dt for one number of sides
RATES = {"vanish": "vanishing_rate", "rupture": "rupture_rate", "swap": "swap_rate"}
PERIODS = 12  #: in which events are counted


def _power_law(time: np.ndarray, size: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """β of size ∝ (time + age)^β for each row of `size`, at its best age; and the first row's fit."""
    weight = weight / weight.sum()
    log_time = np.log((time - time[0]) / np.ptp(time) + AGES[:, None])
    log_time -= (log_time @ weight)[:, None]
    covariance, variance = (np.log(size) * weight) @ log_time.T, log_time**2 @ weight
    best = (covariance**2 / variance).argmax(axis=1)
    exponent = covariance[np.arange(len(size)), best] / variance[best]
    return exponent, np.exp(np.log(size[0]) @ weight + exponent[0] * log_time[best[0]])


def _moments(seen: Sightings, chosen: np.ndarray) -> list[np.ndarray]:
    """Σ1, Σd and Σd² of the `chosen` frames, each as (1 + resamples, frames)."""
    column = np.full(len(seen.frames), len(chosen))  # the other frames share a last column, which is dropped
    column[chosen] = np.arange(len(chosen))
    sums = [
        seen.pooled.resampled(column[seen.by_frame.group], len(chosen) + 1, values)[:, :-1]
        for values in (1.0, seen.diameter, seen.diameter**2)
    ]
    # Where a resample has drawn no bubble of a frame, the frame stays as it was seen.
    return [np.where(sums[0] > 0, moment, moment[0]) for moment in sums]


def _exponent(found: Quantity) -> Quantity:
    value, low, high = map(float, found.parts)
    step = value * np.log(AGES[1] / AGES[0]) / 2  # what the ages' own spacing leaves open
    low, high = min(low, value - step), max(high, value + step)
    loose = high > LOOSE * low or value > STEEPEST
    return Quantity(np.nan if loose else value, low, high)


def _scaling_state(drift: Quantity) -> str:
    significant = drift.low > 0 or drift.high < 0
    if significant and abs(drift.value) > NEGLIGIBLE_DRIFT:
        return "no"
    if drift.low > -SCALING_DRIFT and drift.high < SCALING_DRIFT:
        return "yes"
    return "undecided"


def _add_scaled_sizes(result: Statistics, seen: Sightings, frames: dict[str, int]) -> None:
    """The distribution of the diameter over its mean, in each of some named frames."""
    mean = np.nan_to_num(seen.by_frame.mean(seen.diameter).value, nan=1)
    relative = seen.diameter / seen.by_frame.spread_out(mean)
    edges = log_bins([(relative, seen.pooled)])
    result.add_columns("scaling", {"relative_from": edges[:-1], "relative_to": edges[1:]})
    column = np.searchsorted(edges, relative) - 1
    for name, index in frames.items():
        rows = np.flatnonzero(seen.by_frame.group == index)
        sample = Sample.plain(len(rows)).where(seen.pooled.weight[rows])
        shares = histogram(sample, column[rows], len(edges) - 1)
        result.add_columns("scaling", {name: shares, f"{name}_time_s": seen.frames["time"].iat[index]})


def add_coarsening(result: Statistics, seen: Sightings) -> None:
    """The growth of the diameter of the mean area, and whether the distribution keeps its shape meanwhile."""
    sample = seen.pooled
    filled = np.flatnonzero(seen.by_frame.total(sample.weight))
    if len(filled) < FEWEST_FRAMES:
        return
    chosen = filled[even_subset(len(filled), MOST_FRAMES)]
    count, first, second = _moments(seen, chosen)
    time, size = seen.frames["time"].to_numpy()[chosen], np.sqrt(second / count)
    exponent, fit = _power_law(time, size, count[0])
    gain = sample.percentiles(np.log(size[:, -END_FRAMES:] / size[:, :END_FRAMES]).mean(axis=1))
    if fit[-1] < GROWN * fit[0] or not (seen.is_foam or gain.low > 0):
        return
    result.values["coarsening_exponent"] = _exponent(sample.percentiles(exponent))
    columns = {"time": time, "d20": sample.percentiles(size), "fit": fit}
    result.add_columns("coarsening", columns, time="s", d20=seen.unit, fit=seen.unit)

    half_grown = min(int(np.searchsorted(fit, np.sqrt(fit[0] * fit[-1]))), len(fit) - END_FRAMES)
    relative_variance = np.maximum(second * count / first**2 - 1, LEAST_VARIANCE)
    log_spread = np.log(relative_variance[:, half_grown:]) / 2
    log_size = np.log(fit[half_grown:]) - np.log(fit[half_grown:]).mean()
    drift = sample.percentiles(log_spread @ log_size / (log_size @ log_size))
    result.add("polydispersity_drift", drift)
    result.facts["scaling_state"] = _scaling_state(drift)
    result.facts["scaling_tested_from_s"] = float(time[half_grown])
    _add_scaled_sizes(result, seen, {"first": chosen[0], "middle": chosen[half_grown], "last": chosen[-1]})


def _growth_rates(rows: pd.DataFrame) -> pd.Series:
    """dA/dt of each step of the inner bubbles, or of all if none is inner, indexed by their sides."""
    earlier, inner = earlier_rows(rows), interior(rows)
    usable = (earlier >= 0) & (rows["area"] > 0).to_numpy()
    if inner.any():
        usable &= inner & inner[earlier]
    after = np.flatnonzero(usable)
    before, area, time = earlier[after], rows["area"].to_numpy(), rows["time"].to_numpy()
    sides = rows["sides"].to_numpy(int)[before].clip(0, MOST_SIDES)
    return pd.Series((area[after] - area[before]) / (time[after] - time[before]), sides)


def add_von_neumann(result: Statistics, runs: Sequence[pd.DataFrame], unit: str) -> None:
    """K₀, and the median and quartiles of dA/dt for each number of sides."""
    constant = rate_constant(*runs)
    if constant is None:
        return
    result.add("k0", constant, f"{unit}^2/s")
    by_sides = pd.concat(_growth_rates(with_cell_areas(rows)) for rows in runs).groupby(level=0)
    quartiles = by_sides.quantile([0.25, 0.5, 0.75]).unstack()[by_sides.size() >= FEWEST_STEPS]
    sides = quartiles.index.to_numpy()
    rates = {
        "lower_quartile_rate": quartiles[0.25].to_numpy(),
        "median_rate": quartiles[0.5].to_numpy(),
        "upper_quartile_rate": quartiles[0.75].to_numpy(),
        "von_neumann_rate": constant.value * (sides - 6.0),
    }
    result.add_columns("growth", {"sides": sides} | rates, **dict.fromkeys(rates, f"{unit}^2/s"))


def _steps(rows: pd.DataFrame) -> pd.DataFrame:
    """The middle `time` of each step between frames and its bubble-seconds, indexed by the later frame."""
    frames = rows.groupby("frame")["time"].agg(["first", "size"])
    length = frames["first"].diff()
    steps = pd.DataFrame({"time": frames["first"] - length / 2, "exposure": length * frames["size"].shift()})
    return steps.iloc[1:]


def add_event_rates(
    result: Statistics, runs: Sequence[pd.DataFrame], events: pd.DataFrame, watch: Watch, swaps: bool = True
) -> None:
    """Events for each bubble and second, in the steps between the frames of the `runs`.

    A step across frames that were left out does not count: its events would be those of the doubted frames.
    """
    steps = pd.concat(map(_steps, runs))
    steps = steps[~steps.index.isin(watch.frames[1:][watch.broken])]
    if steps.empty:
        return
    kinds = events["event"].replace("merge", "rupture")
    counts = {
        event: events["frame"][kinds == event].value_counts().reindex(steps.index, fill_value=0)
        for event in RATES
    }
    periods = steps.assign(**counts).groupby(np.arange(len(steps)) * PERIODS // len(steps))
    sums = periods.sum()
    result.add_columns("rates", {"time": periods["time"].mean().to_numpy()}, time="s")
    for event, name in RATES.items():
        if event == "swap" and not swaps:
            continue
        result.add(name, poisson_rate(sums[event].sum(), sums["exposure"].sum()), "1/s")
        rate = poisson_rate(sums[event].to_numpy(), sums["exposure"].to_numpy())
        result.add_columns("rates", {name: rate}, **{name: "1/s"})
