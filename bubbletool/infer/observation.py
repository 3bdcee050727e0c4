"""From a fields dataset to the motions of its bubbles, refusing a film that cannot give a flow."""

import dataclasses
import logging

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import is_axisymmetric
from bubbletool.infer import axis as symmetry
from bubbletool.infer.film import Film, metres_in_unit, read_film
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


@dataclasses.dataclass(frozen=True)
class Observation:
    film: Film
    motions: list[Motion]
    axis: float | None  #: in m
    stray: float | None  #: the furthest that a bubble is from the axis, in radii; None if one side was seen

    @property
    def volume_change(self) -> float:
        """The range of each bubble's volume over its frames, as a share of it, averaged over the gas."""
        volumes = [motion.growth.volumes for motion in self.motions if motion.growth]
        if not volumes:
            return 0.0
        return float(sum(np.ptp(each) * len(each) for each in volumes) / np.concatenate(volumes).sum())

    @property
    def relative_noise(self) -> float:
        """How far an outline usually is from the smoothed one, as a share of the radius."""
        misfits = np.concatenate([motion.misfit for motion in self.motions])
        return float(np.median(misfits) / max(motion.radius for motion in self.motions))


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
    specks = sum(map(len, frames)) - sum(map(len, kept))
    if specks:
        log.info("Left out %d outlines with a radius under %.2g m.", specks, least)
    return kept


def _followed(frames: list[list[Outline]], name: str) -> list[Track]:
    tracks = link(frames)
    lone = sum(len(track.frames) == 1 and track.outlines[0].whole for track in tracks)
    if lone > MAX_LONE * sum(each.whole for frame in frames for each in frame):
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


def _axis(fields: xr.Dataset, film: Film, given: float | None) -> float:
    if given is not None:
        return given * metres_in_unit(fields)
    return 0.0 if is_axisymmetric(fields) else symmetry.find_axis(film)


def observe(fields: xr.Dataset, settings: InferSettings, name: str) -> Observation:
    about_axis = settings.about_axis or is_axisymmetric(fields)
    named = settings.sides(about_axis)
    film = read_film(fields, settings, settings.slip_length is not None, name)
    axis, both_sides = None, False
    if about_axis:
        axis = _axis(fields, film, settings.axis)
        film, mirrored = symmetry.about_axis(film, axis, "right" in named)
        both_sides = not mirrored
    frames = _outlines(film, name)
    stray = symmetry.stray(frames, film.times) if both_sides else None
    motions = [Motion(track, film, symmetric=both_sides) for track in _followed(frames, name)]
    change = np.median(np.concatenate([motion.changes / motion.radius for motion in motions]))
    if change > MAX_CHANGE:
        raise InputError(
            f"The frames of {name} are too far apart: from one to the next an outline changes by "
            f"{change:.0%} of the radius, so its motion is unknown. Use more frames a second."
        )
    return Observation(film, motions, axis, stray)
