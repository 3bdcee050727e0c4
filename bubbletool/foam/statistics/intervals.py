"""Weighted means and quantiles with 95% intervals, in which a bubble counts once however often it is seen.

Each result is a `Quantity` of arrays, with an entry for each group, and NaN where too few bubbles give one.
"""

import dataclasses
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from bubbletool.quantity import Quantity

TAIL = 0.025
NORMAL_LIMIT = float(ndtri(1 - TAIL))
FEWEST = 3  #: bubbles that give an interval
MANY = 30  #: bubbles that give the bias of a ratio
#: The unseen bubble's influence is the largest seen, times `UNSEEN` skewnesses but at most `MOST_UNSEEN`.
#: Chosen for the coverage of d10, d32 and d43 in uniform, gamma and lognormal samples of 10 to 2,000.
UNSEEN, MOST_UNSEEN = 4.0, 2.0
#: The bootstrap deals the bubbles into so many lots, and draws so many resamples of those.
LOTS, RESAMPLES = 400, 400
QUANTILE_ROWS = 20_000  #: about so many rows are enough to place the edges of bins
LAGS = 40  #: between frames, at which their correlation is found
CLEAR_CORRELATION = 0.85  #: counts however few the frames are


def quotient(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return np.divide(top, np.where(np.equal(bottom, 0), np.nan, bottom))


def thinned(values: np.ndarray, most: int = QUANTILE_ROWS) -> np.ndarray:
    """Every nth of the values, so that no more than `most` are left."""
    return values[:: len(values) // most + 1]


@dataclasses.dataclass(frozen=True)
class Sample:
    """Sightings of bubbles, in groups that each get a result: the frames, say, or one group of all."""

    weight: np.ndarray  #: (rows,) 0 for a row that is left out
    group: np.ndarray  #: (rows,) from 0
    groups: int
    bubble: np.ndarray | None = None  #: (rows,) from 0, where some bubble is seen twice in a group
    #: The factor on a variance: above 1 for sightings that `bubble` does not tell apart, below 1 for rows
    #: that each stand for several bubbles, and NaN if it is not known how many.
    repeats: float = 1.0

    @classmethod
    def plain(cls, count: int) -> "Sample":
        """One group of so many different bubbles."""
        return cls(np.ones(count), np.zeros(count, int), 1)

    def where(self, rows: ArrayLike) -> "Sample":
        return dataclasses.replace(self, weight=self.weight * rows)

    @cached_property
    def _counts(self) -> np.ndarray | None:
        """The rows in each group, if they are in order and none is empty, which makes sums faster."""
        counts = np.bincount(self.group, minlength=self.groups)
        in_order = (self.group[1:] >= self.group[:-1]).all()
        return counts if counts.all() and in_order else None

    def total(self, values: np.ndarray) -> np.ndarray:
        if self.groups == 1:
            return values.sum(keepdims=True)
        if self._counts is None:
            return np.bincount(self.group, values, self.groups)
        starts = self._counts.cumsum() - self._counts
        return np.add.reduceat(values, starts, dtype=float)

    def spread_out(self, values: np.ndarray) -> np.ndarray:
        """From a value for each group to one for each row."""
        if self.groups == 1:
            return values
        return values[self.group] if self._counts is None else values.repeat(self._counts)

    @cached_property
    def _units(self) -> tuple[np.ndarray, "Sample"]:
        """A unit is one bubble in one group, and units are independent. Each row's unit, and their sample."""
        assert self.bubble is not None
        if self.groups == 1:
            return self.bubble, Sample.plain(self.bubble.max() + 1)
        unit, keys = pd.factorize(self.bubble * self.groups + self.group)
        return unit, Sample(np.ones(len(keys)), keys % self.groups, self.groups)

    def _summed(self, one: np.ndarray, other: np.ndarray) -> tuple["Sample", np.ndarray, np.ndarray]:
        """The sample of the units, and two columns summed over each."""
        if self.bubble is None:
            return self, one, other
        unit, units = self._units
        return units, np.bincount(unit, one), np.bincount(unit, other)

    def around(self, value: np.ndarray, influence: np.ndarray, share: np.ndarray) -> Quantity:
        """The interval of a smooth statistic, from each row's `influence` on it and `share` of its weight.

        The influences of one bubble are summed first, as in a cluster-robust variance. A sample from a long
        tail mostly lacks its largest bubbles, so on the side of its skew the limit allows for one more, as
        Fay and Feuer's does for a sum of counts, and has the first term of Cornish and Fisher's expansion.
        """
        units, influence, share = self._summed(influence, share)
        count, square = units.total(share > 0), influence * influence
        variance = units.total(square)
        skew = np.nan_to_num(quotient(units.total(square * influence), variance**1.5))
        largest = np.zeros(self.groups)
        np.maximum.at(largest, units.group, influence * units.spread_out(np.sign(skew)))
        student = stdtrit(np.where(count >= FEWEST, count - 1, np.nan), 1 - TAIL)

        def reach(skew_this_way: np.ndarray) -> np.ndarray:
            lean = np.maximum(skew_this_way, 0)
            unseen = np.minimum(UNSEEN * lean, MOST_UNSEEN) * largest
            deviations = student + lean * (NORMAL_LIMIT**2 - 1) / 6
            return (unseen + deviations * np.sqrt(variance + unseen**2)) * np.sqrt(self.repeats)

        return Quantity(value, value - reach(-skew), value + reach(skew))

    def shares(self, by: ArrayLike = 1.0) -> np.ndarray:
        """Each row's part of its group's weight, with the weights multiplied `by` something."""
        weight = self.weight * by
        total = self.total(weight)
        return weight / self.spread_out(np.where(total > 0, total, 1))

    def mean(self, values: np.ndarray, by: ArrayLike = 1.0, unbiased: bool = False) -> Quantity:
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
        bias = np.where(units.total(share > 0) >= MANY, -units.total(influence * share), 0)
        return dataclasses.replace(found, value=found.value - bias)

    def variance(self, values: np.ndarray) -> Quantity:
        mean = self.total(self.shares() * values)
        return self.mean((values - self.spread_out(mean)) ** 2).within(0)

    def relative_spread(self, values: np.ndarray) -> Quantity:
        """The standard deviation over the mean."""
        share = self.shares()
        mean = self.total(share * values)
        relative = values / self.spread_out(np.where(mean > 0, mean, 1)) - 1
        square = self.total(share * relative**2)
        influence = share * (relative**2 - self.spread_out(square) * (1 + 2 * relative))
        found = self.around(np.where(self.total(share) > 0, square, np.nan), influence, share)
        return found.within(0).mapped(np.sqrt)

    def median_and_span(
        self, values: np.ndarray, order: np.ndarray, by: ArrayLike = 1.0
    ) -> tuple[Quantity, Quantity]:
        """The span is (q90 - q10) / q50. `order` sorts the rows by group, and then by value.

        A quantile's interval is that of the share below it, read back as sizes (Woodruff 1952).
        """
        share = self.shares(by)
        order = order[share[order] > 0]
        if not len(order):
            nothing = Quantity(*np.full((3, self.groups), np.nan))
            return nothing, nothing
        # Each group's shares add up to 1, so in the running sum the nth filled group lies from n to n + 1.
        places, ordered = np.cumsum(share[order]) - share[order] / 2, values[order]
        first = np.searchsorted(self.group[order], np.arange(self.groups), "left")
        after = np.searchsorted(self.group[order], np.arange(self.groups), "right")
        filled = after > first
        start = np.cumsum(filled) - 1

        def value_at(level: float | np.ndarray) -> np.ndarray:
            place = np.clip(start + level, places.take(first, mode="clip"), places[after - 1])
            return np.where(filled, np.interp(place, places, ordered), np.nan)

        def quantile(level: float) -> tuple[Quantity, np.ndarray]:
            """With each row's influence on it."""
            below = values <= self.spread_out(value_at(level))
            influence = share * (below - self.spread_out(self.total(share * below)))
            error = self.around(np.zeros(self.groups), influence, share)
            found = Quantity(value_at(level), value_at(level - error.high), value_at(level - error.low))
            inverse_density = np.nan_to_num(quotient(found.high - found.low, error.high - error.low))
            return found, -influence * self.spread_out(inverse_density)

        (small, on_small), (median, on_median), (large, on_large) = map(quantile, (0.1, 0.5, 0.9))
        span = (large.value - small.value) / median.value
        influence = on_large - on_small - on_median * self.spread_out(np.nan_to_num(span))
        influence /= self.spread_out(np.nan_to_num(median.value, nan=1))
        return median, self.around(span, influence, share).within(0)

    @cached_property
    def _lots(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lot, and (1 + resamples, lots) how often each lot is drawn. The first row is ones."""
        random = np.random.default_rng(0)
        bubble = np.arange(len(self.weight)) if self.bubble is None else self.bubble
        used = np.flatnonzero(np.bincount(bubble, self.weight))
        count = int(np.clip(len(used), 1, LOTS))
        lot = np.zeros(bubble.max() + 1, int)
        lot[used] = random.permutation(len(used)) % count
        drawn = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        return lot[bubble], np.vstack([np.ones(count), drawn])

    def resampled(self, column: np.ndarray, columns: int, values: ArrayLike = 1.0) -> np.ndarray:
        """(1 + resamples, columns) weighted sums of `values` by `column`: as seen, then resampled."""
        lot, drawn = self._lots
        sums = np.bincount(lot * columns + column, self.weight * values, drawn.shape[1] * columns)
        return drawn @ sums.reshape(-1, columns)

    def percentiles(self, results: np.ndarray) -> Quantity:
        """The interval of what was worked out from `resampled` sums."""
        value, again = results[0], results[1:]
        lots = self._lots[1].shape[1]
        if lots < FEWEST:
            return Quantity(value, value * np.nan, value * np.nan)
        limits = np.quantile(np.where(np.isfinite(again), again, value), [TAIL, 1 - TAIL], axis=0)
        low, high = value + (limits - value) * np.sqrt(self.repeats)
        return Quantity(value, low, high)


def unseen_repeats(sizes: np.ndarray, frame: np.ndarray) -> float:
    """The factor by which bubbles that stay in view raise a pooled variance, where no tracks tell of them.

    Two frames that share bubbles have distributions more alike than two independent samples have. That gives
    the correlation at each lag, which is summed until it is within its own noise.
    """
    count = np.bincount(frame)
    frames = len(count)
    edges = np.unique(np.quantile(thinned(sizes), np.linspace(0.05, 0.95, 19)))
    bins = len(edges) + 1
    in_bin = np.bincount(frame * bins + np.searchsorted(edges, sizes), minlength=frames * bins)
    below = in_bin.reshape(frames, bins).cumsum(axis=1)[:, :-1] / count[:, None]
    overall = count @ below / count.sum()
    noise = 1 / np.sqrt(frames - 1)  # of the mean of so many Cramér-von Mises distances

    lags, correlations = [0], [1.0]
    for lag in np.unique(np.geomspace(1, frames - 1, LAGS).round().astype(int)):
        distance = ((below[lag:] - below[:-lag]) ** 2).sum()
        by_chance = (1 / count[lag:] + 1 / count[:-lag]).sum() * (overall @ (1 - overall))
        correlation = 1 - distance / by_chance if by_chance else 0.0
        if correlation < min(2 * noise, CLEAR_CORRELATION):
            break
        lags.append(lag)
        correlations.append(correlation)
    every = np.arange(1, frames)
    return float(1 + 2 * (1 - every / frames) @ np.interp(every, lags, correlations, right=0))
