"""A raft between two plates that dries and coarsens. docs/simulate-raft.md gives the method."""

import dataclasses
import math

import numpy as np

from bubbletool.errors import RunError
from bubbletool.geometry.outlines import Outlines
from bubbletool.simulate.raft import mechanics
from bubbletool.simulate.raft.packing import lay_down
from bubbletool.simulate.raft.settings import RaftSettings

#: In border radii: the spacing of points, the range of the disjoining pressure, and the radius below which
#: a bubble is gone (one of 0.155 would fit inside a Plateau border, with no film at all).
SPACING, SOFTNESS, SMALLEST = 0.7, 0.2, 0.3
FILM_TENSION = 2.0  #: a film has two surfaces
#: Waves cross a bubble's radius in a number of steps that is about the number of points along it. These are
#: such crossings in the time that coarsening takes to move the mean area, and drying to change the borders.
COARSENING_CROSSINGS, DRYING_CROSSINGS = 2500, 200
RESPACE_ROUNDS = 6  #: rounds of mechanics between evenings-out of the points
FRICTION = 0.3  #: the part of its speed that a point loses in one crossing


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """The raft at one time. Entry 0 of each array is the open air."""

    time: float  #: s
    rings: Outlines
    track: np.ndarray
    area: np.ndarray  #: mm²
    pressure: np.ndarray  #: above the liquid's, over the surface tension: 1/mm


def film_height(radius: np.ndarray | float, settings: RaftSettings) -> np.ndarray:
    """The part of the gap that is thin film beside borders of that radius: first bracket of GPRL's Eq. 6."""
    edges = np.pi * np.sqrt(radius * settings.film_width)
    return (np.maximum(settings.gap - 2 * radius, 0) + edges) / settings.gap


