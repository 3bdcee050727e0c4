"""What each bubble did while it was not seen: before the film, beyond the view, and between two frames."""

from collections.abc import Sequence

import numpy as np

from bubbletool.infer.film import Film
from bubbletool.infer.motion import Motion
from bubbletool.infer.outline import dot

#: A bubble that is first seen moving steadily is taken to have come this many radii through the liquid,
APPROACH = 3.0
#: at a mean speed that is this share of its last.
MEAN_SPEED = 2 / 3
#: One that is still deforming left rest as a sphere, and its deformation grew as this power of the time.
#: Chosen on Hysing's bubble, planar and round, seen from several times.
DEFORMING = 1.5
#: That growth is measured while it moves this many radii, if the deformation is at least this many pixels.
BASE_RADII, LEAST_PIXELS = 0.3, 0.2
#: Below this share of its top speed a bubble has only just set off, whichever way it seems to go.
AT_REST = 0.1
#: One that does not move at all is taken to move this many radii during the film.
CREEP = 0.01
#: A run-up that starts too near a wall or another bubble is tried again at these shares of its length.
SHORTENINGS = 0.75 ** np.arange(40)
#: One that leaves the view is followed for this many more radii.
DEPARTURE = 3.0
#: One that appears or vanishes within this many radii of an open side has crossed it.
NEAR_SIDE = 0.3
#: A merge, or a bubble that appears or vanishes, upsets this many frames on either side.
UPSET_FRAMES = 2
#: A bubble that appears or vanishes upsets nothing if its radius is under this share of the largest one's.
SMALL = 0.5


def _is_clear(motion: Motion, others: Sequence[Motion], film: Film) -> bool:
    """Whether the run-up starts no nearer to a wall or to another bubble than half of the first gap."""

    def gaps(time: float) -> np.ndarray:
        outline = motion.at(time).outline
        to_walls = film.margins(outline.points)[film.closed].min(axis=1)
        to_others = [
            abs(each.at(time).outline.centre - outline.centre) - each.radius - motion.radius
            for each in others
        ]
        return np.append(to_walls, to_others)

    first = gaps(motion.first)
    return bool((gaps(motion.start) >= first - np.abs(first) / 2).all())


def _run_up(motion: Motion, film: Film) -> float:
    """The seconds since a bubble left rest in the liquid: the least that its speed or its shape suggests."""
    slip = motion.velocity(motion.first) - motion.stream
    speed = max(abs(slip), motion.speeds(motion.first), CREEP * motion.radius / np.ptp(film.times))
    radii = APPROACH + DEPARTURE if motion.track.enters else APPROACH
    # One that a stream carries, or that grows, may hardly move through the liquid. It needs no long run-up.
    fastest = max(speed, abs(motion.velocity(motion.first)), abs(motion.at(motion.first).swelling.speed))
    rates = [MEAN_SPEED * fastest / (radii * motion.radius)]

    acceleration = motion.acceleration(motion.first)
    if abs(slip) < AT_REST * motion.top_speed():
        rates.append(abs(acceleration) / speed)
    else:
        rates.append(float(dot(acceleration, slip)) / speed**2)

    base_time = BASE_RADII * motion.radius / speed
    later = min(motion.first + base_time, motion.last)
    before, after = motion.deformation(motion.first), motion.deformation(later)
    if before > LEAST_PIXELS * film.pixel.max() and not motion.track.enters:
        deforming_rate = (after / before - 1) / (later - motion.first)
        rates.append(min(deforming_rate / DEFORMING, 1 / base_time))
    return 1 / max(rates)


def _at_open_side(motion: Motion, film: Film, time: float, neighbour: float) -> bool:
    """Whether the bubble would reach an open side by about the `neighbour` frame, which does not show it."""
    if neighbour == time:
        return False
    moved = motion.at(time).outline.points + 2 * motion.velocity(time) * (neighbour - time)
    return bool(film.margins(moved)[film.open].min(initial=np.inf) < NEAR_SIDE * motion.radius)


def set_histories(motions: Sequence[Motion], film: Film, stream: complex) -> None:
    """Set when each motion starts and ends, and how long it takes to get up to speed in that stream."""
    times = film.times
    halfway = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    for motion in motions:
        track = motion.track
        motion.stream, motion.run_up = stream, 0.0
        motion.start, motion.end = halfway[track.frames[0]], halfway[track.frames[-1] + 1]
        # A segmenter may drop a bubble as soon as it touches the picture's edge.
        before, after = times[np.clip([track.frames[0] - 1, track.frames[-1] + 1], 0, len(times) - 1)]
        track.enters |= _at_open_side(motion, film, motion.first, before)
        track.leaves |= _at_open_side(motion, film, motion.last, after)
        speed = abs(motion.velocity(motion.last))
        if track.leaves and not track.ended and speed:
            motion.end = min(motion.last + DEPARTURE * motion.radius / speed, times[-1])
    opening = min(motion.first for motion in motions)
    unborn = [motion for motion in motions if not motion.track.born]
    under_way = [motion for motion in unborn if motion.first == opening or motion.track.enters]
    for motion in under_way:
        others = [each for each in under_way if each is not motion and each.first == motion.first]
        for run_up in SHORTENINGS * _run_up(motion, film):
            motion.run_up, motion.start = run_up, motion.first - run_up
            if _is_clear(motion, others, film):
                break


def run_up_inertia(motions: Sequence[Motion], diffusivity: float) -> float:
    """The share of the fluids' inertia to use before the first frame.

    A steady creeping flow reaches out to ν / speed, much further than it spreads in the run-up. With less
    inertia it gets there. A bubble that has come less far than `APPROACH` keeps all of it.
    """
    shares = []
    for motion in motions:
        if not motion.run_up:
            continue
        speed = abs(motion.velocity(motion.first) - motion.stream)
        if speed * motion.run_up <= APPROACH * motion.radius:
            return 1.0
        shares.append(min(1.0, speed**2 * motion.run_up / diffusivity))
    return max(shares, default=1.0)


def affected_times(motions: Sequence[Motion], times: np.ndarray, diffusivity: float) -> dict[str, np.ndarray]:
    """For each cause, which times rest on a guess. `diffusivity` is the liquid's kinematic viscosity."""
    causes = {cause: np.zeros(len(times), bool) for cause in ("spin_up", "out_of_view", "merging", "unseen")}
    largest = max(motion.radius for motion in motions)

    def mark_end(frame: int, outline_radius: float, merges: bool) -> None:
        around = slice(max(frame - UPSET_FRAMES, 0), frame + UPSET_FRAMES + 1)
        if merges:
            causes["merging"][around] = True
        elif outline_radius > SMALL * largest:
            causes["unseen"][around] = True

    for motion in motions:
        track, frames = motion.track, np.array(motion.track.frames)
        if motion.run_up:
            # The guessed wake is forgotten once a longer one has been laid, or once it has diffused away.
            lasting = min(2 * motion.run_up, (2 * motion.radius) ** 2 / diffusivity)
            causes["spin_up"] |= (times >= motion.first) & (times <= motion.first + lasting)
        elif not motion.repeated[0]:
            mark_end(frames[0], track.outlines[0].radius, track.born)
        if frames[-1] < len(times) - 1 and not track.leaves and not motion.repeated[-1]:
            mark_end(frames[-1], track.outlines[-1].radius, track.ended)
        alive = (times >= motion.start) & (times <= motion.end)
        causes["out_of_view"] |= alive & ((times < motion.first) | (times > motion.last))
        causes["out_of_view"][frames[~motion.whole]] = True
    return causes
