"""Pictures of a simulated raft: its true labels, and what a backlit camera would see."""

import dataclasses
import functools
from collections.abc import Iterable

import cv2
import numpy as np

from bubbletool.geometry.outlines import Outlines
from bubbletool.simulate.raft.coarsening import Snapshot

SHIFT = 6  #: fractional bits of the positions that OpenCV draws
BACKGROUND = 222.0  #: grey level of the lamp, at its brightest


@dataclasses.dataclass(frozen=True)
class View:
    """A grid of pixels. As in a bubbles table, x runs right and y down from its top left corner."""

    corner: np.ndarray  #: (2,) mm, in the raft's own coordinates
    pixel_size: float
    shape: tuple[int, int]

    @classmethod
    def of(cls, outlines: Iterable[np.ndarray], pixel_size: float, margin: float) -> "View":
        """The smallest view that shows all these points (point, 2) and a margin in mm."""
        points = np.concatenate(list(outlines))
        corner = points.min(0) - margin
        width, height = np.ceil((points.max(0) + margin - corner) / pixel_size).astype(int).tolist()
        return cls(corner, pixel_size, (height, width))

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(point, 2) column and row, whole at the centres of pixels."""
        return (points - self.corner) / self.pixel_size - 0.5

    def paint(self, rings: Outlines, values: np.ndarray, inset: float = 0.45) -> np.ndarray:
        """(height, width) uint16: the value of each ring where its gas is, and 0 in the liquid.

        OpenCV also fills the pixels that an edge crosses, so rings are first moved `inset` pixels inwards.
        """
        inwards = np.where(rings.owner == 0, inset - 0.9, inset)  # the meniscus is filled on its other side
        corners = self.pixels(rings.points) - inwards[:, None] * rings.normals()
        polygons = rings.moved(np.rint(corners * 2**SHIFT).astype(np.int32)).polygons()
        image = np.full(self.shape, values[0], np.uint16)
        cv2.fillPoly(image, polygons[:1], 0, cv2.LINE_8, SHIFT)
        for ring in 1 + np.argsort(-rings.counts[1:], kind="stable"):
            cv2.fillPoly(image, [polygons[ring]], int(values[ring]), cv2.LINE_8, SHIFT)
        return image

    @functools.cached_property
    def lamp(self) -> np.ndarray:
        """Light that fades from a spot off the centre."""
        y, x = (np.linspace(-1, 1, size, dtype=np.float32) for size in self.shape)
        return BACKGROUND * (1 - 0.09 * (x + 0.2) ** 2 - 0.05 * (y[:, None] - 0.1) ** 2)


def _outline_lengths(rings: Outlines, view: View) -> np.ndarray:
    """(height, width) float32: the length of outline in each pixel, shared bilinearly."""
    lengths = rings.perimeters() / view.pixel_size
    counts = np.ceil(2 * lengths).astype(int)
    x, y = view.pixels(rings.resampled(counts, curved=True)).T
    (right, column), (down, row) = np.modf(x), np.modf(y)
    height, width = view.shape
    # The four pixels round each point, and the share of its length that each gets.
    pixel = (row * width + column).astype(int) + np.array([[0], [1], [width], [width + 1]])
    weights = np.array([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right])
    shares = weights * np.repeat(lengths / counts, counts)
    return np.bincount(pixel.ravel(), shares.ravel(), height * width).astype(np.float32).reshape(view.shape)


def photograph(snapshot: Snapshot, view: View, noise: float, random: np.random.Generator) -> np.ndarray:
    """(height, width) uint8. Curved surfaces turn light away, over a width that grows with the borders."""
    liquid = view.paint(snapshot.rings, np.ones(len(snapshot.area)), inset=0.2) == 0
    radius = 1 / np.average(snapshot.pressure, weights=snapshot.area)
    band = float(np.hypot(0.07 * radius / view.pixel_size, 0.3))
    shade = cv2.GaussianBlur(_outline_lengths(snapshot.rings, view), (0, 0), band) * (0.25 + 1.3 * band)
    shade += 0.8 * cv2.GaussianBlur(liquid.astype(np.float32), (0, 0), 0.5)
    light = view.lamp * np.exp(-shade)
    if noise:
        light += noise * random.standard_normal(view.shape, np.float32)
    return np.clip(light + 0.5, 0, 255).astype(np.uint8)
