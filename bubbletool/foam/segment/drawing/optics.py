"""How bubbles change the light. Each look takes the light behind them and gives what the camera receives."""

import cv2
import numpy as np
from scipy.special import expit

from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.foam.segment.filters import blur
from bubbletool.geometry.distances import depths
from bubbletool.geometry.outlines import Outlines


def bell(away: np.ndarray) -> np.ndarray:
    """A Gaussian of height 1. It stops short of the tiny numbers that processors are slow with."""
    return np.exp(-0.5 * np.minimum(away**2, 60))


class Surface:
    """The pixels in and round each bubble. A pixel that is near two bubbles is listed twice."""

    def __init__(self, chance: Chance, shapes: np.ndarray, size: int, margin: float) -> None:
        self.chance, self.size, self.count = chance, size, len(shapes)
        outlines = Outlines.of_complex(shapes)
        self.bubble, self.pixel, self.depth, self.normal = depths(outlines, size, margin)
        area, x, y = outlines.moments()
        #: Half the width of a long bubble, and the radius of a round one.
        width = 2 * area / (outlines.perimeters() + 1e-9)
        np.maximum.at(width := 0.62 * width, self.bubble, self.depth)
        self.radius = np.maximum(width, 0.5).astype(np.float32)[self.bubble]
        place = self.pixel % size + 1j * (self.pixel // size)
        self.offset = ((place - (x + 1j * y)[self.bubble]) / self.radius).astype(np.complex64)
        self.cover = np.clip(self.depth + 0.5, 0, 1)

    def each(self, spread: float) -> np.ndarray:
        """A normal number for each bubble."""
        return spread * self.chance.standard_normal(self.count, np.float32)[self.bubble]

    def mottle(self, grain: float) -> np.ndarray:
        """Smooth noise that breaks from one bubble to the next."""
        shift = self.chance.integers(-4, 5, self.count) * (self.size * int(2 * grain + 1) + int(3 * grain))
        shifted = np.abs(self.pixel + shift[self.bubble])
        return self.chance.clouds(self.size, grain).ravel()[shifted % self.size**2]

    def line(self, at: float | np.ndarray, width: float | np.ndarray) -> np.ndarray:
        """A bell curve of the depth, averaged over the pixel."""
        seen = np.sqrt(width**2 + 0.08)
        return width / seen * np.exp(-0.5 * np.minimum(((self.depth - at) / seen) ** 2, 60))

    def facing(self, lobes: int = 1) -> np.ndarray:
        return (self.normal**lobes * self.chance.turn()).real

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pixel, values, self.size**2).astype(np.float32).reshape(self.size, -1)

    def glints(self) -> np.ndarray:
        """The lamps' reflections, alike in every bubble: spots, arcs or a small ring."""
        chance, light = self.chance, np.zeros_like(self.depth)
        for _ in range(chance.integers(1, 4)):
            away = np.abs(self.offset - chance.uniform(0, 0.75) * chance.turn())
            ring, width = chance.uniform(0.15, 0.5) * chance.odds(0.25), chance.scale(0.03, 0.2)
            seen = np.hypot(width, 0.4 / self.radius)
            light += width / seen * np.exp(-0.5 * np.minimum(((away - ring) / seen) ** 2, 60))
        if chance.odds(0.4):
            arc = np.maximum(self.facing(int(chance.choice([1, 2, 4]))), 0) ** 2
            light += arc * self.line(self.radius * chance.uniform(0.1, 0.4), self.radius * 0.05)
        return light * self.cover

    def contents(self, usual: float) -> np.ndarray:
        """What shows in or through the bubbles: grain, specks, or ghosts of their own rims."""
        chance, pattern = self.chance, np.zeros_like(self.depth)
        amount = np.exp(self.each(0.5)) * (self.each(1) > chance.uniform(-3, 1))
        if chance.odds(0.3):
            pattern += chance.scale(0.05, 0.4) * amount * self.mottle(chance.scale(1, max(2, usual / 2)))
        if chance.odds(0.15):
            specks = np.maximum(self.mottle(chance.scale(1.2, max(2, usual / 5))) - chance.uniform(0.5, 2), 0)
            pattern += chance.uniform(-1.2, 0.8) * amount * specks
        if chance.odds(0.06):  # a bead or a cell in some
            away = np.abs(self.offset - self.each(0.3) - 1j * self.each(0.3)) * self.radius
            pattern -= (
                chance.uniform(-0.6, 1)
                * np.minimum(amount, 1)
                * np.clip(chance.uniform(0.08, 0.25) * usual - away, 0, 1)
            )
        if chance.odds(0.2):
            at = self.radius * (chance.uniform(0.2, 0.7) + self.each(0.05) + 0.1 * self.facing())
            pattern += chance.uniform(-0.35, 0.35) * self.line(at, self.radius * chance.scale(0.02, 0.1))
        return pattern * self.cover


