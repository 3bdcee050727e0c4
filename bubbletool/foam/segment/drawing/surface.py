"""The pixels of a drawing's bubbles, and the patterns that any lighting puts on them."""

import numpy as np

from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.geometry.distances import depths
from bubbletool.geometry.outlines import Outlines

_LEAST_EXPONENT = -30  #: processors are slow with the tiny numbers beyond this


def bell(away: np.ndarray) -> np.ndarray:
    """A Gaussian of height 1 and standard deviation 1."""
    return np.exp(np.maximum(-0.5 * away**2, _LEAST_EXPONENT))


def streak(away: np.ndarray) -> np.ndarray:
    """A bell curve that has fallen to 1/e at 1."""
    return np.exp(np.maximum(-(away**2), 2 * _LEAST_EXPONENT))


class Surface:
    """Arrays with an entry for each pixel in or round a bubble. A pixel near two bubbles is listed twice."""

    def __init__(self, chance: Chance, rims: np.ndarray, size: int, margin: float) -> None:
        self.chance, self.size, self.count = chance, size, len(rims)
        outlines = Outlines.of_complex(rims)
        self.bubble, self.pixel, self.depth, self.normal = depths(outlines, size, margin)
        area, x, y = outlines.moments()
        # The deepest point of a bubble may be out of view, so its area and perimeter give a lower bound.
        deepest = 0.62 * (2 * area / (outlines.perimeters() + 1e-9))
        np.maximum.at(deepest, self.bubble, self.depth)
        #: Half the width of a long bubble, and the radius of a round one.
        self.radius = np.maximum(deepest, 0.5).astype(np.float32)[self.bubble]
        place = self.pixel % size + 1j * (self.pixel // size)
        #: From the bubble's centre, in radii.
        self.offset = ((place - (x + 1j * y)[self.bubble]) / self.radius).astype(np.complex64)
        #: The share of the pixel that the bubble covers.
        self.cover = np.clip(self.depth + 0.5, 0, 1)

    def each(self, spread: float) -> np.ndarray:
        """A normal number for each bubble."""
        return spread * self.chance.standard_normal(self.count, np.float32)[self.bubble]

    def mottle(self, grain: float) -> np.ndarray:
        """Smooth noise that breaks from one bubble to the next."""
        step = self.size * int(2 * grain + 1) + int(3 * grain)  # a few grains down and across
        shift = self.chance.integers(-4, 5, self.count) * step
        shifted = np.abs(self.pixel + shift[self.bubble])
        return self.chance.clouds(self.size, grain).ravel()[shifted % self.size**2]

    def line(self, at: float | np.ndarray, width: float | np.ndarray) -> np.ndarray:
        """A bell curve of the depth, averaged over the pixel."""
        seen = np.sqrt(width**2 + 0.08)
        return width / seen * bell((self.depth - at) / seen)

    def slope(self) -> np.ndarray:
        """0 in the middle of a bubble, and 1 at its outline."""
        return 1 - np.clip(self.depth / self.radius, 0, 1)

    def facing(self, lobes: int = 1) -> np.ndarray:
        """From -1 to 1: how far the nearest outline faces one of some random directions."""
        return (self.normal**lobes * self.chance.turn()).real

    def across(self) -> np.ndarray:
        """From -1 to 1 across each bubble, in one random direction."""
        return (self.offset * self.chance.turn()).real.clip(-1, 1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The picture of the sum of `values` at each pixel."""
        return np.bincount(self.pixel, values, self.size**2).astype(np.float32).reshape(self.size, -1)

    def inside(self) -> np.ndarray:
        """The picture of how far any bubble covers each pixel."""
        return np.minimum(self.total(self.cover), 1)

    def glints(self) -> np.ndarray:
        """The lamps' reflections, alike in every bubble: spots, arcs or a small ring."""
        chance, light = self.chance, np.zeros_like(self.depth)
        for _ in range(chance.integers(1, 4)):
            away = np.abs(self.offset - chance.uniform(0, 0.75) * chance.turn())
            ring = chance.or_zero(chance.uniform(0.15, 0.5), 0.25)
            width = chance.scale(0.03, 0.2)
            seen = np.hypot(width, 0.4 / self.radius)
            light += width / seen * bell((away - ring) / seen)
        if chance.odds(0.4):
            arc = np.maximum(self.facing(int(chance.choice([1, 2, 4]))), 0) ** 2
            light += arc * self.line(self.radius * chance.uniform(0.1, 0.4), self.radius * 0.05)
        return light * self.cover

    def contents(self, usual: float) -> np.ndarray:
        """What shows in or through the bubbles: grain, specks, or ghosts of their own rims."""
        chance, pattern = self.chance, np.zeros_like(self.depth)
        amount = np.exp(self.each(0.5))
        is_empty = self.each(1) <= chance.uniform(-3, 1)
        amount[is_empty] = 0
        if chance.odds(0.3):
            pattern += chance.scale(0.05, 0.4) * amount * self.mottle(chance.scale(1, max(2, usual / 2)))
        if chance.odds(0.15):
            specks = np.maximum(self.mottle(chance.scale(1.2, max(2, usual / 5))) - chance.uniform(0.5, 2), 0)
            pattern += chance.uniform(-1.2, 0.8) * amount * specks
        if chance.odds(0.06):  # a bead or a cell in some
            away = np.abs(self.offset - self.each(0.3) - 1j * self.each(0.3)) * self.radius
            darkness = chance.uniform(-0.6, 1) * np.minimum(amount, 1)
            pattern -= darkness * np.clip(chance.uniform(0.08, 0.25) * usual - away, 0, 1)
        if chance.odds(0.2):
            at = self.radius * (chance.uniform(0.2, 0.7) + self.each(0.05) + 0.1 * self.facing())
            pattern += chance.uniform(-0.35, 0.35) * self.line(at, self.radius * chance.scale(0.02, 0.1))
        return pattern * self.cover
