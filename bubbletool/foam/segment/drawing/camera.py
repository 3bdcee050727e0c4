"""A drawing as a camera would store it."""

import cv2
import numpy as np

from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.foam.segment.drawing.scenes import FRONT_LIT, Scene
from bubbletool.foam.segment.filters import blur

#: How often a backlit scene is shown light for dark, by its kind and for any other.
INVERTED, USUALLY_INVERTED = {"tissue": 0.8, "grainy": 0.08, "flat": 0.08}, 0.22


def _quantile(light: np.ndarray, share: float | list[float]) -> np.ndarray:
    return np.quantile(light[::3, ::3], share)


def _inverted(chance: Chance, light: np.ndarray) -> np.ndarray:
    """As in a dark field, or by fluorescence."""
    even = blur(light, 16) if chance.odds(0.5) else float(np.median(light))
    black = _quantile(light / even, 0.98) * chance.uniform(1, 1.3)
    light = np.maximum(black - light / even, 0)
    return light * np.exp(chance.uniform(0, 0.5) * chance.clouds(len(light), len(light)))


def _exposed(chance: Chance, light: np.ndarray, kind: str, inverted: bool) -> np.ndarray:
    """The light on a scale on which 1 is white."""
    if kind in FRONT_LIT and kind != "glowing":  # the highlights burn out
        white = _quantile(light, 1 - chance.scale(0.002, 0.06))
        return np.minimum(light / white, 1) ** chance.uniform(0.6, 1)
    if not inverted and chance.odds(0.2 if kind in ("dry", "wet") else 0.06):  # over-exposed
        light = light / (blur(cv2.dilate(light, np.ones((15, 15), np.uint8)), 8) + 1e-6)
        low, usual = _quantile(light, [0.04, 0.8])
        return light / (usual - chance.uniform(0, 0.4) * (usual - low) + 1e-6)
    return light / (_quantile(light, 0.998) + 1e-6)


def _noisy(chance: Chance, light: np.ndarray, scene: Scene) -> np.ndarray:
    """The noise is a share of the picture's detail, so that it never drowns the bubbles."""
    detail = float(np.quantile(np.abs(light - blur(light, 3))[::2, ::2], 0.985)) + 0.01
    if scene.kind in FRONT_LIT:  # the edges are fainter than the highlights
        detail /= 2
    noise = chance.standard_normal(light.shape, np.float32)
    if chance.odds(0.35):
        noise = 2 * blur(noise, chance.uniform(0.5, 1.1))
    if chance.odds(0.4):  # shot noise
        noise *= np.sqrt(light / (light.mean() + 1e-6) + 0.1).clip(0, 2)
    least = 0.04 if scene.kind == "tissue" else 0.008
    return light + detail * chance.scale(least, min(0.12 + scene.usual / 35, 0.45)) * noise


def photograph(chance: Chance, scene: Scene) -> np.ndarray:
    """The scene through a random camera, as uint8."""
    light = blur(scene.light, chance.scale(0.3, min(0.55 + scene.usual / 14, 2.2)))
    if chance.odds(0.06) and scene.usual > 7:  # smeared by motion
        light = cv2.blur(light, (3, 1))
    inverted = scene.kind not in FRONT_LIT and chance.odds(INVERTED.get(scene.kind, USUALLY_INVERTED))
    if inverted:
        light = _inverted(chance, light)
    light = np.maximum(light, 0) ** chance.scale(0.6, 1.5)
    light = _noisy(chance, _exposed(chance, light, scene.kind, inverted), scene)
    if chance.odds(0.15):  # sharpened
        light = light + chance.uniform(0.3, 1.5) * (light - blur(light, chance.uniform(0.8, 2)))
    white = 255 if chance.odds(0.7) else chance.uniform(70, 255)
    pixels = (light.clip(0, 1) * white + 0.5).astype(np.uint8)
    if chance.odds(0.25):
        saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(chance.uniform(45, 95))])[1]
        pixels = np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return pixels
