"""Prediction for a foam, whose bubbles go where their neighbours go."""

import numpy as np
from scipy.spatial import KDTree

from bubbletool.foam.tracking.detections import Detections, lengths, nearest
from bubbletool.geometry.periodic import PeriodicPlane

CANDIDATES = 5  #: the nearest bubbles that one may be linked to
#: A link costs the squares of its distance and of its change of radius, each over a sum of these shares of
#: the bubble's own radius and of the usual one.
OWN_MOVE, USUAL_MOVE = 0.5, 0.3
OWN_GROWTH, USUAL_GROWTH = 0.2, 0.15
SPACING_MOVE = 0.15  #: bubbles far apart may move by this share of their spacing, and still be told apart
GATE = 2.0  #: the dearest link
GOOD = 0.25  #: a link this cheap is evidence of how the foam has moved
UNSEEN_COST = 0.3  #: added for a bubble that was missing from the last frame

SAMPLE, SPACING_SAMPLE = 300, 100  #: the bubbles on which a shift is tried, and the spacing is measured
FITS = 0.1  #: with a smaller misfit, no drift is looked for
VOTERS, ALIKE, SHORTLIST = 80, 0.15, 12  #: the largest bubbles; the log ratio of their radii; shifts tried
#: A drift must lessen the misfit by this much, and by this much more for each e-fold of its length.
BETTER, LONGER = 0.05, 0.02
PATCH, SOURCES = 16, 9  #: the bubbles that make a link sure, and the sure links that give a bubble's shift
BEST_PATCHES = 0.05  #: the share of the patches from which sure links spread
MOST_ROUNDS, LEAST_GAIN, NEARLY_ALL = 50, 1.01, 0.97  #: the spreading stops at any of these
FEWEST_SURE = 4


