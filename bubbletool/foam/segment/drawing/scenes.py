"""Whole drawings: bubbles of some kind, their surroundings, and a camera."""

import dataclasses
from collections.abc import Callable, Mapping

import cv2
import numpy as np
from scipy.special import expit

from bubbletool.foam.segment.drawing import clutter, front_light, optics, shapes
from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.foam.segment.filters import blur
from bubbletool.geometry.outlines import Outlines

#: How often each kind is drawn.
KINDS = {
    "dry": 0.075,
    "tissue": 0.07,
    "wet": 0.095,
    "round": 0.11,
    "spheres": 0.115,
    "deformed": 0.125,
    "long": 0.055,
    "chains": 0.035,
    "flat": 0.03,
    "grainy": 0.055,
    "empty": 0.02,
    "dew": 0.08,
    "boiling": 0.055,
    "froth": 0.04,
    "glowing": 0.04,
}
FRONT_LIT = ("dew", "boiling", "froth", "glowing")  #: the kinds whose light does not come from behind
DEFOCUS = 0.18  #: a bubble is no longer one to measure when its blur's σ is this share of its radius


@dataclasses.dataclass(frozen=True)
class Scene:
    light: np.ndarray  #: (size, size) float32, about 1 where the lamp shines through
    outlines: Outlines
    kind: str
    usual: float  #: radius in pixels


def _look(chance: Chance, kind: str) -> str:
    odds = {"round": (0.42, 0.46, 0.12), "spheres": (0.42, 0.48, 0.1), "deformed": (0.75, 0.13, 0.12)}
    return str(chance.choice(["refracting", "rimmed", "filled"], p=odds.get(kind, (0.6, 0.3, 0.1))))


def _lit(
    chance: Chance, look: str, rims: np.ndarray, light: np.ndarray, usual: float, deformed: bool
) -> np.ndarray:
    surface = optics.Surface(chance, rims, len(light), 3.5)
    if look == "refracting":
        return optics.refracting(surface, light, usual, deformed)
    return (optics.rimmed if look == "rimmed" else optics.filled)(surface, light, usual)


def _radius(rims: np.ndarray) -> np.ndarray:
    return np.sqrt(Outlines.of_complex(rims).moments()[0] / np.pi)


def _in_view(rims: np.ndarray, size: int, margin: float = 4) -> np.ndarray:
    low, high = -margin, size + margin
    across = (rims.real.max(axis=1) > low) & (rims.real.min(axis=1) < high)
    return rims[across & (rims.imag.max(axis=1) > low) & (rims.imag.min(axis=1) < high)]


def _behind(chance: Chance, kind: str, look: str, light: np.ndarray, usual: float) -> np.ndarray:
    """The light with a deeper layer in it, too blurred or faint to measure."""
    size, radius = len(light), usual * chance.scale(0.3, 1.6)
    if kind in ("dry", "wet") and radius > 5:
        rims = _in_view(shapes.packed(chance, size, radius, kind, 0.15 * radius), size)
        layer = optics.foam(
            optics.Surface(chance, rims, size, 4), np.ones_like(light), radius, 0.15 * radius, kind == "dry"
        )
        return light * (
            blur(layer, max(1, radius * chance.uniform(0.08, 0.25))) / layer.mean()
        ) ** chance.uniform(0.1, 0.45)
    rims = _in_view(shapes.dispersed(chance, size, max(radius, 2), False), size)
    width = max(radius, 2) * chance.uniform(0.24, 0.6)
    layer = _lit(
        chance, look, rims[width > 1.3 * DEFOCUS * _radius(rims)], np.ones_like(light), radius, False
    )
    return light * blur(layer, width) ** chance.uniform(0.3, 1)


