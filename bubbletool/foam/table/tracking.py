"""Following bubbles from frame to frame, by position and size alone."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from bubbletool.foam.table.columns import frame_rows, without_units

CANDIDATES = 5  #: the nearest bubbles that one may be linked to
GATE = 2.0  #: the dearest link
GOOD = 0.25  #: a link this cheap is evidence of how the foam has moved
UNSEEN_COST = 0.3  #: added for a bubble that was missing from the last frame


@dataclasses.dataclass(frozen=True)
class Tracks:
    track: np.ndarray  #: for each row, from 1
    merged_into: dict[int, int]  #: for a track that ends in a rupture, the track that goes on


def _nearest(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    return tree.query(points, list(range(1, min(count, tree.n) + 1)))


class _Step:
    """The bubbles that are remembered (old) and those of the next frame (new)."""

    def __init__(
        self, old: np.ndarray, old_radius: np.ndarray, new: np.ndarray, new_radius: np.ndarray
    ) -> None:
        self.old, self.old_radius, self.new, self.new_radius = old, old_radius, new, new_radius
        self.tree = KDTree(new)
        self.usual = float(np.median(new_radius)) + 1e-12
        # Bubbles far apart may move further than their own size and still be told from each other.
        spacing = np.median(_nearest(self.tree, new[:: len(new) // 100 + 1], 2)[0][:, -1])
        self.slack = max(0.3 * self.usual, 0.15 * float(spacing))

    def costs(self, shift: np.ndarray, rows: slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """For each old bubble, once shifted: its candidates, and what each would cost."""
        distance, candidates = _nearest(self.tree, self.old[rows] + shift, CANDIDATES)
        before, after = self.old_radius[rows, None], self.new_radius[candidates]
        larger = np.maximum(before, after)
        moved, grown = (
            distance / (0.5 * larger + self.slack),
            (after - before) / (0.2 * larger + 0.15 * self.usual),
        )
        return candidates, moved**2 + grown**2

    def _misfit(self, drift: np.ndarray) -> float:
        sample = np.s_[:: len(self.old) // 300 + 1]
        return float(np.minimum(self.costs(drift, sample)[1].min(axis=1), 1).mean())

    def drift(self) -> np.ndarray:
        """The shift of the whole foam. Pairs of large bubbles of like size vote for it."""
        still = self._misfit(np.zeros(2))
        if still < 0.1:
            return np.zeros(2)
        old, new = np.argsort(-self.old_radius)[:80], np.argsort(-self.new_radius)[:80]
        alike = np.abs(np.log((self.old_radius[old, None] + 1e-12) / (self.new_radius[new] + 1e-12))) < 0.15
        shifts = (self.new[new] - self.old[old, None])[alike]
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
        around = _nearest(KDTree(self.old), self.old, 16)[1]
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
            shift = np.median(moves[_nearest(KDTree(self.old[sure]), self.old, 9)[1]], axis=1)
            if known > 0.97 * len(self.old):
                break
        return shift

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

    def mergers(self, shift: np.ndarray, match: np.ndarray, present: np.ndarray) -> list[tuple[int, int]]:
        """(smaller, larger) old bubbles whose summed area and common centroid are a new bubble's.

        Links the larger to it in `match`. Only those `present` in the last frame take part.
        """
        at, area = self.old + shift, self.old_radius**2
        lost = np.flatnonzero((match < 0) & present & (self.old_radius > 0.3 * self.usual))
        if not len(lost):
            return []
        owner = np.full(len(self.new), -1)
        owner[match[match >= 0]] = np.flatnonzero(match >= 0)
        near_old, near_new = _nearest(KDTree(at), at[lost], 12)[1], _nearest(self.tree, at[lost], 8)[1]
        found, used = [], np.zeros(len(at), bool)
        for one, partners, merged in zip(lost, near_old, near_new, strict=True):
            partners = partners[(partners != one) & present[partners] & ~used[partners]][:, None]
            total, least = area[one] + area[partners], np.minimum(area[one], area[partners])
            centre = (area[one] * at[one] + area[partners, None] * at[partners]) / total[..., None]
            off = np.linalg.norm(centre - self.new[merged], axis=2) / (0.3 * self.new_radius[merged] + 1e-12)
            misfit = np.maximum(np.abs(self.new_radius[merged] ** 2 - total) / (0.35 * least + 1e-24), off)
            free = (owner[merged] == partners) | ((owner[merged] < 0) & (match[partners] < 0))
            misfit[~free | (least < 0.04 * total)] = np.inf
            if not used[one] and misfit.size and misfit.min() < 1:
                row, column = np.unravel_index(misfit.argmin(), misfit.shape)
                smaller, larger = sorted((one, partners[row, 0]), key=lambda bubble: area[bubble])
                match[smaller], match[larger], owner[merged[column]] = -1, merged[column], larger
                used[[smaller, larger]] = True
                found.append((int(smaller), int(larger)))
        return found


def follow(table: pd.DataFrame, memory: int = 2) -> Tracks:
    """Track a bubbles table that is in order of frames. A bubble may go unseen for `memory` frames.

    When two bubbles merge, the larger keeps its track.
    """
    plain = without_units(table)
    positions, radii = plain[["x", "y"]].to_numpy(float), np.sqrt(plain["area"].to_numpy(float) / np.pi)
    result, merged_into, issued = np.zeros(len(table), int), {}, 0
    old, old_radius, track, unseen = np.empty((0, 2)), np.empty(0), np.empty(0, int), np.empty(0, int)
    for rows in frame_rows(table) if len(table) else ():
        new, new_radius, numbers = positions[rows], radii[rows], result[rows]
        match = np.empty(0, int)
        if len(old):
            step = _Step(old, old_radius, new, new_radius)
            shift = step.flow()
            match = step.links(shift, UNSEEN_COST * (unseen > 0))
            for smaller, larger in step.mergers(shift, match, unseen == 0):
                merged_into[int(track[smaller])] = int(track[larger])
            for returned in track[(match >= 0) & (unseen > 0)]:  # its film was missed, not broken
                merged_into.pop(int(returned), None)
            numbers[match[match >= 0]] = track[match >= 0]
            old = old + shift
        fresh = np.flatnonzero(numbers == 0)
        numbers[fresh] = issued + 1 + np.arange(len(fresh))
        issued += len(fresh)
        kept = (match < 0) & (unseen < memory)
        old, old_radius = np.concatenate([new, old[kept]]), np.concatenate([new_radius, old_radius[kept]])
        track, unseen = (
            np.concatenate([numbers, track[kept]]),
            np.concatenate([0 * numbers, unseen[kept] + 1]),
        )
    return Tracks(result, merged_into)


def link(table: pd.DataFrame, memory: int = 2) -> pd.DataFrame:
    """The table with a `track` column. It needs `frame`, positions and areas, in order of frames."""
    return table.assign(track=follow(table, memory).track)