def _over(surface: Surface, light: np.ndarray, transmitted: np.ndarray, lens: float) -> np.ndarray:
    """Multiply the light by each bubble's share. A strong lens shows the mean of the light behind it."""
    inside = np.minimum(surface.total(surface.cover), 1)
    behind = light + lens * inside * (blur(light, 12) - light)
    return behind * np.exp(surface.total(np.log(np.maximum(transmitted, 0.01))))


def refracting(surface: Surface, light: np.ndarray, usual: float, deformed: bool) -> np.ndarray:
    """Backlit gas in liquid: a dark ring, as wide as a share of the radius, which belongs to the bubble."""
    chance, radius, depth = surface.chance, surface.radius, surface.depth
    share = chance.uniform(0.15, 0.8) if chance.odds(0.6 if deformed else 0.8) else chance.uniform(0.7, 1.1)
    share *= np.exp(surface.each(chance.uniform(0, 0.25 if deformed else 0.12)))
    inward = depth / radius
    if chance.odds(0.4):  # a lamp off the axis
        inward = inward + chance.uniform(0, 0.4) * (surface.offset * chance.turn()).real.clip(
            -1, 1
        ) * np.minimum(3 * inward, 1)
    if deformed:
        inward = inward + chance.uniform(0, 0.35) * surface.mottle(
            usual * chance.uniform(0.4, 1.2)
        ) * np.minimum(2 * inward, 1)
    centre = expit((inward - share) / np.hypot(chance.scale(0.015, 0.2), 0.25 / radius))
    dark, bright = chance.scale(0.02, 0.6), chance.uniform(0.45, 1.2) * np.exp(surface.each(0.1))
    if deformed and chance.odds(
        0.5
    ):  # a narrow lamp, which many bubbles turn away from the camera altogether
        dark, bright = chance.scale(0.02, 0.15), bright * expit(surface.each(1.5) + 0.5)
    tone = dark + (np.maximum(bright, dark) - dark) * centre
    if chance.odds(0.5):  # light that was reflected inside
        beads = 1 + chance.random() * surface.facing(int(chance.choice([1, 2, 4, 6, 8])))
        tone += (
            chance.scale(0.03, 0.4)
            * beads
            * surface.line(radius * share * chance.uniform(0.3, 0.7), radius * chance.scale(0.02, 0.08))
        )
    if chance.odds(0.4):  # the lamp is wide, so the very edge reflects it
        tone += (
            chance.uniform(0.1, 0.6)
            * (1 - dark)
            * chance.random()
            * np.exp(-np.maximum(depth, 0) / (radius * chance.scale(0.02, 0.12)))
        )
    if deformed and chance.odds(0.7):  # streaks where the surface folds
        fold = surface.mottle(usual * chance.uniform(0.5, 1.2)) + chance.uniform(0, 4) * (inward - 0.4)
        patchy = np.maximum(surface.mottle(usual * 0.7), 0)
        tone += (
            chance.scale(0.05, 0.5) * patchy * np.exp(-np.minimum((fold / chance.uniform(0.1, 0.4)) ** 2, 60))
        )
    tone *= 1 + 0.6 * surface.contents(usual) * centre
    halo = chance.uniform(0, 0.2) * chance.odds(0.3) * surface.line(-1.2, 1.0)
    seen = _over(surface, light, 1 + surface.cover * (tone - 1) + halo * (1 - surface.cover), chance.random())
    inside = np.minimum(surface.total(surface.cover), 1)
    if chance.odds(0.5):  # stray light, so that two rings are hardly darker than one
        seen = np.maximum(seen, inside * dark * light * chance.uniform(0.6, 1))
    if chance.odds(0.3):
        seen += chance.scale(0.1, 1) * surface.total(surface.glints())
    return seen


