"""The time for which a film was watched, and the rates of what happened in it."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, stdtrit

from bubbletool.foam.statistics.intervals import TAIL, quotient
from bubbletool.quantity import Quantity

log = logging.getLogger(__name__)

#: Tracks bridge frames that were left out, if those last under this share of a typical track.
BRIDGED = 0.25
#: Events are regular if the waits between them spread by under this share of their mean. Chance gives 1.
REGULAR = 0.35
FEW = 3  #: a frame with no more bubbles than this may well be next to an empty one
MOST_SKIPPED = 100_000  #: frames; a longer gap is in the numbering, as between two films


def poisson_rate(count: ArrayLike, exposure: ArrayLike) -> Quantity:
    """With the exact interval of Garwood (1936)."""
    low, high = np.nan_to_num(gammaincinv(count, TAIL)), gammaincinv(np.add(count, 1), 1 - TAIL)
    return Quantity(count, low, high).mapped(lambda part: quotient(part, exposure))


def evidently_empty(rows: pd.DataFrame, known: np.ndarray) -> np.ndarray:
    """Frames that a table skips, between the last of a few bubbles and the first of a few others.

    `known` are the frames that the table accounts for. Where a track goes on across the gap, its frames were
    not looked at.
    """
    known = np.unique(known)
    stride = np.gcd.reduce(np.diff(known))
    gaps = np.flatnonzero(np.diff(known) > stride)
    if not len(gaps) or "track" not in rows or not rows["track"].duplicated().any():
        return np.empty(0, int)
    before, after = known[gaps], known[gaps + 1]
    count = rows["frame"].value_counts()
    sparse = np.isin(before, count.index[count <= FEW]) & np.isin(after, count.index[count <= FEW])
    lives = rows.groupby("track")["frame"].agg(["min", "max"])
    begun, ended = (np.searchsorted(np.sort(lives[end]), before, "right") for end in ("min", "max"))
    empty = sparse & (begun == ended) & (after - before < MOST_SKIPPED * stride)
    found = [
        np.arange(low + stride, high, stride) for low, high in zip(before[empty], after[empty], strict=True)
    ]
    if found:
        log.info(
            "%d frames between one bubble and the next have no rows: they count as empty.",
            sum(map(len, found)),
        )
    return np.concatenate([np.empty(0, int), *found])


@dataclasses.dataclass(frozen=True)
class Watch:
    """The frames that were looked at, with or without bubbles."""

    frames: np.ndarray
    times: np.ndarray
    broken: np.ndarray  #: (steps,) whether frames were left out between one of these and the next
    blind: np.ndarray  #: (steps,) whether so many were that a bubble may have passed unseen

    @classmethod
    def of(cls, rows: pd.DataFrame, empty: Sequence[int], doubted: Sequence[int]) -> "Watch":
        """`rows` have tracks and times, in two frames or more."""
        filled = rows.drop_duplicates("frame")
        numbers, clock = filled["frame"].to_numpy(), filled["time"].to_numpy()
        frames = np.union1d(numbers, np.array(empty, int))
        beyond = frames - frames.clip(numbers[0], numbers[-1])
        times = np.interp(frames, numbers, clock) + beyond * np.ptp(clock) / np.ptp(numbers)
        broken = np.diff(np.searchsorted(np.setdiff1d(doubted, frames), frames)) > 0
        if not broken.any():
            return cls(frames, times, broken, broken)
        lives = rows.groupby("track")["time"]
        longest_bridged = BRIDGED * (lives.max() - lives.min()).median()
        return cls(frames, times, broken, broken & (np.diff(times) > longest_bridged))

    @property
    def duration(self) -> float:
        return float(np.diff(self.times)[~self.blind].sum())

    def step_at(self, times: np.ndarray) -> np.ndarray:
        """The step in which each time lies. That of a frame is the step after it."""
        return (np.searchsorted(self.times, times, "right") - 1).clip(0, len(self.times) - 2)

    def saw(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.times[0]) & (times <= self.times[-1]) & ~self.blind[self.step_at(times)]

    def unbroken(self, times: np.ndarray) -> np.ndarray:
        """For each wait between some sorted times, whether nothing can have been missed in it."""
        return np.diff(np.cumsum(self.blind)[self.step_at(times)]) == 0

    def rate(self, times: np.ndarray) -> Quantity:
        """Of events at these sorted times.

        A count is uncertain by one, which is much in a short film. So regular events that last through the
        film get the inverse of their mean wait. Events that come in bursts get a wider interval than chance.
        """
        count, waits = len(times), np.diff(times)[self.unbroken(times)]
        if len(waits) < 2 or not waits.any():
            return poisson_rate(count, self.duration)
        spread, stretches = waits.std(ddof=1) / waits.mean(), 1 + self.blind.sum()
        throughout = self.duration / waits.mean() < count + stretches * (1 + 2 * spread)
        if spread < REGULAR and throughout:
            factor = np.exp(stdtrit(len(waits) - 1, 1 - TAIL) * spread / np.sqrt(len(waits)))
            return Quantity(1.0, 1 / factor, factor).times(1 / waits.mean())
        burst = max(spread**2, 1.0)
        return poisson_rate(count / burst, self.duration / burst)