class Raft:
    """Laid down and at rest at time 0; `advance` ages it."""

    def __init__(self, settings: RaftSettings) -> None:
        self.settings = settings
        self.time, self.rounds, self.spacing = 0.0, 0, settings.diameter / 10
        loose = settings.diameter / 4
        self.rings, areas = lay_down(settings, self.spacing)
        self.velocity = np.zeros_like(self.rings.points)
        self.track = np.arange(len(areas) + 1)
        self.area = np.append(0.0, self.rings.moments()[0][1:])
        self.pressure = np.full(len(self.area), 1 / loose)

        # Blow the bubbles up, draw the liquid down to its starting level, and let the raft come to rest.
        full, wet = np.append(0.0, areas), settings.wet_radius
        rounds = round(max(30, 2 * settings.bubbles**0.5) * settings.relaxation * max(1, loose / wet) ** 0.5)
        blowing, drawing, resting = np.full(20, loose), np.geomspace(loose, wet, rounds), np.full(rounds, wet)
        for radius in (*blowing, *drawing, *resting):
            self._relax(radius, np.minimum(full - self.area, 0.05 * full))

    @property
    def bubbles(self) -> int:
        return len(self.area) - 1

    def snapshot(self) -> Snapshot:
        rings = Outlines(self.rings.points.copy(), self.rings.counts)
        return Snapshot(self.time, rings, self.track, self.area, self.pressure)

    def advance(self, until: float) -> None:
        """Go on to that time in seconds, or until the last bubble is gone."""
        settings = self.settings
        while self.time < until and self.bubbles:
            radius = settings.border_radius(self.time)
            height = max(float(film_height(radius, settings)), 0.1)  # small bubbles have higher films
            coarsening = settings.rate * height / self.area[1:].mean()
            drying = abs(radius - settings.dry_radius) / radius / settings.drying_time
            crossings = (COARSENING_CROSSINGS * coarsening + DRYING_CROSSINGS * drying) * (until - self.time)
            steps = settings.relaxation * crossings * self._mean_radius() / self._spacing(radius)
            rounds = max(math.ceil(steps / mechanics.STEPS), 1)
            seconds = (until - self.time) / rounds
            growth, keep = self._exchange(radius, seconds)
            self.track, self.area, self.pressure = self.track[keep], self.area[keep], self.pressure[keep]
            if self.bubbles:
                self._relax(radius, growth[keep], keep)
            self.time = until if rounds == 1 else self.time + seconds

    def _mean_radius(self) -> float:
        return math.sqrt(self.area[1:].mean() / math.pi)

    def _spacing(self, radius: float) -> float:
        return min(SPACING * radius, self._mean_radius() / 5)

    def _exchange(self, radius: float, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """The area that each ring gains through its films in that time, and which rings are left.

        The flux is the pressure difference times the film's area. K0 is scaled so that with no borders
        this is von Neumann's law.
        """
        inner, outer, push = self.contacts
        pressure, size = self.pressure, len(self.area)
        # A film's disjoining pressure is the mean of those on its two sides, so its force gives its length.
        disjoining = np.maximum(pressure[inner] + pressure[outer], 0.5 / radius) / 2
        opening = push / disjoining * film_height(1 / disjoining, self.settings)
        curvature = (pressure[inner] - pressure[outer]) / FILM_TENSION
        moved = 3 / np.pi * self.settings.rate * seconds * opening * curvature
        growth = np.bincount(outer, moved, size) - np.bincount(inner, moved, size)
        keep = self.area + growth > np.pi * min(SMALLEST * radius, self.settings.diameter / 20) ** 2
        keep &= self.area.sum() > np.pi * (1.5 * radius) ** 2  # less gas is a drop, and no longer a foam
        keep[0] = True
        for gone in np.flatnonzero(~keep):  # its last gas goes to those that it touched
            heirs = np.unique(outer[(inner == gone) & keep[outer]])
            growth[heirs] += (self.area[gone] + growth[gone]) / max(len(heirs), 1)
        growth[0] = 0.0
        return np.maximum(growth, -0.9 * self.area), keep

    def _respace(self, spacing: float, keep: np.ndarray | bool) -> None:
        """Drop the rings that are not kept, and now and then space all points evenly again.

        Points catch on the corners of a moving bubble, which would otherwise slow its growth.
        """
        self.rounds += 1
        if self.rounds % RESPACE_ROUNDS and np.all(keep) and spacing > 0.9 * self.spacing:
            return
        rings, self.spacing = self.rings, spacing
        counts = np.maximum(np.round(rings.perimeters() / spacing), 8).astype(int) * keep
        state = rings.resampled(counts, np.hstack([rings.points, self.velocity]), curved=True)
        self.rings, self.velocity = Outlines(state[:, :2].copy(), counts[counts > 0]), state[:, 2:].copy()

    def _relax(self, radius: float, growth: np.ndarray, keep: np.ndarray | bool = True) -> None:
        """One round of mechanics with borders of that radius, while the areas change by `growth`."""
        spacing, softness = self._spacing(radius), SOFTNESS * radius
        self._respace(spacing, keep)
        rings = self.rings
        touching, segments = mechanics.find_contacts(rings.points, rings.owner, mechanics.REACH * spacing)
        inner, outer = rings.owner[touching], rings.owner[segments]
        # Surfaces just touch at a disjoining pressure of 1 / radius; the points of each bear half of it.
        stiffness = (rings.perimeters() / rings.counts / (2 * radius * softness))[inner]

        # Evaporation sets the liquid's pressure: 1 / radius below the mean bubble's, and below the air's.
        excess = np.average(self.pressure, weights=self.area) - self.pressure[0]
        air = 0.7 * self.pressure[0] + 0.3 * max(1 / radius - excess, 0.25 / radius)
        self.pressure, push = mechanics.relax(
            (rings.points, self.velocity, rings.bounds, rings.before, rings.after),
            (touching, segments, stiffness, softness),
            self.area,
            growth,
            air,
            FRICTION * spacing / self._mean_radius(),
            mechanics.TOP_SPEED * spacing,
        )
        self.area, self.contacts = self.area + growth, (inner, outer, push)
        if not np.isfinite(self.pressure).all():
            raise RunError(f"The raft lost equilibrium at {self.time:g} s. Raise --relaxation.")
