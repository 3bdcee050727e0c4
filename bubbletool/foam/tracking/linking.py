"""Following bubbles from frame to frame, by position and size alone."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from bubbletool.foam.tracking.detections import Detections, inverse, nearest
from bubbletool.foam.tracking.drift import CommonMotion
from bubbletool.foam.tracking.numbering import Tracks
from bubbletool.foam.tracking.own_motion import OwnMotion
from bubbletool.foam.tracking.survey import NO_LIMITS, StepLimits, repeated_frames, steady_runs
from bubbletool.foam.tracking.trains import find_train
from bubbletool.foam.tracking.unions import unions
from bubbletool.geometry.periodic import PeriodicPlane

STEADY_SHARE = 0.25  #: bubbles are followed by their own motion if this share of them is seen to run steadily
SMALL_FRAMES = 20_000  #: with no more pairs of bubbles than this, a dense assignment is the quicker
LONGEST_MEMORY = 1000  #: frames; the rest of a longer gap need not be gone through
FEW = 3  #: a film that usually has no more bubbles than this may well have frames without any


class MotionModel(Protocol):
    """Where the remembered bubbles are expected. `unseen` counts the frames that each has been missing."""

    memory: int  #: the frames for which a bubble may go unseen, unless the user says otherwise

    @property
    def expected(self) -> Detections | None:
        """The bubbles where they are expected; or None if two that are outlined as one may only overlap."""

    def gone(self, unseen: np.ndarray) -> np.ndarray:
        """Whether each bubble can no longer be found again."""

    def predict(self, new: Detections, elapsed: float, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Go on to the next frame. Gives each bubble's candidates, and their costs: a link is below 0."""

    def update(self, new: Detections, source: np.ndarray, kept: np.ndarray, unseen: np.ndarray) -> None:
        """Remember the `new` bubbles, each linked to its `source` or -1, and after them the `kept` ones."""

    def coast(self, elapsed: float, kept: np.ndarray) -> None:
        """Go on through a frame in which nothing can be linked."""


def _cheapest_links(candidates: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """For each old bubble its one of `count` new ones, or -1."""
    rows, ranks = np.nonzero(costs < 0)
    each = np.arange(len(costs))
    if len(each) * count <= SMALL_FRAMES:
        table = np.zeros((len(each), count))
        table[rows, candidates[rows, ranks]] = costs[rows, ranks]
        old, new = linear_sum_assignment(table)
        match = np.full(len(each), -1)
        match[old] = np.where(table[old, new] < 0, new, -1)
        return match
    # Each old bubble has a stand-in of its own that costs 0. A weight of 0 would be no edge.
    weights = np.concatenate([costs[rows, ranks], np.zeros(len(each))])
    weights += 1 - weights.min()
    old = np.concatenate([rows, each]).astype(np.int32)
    new = np.concatenate([candidates[rows, ranks], count + each]).astype(np.int32)
    graph = csr_array((weights, (old, new)), shape=(len(each), count + len(each)))
    match = min_weight_full_bipartite_matching(graph)[1]
    return np.where(match < count, match, -1)


class _Linker:
    """Is given each frame in turn, empty or not, and numbers its bubbles."""

    def __init__(
        self, motion: MotionModel, plane: PeriodicPlane, memory: int, limits: StepLimits, exact: bool
    ) -> None:
        self.motion, self.plane, self.memory, self.limits, self.exact = motion, plane, memory, limits, exact
        self.track, self.unseen = np.empty(0, int), np.empty(0, int)
        self.last_at = np.empty((0, 2))
        self.issued = 0
        self.merged_into: dict[int, int] = {}
        self.split_from: dict[int, int] = {}

    def _match(self, new: Detections, elapsed: float) -> np.ndarray:
        candidates, costs = self.motion.predict(new, elapsed, self.unseen)
        if self.limits != NO_LIMITS:
            steps = (new.at[candidates] - self.last_at[:, None]) / (1 + self.unseen[:, None, None])
            costs[~self.limits.allow(steps, new.radius[candidates])] = np.inf
        return _cheapest_links(candidates, costs, len(new))

    def _with_unions(
        self, old: Detections, new: Detections, match: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[int, int]]]:
        """Each new bubble's source, where the larger part goes on; and the pieces that have broken away."""
        joined = unions(self.plane, old, new, match, self.unseen == 0, self.exact)
        eligible = np.ones(len(new), bool)
        for smaller, larger in joined:
            self.merged_into[int(self.track[smaller])] = int(self.track[larger])
            eligible[match[larger]] = False
        source = inverse(match, len(new))
        pieces = unions(self.plane, new, old, source, eligible, self.exact)
        before = source[source >= 0]
        for returned in self.track[before[self.unseen[before] > 0]]:  # its film was missed, not broken
            self.merged_into.pop(int(returned), None)
        return source, pieces

    def add(self, new: Detections, elapsed: float) -> np.ndarray:
        """The tracks of the next frame's bubbles."""
        source = np.full(len(new), -1)
        pieces: list[tuple[int, int]] = []
        kept = (self.unseen < self.memory) & ~self.motion.gone(self.unseen)
        if len(self.track) and len(new):
            match = self._match(new, elapsed)
            if self.motion.expected is None:
                source = inverse(match, len(new))
            else:
                source, pieces = self._with_unions(self.motion.expected, new, match)
            kept[source[source >= 0]] = False
        if len(new):
            self.motion.update(new, source, kept, self.unseen)
        else:
            self.motion.coast(elapsed, kept)

        fresh = source < 0
        numbers = self.issued + np.cumsum(fresh)
        numbers[~fresh] = self.track[source[~fresh]]
        self.issued += int(fresh.sum())
        for piece, parent in pieces:
            self.split_from[int(numbers[piece])] = int(numbers[parent])
        self.track = np.concatenate([numbers, self.track[kept]])
        self.unseen = np.concatenate([np.zeros(len(new), int), self.unseen[kept] + 1])
        self.last_at = np.concatenate([new.at, self.last_at[kept]])
        return numbers

    def copied(self, original: Detections, track: np.ndarray, copy: Detections) -> np.ndarray:
        """The tracks of a frame that repeats the `original`, whose bubbles have these."""
        distance, candidates = nearest(self.plane.tree(original.at), copy.at, 1)
        source = _cheapest_links(candidates, distance - copy.radius[:, None], len(original))
        fresh = source < 0
        numbers = np.where(fresh, self.issued + np.cumsum(fresh), track[source])
        self.issued += int(fresh.sum())
        return numbers