def _front_lit_shapes(chance: Chance, kind: str, size: int, usual: float) -> np.ndarray:
    if kind == "froth":
        return shapes.packed(chance, size, usual, "dry" if chance.odds(0.65) else "wet", 0.5)
    if kind == "boiling":
        return shapes.dispersed(chance, size, usual, chance.odds(0.3))
    if kind == "glowing" and chance.odds(0.2):
        return shapes.dispersed(chance, size, usual, False)
    rims = shapes.packed(chance, size, usual, "round", 0.2)
    centres = rims.mean(axis=1, keepdims=True)
    return centres + (1 - chance.scale(0.005, 0.2)) * (rims - centres)


def _front_lit(chance: Chance, kind: str, rims: np.ndarray, light: np.ndarray, usual: float) -> np.ndarray:
    size = len(light)
    if kind == "froth":
        return front_light.froth(optics.Surface(chance, rims, size, 1), light, usual)
    if kind == "glowing":
        return front_light.glowing(optics.Surface(chance, rims, size, 1), light, usual)
    wall = light * front_light.lit_wall(chance, size)
    surface = optics.Surface(chance, rims, size, 2 + 0.6 * usual)
    if kind == "dew" and chance.odds(0.4):
        return front_light.sessile(surface, wall, usual)
    return front_light.reflecting(surface, wall, usual, kind == "boiling" and chance.odds(0.3))


def _flat(chance: Chance, light: np.ndarray, usual: float) -> tuple[np.ndarray, np.ndarray]:
    """Bubbles that lie against a dark wall, and small ones in the liquid beside it."""
    size = len(light)
    heading = chance.turn() if chance.odds(0.2) else np.exp(1j * chance.normal(0, 0.02))
    origin = (1 + 1j) * size / 2 - 1j * heading * size * chance.uniform(0, 0.45)
    y, x = np.indices((size, size), np.float32)
    beyond = -((x + 1j * y - origin) / heading).imag.astype(np.float32)
    # The wall's shadow and its reflections hide the side of the bubbles that touches it.
    hidden = usual * chance.uniform(0, 0.45)
    wall = clutter.layers(chance, beyond + hidden)
    light = light + expit((beyond + hidden) / chance.scale(0.4, 0.5 + usual / 5)) * (wall - light)
    rims = _in_view(origin + heading * shapes.against_wall(chance, size, usual), size)
    light = optics.flattened(optics.Surface(chance, rims, size, 2), light, usual, -1j * heading)
    small_radius = max(usual * chance.scale(0.15, 0.6), 2)
    small = _in_view(shapes.dispersed(chance, size, small_radius, False), size)[: int(chance.scale(1, 80))]
    small = small[((small - origin) / heading).imag.min(axis=1) > usual]
    return _lit(chance, "refracting", small, light, small_radius, False), np.concatenate([rims, small])


