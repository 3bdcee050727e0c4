"""A bubble's outline at any time: smoothed between its frames, and continued beyond them.

An outline is a Fourier series in the distance along it. The first term is the bubble's place and the others
are its shape, so smoothing each in time smooths in the bubble's own frame.
"""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy import fft

from bubbletool.infer.outline import Outline, dot
from bubbletool.infer.smoothing import smooth
from bubbletool.infer.tracks import Track

#: The shortest wave that is kept along an outline, in pixels.
SHORTEST_WAVE = 4.0
MAX_WAVES = 48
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


@dataclasses.dataclass(frozen=True)
class Shape:
    """A bubble at one time. The arrays have a value for each of the outline's evenly spaced points."""

    outline: Outline
    velocity: np.ndarray  #: of the points; only the part across the outline is the fluid's
    curvature: np.ndarray  #: in the plane
    observed: bool  #: whether the whole bubble is seen at this time, and just before and after it

    def normal_speed(self) -> np.ndarray:
        return dot(self.velocity, self.outline.normals)


def _series(outline: Outline, waves: np.ndarray, symmetric: bool) -> np.ndarray:
    """The Fourier coefficients, counted from the point that makes the first wave real."""
    series = fft.fft(outline.evenly(POINTS))[waves] / POINTS
    series *= np.exp(-1j * waves * np.angle(series[waves == 1]))
    return np.where(waves % 2, series.real, 1j * series.imag) if symmetric else series


class Motion:
    """A track in time. It exists from `start` to `end`, and was observed from `first` to `last`."""

    def __init__(self, track: Track, times: np.ndarray, pixel: float, symmetric: bool) -> None:
        self.track, self.times = track, times[track.frames]
        self.radius = float(np.median([outline.radius for outline in track.outlines]))
        length = max(np.abs(outline.steps).sum() for outline in track.outlines)
        most = int(np.clip(length / (SHORTEST_WAVE * pixel), 2, MAX_WAVES))
        self.waves = np.arange(-most, most + 1)
        series = np.stack([_series(outline, self.waves, symmetric) for outline in track.outlines])
        self.first, self.last = self.start, self.end = float(self.times[0]), float(self.times[-1])
        self.whole = np.array([outline.seen is None for outline in track.outlines])
        self._fit(series, np.ones(len(series), bool), pixel)
        wild = self.misfit > max(WILD * np.median(self.misfit), WILD_PIXELS * pixel)
        wild[: 1 + EDGE_FRAMES] = wild[-1 - EDGE_FRAMES :] = False
        if wild.any():
            self._fit(series, ~wild, pixel)
        #: How far the shape changes from each frame to the next, as a root mean square in m.
        self.changes = np.linalg.norm(np.diff(series[:, self.waves != 0], axis=0), axis=1)
        self.run_up = 0.0  #: the seconds in which it reached its first speed from rest

    def _fit(self, series: np.ndarray, used: np.ndarray, pixel: float) -> None:
        times, rows = self.times[used], series[used]
        kept, longest = [0], math.ceil(len(rows) / LEAST_KNOTS)
        for index, row in enumerate(rows):
            if np.linalg.norm(row - rows[kept[-1]]) > KNOT_PIXELS * pixel or index - kept[-1] >= longest:
                kept.append(index)
        self.spline = smooth(times, rows.view(float), times[[*kept[: max(1, len(kept) - 1)], -1]])
        #: How far each frame's outline is from the smoothed one, as a root mean square in m.
        self.misfit = np.linalg.norm(self.spline(self.times) - series.view(float), axis=1)

    def _terms(self, time: float, derivative: int = 0) -> np.ndarray:
        return self.spline(time, derivative).view(complex)

    def drift(self, time: float, derivative: int = 1) -> complex:
        """The bubble's velocity, or its acceleration, at a time when it was observed."""
        return complex(self._terms(time, derivative)[self.waves == 0][0])

    def speeds(self, times: np.ndarray | float) -> Any:
        """Of the bubble or of its shape's change, whichever is more."""
        return np.abs(self.spline(times, 1).view(complex)).max(axis=-1)

    def top_speed(self) -> float:
        """In all but the fastest few frames."""
        return float(np.quantile(self.speeds(self.times), 0.9))

    def deformation(self, time: float) -> float:
        """How far the outline is from a circle, as a root mean square in m."""
        return float(np.linalg.norm(self._terms(time)[(self.waves != 0) & (self.waves != 1)]))

    def _travel(self, beyond: float) -> tuple[float, float]:
        """For seconds beyond its frames: the distance and the speed, over the speed in the nearest frame."""
        if beyond >= 0 or not self.run_up:
            return beyond, 1.0
        # A parabola from rest, which meets the first frame's acceleration if it can do so without reversing.
        velocity, share = self.drift(self.first), beyond / self.run_up
        slope = float(
            np.clip(dot(self.drift(self.first, 2), velocity) * self.run_up / (abs(velocity) ** 2 or 1), 0, 2)
        )
        distance = self.run_up * (share + slope * share**2 / 2 + (slope - 1) * share**3 / 3)
        return distance, 1 + slope * share + (slope - 1) * share**2

    def at(self, time: float) -> Shape:
        nearest = min(max(time, self.first), self.last)
        series, rates = self._terms(nearest), self._terms(nearest, 1)
        if beyond := time - nearest:
            (distance, speed), place = self._travel(beyond), self.waves == 0
            settling = COASTING * self.radius / (np.abs(rates[~place]).sum() + 1e-12 * self.radius)
            settling = min(settling, self.run_up / 2) if beyond < 0 and self.run_up else settling
            fading = math.expm1(-abs(beyond) / settling)
            series = series + rates * np.where(place, distance, -math.copysign(settling, beyond) * fading)
            rates = rates * np.where(place, speed, 1 + fading)
        spectra = np.zeros((4, POINTS), complex)
        spectra[:, self.waves] = series, rates, 1j * self.waves * series, -(self.waves**2) * series
        points, velocity, tangent, bend = fft.ifft(spectra) * POINTS
        edge = min(EDGE_FRAMES, (len(self.times) - 1) // 3)
        observed = (
            self.times[edge] <= time <= self.times[-1 - edge] and np.interp(time, self.times, self.whole) == 1
        )
        return Shape(
            Outline(points), velocity, dot(bend, 1j * tangent) / np.abs(tangent) ** 3, bool(observed)
        )