def _all_frames(frame: np.ndarray) -> np.ndarray:
    """The frames of a table, and those between them that have no rows, if they are likely to be empty."""
    numbers, counts = np.unique(frame, return_counts=True)
    if len(numbers) < 2 or np.median(counts) > FEW:
        return numbers
    step = np.diff(numbers).min()
    gaps = [np.arange(start, stop, step)[: LONGEST_MEMORY + 1] for start, stop in itertools.pairwise(numbers)]
    return np.concatenate([*gaps, numbers[-1:]])


def _clock(table: pd.DataFrame, frames: np.ndarray) -> np.ndarray:
    """Each frame's time, or without times its number."""
    if "time" not in table:
        return frames.astype(float)
    times = table.groupby("frame")["time"].first()
    clock = np.interp(frames, times.index, times)
    return clock if (np.diff(clock) > 0).all() else frames.astype(float)


def follow(
    table: pd.DataFrame,
    memory: int | None = None,
    period: Sequence[float] = (0.0, 0.0),
    exact: bool = False,
    *,
    frames: Sequence[int] | None = None,
    limits: StepLimits = NO_LIMITS,
) -> Tracks:
    """Track a bubbles table that is in order of frames, with no units in its names.

    A bubble may go unseen for `memory` frames. When two merge, or one breaks up, the larger keeps the track.
    `period` is the length after which x and y repeat, or 0. `exact` bubbles are a solver's: they may have
    velocities of their own, and their gas is measured well enough to follow it into any number of pieces.
    `frames` are the numbers of all frames, empty or not.
    """
    if table.empty:
        return Tracks(np.empty(0, int))
    frame, plane, found = table["frame"].to_numpy(), PeriodicPlane(period), Detections.of(table)
    numbers = _all_frames(frame) if frames is None else np.asarray(frames)
    numbers = numbers[(numbers >= frame[0]) & (numbers <= frame[-1])]
    place = np.searchsorted(numbers, frame)
    edges = np.searchsorted(place, np.arange(len(numbers) + 1))
    spans = [slice(start, stop) for start, stop in itertools.pairwise(edges)]

    clock = _clock(table, numbers)
    interval = float(np.median(np.diff(clock))) if len(clock) > 1 else 1.0
    clock = (clock - clock[0]) / interval
    if exact and {"vx", "vy", "time"} <= set(table):
        found = dataclasses.replace(found, velocity=table[["vx", "vy"]].to_numpy(float) * interval)
    photographed = not exact and not plane.repeats.any()
    repeated = repeated_frames(found, place, len(numbers)) if photographed else np.zeros(len(numbers), bool)
    if repeated.any():
        clock = np.cumsum(~repeated) - 1.0
    distinct = [found[span] for span, again in zip(spans, repeated, strict=True) if not again]
    clock = clock[~repeated]

    motion: MotionModel = CommonMotion(plane, None)
    train = None
    if photographed:
        train = find_train(distinct, clock, limits)
        packed = found.are_packed([span for span in spans if span.stop > span.start])
        step = train.step if train else None
        runs = None if packed else steady_runs(distinct, clock, limits, step)
        if runs and runs.share >= STEADY_SHARE:
            motion = OwnMotion(runs, found.view())
        else:
            motion = CommonMotion(plane, step)
    linker = _Linker(motion, plane, motion.memory if memory is None else memory, limits, exact)

    track = np.zeros(len(table), int)
    elapsed = iter(np.diff(clock, prepend=-1.0))
    original = spans[0]
    for span, again in zip(spans, repeated, strict=True):
        if again:
            track[span] = linker.copied(found[original], track[original], found[span])
        else:
            track[span], original = linker.add(found[span], next(elapsed)), span
    rival_steps = (train.step, train.rival) if train and train.rival is not None else None
    return Tracks(track, linker.merged_into, linker.split_from, numbers[repeated].tolist(), rival_steps)


def link(table: pd.DataFrame, memory: int | None = None) -> pd.DataFrame:
    """The table with a `track` column. It needs `frame`, positions and areas, in order of frames."""
    return table.assign(track=follow(table, memory).track)
