"""A bubble's outline at any time: smoothed between its frames, and continued beyond them.

An outline is a Fourier series in the distance along it. Wave 0 is the bubble's place, wave 1 is a circle,
and the others deform that. So smoothing each in time smooths in the bubble's own frame.
"""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy import fft

from bubbletool.infer.film import Film
from bubbletool.infer.growth import Growth, Swelling
from bubbletool.infer.outline import Outline, dot
from bubbletool.infer.smoothing import LEAST_WIGGLE, smooth
from bubbletool.infer.tracks import Track

#: The shortest wave that is kept along an outline, in pixels.
SHORTEST_WAVE = 4.0
LEAST_WAVES, MAX_WAVES = 2, 48
POINTS = 512
#: The splines in time have a knot whenever the outline has moved this many pixels, and at least this many.
KNOT_PIXELS, LEAST_KNOTS = 1.0, 8
#: Outside its frames a shape goes on changing for this share of its radius.
COASTING = 0.1
#: The acceleration is poorly known in this many frames at each end of a track.
EDGE_FRAMES = 2
#: An outline that is this many times the usual distance from the smoothed one, and this many pixels, is a
#: mistake of the segmentation.
WILD, WILD_PIXELS = 5.0, 0.25
#: A bubble's top speed, or its least radius, leaves out this share of its frames.
EXTREME = 0.1


@dataclasses.dataclass(frozen=True)
class Shape:
    """A bubble at one time. The arrays have a value for each of the outline's evenly spaced points."""

    outline: Outline
    velocity: np.ndarray  #: of the points; only the part across the outline is the fluid's
    curvature: np.ndarray  #: in the plane
    observed: bool  #: whether the whole bubble is seen at this time, and just before and after it
    swelling: Swelling = dataclasses.field(default_factory=Swelling)

    def normal_speed(self) -> np.ndarray:
        return dot(self.velocity, self.outline.normals)


def _series(outline: Outline, waves: np.ndarray, symmetric: bool) -> np.ndarray:
    """The Fourier coefficients, counted from the point that makes the first wave real."""
    series = fft.fft(outline.evenly(POINTS))[waves] / POINTS
    series *= np.exp(-1j * waves * np.angle(series[waves == 1]))
    if symmetric:  # about x = 0: the odd waves are real, and the even ones imaginary
        return np.where(waves % 2, series.real, 1j * series.imag)
    return series


def _knots(times: np.ndarray, series: np.ndarray, pixel: float) -> np.ndarray:
    kept, longest_piece = [0], math.ceil(len(series) / LEAST_KNOTS)
    for index, row in enumerate(series):
        if np.linalg.norm(row - series[kept[-1]]) > KNOT_PIXELS * pixel or index - kept[-1] >= longest_piece:
            kept.append(index)
    if len(kept) > 1:
        kept.pop()  # so that the last piece is not a short one
    return times[[*kept, -1]]


