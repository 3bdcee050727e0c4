"""The step of a train: like bubbles in a row, which several steps would carry onto one another."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from bubbletool.foam.tracking.detections import Detections, lengths
from bubbletool.foam.tracking.survey import (
    NEAREST,
    STANDING,
    StepLimits,
    sampled_bubbles,
    sampled_runs,
)
from bubbletool.subsets import even_subset

MOST_PAIRS = 40  #: of frames that are looked at
MOST_VOTES, MOST_STEPS = 2000, 14  #: the displacements that propose steps, and the steps that are tried
ALIKE = 0.2  #: the log ratio of two radii that may be one bubble's
REACH = 0.25  #: a step brings a bubble onto another if within this share of their spacing
#: A step fits if it brings this share of the bubbles onto like ones, and so many at least.
FITTING, FEWEST_LINKS = 0.7, 8
#: Differences below these, in radii and in the log of a radius, tell nothing.
PLACE_NOISE, SIZE_NOISE = 0.01, 0.002
#: Sizes and places rule a step out if its misfit is this many times the best one's, and if the log of that
#: ratio is so many times 1/√links, which is about its standard error.
WORSE, SIGNIFICANT = 1.4, 5.0
AS_LIKELY = 3.0  #: a step the other way is as likely as the shortest, if it is under this many times as long


@dataclasses.dataclass(frozen=True)
class Train:
    step: np.ndarray  #: in a frame
    rival: np.ndarray | None  #: another step that is as likely


@dataclasses.dataclass(frozen=True)
class _Fit:
    step: np.ndarray
    links: int
    share: float  #: of the bubbles that it leaves in view, those that it links
    misfit: float  #: the product of the median errors of place and of size


def _moved(frame: Detections, other: Detections) -> Detections:
    """The whole bubbles of a frame, without those that stand in the same place in the other."""
    distance, near = KDTree(other.at).query(frame.at)
    jitter = STANDING * np.maximum(frame.radius, frame.radius.mean())
    stands = (distance < jitter) & (np.abs(np.log(other.radius[near] / frame.radius)) < ALIKE)
    return frame[~stands & ~frame.cut]


class _Pairs:
    """Moving bubbles from all over the film, each with the moving ones near it in the next frame."""

    def __init__(self, pairs: Sequence[tuple[Detections, Detections, float]]) -> None:
        parts, seen = [], []
        for old, new, elapsed in pairs:
            tree = KDTree(new.at)
            # Where a frame has too few, the tree gives an index past its end.
            near = tree.query(old.at, NEAREST)[1]
            exists, near = near < len(new), np.minimum(near, len(new) - 1)
            steps = (new.at[near] - old.at[:, None]) / elapsed
            growth = np.where(exists, np.abs(np.log(new.radius[near] / old.radius[:, None])), np.inf)
            spacing = tree.query(new.at[near[:, 0]], 2)[0][:, 1]
            parts.append((old.at, old.radius, steps, growth, spacing))
            seen.append(new.at)
        columns = map(np.concatenate, zip(*parts, strict=True))
        self.at, self.radius, self.steps, self.growth, self.spacing = columns
        self.low, self.high = np.concatenate(seen).min(axis=0), np.concatenate(seen).max(axis=0)

    def reach(self) -> float:
        spacing = self.spacing[np.isfinite(self.spacing)]
        radius = float(np.median(self.radius))
        return min(REACH * float(np.median(spacing)), radius) if len(spacing) else radius

    def common_steps(self) -> list[np.ndarray]:
        """The displacements that many pairs of like bubbles have."""
        votes = self.steps[self.growth < ALIKE]
        votes = votes[np.random.default_rng(0).permutation(len(votes))[:MOST_VOTES]]
        reach = self.reach()
        steps: list[np.ndarray] = []
        support = KDTree(votes).query_ball_point(votes, reach, return_length=True)
        while len(votes) and len(steps) < MOST_STEPS:
            distance = lengths(votes - votes[support.argmax()])
            steps.append(np.median(votes[distance < reach], axis=0))
            votes, support = votes[distance > 2 * reach], support[distance > 2 * reach]
        return steps

    def fit(self, step: np.ndarray) -> _Fit | None:
        """None if the step links too few to judge it by."""
        off = np.where(np.isfinite(self.growth), lengths(self.steps - step), np.inf)
        closest = np.arange(len(off)), off.argmin(axis=1)
        off, growth = off[closest], self.growth[closest]
        linked = (off < self.reach()) & (growth < ALIKE)
        target, margin = self.at + step, STANDING * self.radius[:, None]
        in_view = ((target > self.low - margin) & (target < self.high + margin)).all(axis=1)
        links = int(linked.sum())
        if links < FEWEST_LINKS:
            return None
        place_error = np.median(off[linked] / self.radius[linked]) + PLACE_NOISE
        size_error = np.median(growth[linked]) + SIZE_NOISE
        return _Fit(step, links, links / np.count_nonzero(in_view | linked), float(place_error * size_error))


def _ruled_out(fit: _Fit, better: _Fit) -> bool:
    by_chance = SIGNIFICANT / np.sqrt(min(fit.links, better.links))
    return bool(np.log(fit.misfit / better.misfit) > max(np.log(WORSE), by_chance))


def find_train(frames: Sequence[Detections], clock: np.ndarray, limits: StepLimits) -> Train | None:
    """The step of the whole film, if more than one would fit.

    The true step keeps each bubble's size, and the gaps between them, best. Where neither tells, the
    shortest is taken.
    """
    starts, sample = sampled_runs(frames, 2), []
    for index in even_subset(len(starts), MOST_PAIRS):
        start = starts[index]
        old, new = _moved(frames[start], frames[start + 1]), _moved(frames[start + 1], frames[start])
        if len(old) and len(new):
            sample.append((sampled_bubbles(old), new, clock[start + 1] - clock[start]))
    if not sample:
        return None
    pairs = _Pairs(sample)
    if np.count_nonzero((pairs.growth < ALIKE).any(axis=1)) < FEWEST_LINKS:
        return None
    fits = [fit for fit in map(pairs.fit, pairs.common_steps()) if fit]
    # Bubbles that are still forming or gathering speed count against a short step more than a long one.
    most_links = max((fit.links for fit in fits if fit.share >= FITTING), default=np.inf)
    fits = [fit for fit in fits if fit.share >= FITTING or fit.links >= most_links]
    allowed = [fit for fit in fits if limits.allow(fit.step, float(np.median(pairs.radius)))]
    if len(fits) < 2 or not allowed:
        return None
    likely = [fit.step for fit in allowed if not any(_ruled_out(fit, other) for other in allowed)]
    shortest, *others = sorted(likely, key=lengths)
    for other in others:
        within_spacing = lengths(other) < lengths(other - shortest)
        if within_spacing and lengths(other) < AS_LIKELY * lengths(shortest):
            return Train(shortest, other)
    return Train(shortest, None)
