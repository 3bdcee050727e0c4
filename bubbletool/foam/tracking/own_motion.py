"""Prediction for free bubbles, each of which has its own velocity and size.

A Kalman filter of constant velocity smooths each track. A link costs the log of the odds against it: that the
bubble is a new one, against that the track has gone on steadily or has swerved.
"""

import dataclasses

import numpy as np
from scipy.spatial import KDTree

from bubbletool.foam.tracking.detections import Detections, in_common, lengths, nearest
from bubbletool.foam.tracking.drift import GOOD, FramePair
from bubbletool.foam.tracking.survey import FEWEST_IN_DRIFT, SIZE_NOISE, STANDING, SteadyRuns
from bubbletool.geometry.periodic import PeriodicPlane

CANDIDATES = 6  #: the nearest bubbles that one may be linked to
SIZES_KEPT = 7  #: a track's size is the median of so many
#: But one whose area changes by this share in each frame, and that moves by under this share of its radius,
#: is taken to go on growing or shrinking.
TREND, IN_PLACE = 0.06, 0.25
EVENLY = 1 / 3  #: its last two changes must differ by under this share of their sum
TAIL = 4.0  #: the degrees of freedom of Student's t, which errors follow

#: A new track starts with the median velocity of so many steady runs of like size and place...
LIKE_RUNS = 15
#: ...where this change in the log of the radius counts as much as this share of the view.
LIKE_SIZE, LIKE_PLACE = 0.1, 0.25
START_ERROR = 0.1  #: of that velocity, as a share of it, beyond the scatter of those runs

#: The errors of a position and of a step, as shares of the median bend of the steady runs.
PLACE_ERROR, STEP_ERROR = 0.35, 0.7
LEAST_ERROR = 0.015  #: of a position or a step, in radii
HIDDEN_ERROR = 0.08  #: of the position and radius of a bubble that overlaps another, in radii
HIDDEN_FACTOR = 2.0  #: or this many times that of other bubbles
CUT_ERROR = 0.4  #: of one that the border cuts, in radii
MEDIAN_TO_ERROR = 1.48  #: a normal error's standard deviation, over the median of its size
SURPRISE = 16.0  #: a squared error of so many variances is a change of course, which the filter takes up

#: A swerve misses the last step by these shares of the radius and of the step, and has this chance.
SWERVE_RADIUS, SWERVE_STEP, SWERVE_SIZE, SWERVE_CHANCE = 0.3, 0.2, 0.1, 0.03
#: A radius changes by at most this factor between sightings, or that in a bubble that has just formed.
MOST_CHANGE, MOST_FIRST_GROWTH = 1.75, 3.0
#: One that has shrunk to this share of its radius may go on by any factor. A growing one shrinks no further.
VANISHING = 0.85
FURTHEST_RADII, FURTHEST_ERRORS = 1.5, 5.0  #: no link is longer than the sum of these

NEW_SHARE, NEW_ANYWAY = 0.03, 0.02  #: the new bubbles that a frame is expected to have: a share, and a number
MISS_CHANCE = 0.1  #: that a bubble is not found in a frame
RETURN_CHANCE = 0.9  #: that one that was not found is still there, for each frame
ON_COURSE = 0.08  #: no common shift is looked for while most tracks are met within this share of a radius
LASTING_SHIFT = 0.5  #: the share of such a shift that is taken for a change of speed
SETTLED = 3  #: after so many sightings a track's velocity is its own