def _before_grain(
    chance: Chance, light: np.ndarray, usual: float, placed: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Dark bubbles before a wall whose grain is fainter than they are."""
    size = len(light)
    rims = placed(shapes.dispersed(chance, size, usual, chance.odds(0.15)))
    rims = rims[: int(chance.scale(3, 100))]
    look = "refracting" if chance.odds(0.7) else "filled"
    passed = _lit(chance, look, rims, np.ones_like(light), usual, False)
    if len(rims):
        darkest = min(float(passed.min()), 0.9)
        passed = np.minimum(passed, 1.2) ** np.clip(np.log(chance.scale(0.03, 0.25)) / np.log(darkest), 1, 4)
    passed = blur(passed, chance.scale(0.3, 0.4 + 0.6 * DEFOCUS * usual))
    return light * clutter.grain(chance, size) * passed, rims


def _bubbles(
    chance: Chance, kind: str, light: np.ndarray, usual: float, beyond: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The light with bubbles in it, wherever `beyond` is negative, and their outlines."""
    size, look = len(light), _look(chance, kind)

    def placed(rims: np.ndarray) -> np.ndarray:
        rims = _in_view(rims, size)
        rows, columns = (part.round().astype(int).clip(0, size - 1) for part in (rims.imag, rims.real))
        return rims[((beyond[rows, columns] > 1).mean(axis=1) < 0.1) & (_radius(rims) > 1)]

    if kind in FRONT_LIT:
        rims = placed(_front_lit_shapes(chance, kind, size, usual))
        return _front_lit(chance, kind, rims, light, usual), rims
    if kind == "flat":
        return _flat(chance, light, usual)
    if kind == "grainy":
        return _before_grain(chance, light, usual, placed)
    if chance.odds(0.4 if kind in ("spheres", "empty") else 0.17):
        light = _behind(chance, kind, look, light, usual)
    if kind in ("dry", "wet"):
        film = min(chance.scale(0.5 if kind == "dry" else 0.8, 1.3 + 0.25 * usual), 0.6 * usual)
        rims = placed(shapes.packed(chance, size, usual, kind, film))
        surface = optics.Surface(chance, rims, size, 1.1 * film + 1.5)
        return optics.foam(surface, light, usual, film, kind == "dry"), rims
    if kind == "tissue":
        rims = placed(shapes.packed(chance, size, usual, "dry", 0.2))
        return optics.membranes(optics.Surface(chance, rims, size, 5), light, usual), rims
    if kind == "empty":
        return light, np.empty((0, shapes.CORNERS), complex)
    if kind == "long":
        rims, walls = shapes.in_channels(chance, size, usual)
        width = chance.scale(1, 1.5 + usual / 4)
        light = light * (1 - chance.uniform(0, 0.85) * clutter.strokes(size, walls, width))
        if chance.odds(0.5):  # the tube's outside, or the channel's own tone
            middles = [(one + other) / 2 for one, other in zip(walls[::2], walls[1::2], strict=True)]
            light *= 1 + chance.uniform(-0.4, 0.3) * clutter.strokes(
                size, middles, 2 * usual * chance.choice([1, 1.5])
            )
    elif kind == "chains":
        rims = shapes.in_chains(chance, size, usual)
    elif kind == "round":
        rims = shapes.packed(chance, size, usual, kind, chance.uniform(-0.3, 0.6))
    else:
        rims = shapes.dispersed(chance, size, usual, kind == "deformed")
    rims = placed(rims)
    if kind in ("spheres", "deformed") and chance.odds(0.4):  # some are a little out of focus
        width = chance.scale(0.7, 0.8 + 0.12 * usual)
        soft = (chance.random(len(rims)) < 0.4) & (width < 0.8 * DEFOCUS * _radius(rims))
        again = int(chance.integers(2**31))
        layers = [
            _lit(Chance(again), look, rims[part], np.ones_like(light), usual, kind == "deformed")
            for part in (soft, ~soft)
        ]
        return light * np.maximum(blur(layers[0], width) * layers[1], 0.7 * layers[1].min()), rims
    return _lit(chance, look, rims, light, usual, kind == "deformed"), rims


def draw(chance: Chance, size: int, usual: float | None = None, kinds: Mapping[str, float] = KINDS) -> Scene:
    """A random scene, `size` pixels square, whose bubbles have about the `usual` radius."""
    kind = str(chance.choice(list(kinds), p=list(kinds.values())))
    if usual is None:
        usual = (
            chance.scale(3.2, 9)
            if chance.odds(0.1 if kind in ("deformed", "tissue") else 0.25)
            else chance.scale(7, 26)
        )
        usual = chance.scale(26, 90) if chance.odds(0.08) else usual
    light, beyond = clutter.lamp(chance, size), np.full((size, size), -1e3, np.float32)
    if kind != "flat" and chance.odds(0.7 if kind == "empty" else 0.2):
        beyond, wall, shade = clutter.wall(chance, size)
        light = light * shade
    light, rims = _bubbles(chance, kind, light, usual, beyond)
    if (beyond > 0).any():
        light = light + np.clip(beyond + 0.5, 0, 1) * (wall - light)
    if kind == "empty" and chance.odds(0.3):
        light = light * front_light.lit_wall(chance, size)
    contrast = min(1.0, 6 * float(np.std(light / blur(light, 6)))) if len(rims) else 1.0
    if chance.odds(0.45):
        light = light * clutter.dirt(chance, size) ** max(contrast, 0.3)
    if chance.odds(0.5 if kind == "empty" else 0.07):
        light = light * (1 - chance.uniform(0.2, 0.9) * contrast * clutter.fittings(chance, size))
    if chance.odds(0.5 if kind == "empty" else 0.16):
        ink, box = clutter.lettering(chance, size)
        tones = chance.permutation([0.7 * light.min(), 1.2 * np.quantile(light, 0.97)])
        light = light + box * (tones[0] - light)
        light = light + ink * (tones[1] - light)
        rows, columns = (part.round().astype(int).clip(0, size - 1) for part in (rims.imag, rims.real))
        rims = rims[box[rows, columns].mean(axis=1) < 0.6]
    return Scene(light.astype(np.float32), Outlines.of_complex(rims), kind, usual)


def photograph(chance: Chance, scene: Scene) -> np.ndarray:
    """The scene through a random camera, as uint8."""
    light = blur(scene.light, chance.scale(0.3, min(0.55 + scene.usual / 14, 2.2)))
    if chance.odds(0.06):
        light = cv2.blur(light, (1 + 2 * int(scene.usual > 7), 1))
    stained = scene.kind == "tissue"
    front_lit = scene.kind in FRONT_LIT
    usually_backlit = scene.kind in ("grainy", "flat")
    inverted = not front_lit and chance.odds(0.8 if stained else 0.08 if usually_backlit else 0.22)
    if inverted:  # dark field, or fluorescence
        even = blur(light, 16) if chance.odds(0.5) else float(np.median(light))
        light = np.maximum(
            np.quantile((light / even)[::3, ::3], 0.98) * chance.uniform(1, 1.3) - light / even, 0
        )
        light = light * np.exp(chance.uniform(0, 0.5) * chance.clouds(len(light), len(light)))
    light = np.maximum(light, 0) ** chance.scale(0.6, 1.5)
    if front_lit and scene.kind != "glowing":  # the highlights burn out
        white = np.quantile(light[::3, ::3], 1 - chance.scale(0.002, 0.06))
        light = np.minimum(light / white, 1) ** chance.uniform(0.6, 1)
    elif not inverted and chance.odds(0.2 if scene.kind in ("dry", "wet") else 0.06):  # over-exposed
        light = light / (blur(cv2.dilate(light, np.ones((15, 15), np.uint8)), 8) + 1e-6)
        low, usual = np.quantile(light[::3, ::3], [0.04, 0.8])
        light = light / (usual - chance.uniform(0, 0.4) * (usual - low) + 1e-6)
    else:
        light = light / (np.quantile(light[::3, ::3], 0.998) + 1e-6)
    detail = float(np.quantile(np.abs(light - blur(light, 3))[::2, ::2], 0.985)) + 0.01
    if front_lit:  # noise goes with the edges, not with the highlights
        detail /= 2
    noise = chance.standard_normal(light.shape, np.float32)
    if chance.odds(0.35):
        noise = 2 * blur(noise, chance.uniform(0.5, 1.1))
    if chance.odds(0.4):
        noise *= np.sqrt(light / (light.mean() + 1e-6) + 0.1).clip(0, 2)
    light = (
        light + detail * chance.scale(0.04 if stained else 0.008, min(0.12 + scene.usual / 35, 0.45)) * noise
    )
    if chance.odds(0.15):
        light = light + chance.uniform(0.3, 1.5) * (light - blur(light, chance.uniform(0.8, 2)))
    pixels = (light.clip(0, 1) * (255 if chance.odds(0.7) else chance.uniform(70, 255)) + 0.5).astype(
        np.uint8
    )
    if chance.odds(0.25):
        saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(chance.uniform(45, 95))])[1]
        pixels = np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return pixels
