"""Which bubbles are neighbours. Liquid is shared out to the nearest bubble, so they need not touch."""

import dataclasses

import cv2
import numpy as np

from bubbletool.foam.segment.outlines import Segmentation


@dataclasses.dataclass(frozen=True)
class Contacts:
    pairs: np.ndarray  #: (sides, 2) labels, the lower first; 0 is the open air
    curvature: np.ndarray  #: (sides,) per pixel, positive where the side bulges out of the second bubble
    foam_area: float  #: pixels of bubbles and the liquid between them


def _zones(sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the nearest non-zero value of `sites`, and how far away it is."""
    empty = sites == 0
    distance, nearest = cv2.distanceTransformWithLabels(
        empty.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.concatenate([sites[0, :1], sites[~empty]]).take(nearest), distance


def _open_space(distance: np.ndarray, reach: float, mask: np.ndarray | None) -> np.ndarray:
    """Where a disc of radius `reach` can roll in from outside, less a film's width."""
    far = distance > reach
    pieces: np.ndarray = cv2.connectedComponents(far.view(np.uint8))[1]
    outside = np.zeros(pieces.max() + 1, bool)
    for edge in (
        pieces[0],
        pieces[-1],
        pieces[:, 0],
        pieces[:, -1],
        *([] if mask is None else [pieces[~mask]]),
    ):
        outside[edge] = True
    outside[0] = False
    return cv2.distanceTransform((~outside).view(np.uint8).take(pieces), cv2.DIST_L2, 5) < reach - 1


def _curvatures(side: np.ndarray, x: np.ndarray, y: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """A parabola through the points of each side; positive where it bends round the point `towards`."""
    count = np.bincount(side)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(side, values) / count

    centre_x, centre_y = mean(x), mean(y)
    x, y = x - centre_x[side], y - centre_y[side]
    angle = np.arctan2(2 * mean(x * y), mean(x * x - y * y)) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = x * cos[side] + y * sin[side], y * cos[side] - x * sin[side]
    squared = along**2
    spread = mean(squared) + 1e-9
    bow = squared - spread[side] - along * (mean(squared * along) / spread)[side]
    # The added constant pulls sides of a few pixels, which cannot show a curve, towards straight.
    curvature = 2 * mean(bow * across) / (mean(bow**2) + 4)
    return curvature * np.sign((towards[:, 1] - centre_y) * cos - (towards[:, 0] - centre_x) * sin)


def find_contacts(
    found: Segmentation, areas: np.ndarray, centres: np.ndarray, mask: np.ndarray | None
) -> Contacts:
    """`areas` and `centres`, (bubbles, 2), are in pixels. There must be a bubble."""
    air_label = len(areas) + 1
    zones, distance = _zones(found.labels)
    if found.air is None:
        foam = np.ones(zones.shape, bool)
    else:
        foam = ~found.air | (distance == 0)
        distance *= foam
    # Space is open where a large bubble would fit in it, and it is far wider than the usual gap.
    reach = max(float(np.sqrt(np.average(areas, weights=areas) / np.pi)), 3.0)
    if distance.max() > reach:
        near = distance[::3, ::3]
        near = near[(near > 0) & (near <= reach)]
        reach = max(reach, 4 * float(np.quantile(near, 0.25)) if near.size else 0)
        foam &= ~_open_space(distance, reach, mask) | (found.labels > 0)
    np.copyto(zones, air_label, where=~foam)
    if mask is not None:
        zones[~mask], foam = 0, foam & mask

    columns, flat = zones.shape[1], zones.ravel()
    beside, below = np.flatnonzero(flat[1:] != flat[:-1]), np.flatnonzero(flat[columns:] != flat[:-columns])
    beside = beside[beside % columns != columns - 1]
    here, there = np.concatenate([beside, below]), np.concatenate([beside + 1, below + columns])
    seen = (flat[here] > 0) & (flat[there] > 0)
    here, there = here[seen], there[seen]
    one, other = flat[here] % air_label, flat[there] % air_label
    keys = np.minimum(one, other).astype(np.int64) * air_label + np.maximum(one, other)
    keys, side = np.unique(keys, return_inverse=True)
    pairs = np.column_stack(np.divmod(keys, air_label))
    x, y = (here % columns + there % columns) / 2, (here // columns + there // columns) / 2
    curvature = _curvatures(side, x, y, centres[pairs[:, 1] - 1])
    return Contacts(pairs, curvature, float(np.count_nonzero(foam)))