@dataclasses.dataclass
class _State:
    """A row for each track. Errors are the same along x and y."""

    at: np.ndarray
    velocity: np.ndarray
    usual_velocity: np.ndarray  #: that of the steady runs like it
    covariance: np.ndarray  #: (tracks, 3): of the position, of it with the velocity, and of the velocity
    sizes: np.ndarray  #: (tracks, SIZES_KEPT) the last radii
    last_at: np.ndarray
    last_step: np.ndarray  #: in a frame
    last_radius: np.ndarray
    since: np.ndarray  #: the time since it was seen
    whole_sightings: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "_State":
        return _State(*(column[rows] for column in vars(self).values()))

    @property
    def median_radius(self) -> np.ndarray:
        return np.sort(self.sizes, axis=1)[:, SIZES_KEPT // 2]

    @property
    def radius(self) -> np.ndarray:
        """That which is expected: the median, unless the area has been changing steadily."""
        area = self.sizes[:, -3:] ** 2
        before, change = np.diff(area).T
        steadily = (np.abs(change - before) < EVENLY * np.abs(change + before)) | (self.whole_sightings == 2)
        in_place = lengths(self.last_step) < IN_PLACE * self.last_radius
        trend = steadily & in_place & (np.abs(change) > TREND * area[:, -1])
        ahead = np.maximum(area[:, -1] + change * self.since, area[:, -1] / MOST_CHANGE**2)
        return np.where(trend, np.sqrt(ahead), self.median_radius)


def _student(squared_error: np.ndarray, variance: np.ndarray, dimensions: int) -> np.ndarray:
    """The density of Student's t, with the height of the normal density."""
    height = (2 * np.pi * variance) ** (-dimensions / 2)
    return height * (1 + squared_error / (TAIL * variance)) ** (-(TAIL + dimensions) / 2)


class OwnMotion:
    """Expects each bubble to keep its velocity and size. `view` is the (2, 2) corners of what is seen."""

    memory = 15
    expected = None  # whether two have merged is told later, from their whole tracks

    def __init__(self, runs: SteadyRuns, view: np.ndarray) -> None:
        self.view = view
        self.extent = np.ptp(view, axis=0)
        # What is stuck to the glass says nothing of how the others move.
        moving = ~runs.standing if np.count_nonzero(~runs.standing) >= LIKE_RUNS else slice(None)
        self.velocities = runs.velocity[moving]
        self.like_runs = KDTree(self._likeness(runs.at[moving], runs.radius[moving]))
        self.standing_share = float(runs.standing.mean())
        self.bend = float(np.median(runs.bend[moving]))
        self.size_error = max(MEDIAN_TO_ERROR * float(np.median(runs.growth[moving])), SIZE_NOISE)
        self.hidden_error = max(HIDDEN_ERROR, HIDDEN_FACTOR * self.size_error)
        self.usual_radius = float(np.median(runs.radius))
        self.state = self._started(Detections.discs(np.empty((0, 2)), np.empty(0)), np.zeros(2))

    def _likeness(self, at: np.ndarray, radius: np.ndarray) -> np.ndarray:
        return np.column_stack([at / (LIKE_PLACE * self.extent), np.log(radius) / LIKE_SIZE])

    def _started(self, new: Detections, surge: np.ndarray) -> _State:
        radius = np.where(new.cut, np.maximum(new.radius, self.usual_radius), new.radius)
        alike = self.velocities[nearest(self.like_runs, self._likeness(new.at, radius), LIKE_RUNS)[1]]
        middle = alike.shape[1] // 2
        velocity = np.sort(alike, axis=1)[:, middle]
        scatter = np.sort(lengths(alike - velocity[:, None]), axis=1)[:, middle]
        share = np.where(new.cut, 2 * START_ERROR, START_ERROR)
        velocity_variance = scatter**2 + (share * lengths(velocity)) ** 2 + self._step_variance(radius)
        place_variance = self._place_variance(radius, new.hidden, new.cut)
        return _State(
            at=new.at.copy(),
            velocity=velocity + surge,
            usual_velocity=velocity,
            covariance=np.column_stack([place_variance, np.zeros(len(new)), velocity_variance]),
            sizes=np.repeat(new.radius[:, None], SIZES_KEPT, axis=1),
            last_at=new.at.copy(),
            last_step=np.zeros_like(velocity),
            last_radius=new.radius.copy(),
            since=np.zeros(len(new)),
            whole_sightings=np.where(new.cut, 0, 1),
        )

    @staticmethod
    def _surge(state: _State) -> np.ndarray:
        """By how much the moving bubbles are now faster than is usual in the film."""
        moving = lengths(state.velocity) > STANDING * state.last_radius
        faster = (state.velocity - state.usual_velocity)[moving & (state.whole_sightings >= SETTLED)]
        if len(faster) < SETTLED:
            return np.zeros(2)
        return in_common(faster)

    def _step_variance(self, radius: np.ndarray) -> np.ndarray:
        return (STEP_ERROR * self.bend) ** 2 + (LEAST_ERROR * radius) ** 2

    def _place_variance(self, radius: np.ndarray, hidden: np.ndarray, cut: np.ndarray) -> np.ndarray:
        share = np.select([cut, hidden], [CUT_ERROR, self.hidden_error], LEAST_ERROR)
        return (PLACE_ERROR * self.bend) ** 2 + (share * radius) ** 2

    def _advance(self, elapsed: float) -> None:
        state = self.state
        state.at = state.at + state.velocity * elapsed
        state.since = state.since + elapsed
        place, both, velocity = state.covariance.T
        added = self._step_variance(state.last_radius) * elapsed
        state.covariance = np.column_stack(
            [
                place + 2 * both * elapsed + (velocity + added / 3) * elapsed**2,
                both + (velocity + added / 2) * elapsed,
                velocity + added,
            ]
        )

    def _follow_drift(self, new: Detections, tree: KDTree, elapsed: float, unseen: np.ndarray) -> None:
        """Move every track by what the settled ones have in common: the camera shakes, or a pump pulses."""
        state = self.state
        settled = (unseen == 0) & (state.whole_sightings > 1)
        if settled.sum() < FEWEST_IN_DRIFT or len(new) < FEWEST_IN_DRIFT:
            return
        on_course = tree.query(state.at[settled])[0] < ON_COURSE * state.last_radius[settled]
        if on_course.mean() > 1 / 2:
            return
        pair = FramePair(PeriodicPlane(), Detections.discs(state.at[settled], state.radius[settled]), new)
        drift = np.zeros(2)
        candidates, costs = pair.costs(drift)
        if np.mean(costs.min(axis=1) < GOOD) < 1 / 2:
            drift = pair.drift(drift)
            candidates, costs = pair.costs(drift)
        sure = np.flatnonzero(costs.min(axis=1) < 2 * GOOD)
        if len(sure) < max(FEWEST_IN_DRIFT, len(costs) / 2):
            return
        misses = new.at[candidates[sure, costs[sure].argmin(axis=1)]] - pair.old.at[sure]
        shift = in_common(misses)
        state.at = state.at + shift
        state.velocity = state.velocity + LASTING_SHIFT * shift / elapsed

    def _errors(self, state: _State, seen: Detections) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each (track, candidate) sighting's position, and whether its size is unsure."""
        radius = state.radius[:, None]
        entering = state.whole_sightings[:, None] == 0
        variance = self._place_variance(np.maximum(radius, seen.radius), seen.hidden, seen.cut | entering)
        # An outline that is too large or too small, as round two bubbles, has its centre off by as much.
        return variance + (seen.radius - radius) ** 2, seen.cut | entering

    def _sizes_fit(self, seen: Detections) -> np.ndarray:
        """Whether each track's candidates have sizes that it could have reached."""
        state = self.state
        sightings = state.whole_sightings[:, None]
        growth = seen.radius / state.radius[:, None]
        last_growth = seen.radius / state.last_radius[:, None]
        most_growth = np.where(sightings <= 1, MOST_FIRST_GROWTH, MOST_CHANGE)
        not_too_large = (np.minimum(growth, last_growth) < most_growth) | (sightings == 0)
        # The median size of a bubble that has just grown is out of date. That of an old one outlives a slip.
        kept_size = np.where(sightings > 2 * SIZES_KEPT, np.maximum(growth, last_growth), last_growth)
        vanishing = (state.last_radius < VANISHING * state.median_radius)[:, None]
        growing = (state.radius > np.maximum(state.last_radius, state.median_radius))[:, None]
        least = np.where(growing, VANISHING, 1 / MOST_CHANGE)
        return not_too_large & ((kept_size > least) | seen.cut | vanishing)

    def _densities(self, seen: Detections) -> np.ndarray:
        """How likely each track is to be seen at the place and with the size of each of its candidates."""
        state = self.state
        radius, since = state.radius[:, None], state.since[:, None]
        place_variance, partial = self._errors(state, seen)
        place_variance += state.covariance[:, :1]
        miss = lengths(seen.at - state.at[:, None])
        growth = np.log(seen.radius / radius)
        last_growth = np.log(seen.radius / state.last_radius[:, None])

        # A cut bubble may be any smaller than it is whole, but no larger.
        entering = state.whole_sightings[:, None] == 0
        unexplained = np.where(seen.cut, np.maximum(growth, 0), growth)
        unexplained = np.where(entering, np.minimum(last_growth, 0), unexplained)
        size_variance = self.size_error**2 + np.where(
            seen.hidden | (np.rint(since) > 1), self.hidden_error**2, 0
        )
        size_density = _student(unexplained**2, size_variance, 1)
        size_density = np.where(partial, size_density * np.sqrt(size_variance) / CUT_ERROR, size_density)
        steady = _student(miss**2, place_variance, 2) * size_density

        swerve_miss = lengths(seen.at - (state.last_at + state.last_step * since)[:, None])
        swerve = SWERVE_RADIUS * radius + SWERVE_STEP * lengths(state.last_step)[:, None] * since
        swerved = _student(swerve_miss**2, swerve**2, 2) * _student(last_growth**2, np.square(SWERVE_SIZE), 1)
        # The last step of a new track is none, so that it is tried as one that stands.
        young = state.whole_sightings[:, None] <= 1
        chance = SWERVE_CHANCE + np.where(young, self.standing_share, 0)

        reach = FURTHEST_RADII * np.maximum(radius, seen.radius) + FURTHEST_ERRORS * np.sqrt(
            state.covariance[:, :1]
        )
        return np.where(
            self._sizes_fit(seen) & (np.minimum(miss, swerve_miss) < reach), steady + chance * swerved, 0.0
        )

    def predict(self, new: Detections, elapsed: float, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._advance(elapsed)
        state, tree = self.state, KDTree(new.at)
        self._follow_drift(new, tree, elapsed, unseen)
        candidates = nearest(tree, state.at, CANDIDATES)[1]
        # What stands still may be far from where a new track is expected to go.
        where_it_was = tree.query(state.last_at)[1]
        missing = (candidates != where_it_was[:, None]).all(axis=1)
        candidates[missing, -1] = where_it_was[missing]

        newcomers = (NEW_SHARE * len(new) + NEW_ANYWAY) / self.extent.max() ** 2
        prior_odds = np.where(unseen > 0, RETURN_CHANCE**unseen, 1 / MISS_CHANCE)[:, None]
        with np.errstate(divide="ignore"):
            return candidates, -np.log(prior_odds * self._densities(new[candidates]) / newcomers)

    def gone(self, unseen: np.ndarray) -> np.ndarray:
        """Whether each track that has not been found is expected beyond the view."""
        state = self.state
        outside = ((state.at < self.view[0]) | (state.at > self.view[1])).any(axis=1)
        return outside & (unseen > 0)

    def coast(self, elapsed: float, kept: np.ndarray) -> None:
        self._advance(elapsed)
        self.state = self.state[kept]

    def _corrected(self, state: _State, seen: Detections) -> _State:
        """The tracks of `state` after a sighting each."""
        as_candidates = seen[np.arange(len(seen))[:, None]]
        noise = self._errors(state, as_candidates)[0][:, 0]
        miss = seen.at - state.at
        place, both, velocity = state.covariance.T
        # A surprise is put down to a change of velocity since the last sighting.
        excess = np.maximum(lengths(miss) ** 2 - SURPRISE * (place + noise), 0)
        place, both, velocity = (
            place + excess,
            both + excess / state.since,
            velocity + excess / state.since**2,
        )
        place_gain, velocity_gain = place / (place + noise), both / (place + noise)

        sizes = np.column_stack([state.sizes[:, 1:], seen.radius])
        entering = state.whole_sightings == 0
        sizes = np.where(seen.cut[:, None], state.sizes, sizes)
        sizes = np.where(entering[:, None], seen.radius[:, None], sizes)
        return _State(
            at=state.at + place_gain[:, None] * miss,
            velocity=state.velocity + velocity_gain[:, None] * miss,
            usual_velocity=state.usual_velocity,
            covariance=np.column_stack(
                [place * (1 - place_gain), both * (1 - place_gain), velocity - both * velocity_gain]
            ),
            sizes=sizes,
            last_at=seen.at,
            last_step=(seen.at - state.last_at) / state.since[:, None],
            last_radius=seen.radius,
            since=np.zeros(len(seen)),
            whole_sightings=state.whole_sightings + ~seen.cut,
        )

    def update(self, new: Detections, source: np.ndarray, kept: np.ndarray, unseen: np.ndarray) -> None:
        linked = source >= 0
        parts = [self._corrected(self.state[source[linked]], new[linked])]
        if not linked.all():
            parts.append(self._started(new[~linked], self._surge(parts[0])))
        parts.append(self.state[kept])
        # The linked ones have come before the others, and go back into the order of `new`.
        order = np.argsort(np.argsort(~linked, kind="stable"))
        order = np.concatenate([order, len(new) + np.arange(np.count_nonzero(kept))])
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        self.state = _State(*(np.concatenate(column)[order] for column in columns))
