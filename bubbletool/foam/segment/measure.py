"""The measures of each bubble in one frame, in pixels."""

import dataclasses

import cv2
import numpy as np

from bubbletool.foam.segment.contacts import find_contacts
from bubbletool.foam.segment.outlines import Outlines, Segmentation
from bubbletool.foam.segment.shapes import shape_columns, unit_shapes

SHARP_CORNER = 5.5  #: pixels: the radius that a perfectly sharp corner of 120 degrees seems to have


@dataclasses.dataclass(frozen=True)
class Measured:
    columns: dict[str, np.ndarray]  #: a value for each bubble; empty if there is none
    pairs: np.ndarray  #: (sides, 2) labels of neighbours; 0 is the open air
    liquid_fraction: float
    shapes: Outlines = Outlines.of([])  #: from `unit_shapes`, for figures

    @property
    def count(self) -> int:
        return len(self.columns.get("label", ()))


def border_radii(outlines: Outlines, radius: np.ndarray) -> np.ndarray:
    """The Plateau border radius r of GPRL's Eq. 6.

    An outline of flat sides joined by arcs of radius r has ∮κ ds = 2π and ∮κ² ds = 2π/r. `radius` is that of
    a circle of the same area, which r cannot exceed.
    """
    # Every third point: the jitter between closer ones would pass for curvature.
    place = np.arange(len(outlines.points)) - np.repeat(outlines.starts, outlines.counts)
    stride = np.clip(
        np.minimum(3 * outlines.counts / (outlines.perimeters() + 1e-9), outlines.counts / 8), 1, None
    )
    stride = stride.round().astype(int)
    keep = place % np.repeat(stride, outlines.counts) == 0
    coarse = Outlines(outlines.points.compress(keep, axis=0), -(-outlines.counts // stride))
    points = coarse.points[:, 0] + 1j * coarse.points[:, 1]
    step = coarse.following(points) - points
    turn = np.angle(step * coarse.preceding(step).conj())
    length = (np.abs(step) + coarse.preceding(np.abs(step))) / 2 + 1e-9
    seen = np.minimum(2 * np.pi / (coarse.total(turn**2 / length) + 1e-9), radius)
    # Smoothing spreads each corner into the flat sides, of which a circle has none.
    return np.sqrt(np.maximum(seen**2 - SHARP_CORNER**2 * (1 - seen / radius), (seen / 3) ** 2))


def _cut(labels: np.ndarray, count: int, mask: np.ndarray | None) -> np.ndarray:
    cut = np.zeros(count + 1, bool)
    cut[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    if mask is not None:
        cut[labels[cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)) == 0]] = True
    return cut[1:]


def measure(found: Segmentation, mask: np.ndarray | None = None) -> Measured:
    """Positions are from the picture's top left corner, so the first pixel's centre is (0.5, 0.5)."""
    count = len(found.outlines)
    if not count:
        return Measured({}, np.empty((0, 2), int), np.nan)
    shape = shape_columns(found.outlines)
    area, x, y = shape["area"], shape["x"], shape["y"]
    contacts = find_contacts(found, area, np.column_stack([x, y]), mask)
    first, second = contacts.pairs.T
    sides = np.bincount(contacts.pairs.ravel(), minlength=count + 1)[1:]
    bulge = np.bincount(second, contacts.curvature, count + 1) - np.bincount(
        first, contacts.curvature, count + 1
    )
    cut = _cut(found.labels, count, mask)
    radius = np.sqrt(area / np.pi)
    # GPRL's Eq. 6: C = sqrt(A / π) times the mean curvature of the sides. A lone bubble is one round side.
    circularity = np.where(sides > 1, radius * bulge[1:] / np.maximum(sides, 1), 1.0)
    label = np.arange(1, count + 1)
    columns = {
        **shape,
        "x": x + 0.5,
        "y": y + 0.5,
        "sides": sides,
        "rim": np.isin(label, second[first == 0]),
        "border": cut,
        "circularity": np.where(cut, np.nan, circularity),
        "border_radius": np.where(cut, np.nan, border_radii(found.outlines, radius)),
        "label": label,
        **found.columns,
    }
    liquid_fraction = max(0.0, 1 - area.sum() / contacts.foam_area)
    return Measured(columns, contacts.pairs, liquid_fraction, unit_shapes(found.outlines))