def rimmed(surface: Surface, light: np.ndarray, usual: float) -> np.ndarray:
    """Drops, and bubbles between plates: a thin rim, which also belongs to them, and perhaps haloes."""
    chance, radius = surface.chance, surface.radius
    width = np.minimum(
        chance.scale(0.5, 1.5 + usual / 6) * (radius / usual) ** chance.uniform(0, 0.7), 0.5 * radius
    )
    strength = chance.scale(0.1, 0.9)
    uneven = np.exp(
        surface.each(chance.uniform(0, 0.35))
        + chance.scale(0.02, 0.3) * surface.mottle(chance.scale(3, 3 + usual))
    )
    uneven *= 1 + chance.uniform(0, 1.3) * chance.odds(0.4) * surface.facing()
    if chance.odds(0.5):
        rim = surface.cover - np.clip(surface.depth - width + 0.5, 0, 1)
    else:
        rim = surface.cover * np.exp(-np.maximum(surface.depth - 0.5, 0) / width)
    change = -rim * uneven + surface.cover * (chance.normal(0, 0.2) + surface.each(chance.uniform(0, 0.15)))
    for side in (2 * width + 0.3, -0.6 * width - 0.5):
        change += chance.uniform(0, 0.6) * chance.odds(0.45) * surface.line(side, 0.6 * width + 0.2)
    if chance.odds(0.4):  # each is a lens
        change += chance.uniform(0, 0.5) * surface.cover * (surface.offset * chance.turn()).real.clip(-1, 1)
    if chance.odds(0.3):
        change += chance.uniform(0, 0.8) * surface.cover * (surface.depth / radius - 0.4)
    if chance.odds(0.4):  # a small drop above or below the focal plane gathers or spreads the light
        focus = chance.uniform(0, 0.8) + surface.each(0.7)
        bell = surface.line(radius, 0.5 * radius) - 0.5 * surface.line(0.0, 0.3 * radius)
        change += 1.5 * focus * bell * np.minimum(5 / radius, 1) ** 2 * np.clip(surface.depth / 3.5 + 1, 0, 1)
    change += surface.contents(usual) + chance.scale(0.3, 2) * chance.odds(0.2) * surface.glints()
    return _over(
        surface, light, 1 + strength * change.clip(-0.95 / strength), chance.random() * chance.odds(0.5)
    )


def filled(surface: Surface, light: np.ndarray, usual: float) -> np.ndarray:
    """Bubbles darker than the liquid throughout: silhouettes or, once inverted, drops that glow."""
    chance = surface.chance
    slope = 1 - np.clip(surface.depth / surface.radius, 0, 1)
    shade = (1 - chance.random() * chance.odds(0.6) * slope**2 * 0.8) * np.exp(
        surface.each(chance.uniform(0, 0.3))
    )
    shade *= (
        1
        + 0.5 * surface.contents(usual)
        + chance.uniform(0, 0.4) * chance.odds(0.4) * surface.facing() * slope
    )
    tone = 1 - np.minimum(chance.uniform(0.25, 1) * shade, 0.97) * surface.cover
    tone += chance.scale(0.2, 1.5) * chance.odds(0.35) * surface.glints()
    tone += chance.uniform(0, 0.4) * chance.odds(0.3) * surface.line(-1.0, 0.8)
    return _over(surface, light, tone, chance.random())


def membranes(surface: Surface, light: np.ndarray, usual: float) -> np.ndarray:
    """Walls of no width between cells, stained in patches. Only blur makes them wide."""
    chance, size = surface.chance, surface.size
    width = chance.scale(0.5, min(0.7 + usual / 10, 2.2))
    stain = surface.total(surface.line(-0.1, width) * np.exp(surface.each(chance.uniform(0, 0.4)))) / 2
    for grain, most in (
        (chance.scale(1.5, 5), 0.45),
        (usual * chance.uniform(0.7, 2), 0.45),
        (size / 2, 0.5),
    ):
        stain *= np.exp(chance.uniform(0, most) * chance.clouds(size, grain))
    stain += chance.uniform(0, 1) * blur(stain, chance.scale(1.5, 6))
    stain += surface.total(
        0.5 * surface.contents(usual) + surface.cover * surface.each(chance.scale(0.01, 0.25))
    )
    return light**0.3 * np.maximum(
        1 - chance.uniform(0.3, 0.9) * stain / (np.quantile(stain, 0.995) + 1e-6), 0.02
    )


