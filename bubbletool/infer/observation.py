"""From a fields dataset to the motions of its bubbles, refusing a film that cannot give a flow."""

import dataclasses
import logging

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import is_axisymmetric
from bubbletool.infer import axis as symmetry
from bubbletool.infer.film import Film, read_film
from bubbletool.infer.history import set_histories
from bubbletool.infer.motion import Motion
from bubbletool.infer.outline import Outline
from bubbletool.infer.settings import InferSettings
from bubbletool.infer.tracks import Track, complete, link

log = logging.getLogger(__name__)

#: Gas with a smaller radius than this many pixels, or this share of the largest bubble's, is left out.
SPECK_PIXELS, SPECK_SHARE = 2.0, 0.1
MAX_BUBBLES = 200
#: Frames are too far apart if this share of the outlines is found in no other frame, or if most shapes change
#: by this share of the radius from one frame to the next.
MAX_LONE, MAX_CHANGE = 0.2, 0.1
#: The change of volume past which the gas is plainly not incompressible.
MAX_VOLUME_CHANGE = 0.3


@dataclasses.dataclass(frozen=True)
class Observation:
    film: Film  #: about an axis, with the axis at x = 0
    motions: list[Motion]
    axis: float | None  #: in m
    stray: float | None  #: the furthest that a bubble is from the axis, in radii; None if one side was seen
    volume_change: float


def _outlines(film: Film, name: str) -> list[list[Outline]]:
    frames = []
    with progress.task("Outlines", len(film.times)) as update:
        for index in range(len(film.times)):
            frames.append(film.outlines(index))
            update(index + 1, "")
            if sum(each.radius > SPECK_PIXELS * film.pixel.max() for each in frames[-1]) > MAX_BUBBLES:
                raise InputError(
                    f"{name} has more than {MAX_BUBBLES} bubbles in a frame. Use a part of its view."
                )
    largest = max((each.radius for frame in frames for each in frame), default=0)
    least = max(SPECK_PIXELS * film.pixel.max(), SPECK_SHARE * largest)
    kept = [[each for each in frame if each.radius >= least] for frame in frames]
    if not any(kept):
        raise InputError(f"{name} has no bubble whose radius is {SPECK_PIXELS:g} cells or more.")
    if specks := sum(map(len, frames)) - sum(map(len, kept)):
        log.info("Left out %d outlines with a radius under %.2g m.", specks, least)
    return kept


def _followed(frames: list[list[Outline]], name: str) -> list[Track]:
    tracks = link(frames)
    lone = sum(len(track.frames) == 1 and track.outlines[0].seen is None for track in tracks)
    if lone > MAX_LONE * sum(each.seen is None for frame in frames for each in frame):
        raise InputError(
            f"The frames of {name} are too far apart: a bubble moves more than its radius from one to the "
            "next, so its motion is unknown. Use more frames a second."
        )
    tracks = [track for track in map(complete, tracks) if len(track.frames) > 1]
    if not tracks:
        raise InputError(
            f"{name} shows too little of any bubble. A third of one must be in view in two frames."
        )
    return tracks


def _volume_change(motions: list[Motion], about_axis: bool) -> float:
    """The range of each bubble's volume over its frames, as a share of it, averaged over the gas."""
    ranges, means = [], []
    for motion in motions:
        times = motion.times[motion.whole]
        volumes = [motion.at(time).outline.volume(about_axis) for time in times[:: 1 + len(times) // 50]]
        if volumes:
            ranges.append(np.ptp(volumes) * len(times))
            means.append(np.mean(volumes) * len(times))
    return float(sum(ranges) / sum(means)) if means else 0.0


def observe(fields: xr.Dataset, settings: InferSettings, metres: float, name: str) -> Observation:
    """`fields` are in SI, and `metres` is the size of the unit in which the axis is given."""
    about_axis = settings.about_axis or is_axisymmetric(fields)
    sides = settings.sides(about_axis)
    film, axis, stray = read_film(fields, sides, name), None, None
    if about_axis:
        given = 0.0 if is_axisymmetric(fields) else None
        given = given if settings.axis is None else settings.axis * metres
        axis = symmetry.find_axis(film) if given is None else given
        film, mirrored = symmetry.about_axis(film, axis, "right" in sides)
    frames = _outlines(film, name)
    if about_axis and not mirrored:
        stray = symmetry.stray(frames, film.times)
    motions = [
        Motion(track, film.times, film.pixel.max(), stray is not None) for track in _followed(frames, name)
    ]
    change = np.median(np.concatenate([motion.changes / motion.radius for motion in motions]))
    if change > MAX_CHANGE:
        raise InputError(
            f"The frames of {name} are too far apart: from one to the next an outline changes by "
            f"{change:.0%} of the radius, so its motion is unknown. Use more frames a second."
        )
    volume_change = _volume_change(motions, about_axis)
    if volume_change > MAX_VOLUME_CHANGE:
        raise InputError(
            f"The gas's volume changes by {volume_change:.0%}, and infer takes it to be constant. Check the "
            "outlines. A bubble that grows, boils or dissolves is outside the method"
            + ("." if about_axis else "; a real one needs --axisymmetric.")
        )
    set_histories(motions, film)
    return Observation(film, motions, axis, stray, volume_change)
