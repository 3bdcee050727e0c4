"""The size and shape of each outline, in the unit of its points."""

import cv2
import numpy as np

from bubbletool.geometry.outlines import Outlines

#: How far a kept outline may stray from the true one, in diameters: a line's width in a printed figure.
DRAWING_TOLERANCE = 0.005


def _centred(outlines: Outlines, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return outlines.points - np.repeat(np.column_stack([x, y]), outlines.counts, axis=0)


def _spread(outlines: Outlines, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(3, outlines) the means of x², y² and xy over each polygon, from its centroid, by Green's theorem."""
    points = _centred(outlines, x, y)
    (x, y), (next_x, next_y) = points.T, outlines.following(points).T
    cross = x * next_y - next_x * y
    twice_area = outlines.total(cross)
    terms = (
        x * x + x * next_x + next_x * next_x,
        y * y + y * next_y + next_y * next_y,
        x * y + next_x * next_y + (x * next_y + next_x * y) / 2,
    )
    sums = np.array([outlines.total(term * cross) for term in terms])
    return sums / (6 * np.where(twice_area == 0, np.inf, twice_area))


def _extents(outlines: Outlines, angle: np.ndarray) -> np.ndarray:
    """The size of each outline from tip to tip, in the direction of its `angle` (radians)."""
    if not len(outlines):
        return np.empty(0)
    x, y = outlines.points.T
    along = x * np.cos(angle)[outlines.owner] + y * np.sin(angle)[outlines.owner]
    return np.maximum.reduceat(along, outlines.starts) - np.minimum.reduceat(along, outlines.starts)


def shape_columns(outlines: Outlines) -> dict[str, np.ndarray]:
    """The columns of the bubbles table that an outline alone gives.

    The ellipse has the bubble's second moments, and its angle is in degrees from x towards y.
    Roundness is the circularity of Hysing et al. (2009).
    """
    area, x, y = outlines.moments()
    perimeter, diameter = outlines.perimeters(), 2 * np.sqrt(area / np.pi)
    xx, yy, xy = _spread(outlines, x, y)
    mean, half_difference = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    return {
        "x": x,
        "y": y,
        "area": area,
        "perimeter": perimeter,
        "diameter": diameter,
        "major": 4 * np.sqrt(np.maximum(mean + half_difference, 0)),
        "minor": 4 * np.sqrt(np.maximum(mean - half_difference, 0)),
        "angle": np.degrees(angle),
        "roundness": np.pi * diameter / np.where(perimeter > 0, perimeter, np.nan),
        "major_extent": _extents(outlines, angle),
        "minor_extent": _extents(outlines, angle + np.pi / 2),
    }


def unit_shapes(outlines: Outlines) -> Outlines:
    """Each outline in few points, from its centroid and in its diameters: enough to draw it in any unit."""
    area, x, y = outlines.moments()
    diameter = np.repeat(2 * np.sqrt(np.where(area > 0, area, 1) / np.pi), outlines.counts)
    scaled = outlines.moved((_centred(outlines, x, y) / diameter[:, None]).astype(np.float32))
    few = Outlines.of([cv2.approxPolyDP(one, DRAWING_TOLERANCE, True) for one in scaled.polygons()])
    return few.moved(few.points.astype(np.float16))
