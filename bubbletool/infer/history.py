"""What each bubble did while it was not seen: before the film, beyond the view, and between two frames."""

from collections.abc import Sequence

import numpy as np

from bubbletool.infer.film import Film
from bubbletool.infer.motion import Motion
from bubbletool.infer.outline import dot

#: A bubble that is first seen moving steadily is taken to have come this many radii.
APPROACH = 3.0
#: One that is still deforming left rest as a sphere, and its deformation grew as this power of the time.
#: Chosen on Hysing's bubble, planar and round, seen from several times.
DEFORMING = 1.5
#: That growth is measured while it moves this many radii, if the deformation is at least this many pixels.
BASE_RADII, LEAST_PIXELS = 0.3, 0.2
#: Below this share of its top speed a bubble has only just set off, whichever way it seems to go.
AT_REST = 0.1
#: One that leaves the view is followed for this many more radii.
DEPARTURE = 3.0
#: One that appears or vanishes within this many radii of an open side has crossed it.
NEAR_SIDE = 0.3


def _is_clear(motion: Motion, others: Sequence[Motion], film: Film) -> bool:
    """Whether the run-up starts no nearer to a wall or to another bubble than half of the first gap."""

    def gaps(time: float) -> np.ndarray:
        outline = motion.at(time).outline
        apart = [
            abs(each.at(time).outline.centre - outline.centre) - each.radius - motion.radius
            for each in others
        ]
        return np.append(film.margins(outline.points)[~film.open].min(axis=1), apart)

    first = gaps(motion.first)
    return bool((gaps(motion.start) >= first - np.abs(first) / 2).all())


def _run_up(motion: Motion, film: Film) -> float:
    """The seconds since a bubble left rest: the least that its speed or its shape suggests."""
    velocity = motion.drift(motion.first)
    speed = max(abs(velocity), motion.speeds(motion.first), 0.01 * motion.radius / np.ptp(film.times))
    crossing = motion.radius / speed
    acceleration = motion.drift(motion.first, 2)
    at_rest = abs(velocity) < AT_REST * motion.top_speed()
    # The run-up's mean speed is 2/3 of its last.
    rates = [
        1 / (1.5 * (APPROACH + motion.track.enters * DEPARTURE) * crossing),
        abs(acceleration) / speed if at_rest else float(dot(acceleration, velocity)) / speed**2,
    ]
    later = min(motion.first + BASE_RADII * crossing, motion.last)
    before, after = motion.deformation(motion.first), motion.deformation(later)
    if before > LEAST_PIXELS * film.pixel.max() and not motion.track.enters:
        rates.append(
            min((after / before - 1) / (later - motion.first) / DEFORMING, 1 / (BASE_RADII * crossing))
        )
    return 1 / max(rates)


def _at_open_side(motion: Motion, film: Film, time: float, neighbour: float) -> bool:
    """Whether the bubble would reach an open side by about the `neighbour` frame, which does not show it."""
    outline = motion.at(time).outline
    moved = outline.points + 2 * motion.drift(time) * (neighbour - time)
    return (
        neighbour != time and film.margins(moved)[film.open].min(initial=np.inf) < NEAR_SIDE * motion.radius
    )


def set_histories(motions: Sequence[Motion], film: Film) -> None:
    """Set when each motion starts and ends, and how long it takes to get up to speed."""
    times, opening = film.times, min(motion.first for motion in motions)
    halfway = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    for motion in motions:
        track, speed = motion.track, abs(motion.drift(motion.last))
        motion.start, motion.end = halfway[track.frames[0]], halfway[track.frames[-1] + 1]
        # A segmenter may drop a bubble as soon as it touches the picture's edge.
        before, after = times[np.clip([track.frames[0] - 1, track.frames[-1] + 1], 0, len(times) - 1)]
        track.enters |= _at_open_side(motion, film, motion.first, before)
        track.leaves |= _at_open_side(motion, film, motion.last, after)
        if track.leaves and not track.ended and speed:
            motion.end = min(motion.last + DEPARTURE * motion.radius / speed, times[-1])
    early = [
        motion
        for motion in motions
        if not motion.track.born and (motion.first == opening or motion.track.enters)
    ]
    for motion in early:
        others = [each for each in early if each is not motion and each.first == motion.first]
        for run_up in 0.75 ** np.arange(40) * _run_up(motion, film):
            motion.run_up, motion.start = run_up, motion.first - run_up
            if _is_clear(motion, others, film):
                break


def run_up_inertia(motions: Sequence[Motion], diffusivity: float) -> float:
    """The share of the fluids' inertia to use before the first frame.

    A steady creeping flow reaches out to ν / speed, much further than it spreads in the run-up. With less
    inertia it gets there. A bubble that has come less far than `APPROACH` keeps all of it.
    """
    shares = []
    for motion in (each for each in motions if each.run_up):
        speed = abs(motion.drift(motion.first))
        steady = speed * motion.run_up > APPROACH * motion.radius
        shares.append(min(1, speed**2 * motion.run_up / diffusivity) if steady else 1)
    return max(shares, default=1.0)


def affected_times(motions: Sequence[Motion], times: np.ndarray, diffusivity: float) -> dict[str, np.ndarray]:
    """For each cause, which times rest on a guess. `diffusivity` is the liquid's kinematic viscosity."""
    causes = {cause: np.zeros(len(times), bool) for cause in ("spin_up", "out_of_view", "merging", "unseen")}
    for motion in motions:
        track, frames = motion.track, np.array(motion.track.frames)
        if motion.run_up:
            # The guessed wake is forgotten once a longer one has been laid, or once it has diffused away.
            lasting = min(motion.run_up * 2, 4 * motion.radius**2 / diffusivity)
            causes["spin_up"] |= (times >= motion.first) & (times <= motion.first + lasting)
        alive = (times >= motion.start) & (times <= motion.end)
        causes["out_of_view"] |= alive & ((times < motion.first) | (times > motion.last))
        causes["out_of_view"][frames[~motion.whole]] = True
        for unusual, event, at in (
            (not motion.run_up, track.born, frames[0]),
            (not track.leaves and frames[-1] < len(times) - 1, track.ended, frames[-1]),
        ):
            causes["merging" if event else "unseen"][max(at - 2, 0) : at + 3] |= unusual
    return causes
