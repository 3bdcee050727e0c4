"""What the segmenter is trained on: our drawings, and crops of a user's labelled pictures."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bubbletool.foam.segment import maps
from bubbletool.foam.segment.drawing.camera import photograph
from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.foam.segment.drawing.scenes import Scene, draw
from bubbletool.foam.segment.filters import blur, resized
from bubbletool.foam.segment.finder import SPECK, SPECKS, zooms_for
from bubbletool.foam.segment.targets import DEEPEST, WEIGHT, Targets, targets_of, turn
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

SIZE = 192  #: pixels across an example
SHOWINGS = 9  #: how often a drawing is shown, each time turned and through another camera
CORNERS = 40  #: the most points of a labelled outline that are used
KEPT = 3000  #: drawings in hand
LARGEST_ENLARGED = 4e6  #: pixels of a labelled picture
FIRST = 20  #: so many examples each add a drawing, so that the first steps have several to learn from


class Example(NamedTuple):
    contrast: np.ndarray  #: from `maps.local_contrast`
    targets: np.ndarray  #: from `Targets.turned`


class Labelled(NamedTuple):
    grey: np.ndarray
    found: Segmentation
    mask: np.ndarray | None  #: the part in which every bubble is labelled


class DrawnExamples:
    """An endless supply, the same for the same seed."""

    def __init__(self, seed: int, size: int = SIZE) -> None:
        self.seed, self.size, self.chance, self.shown = seed, size, Chance(seed, 1), 0
        self.pool: collections.deque[tuple[Scene, Targets]] = collections.deque(maxlen=KEPT)

    def __next__(self) -> Example:
        if self.shown < FIRST or self.shown % SHOWINGS == 0:
            scene = draw(Chance(self.seed, 0, self.shown), self.size)
            small = dataclasses.replace(scene, light=scene.light.astype(np.float16))
            self.pool.append((small, targets_of(scene.outlines, self.size)))
        self.shown += 1
        scene, targets = self.pool[self.chance.integers(len(self.pool))]
        turns, mirrored = int(self.chance.integers(4)), self.chance.odds(0.5)
        light = np.ascontiguousarray(turn(scene.light, turns, mirrored), np.float32)
        grey = photograph(self.chance, dataclasses.replace(scene, light=light))
        return Example(maps.local_contrast(maps.stretched(grey)), targets.turned(turns, mirrored))


class _View(NamedTuple):
    """A labelled picture at one zoom. All but `copy` are in pixels of the picture itself."""

    outlines: Outlines
    region: np.ndarray
    copy: np.ndarray
    places: np.ndarray  #: (x, y) on which crops are centred: the bubbles, and some anywhere in the region


class Crops:
    """Parts of labelled pictures at the zooms that matter, a little turned, stretched and relit."""

    def __init__(self, pictures: Sequence[Labelled], seed: int, size: int) -> None:
        self.chance, self.size = Chance(seed, 2), size
        self.views: list[_View] = []
        odds = []
        for picture in pictures:
            image, polygons = maps.stretched(picture.grey), picture.found.outlines.polygons()
            outlines = Outlines.of([polygon[:: len(polygon) // CORNERS + 1] for polygon in polygons])
            radius = np.sqrt(outlines.moments()[0] / np.pi)
            region = np.ones(image.shape, np.uint8) if picture.mask is None else picture.mask.view(np.uint8)
            places = self._places(outlines, region)
            zooms = zooms_for(image.shape)
            if len(radius) and np.quantile(radius, SPECKS) < SPECK and image.size < LARGEST_ENLARGED:
                zooms = [2.0, *zooms]
            for zoom in zooms:
                self.views.append(_View(outlines, region, resized(image, zoom), places))
                fitting = (radius * zoom > SPECK) & (radius * zoom < DEEPEST)
                # Every zoom must also learn what is no bubble.
                odds.append(fitting.sum() + 0.2 * min(zoom, 1) * (len(radius) + 1))
        self.odds = np.array(odds) / sum(odds)

    def _places(self, outlines: Outlines, region: np.ndarray) -> np.ndarray:
        centres = np.column_stack(outlines.moments()[1:])
        every_fourth = cv2.findNonZero(region[::4, ::4].copy())
        if every_fourth is None:
            return centres
        anywhere = 4 * self.chance.choice(every_fourth.reshape(-1, 2), len(centres) // 2 + 2)
        return np.concatenate([centres, anywhere])

    def _distortion(self) -> np.ndarray:
        """A 2 x 2 matrix that turns, scales, mirrors and shears."""
        chance = self.chance
        spin = np.exp(1j * chance.normal(0, 0.25 if chance.odds(0.8) else 2)) * chance.scale(0.75, 1.35)
        linear = np.array([[spin.real, -spin.imag], [spin.imag, spin.real]]) * chance.choice([-1, 1], 2)
        return linear @ (np.eye(2) + chance.normal(0, 0.07, (2, 2)))

    def _relit(self, image: np.ndarray) -> np.ndarray:
        chance = self.chance
        image = np.maximum(image + 0.05, 0) ** chance.scale(0.7, 1.4)
        image = image * np.exp(0.1 * chance.clouds(self.size, self.size / 2))
        image = blur(image, chance.scale(0.2, 0.8))
        return image + chance.scale(0.001, 0.015) * chance.standard_normal(image.shape, np.float32)

    def __next__(self) -> Example:
        chance, size = self.chance, self.size
        outlines, region, copy, places = self.views[chance.choice(len(self.views), p=self.odds)]
        zoom = np.divide(copy.shape, region.shape)[::-1]
        linear = self._distortion()
        centre = chance.choice(places) + chance.uniform(-0.3, 0.3, 2) * size / zoom
        # The affine maps to the crop: from the picture itself, and from its copy.
        of_picture = np.column_stack([linear * zoom, size / 2 - (linear * zoom) @ centre])
        of_copy = np.column_stack([linear, of_picture @ np.append(0.5 / zoom - 0.5, 1)])
        image = cv2.warpAffine(
            copy, of_copy, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )

        away = np.abs(np.column_stack(outlines.moments()[1:]) - centre).max(axis=1)
        near = outlines.select(away < 1.2 * size / zoom.min() + outlines.perimeters() / 4)
        in_crop = near.moved(near.points @ of_picture[:, :2].T + of_picture[:, 2])
        targets = targets_of(in_crop, size).turned(0, False)
        labelled = cv2.warpAffine(
            region, of_picture / maps.STRIDE, targets.shape[:2], flags=cv2.INTER_NEAREST
        )
        targets[..., WEIGHT] *= labelled
        return Example(maps.local_contrast(self._relit(image)), targets)
