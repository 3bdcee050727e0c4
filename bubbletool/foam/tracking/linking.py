"""Following bubbles from frame to frame, by position and size alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from bubbletool.foam.tracking.detections import frame_spans
from bubbletool.foam.tracking.numbering import Tracks
from bubbletool.foam.tracking.unions import Bubbles, PeriodicPlane, inverse, nearest, unions

CANDIDATES = 5  #: the nearest bubbles that one may be linked to
GATE = 2.0  #: the dearest link
GOOD = 0.25  #: a link this cheap is evidence of how the foam has moved
UNSEEN_COST = 0.3  #: added for a bubble that was missing from the last frame


class _Step:
    """The bubbles that are remembered (old) and those of the next frame (new)."""

    def __init__(self, plane: PeriodicPlane, old: Bubbles, new: Bubbles) -> None:
        self.old, self.old_radius, self.new, self.new_radius = old.at, old.radius, new.at, new.radius
        self.plane, self.tree = plane, plane.tree(new.at)
        self.usual = float(np.median(new.radius)) + 1e-12
        # Bubbles far apart may move further than their own size and still be told from each other.
        spacing = np.median(nearest(self.tree, new.at[:: len(new.at) // 100 + 1], 2)[0][:, -1])
        self.slack = max(0.3 * self.usual, 0.15 * float(spacing))

    def costs(self, shift: np.ndarray, rows: slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """For each old bubble, once shifted: its candidates, and what each would cost."""
        distance, candidates = nearest(self.tree, self.old[rows] + shift, CANDIDATES)
        before, after = self.old_radius[rows, None], self.new_radius[candidates]
        larger = np.maximum(before, after)
        moved, grown = (
            distance / (0.5 * larger + self.slack),
            (after - before) / (0.2 * larger + 0.15 * self.usual),
        )
        return candidates, moved**2 + grown**2

    def _misfit(self, shift: np.ndarray) -> float:
        sample = np.s_[:: len(self.old) // 300 + 1]
        costs = self.costs(np.broadcast_to(shift, self.old.shape)[sample], sample)[1]
        return float(np.minimum(costs.min(axis=1), 1).mean())

    def drift(self) -> np.ndarray:
        """The shift of the whole foam. Pairs of large bubbles of like size vote for it."""
        still = self._misfit(np.zeros(2))
        if still < 0.1:
            return np.zeros(2)
        old, new = np.argsort(-self.old_radius)[:80], np.argsort(-self.new_radius)[:80]
        alike = np.abs(np.log((self.old_radius[old, None] + 1e-12) / (self.new_radius[new] + 1e-12))) < 0.15
        shifts = self.plane.shortest(self.new[new] - self.old[old, None])[alike]
        if not len(shifts):
            return np.zeros(2)
        votes = KDTree(shifts).query_ball_point(shifts, self.slack, return_length=True)
        options = shifts[np.argsort(-votes, kind="stable")[:12]]
        # In a crystal, a shift by a whole bubble fits as well as none: the smaller is the likelier.
        misfits = [self._misfit(shift) + 0.02 * np.log1p(np.hypot(*shift) / self.usual) for shift in options]
        return options[np.argmin(misfits)] if min(misfits) < still - 0.05 else np.zeros(2)

    def flow(self) -> np.ndarray:
        """Each old bubble's expected shift: the median of the sure links round it, which spread."""
        shift = np.broadcast_to(self.drift(), self.old.shape)
        known = 0
        around = nearest(self.plane.tree(self.old), self.old, 16)[1]
        for _ in range(50):
            candidates, costs = self.costs(shift)
            best = costs.min(axis=1)
            # A chance fit is cheap alone; a true one has cheap neighbours.
            local = np.minimum(best, 2 * GOOD)[around].mean(axis=1)
            sure = np.flatnonzero((best < GOOD) & (local <= np.quantile(local, 0.05) + GOOD / 4))
            if len(sure) <= max(1.01 * known, 3):
                break
            known = len(sure)
            moves = self.new[candidates[sure, costs[sure].argmin(axis=1)]] - self.old[sure]
            closest = nearest(self.plane.tree(self.old[sure]), self.old, 9)[1]
            shift = np.median(self.plane.shortest(moves)[closest], axis=1)
            if known > 0.97 * len(self.old):
                break
        return shift

    def expected(self, last_move: np.ndarray) -> np.ndarray:
        """The flow or, if it fits better, as for bubbles that rise each at its own speed, `last_move`."""
        flow = self.flow()
        steady = np.where(np.isnan(last_move), flow, last_move)
        return steady if self._misfit(steady) < self._misfit(flow) else flow

    def links(self, shift: np.ndarray, extra_cost: np.ndarray) -> np.ndarray:
        """For each old bubble its new one, or -1: the cheapest assignment, where no link costs `GATE`."""
        candidates, costs = self.costs(shift)
        costs += extra_cost[:, None]
        rows, ranks = np.nonzero(costs < GATE)
        each, count = np.arange(len(self.old)), len(self.new)
        places = np.concatenate([rows, each]), np.concatenate([candidates[rows, ranks], count + each])
        weights = 1 + np.concatenate(
            [costs[rows, ranks], np.full(len(each), GATE)]
        )  # a zero would be no edge
        graph = csr_array(
            (weights, tuple(np.int32(place) for place in places)), shape=(len(each), count + len(each))
        )
        match = min_weight_full_bipartite_matching(graph)[1]
        return np.where(match < count, match, -1)


