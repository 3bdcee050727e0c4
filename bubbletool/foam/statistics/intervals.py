"""Weighted means and quantiles with 95% intervals, in which a bubble counts once however often it is seen."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

TAIL = 0.025
FEWEST, MANY = 3, 30  #: bubbles that give an interval, and that give a ratio's bias
#: The unseen bubble's influence is the largest seen, times `UNSEEN` skewnesses but at most `MOST_UNSEEN`.
#: Chosen for the coverage of d10, d32 and d43 in uniform, gamma and lognormal samples of 10 to 2,000.
UNSEEN, MOST_UNSEEN = 4.0, 2.0
#: The bootstrap deals the bubbles into so many lots, and draws so many resamples of those.
LOTS, RESAMPLES = 400, 400


class Interval(NamedTuple):
    """A value for each group, with its limits. NaN where too few bubbles give one."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def times(self, factor: ArrayLike) -> "Interval":
        return Interval(*(part * factor for part in self))

    def within(self, low: float, high: float = np.inf) -> "Interval":
        return Interval(*(np.clip(part, low, high) for part in self))


def quotient(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return np.divide(top, np.where(np.equal(bottom, 0), np.nan, bottom))


@dataclasses.dataclass(frozen=True)
class Sample:
    """Sightings of bubbles, in groups that each get a result: the frames, say, or one group of all."""

    weight: np.ndarray  #: (rows,) 0 for a row that is left out
    group: np.ndarray  #: (rows,) from 0
    groups: int
    bubble: np.ndarray | None = None  #: (rows,) from 0, where some bubble is seen twice in a group
    repeats: float = 1.0  #: the factor on a variance for sightings that `bubble` does not tell apart

    def where(self, rows: ArrayLike) -> "Sample":
        return dataclasses.replace(self, weight=self.weight * rows)

    @cached_property
    def _counts(self) -> np.ndarray | None:
        """The rows in each group, if they are in order and none is empty, which makes sums faster."""
        counts = np.bincount(self.group, minlength=self.groups)
        return counts if counts.all() and (self.group[1:] >= self.group[:-1]).all() else None

    def total(self, values: np.ndarray) -> np.ndarray:
        if self.groups == 1:
            return values.sum(keepdims=True)
        if self._counts is None:
            return np.bincount(self.group, values, self.groups)
        return np.add.reduceat(values, self._counts.cumsum() - self._counts, dtype=float)

    def spread_out(self, values: np.ndarray) -> np.ndarray:
        """From a value for each group to one for each row."""
        if self.groups == 1:
            return values
        return values[self.group] if self._counts is None else values.repeat(self._counts)

    @cached_property
    def _units(self) -> tuple[np.ndarray, "Sample"]:
        """The independent units, a bubble in a group: that of each row, and a sample of them."""
        assert self.bubble is not None
        if self.groups == 1:
            unit, group = self.bubble, np.zeros(self.bubble.max() + 1, int)
        else:
            unit, keys = pd.factorize(self.bubble * self.groups + self.group)
            group = keys % self.groups
        return unit, Sample(np.ones(len(group)), group, self.groups)

    def _summed(self, one: np.ndarray, other: np.ndarray) -> tuple["Sample", np.ndarray, np.ndarray]:
        """The sample of the units, and two columns summed over each."""
        if self.bubble is None:
            return self, one, other
        unit, units = self._units
        return units, np.bincount(unit, one), np.bincount(unit, other)

    def around(self, value: np.ndarray, influence: np.ndarray, share: np.ndarray) -> Interval:
        """The interval of a smooth statistic, from each row's `influence` on it and `share` of its weight.

        The influences of one bubble are summed first, as in a cluster-robust variance. A sample from a long
        tail mostly lacks its largest bubbles, so on the side of its skew the limit allows for one more, as
        Fay and Feuer's does for a sum of counts, and has the first term of Cornish and Fisher's expansion.
        """
        units, influence, share = self._summed(influence, share)
        square, count = influence * influence, units.total(share > 0)
        variance = units.total(square)
        skew = np.nan_to_num(quotient(units.total(square * influence), variance**1.5))
        largest = np.zeros(self.groups)
        np.maximum.at(largest, units.group, influence * units.spread_out(np.sign(skew)))
        student = stdtrit(np.where(count >= FEWEST, count - 1, np.nan), 1 - TAIL)
        reach = []
        for lean in (np.maximum(-skew, 0), np.maximum(skew, 0)):
            unseen = np.minimum(UNSEEN * lean, MOST_UNSEEN) * largest
            reach.append(unseen + np.sqrt(variance + unseen**2) * (student + lean * (1.96**2 - 1) / 6))
        return Interval(value, value - reach[0] * self.repeats**0.5, value + reach[1] * self.repeats**0.5)

    def shares(self, by: ArrayLike = 1.0) -> np.ndarray:
        """Each row's part of its group's weight, with the weights multiplied `by` something."""
        weight = self.weight * by
        total = self.total(weight)
        return weight / self.spread_out(np.where(total > 0, total, 1))

    def mean(self, values: np.ndarray, by: ArrayLike = 1.0, unbiased: bool = False) -> Interval:
        """Of the rows whose value is known. `unbiased` takes out the first-order bias of a ratio of sums."""
        if np.isnan(values).any():
            return self.where(~np.isnan(values)).mean(np.nan_to_num(values), by, unbiased)
        share = self.shares(by)
        mean = self.total(share * values)
        influence = share * (values - self.spread_out(mean))
        found = self.around(np.where(self.total(share) > 0, mean, np.nan), influence, share)
        if not unbiased:
            return found
        units, influence, share = self._summed(influence, share)
        bias = -units.total(influence * share)
        return found._replace(value=found.value - np.where(units.total(share > 0) >= MANY, bias, 0))

    def variance(self, values: np.ndarray) -> Interval:
        return self.mean((values - self.spread_out(self.total(self.shares() * values))) ** 2).within(0)

    def relative_spread(self, values: np.ndarray) -> Interval:
        """The standard deviation over the mean."""
        share = self.shares()
        mean = self.total(share * values)
        relative = values / self.spread_out(np.where(mean > 0, mean, 1)) - 1
        square = self.total(share * relative**2)
        influence = share * (relative**2 - self.spread_out(square) * (1 + 2 * relative))
        found = self.around(np.where(self.total(share) > 0, square, np.nan), influence, share)
        return Interval(*map(np.sqrt, found.within(0)))

    def median_and_span(
        self, values: np.ndarray, order: np.ndarray, by: ArrayLike = 1.0
    ) -> tuple[Interval, Interval]:
        """The span is (q90 - q10) / q50. `order` sorts the rows by group, and then by value.

        A quantile's interval is that of the share below it, read back as sizes (Woodruff 1952).
        """
        share = self.shares(by)
        order = order[share[order] > 0]
        if not len(order):
            return (nothing := Interval(*np.full((3, self.groups), np.nan))), nothing
        places, ordered = np.cumsum(share[order]) - share[order] / 2, values[order]
        first, after = (
            np.searchsorted(self.group[order], np.arange(self.groups), s) for s in ("left", "right")
        )
        start = np.where(after > first, np.cumsum(after > first) - 1, np.nan)

        def quantile(level: float | np.ndarray) -> np.ndarray:
            place = np.clip(start + level, places.take(first, mode="clip"), places[after - 1])
            return np.where(after > first, np.interp(place, places, ordered), np.nan)

        found, influences = [], []
        for level in (0.1, 0.5, 0.9):
            below = values <= self.spread_out(quantile(level))
            seen = self.total(share * below)
            influence = share * (below - self.spread_out(seen))
            _, low, high = self.around(np.zeros(self.groups), influence, share)
            found.append(Interval(quantile(level), quantile(level - high), quantile(level - low)))
            inverse_density = np.nan_to_num(quotient(found[-1].high - found[-1].low, high - low))
            influences.append(-influence * self.spread_out(inverse_density))
        span = (found[2].value - found[0].value) / found[1].value
        influence = influences[2] - influences[0] - influences[1] * self.spread_out(np.nan_to_num(span))
        influence /= self.spread_out(np.nan_to_num(found[1].value, nan=1))
        return found[1], self.around(span, influence, share).within(0)

    @cached_property
    def _lots(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lot, and (1 + resamples, lots) how often each is drawn: first, once each."""
        random = np.random.default_rng(0)
        bubble = np.arange(len(self.weight)) if self.bubble is None else self.bubble
        used = np.flatnonzero(np.bincount(bubble, self.weight))
        lot, count = np.zeros(bubble.max() + 1, int), int(np.clip(len(used), 1, LOTS))
        lot[used] = random.permutation(len(used)) % count
        drawn = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        return lot[bubble], np.vstack([np.ones(count), drawn])

    def resampled(self, column: np.ndarray, columns: int, values: ArrayLike = 1.0) -> np.ndarray:
        """(1 + resamples, columns) weighted sums of `values` by `column`: as seen, then resampled."""
        lot, drawn = self._lots
        sums = np.bincount(lot * columns + column, self.weight * values, drawn.shape[1] * columns)
        return drawn @ sums.reshape(-1, columns)

    def percentiles(self, results: np.ndarray) -> Interval:
        """The interval of what was worked out from `resampled` sums."""
        value, again = results[0], np.where(np.isfinite(results[1:]), results[1:], results[0])
        limits = value + (np.quantile(again, [TAIL, 1 - TAIL], axis=0) - value) * np.sqrt(self.repeats)
        return Interval(value, *(limits if self._lots[1].shape[1] >= FEWEST else limits * np.nan))


def unseen_repeats(sizes: np.ndarray, frame: np.ndarray) -> float:
    """The factor by which bubbles that stay in view raise a pooled variance, where no tracks tell of them.

    Two frames that share bubbles have distributions more alike than two independent samples have. That gives
    the correlation at each lag, which is summed until it is within its own noise.
    """
    count, levels = np.bincount(frame), np.linspace(0.05, 0.95, 19)
    edges = np.unique(np.quantile(sizes[:: len(sizes) // 20_000 + 1], levels))
    bins = np.bincount(
        frame * (len(edges) + 1) + np.searchsorted(edges, sizes), None, len(count) * (len(edges) + 1)
    )
    below = bins.reshape(len(count), -1).cumsum(axis=1)[:, :-1] / count[:, None]
    overall = count @ below / count.sum()
    lags, correlations = [0], [1.0]
    for lag in np.unique(np.geomspace(1, max(len(count) - 1, 1), 40).round().astype(int))[: len(count) - 1]:
        chance = (1 / count[lag:] + 1 / count[:-lag]).sum() * (overall @ (1 - overall))
        correlation = 1 - ((below[lag:] - below[:-lag]) ** 2).sum() / chance if chance else 0.0
        noise = 1 / np.sqrt(len(count) - 1)  # of the mean of so many Cramér-von Mises distances
        if correlation < min(2 * noise, 0.85):
            break
        lags.append(lag)
        correlations.append(correlation)
    every = np.arange(1, len(count))
    return float(1 + 2 * (1 - every / len(count)) @ np.interp(every, lags, correlations, right=0))