class FramePair:
    """The bubbles that are remembered (old) and those of the next frame (new)."""

    def __init__(self, plane: PeriodicPlane, old: Detections, new: Detections) -> None:
        self.plane, self.old, self.new = plane, old, new
        self.tree = plane.tree(new.at)
        self.usual = float(np.median(new.radius))
        some = new.at[:: len(new) // SPACING_SAMPLE + 1]
        spacing = float(np.median(nearest(self.tree, some, 2)[0][:, -1]))
        self.slack = max(USUAL_MOVE * self.usual, SPACING_MOVE * spacing)

    def costs(self, shift: np.ndarray, rows: slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """For each old bubble, once shifted: its candidates, and what each would cost."""
        distance, candidates = nearest(self.tree, (self.old.at + shift)[rows], CANDIDATES)
        before, after = self.old.radius[rows, None], self.new.radius[candidates]
        larger = np.maximum(before, after)
        moved = distance / (OWN_MOVE * larger + self.slack)
        grown = (after - before) / (OWN_GROWTH * larger + USUAL_GROWTH * self.usual)
        return candidates, moved**2 + grown**2

    def misfit(self, shift: np.ndarray) -> float:
        """From 0 where the shift brings each bubble onto one like it, to 1 where it brings none."""
        costs = self.costs(shift, np.s_[:: len(self.old) // SAMPLE + 1])[1]
        return float(np.minimum(costs.min(axis=1), 1).mean())

    def drift(self, guess: np.ndarray) -> np.ndarray:
        """The shift of all bubbles together. Large bubbles of like size vote, unless `guess` fits."""
        guess_misfit = self.misfit(guess)
        if guess_misfit < FITS:
            return guess
        old, new = (side[np.argsort(-side.radius)[:VOTERS]] for side in (self.old, self.new))
        alike = np.abs(np.log(old.radius[:, None] / new.radius)) < ALIKE
        shifts = self.plane.shortest(new.at - old.at[:, None])[alike]
        if not len(shifts):
            return guess
        votes = KDTree(shifts).query_ball_point(shifts, self.slack, return_length=True)
        options = shifts[np.argsort(-votes, kind="stable")[:SHORTLIST]]
        # In a crystal, a shift by a whole bubble fits as well as none: the smaller is the likelier.
        misfits = np.array([self.misfit(shift) for shift in options])
        misfits += LONGER * np.log1p(lengths(options - guess) / self.usual)
        return options[misfits.argmin()] if misfits.min() < guess_misfit - BETTER else guess

    def flow(self, drift: np.ndarray) -> np.ndarray:
        """Each old bubble's expected shift: the median of the sure links round it, which spread."""
        shift = np.broadcast_to(drift, self.old.at.shape)
        patches = nearest(self.plane.tree(self.old.at), self.old.at, PATCH)[1]
        known = 0
        for _ in range(MOST_ROUNDS):
            candidates, costs = self.costs(shift)
            best = costs.min(axis=1)
            # A chance fit is cheap alone; a true one has cheap neighbours.
            local = np.minimum(best, 2 * GOOD)[patches].mean(axis=1)
            sure = np.flatnonzero((best < GOOD) & (local <= np.quantile(local, BEST_PATCHES) + GOOD / 4))
            if len(sure) < FEWEST_SURE or len(sure) <= LEAST_GAIN * known:
                break
            known = len(sure)
            moves = self.new.at[candidates[sure, costs[sure].argmin(axis=1)]] - self.old.at[sure]
            sources = nearest(self.plane.tree(self.old.at[sure]), self.old.at, SOURCES)[1]
            shift = np.median(self.plane.shortest(moves)[sources], axis=1)
            if known > NEARLY_ALL * len(self.old):
                break
        return shift


class CommonMotion:
    """Expects each bubble to move with the flow of those round it or, if that fits better, as it last did.

    `step` is the drift in a unit of time, where the whole film has shown it.
    """

    memory = 2

    def __init__(self, plane: PeriodicPlane, step: np.ndarray | None) -> None:
        self.plane = plane
        self.step = np.zeros(2) if step is None else step
        self.expected = Detections.discs(np.empty((0, 2)), np.empty(0))
        self.velocity = np.empty((0, 2))  #: NaN where it is not known
        self.shift, self.elapsed = np.empty((0, 2)), 1.0  #: of the last prediction

    def predict(self, new: Detections, elapsed: float, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pair = FramePair(self.plane, self.expected, new)
        drift = self.step * elapsed
        failed = len(new) < FEWEST_SURE and len(self.expected) >= PATCH
        if not failed:  # such a frame says nothing of where the foam has gone
            drift = pair.drift(drift)
        flow = pair.flow(drift)
        steady = np.where(np.isnan(self.velocity), flow, self.velocity * elapsed)
        self.shift = steady if pair.misfit(steady) < pair.misfit(flow) else flow
        self.elapsed = elapsed
        self.expected = self.expected.moved(self.shift)
        candidates, costs = pair.costs(self.shift)
        return candidates, costs + UNSEEN_COST * (unseen[:, None] > 0) - GATE

    def gone(self, unseen: np.ndarray) -> np.ndarray:
        return np.zeros(len(unseen), bool)

    def coast(self, elapsed: float, kept: np.ndarray) -> None:
        self.expected = self.expected.moved(np.nan_to_num(self.velocity) * elapsed)[kept]
        self.velocity = self.velocity[kept]

    def update(self, new: Detections, source: np.ndarray, kept: np.ndarray, unseen: np.ndarray) -> None:
        linked, before = source >= 0, source[source >= 0]
        velocity = np.full(new.at.shape, np.nan)
        if linked.any():
            missed = self.plane.shortest(new.at[linked] - self.expected.at[before])
            velocity[linked] = (self.shift[before] + missed / (1 + unseen[before, None])) / self.elapsed
        velocity = np.where(np.isnan(new.velocity), velocity, new.velocity)
        self.expected = new + self.expected[kept]
        self.velocity = np.concatenate([velocity, self.velocity[kept]])