def _own_moves(table: pd.DataFrame) -> np.ndarray:
    """How far each bubble's velocity takes it by the next frame."""
    frame, times = pd.factorize(table["time"].to_numpy())
    return table[["vx", "vy"]].to_numpy(float) * np.diff(times, append=np.nan)[frame, None]


def follow(
    table: pd.DataFrame, memory: int = 2, period: Sequence[float] = (0.0, 0.0), exact: bool = False
) -> Tracks:
    """Track a bubbles table that is in order of frames. A bubble may go unseen for `memory` frames.

    When two bubbles merge, or one breaks up, the larger keeps the track. `period` is the length after
    which x and y repeat, or 0. `exact` bubbles are a solver's: they may have velocities of their own, and
    their gas is measured well enough to follow it into any number of pieces, however small.
    """
    plain, plane = table, PeriodicPlane(period)
    positions, radii = plain[["x", "y"]].to_numpy(float), np.sqrt(plain["area"].to_numpy(float) / np.pi)
    gas = plain["volume" if "volume" in plain else "area"].to_numpy(float)
    ahead = (
        _own_moves(plain)
        if exact and {"vx", "vy", "time"} <= set(plain)
        else np.full(positions.shape, np.nan)
    )
    result, issued = Tracks(np.zeros(len(table), int)), 0
    old, moves = Bubbles(positions[:0], radii[:0], gas[:0]), positions[:0]
    track, unseen = np.empty(0, int), np.empty(0, int)
    for rows in frame_spans(table["frame"].to_numpy()):
        new, numbers = Bubbles(positions[rows], radii[rows], gas[rows]), result.track[rows]
        source, pieces, new_moves = np.full(len(numbers), -1), [], np.full(new.at.shape, np.nan)
        if len(track):
            step = _Step(plane, old, new)
            shift = step.expected(moves)
            match, old = step.links(shift, UNSEEN_COST * (unseen > 0)), old.moved(shift)
            joined = unions(plane, old, new, match, unseen == 0, exact)
            result.merged_into.update({int(track[small]): int(track[large]) for small, large in joined})
            source, eligible = inverse(match, len(numbers)), np.ones(len(numbers), bool)
            eligible[[match[large] for _, large in joined]] = False
            pieces = unions(plane, new, old, source, eligible, exact)
            linked, before = source >= 0, source[source >= 0]
            for returned in track[before[unseen[before] > 0]]:  # its film was missed, not broken
                result.merged_into.pop(int(returned), None)
            numbers[linked] = track[before]
            missed = plane.shortest(new.at[linked] - old.at[before]) / (1 + unseen[before, None])
            new_moves[linked] = shift[before] + missed
        fresh = np.flatnonzero(numbers == 0)
        numbers[fresh] = issued + 1 + np.arange(len(fresh))
        issued += len(fresh)
        result.split_from.update({int(numbers[small]): int(numbers[large]) for small, large in pieces})
        kept = (inverse(source, len(track)) < 0) & (unseen < memory)
        new_moves = np.where(np.isnan(ahead[rows]), new_moves, ahead[rows])
        old, moves = new.and_those(old, kept), np.concatenate([new_moves, moves[kept]])
        track = np.concatenate([numbers, track[kept]])
        unseen = np.concatenate([0 * numbers, unseen[kept] + 1])
    return result


def link(table: pd.DataFrame, memory: int = 2) -> pd.DataFrame:
    """The table with a `track` column. It needs `frame`, positions and areas, in order of frames."""
    return table.assign(track=follow(table, memory).track)