class Motion:
    """A track in time. It exists from `start` to `end`, and was observed from `first` to `last`.

    `history.set_histories` sets `start`, `end`, `run_up` and `stream`.
    """

    def __init__(self, track: Track, film: Film, symmetric: bool) -> None:
        pixel, outlines = film.pixel.max(), track.outlines
        self.track, self.times = track, film.times[track.frames]
        self.first, self.last = float(self.times[0]), float(self.times[-1])
        self.start, self.end = self.first, self.last
        self.run_up = 0.0  #: the seconds in which it reached its first speed, from rest in the liquid
        self.stream = 0j  #: the liquid's velocity
        self.radius = float(np.median([outline.radius for outline in outlines]))
        self.whole = np.array([outline.whole for outline in outlines])
        self.repeated = np.array([outline.repeated for outline in outlines])

        length = max(np.abs(outline.steps).sum() for outline in outlines)
        most = int(np.clip(length / (SHORTEST_WAVE * pixel), LEAST_WAVES, MAX_WAVES))
        self.waves = np.arange(-most, most + 1)
        self.place = self.waves == 0
        series = np.stack([_series(outline, self.waves, symmetric) for outline in outlines])
        #: How far the shape changes from each frame to the next, as a root mean square in m.
        self.changes = np.linalg.norm(np.diff(series[:, ~self.place], axis=0), axis=1)
        self._fit(series, np.ones(len(series), bool), pixel)
        wild = self.misfit > max(WILD * np.median(self.misfit), WILD_PIXELS * pixel)
        wild[: 1 + EDGE_FRAMES] = wild[-1 - EDGE_FRAMES :] = False
        if wild.any():
            self._fit(series, ~wild, pixel)

        self.growth: Growth | None = None
        measured = np.flatnonzero(self.whole & ~wild)
        if len(measured) > 1:
            volumes = np.array([film.volume(outlines[at]) for at in measured])
            self.growth = Growth.fitted(self.times[measured], volumes, self.spline.t, pixel, film.about_axis)
        #: Whether its change of volume drives a flow. In a closed box the liquid has nowhere to go.
        self.grows = bool(self.growth and self.growth.real and film.outlets)

    def _fit(self, series: np.ndarray, used: np.ndarray, pixel: float) -> None:
        times, rows = self.times[used], series[used]
        self.spline = smooth(times, rows.view(float), _knots(times, rows, pixel), LEAST_WIGGLE * pixel)
        #: How far each frame's outline is from the smoothed one, as a root mean square in m.
        self.misfit = np.linalg.norm(self.spline(self.times) - series.view(float), axis=1)

    def _terms(self, time: np.ndarray | float, derivative: int = 0) -> np.ndarray:
        return self.spline(time, derivative).view(complex)

    @property
    def least_radius(self) -> float:
        if not self.grows:
            return self.radius
        return float(np.quantile([outline.radius for outline in self.track.outlines], EXTREME))

    def velocity(self, time: float) -> complex:
        """At a time when it was observed."""
        return complex(self._terms(time, 1)[self.place][0])

    def acceleration(self, time: float) -> complex:
        return complex(self._terms(time, 2)[self.place][0])

    def speeds(self, times: np.ndarray | float) -> Any:
        """Of the bubble through the liquid or of its shape's change, whichever is more."""
        rates = self._terms(times, 1)
        rates[..., self.place] -= self.stream
        if self.grows:  # which alone shears no liquid, and lays no wake
            rates[..., self.waves == 1] = 0
        return np.abs(rates).max(axis=-1)

    def top_speed(self) -> float:
        return float(np.quantile(self.speeds(self.times), 1 - EXTREME))

    def deformation(self, time: float) -> float:
        """How far the outline is from a circle, as a root mean square in m."""
        return float(np.linalg.norm(self._terms(time)[~self.place & (self.waves != 1)]))

    def _travel(self, beyond: float, velocity: complex) -> tuple[complex, complex]:
        """Its shift and its velocity so many seconds beyond its frames, from its velocity in the nearest."""
        if beyond >= 0 or not self.run_up:
            return velocity * beyond, velocity
        # Its speed through the liquid is a parabola from rest. That meets the first frame's acceleration if
        # it can do so without reversing, which it can with a slope from 0 to 2.
        slip, share = velocity - self.stream, beyond / self.run_up
        slope = 0.0
        if slip:
            slope = float(np.clip((self.acceleration(self.first) / slip).real * self.run_up, 0, 2))
        speed = 1 + slope * share + (slope - 1) * share**2
        distance = self.run_up * (share + slope * share**2 / 2 + (slope - 1) * share**3 / 3)
        return self.stream * beyond + slip * distance, self.stream + slip * speed

    def _settling_time(self, beyond: float, rates: np.ndarray) -> float:
        """The seconds in which its shape stops changing, beyond its frames."""
        seconds = COASTING * self.radius / (np.abs(rates[~self.place]).sum() + 1e-12 * self.radius)
        if beyond < 0 and self.run_up:
            return min(seconds, self.run_up / 2)
        return seconds

    def _is_observed(self, time: float) -> bool:
        edge = min(EDGE_FRAMES, (len(self.times) - 1) // 3)
        if not self.times[edge] <= time <= self.times[-1 - edge]:
            return False
        return bool(np.interp(time, self.times, self.whole & ~self.repeated) == 1)

    def at(self, time: float) -> Shape:
        nearest = min(max(time, self.first), self.last)
        series, rates = self._terms(nearest), self._terms(nearest, 1)
        beyond, faded = time - nearest, 0.0
        if beyond:
            shift, velocity = self._travel(beyond, self.velocity(nearest))
            settling = self._settling_time(beyond, rates)
            faded = -math.expm1(-abs(beyond) / settling)
            series = series + np.where(self.place, shift, rates * math.copysign(settling, beyond) * faded)
            rates = np.where(self.place, velocity, rates * (1 - faded))
        spectra = np.zeros((4, POINTS), complex)
        spectra[:, self.waves] = series, rates, 1j * self.waves * series, -(self.waves**2) * series
        points, velocities, tangents, bends = fft.ifft(spectra) * POINTS
        curvature = dot(bends, 1j * tangents) / np.abs(tangents) ** 3
        swelling = self.growth.at(time, 1 - faded) if self.growth and self.grows else Swelling()
        return Shape(Outline(points), velocities, curvature, self._is_observed(time), swelling)
