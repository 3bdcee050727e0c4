"""What a first look at the whole film shows, before anything is linked."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy
from scipy.spatial import KDTree

from bubbletool.foam.tracking.detections import Detections, FrameTree, in_common, lengths, nearest, scatter
from bubbletool.subsets import even_subset

DIRECTIONS = {"left": (-1.0, 0.0), "right": (1.0, 0.0), "up": (0.0, -1.0), "down": (0.0, 1.0)}
JITTER = 0.25  #: the share of its radius by which a bubble may seem to go backwards

#: A frame repeats the last if its bubbles have changed by under this share of what they do in the frames
#: within `REPEAT_WINDOW` on either side, where they must change by `LEAST_CHANGE` of their radii.
REPEAT_SHARE, REPEAT_WINDOW, LEAST_CHANGE = 0.08, 3, 0.04
IN_MOTION = 0.25  #: the share of the frames that must show such a change
TURNED = 0.7  #: bubbles that go on are further from where they were, after two steps, than this share of one
REPEAT_BUBBLES = 30  #: about so many of each frame are looked at

SAMPLED_FRAMES, SAMPLED_BUBBLES = 150, 60  #: of the film, and of each of those frames
NEAREST = 16  #: the bubbles of the next frame among which one is looked for
#: Three sightings run steadily if the second step differs from the first by under these shares of the radius
#: and of the step, and the log of the radius changes by under `STEADY_SIZE` or it grows in place.
BEND_RADIUS, BEND_STEP, STEADY_SIZE = 0.25, 0.1, 0.12
#: Differences below these, in radii and in the log of a radius, are noise.
PLACE_NOISE, SIZE_NOISE = 0.02, 0.005
FEWEST_IN_DRIFT = 4  #: so many bubbles can show that all have moved together
OWN_STEP = 0.08  #: they move each in its own way if their steps scatter by this share of a radius
STANDING = 0.05  #: a bubble stands if it moves by under this share of its radius in a frame


@dataclasses.dataclass(frozen=True)
class StepLimits:
    """What the user knows of the steps."""

    direction: str | None = None  #: one of `DIRECTIONS`
    longest: float | None = None  #: in a frame

    def allow(self, steps: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
        """Whether bubbles may take these (..., 2) steps in a frame."""
        allowed = np.ones(steps.shape[:-1], bool)
        if self.direction:
            allowed &= steps @ np.array(DIRECTIONS[self.direction]) > -JITTER * radius
        if self.longest:
            allowed &= lengths(steps) <= self.longest
        return allowed


NO_LIMITS = StepLimits()


def repeated_frames(found: Detections, place: np.ndarray, count: int) -> np.ndarray:
    """Whether each of `count` frames is a copy of the one before. `place` is that of each bubble's frame."""
    per_frame = np.bincount(place, minlength=count)
    stride = per_frame[place] // REPEAT_BUBBLES + 1
    rows = np.flatnonzero(np.arange(len(found)) % stride == 0)
    tree, radius = FrameTree(found, place), found.radius[rows]

    def changes_over(frames: int) -> SeriesGroupBy:
        """By frame, how far in radii its bubbles are from those of so many frames before."""
        near, exists = (part[:, 0] for part in tree.nearest(rows, found.at[rows], 1, ahead=-frames))
        change = np.hypot(lengths(found.at[near] - found.at[rows]), found.radius[near] - radius) / radius
        return pd.Series(np.where(exists, np.minimum(change, 1.0), 1.0)).groupby(place[rows])

    changes = changes_over(1)
    # Most bubbles must move for there to be motion, and not only appear. Nearly all must stay in a copy.
    previous = np.concatenate([[0], per_frame[:-1]])
    comparable = np.minimum(per_frame, previous) >= np.maximum(per_frame, previous) / 2
    motion = changes.median().reindex(range(count)).where(comparable)
    change = changes.mean().reindex(range(count)).where(comparable)
    if np.count_nonzero(motion > LEAST_CHANGE) < max(REPEAT_WINDOW, IN_MOTION * motion.count()):
        return np.zeros(count, bool)
    before = motion.rolling(REPEAT_WINDOW, min_periods=1).max().shift(1)
    after = motion[::-1].rolling(REPEAT_WINDOW, min_periods=1).max().shift(1)[::-1]
    usual = np.fmin(before, after)
    copy = (usual > LEAST_CHANGE) & (change < REPEAT_SHARE * usual)
    # A frame in which only bubbles on the glass are left is like the last, and is no copy.
    original_at_rest = motion.where(~copy).ffill() <= LEAST_CHANGE
    copy &= ~original_at_rest
    if copy.any():
        # Bubbles that turn back between two frames are alike in both, and in the frames on either side too.
        across = changes_over(3).median().reindex(range(count)).shift(-1)
        copy &= ~(across < usual * TURNED)
    return copy.to_numpy()