def foam(surface: Surface, light: np.ndarray, usual: float, film: float, dry: bool) -> np.ndarray:
    """Dark films and borders, outside the gas. Liquid far from any bubble may be bright again."""
    chance, size = surface.chance, surface.size
    depth: np.ndarray = np.full(size**2, -1e3, np.float32)
    np.maximum.at(depth, surface.pixel, surface.depth)
    depth = depth.reshape(size, size)
    gas = np.minimum(surface.total(surface.cover), 1)
    band = (
        film * chance.uniform(0.6, 1.1)
        if not dry or chance.odds(0.5)
        else film * chance.uniform(0.5, 0.8) + 0.3
    )
    ragged = chance.uniform(0, 0.35) * chance.odds(0.5) * chance.clouds(size, chance.scale(2, 2 + usual / 3))
    near = np.clip(depth + band * (1 - np.abs(ragged)) + 0.5, 0, 1)
    holes = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((int(2 + usual * 0.7),) * 2, np.uint8))
    liquid = chance.uniform(0.5, 1.1) if chance.odds(0.4) else 0.0  # its darkness beside that of the films
    if dry:
        shade = (holes if chance.odds(0.75) else near) - gas
        shade += (1 - holes) * liquid * chance.odds(0.4)
    else:
        shade = near - gas + (1 - near) * (liquid or chance.uniform(-0.1, 0.3))
    shade = np.maximum(shade, -0.2)
    if film > 2.5 and chance.odds(0.3):  # light passes down the middle of a thick film
        shade *= 1 - chance.uniform(0.3, 1) * np.exp(
            -np.minimum(((depth + film / 2) / (0.2 * film)) ** 2, 60)
        )
    shade = shade / max(min(film, 1.5) / 1.5, 0.3)
    for grain, most in ((chance.scale(1.5, 4), 0.5), (usual * chance.uniform(0.6, 2), 0.6), (size / 2, 0.5)):
        shade = shade * np.exp(
            chance.uniform(0, most) * chance.odds(0.55) * (chance.clouds(size, max(grain, 1.5)) - 0.3)
        )
    if chance.odds(0.25):  # films that face one way are fainter
        facing = surface.facing(int(chance.integers(1, 3))) * surface.line(-film / 2, film / 2 + 0.5)
        shade = shade * (1 + chance.uniform(0.2, 0.8) * np.tanh(surface.total(facing)))
    if chance.odds(0.3):
        shade = shade + chance.uniform(0.1, 0.8) * blur(shade, chance.scale(1, 1 + usual / 4))
    inner = surface.contents(usual) * 0.7 + surface.cover * surface.each(chance.scale(0.01, 0.15))
    domed = chance.odds(0.17)  # froth, lit from the front
    inner += chance.scale(0.2, 1.5) * chance.odds(0.8 if domed else 0.1) * surface.glints()
    if domed:
        slope = (1 - np.clip(surface.depth / surface.radius, 0, 1)) ** chance.uniform(1, 4) * surface.cover
        inner -= slope * (chance.uniform(0.2, 0.9) + chance.uniform(0, 0.5) * surface.facing())
    inner += chance.uniform(0, 0.3) * chance.odds(0.25) * surface.line(1.2, 0.8)
    change = surface.total(inner) - shade
    strength = chance.scale(0.15, 0.95)
    return light * np.maximum(1 + strength * change, 0.1 * np.exp(np.minimum(change + 1, 0)))


def flattened(surface: Surface, light: np.ndarray, usual: float, to_wall: complex) -> np.ndarray:
    """Backlit bubbles pressed against a wall, from the side. The rim may fade where it meets the wall."""
    chance, inward = surface.chance, surface.depth / surface.radius
    wallward = (surface.offset / to_wall).real.clip(-1, 1)
    facing_wall = np.maximum((surface.normal / to_wall).real, 0) * np.maximum(wallward, 0)
    share = chance.uniform(0.3, 0.9) * np.exp(surface.each(0.12)) * (1 - chance.uniform(0, 0.8) * facing_wall)
    ripples = chance.uniform(0, 0.2) * surface.mottle(usual * chance.uniform(0.5, 1.5))
    centre = expit(
        (inward * (1 + ripples) - share) / np.hypot(chance.scale(0.02, 0.15), 0.25 / surface.radius)
    )
    dark = chance.scale(0.02, 0.3) + chance.uniform(0, 0.6) * facing_wall**2
    bright = chance.uniform(0.5, 1.1) * (1 - chance.uniform(0, 0.5) * expit(8 * wallward))
    tone = dark + (bright - dark) * centre
    for _ in range(chance.integers(3)):  # the wall, mirrored in it
        tone *= 1 - chance.uniform(0.1, 0.6) * bell((wallward + ripples - chance.uniform(-0.2, 0.7)) / 0.08)
    return _over(surface, light, 1 + surface.cover * (tone - 1), chance.random())