def sampled_runs(frames: Sequence[Detections], length: int) -> list[int]:
    """The first of each of some runs of `length` frames that all have whole bubbles."""
    filled = np.array([not frame.cut.all() for frame in frames])
    if len(filled) < length:
        return []
    starts = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(filled, length).all(axis=1))
    return starts[even_subset(len(starts), SAMPLED_FRAMES)].tolist()


def sampled_bubbles(frame: Detections) -> Detections:
    """Some of a frame's whole bubbles."""
    whole = frame[~frame.cut]
    return whole[:: len(whole) // SAMPLED_BUBBLES + 1]


@dataclasses.dataclass(frozen=True)
class SteadyRuns:
    """Bubbles that were found in three frames in a row, going straight and keeping their size."""

    at: np.ndarray
    radius: np.ndarray
    velocity: np.ndarray  #: in a frame
    bend: np.ndarray  #: how far the third sighting lies from where the first two point
    growth: np.ndarray  #: the mean change of the log of the radius in a frame, without its sign
    share: float  #: of the bubbles that were tried

    @property
    def standing(self) -> np.ndarray:
        return lengths(self.velocity) < STANDING * self.radius


def _best_runs(
    frames: Sequence[Detections], elapsed: np.ndarray, limits: StepLimits, step: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """The runs through three frames, as rows of the columns of `SteadyRuns`, and how many were tried."""
    middle = sampled_bubbles(frames[1])
    first, last = (frame[~frame.cut] for frame in (frames[0], frames[2]))
    radius = middle.radius[:, None]
    earlier = nearest(KDTree(first.at), middle.at, NEAREST)[1]
    velocity = (middle.at[:, None] - first.at[earlier]) / elapsed[0]
    ahead, tree = middle.at[:, None] + velocity * elapsed[1], KDTree(last.at)

    def third_sightings() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        bend, later = tree.query(ahead)
        changes = np.abs(np.log(first.radius[earlier] / radius)) + np.abs(np.log(last.radius[later] / radius))
        return bend, later, changes / 2

    bend, later, growth = third_sightings()
    # A camera that shakes bends all runs alike. Bubbles that only move together are left to their drift.
    alike = np.where(bend < 2 * radius, growth, np.inf)
    rows = np.flatnonzero(alike.min(axis=1) < STEADY_SIZE)
    likest = rows, alike[rows].argmin(axis=1)
    bends, steps = last.at[later[likest]] - ahead[likest], velocity[likest]
    if len(bends) >= FEWEST_IN_DRIFT and scatter(steps) > OWN_STEP * np.median(radius):
        ahead += in_common(bends)
        bend, later, growth = third_sightings()
    speed = lengths(velocity)

    grows = (first.radius[earlier] < radius) & (radius < last.radius[later]) & (speed < JITTER * radius)
    steady = (bend < BEND_RADIUS * radius + BEND_STEP * speed) & ((growth < STEADY_SIZE) | grows)
    steady &= limits.allow(velocity, radius)
    if step is not None:
        steady &= (lengths(velocity - step) < radius) | (speed < STANDING * radius)
    # The fewer other bubbles could have fitted as well by chance, the better.
    chance = (bend / radius + PLACE_NOISE) * (growth + SIZE_NOISE) * (1 + speed / radius)
    best = np.where(steady, chance, np.inf).argmin(axis=1)
    chosen = np.arange(len(middle)), best
    runs = np.column_stack([middle.at, middle.radius, velocity[chosen], bend[chosen], growth[chosen]])
    return runs[steady[chosen]], len(middle)


def steady_runs(
    frames: Sequence[Detections], clock: np.ndarray, limits: StepLimits, step: np.ndarray | None
) -> SteadyRuns | None:
    """From a sample of the film, or None if it has none. `step` is that of a train, if there is one."""
    found = [
        _best_runs(frames[start : start + 3], np.diff(clock[start : start + 3]), limits, step)
        for start in sampled_runs(frames, 3)
    ]
    if not any(len(runs) for runs, _ in found):
        return None
    runs = np.concatenate([runs for runs, _ in found])
    tried = sum(count for _, count in found)
    return SteadyRuns(runs[:, :2], runs[:, 2], runs[:, 3:5], runs[:, 5], runs[:, 6], len(runs) / tried)
