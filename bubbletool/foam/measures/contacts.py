"""Which bubbles are neighbours. Liquid is shared out to the nearest bubble, so they need not touch."""

import dataclasses

import cv2
import numpy as np

from bubbletool.foam.segmentation import Segmentation

BAND = 1 << 16  #: pixels indexed at once, to stay in the cache, since NumPy widens an index to 64 bits
#: A gap this many times as wide as the usual pocket of liquid between bubbles is open space.
#: Chosen on the shared rafts, and on dry foams whose edge cells were removed.
POCKETS = 6.0
MOST_PIXELS = 24e6  #: a larger frame is taken at every second pixel, which keeps this under 300 MB
#: Bubbles are a foam if they fill this share of the region that they span (jammed discs fill 0.84, less
#: their films), and under half of their sides face open space.
PACKED = 0.55
LEAST_RADIUS = 3.0  #: pixels: smaller bubbles are given this radius when open space is sought
NARROWEST_OPENING = 2.0  #: pixels: a gap of a smaller radius is a film
OPEN_GAPS = 4  #: among dispersed bubbles, open space is this many times as wide as the narrow gaps
STIFFNESS = 4  #: pixels⁴: pulls sides of a few pixels, which cannot show a curve, towards straight


@dataclasses.dataclass(frozen=True)
class Contacts:
    pairs: np.ndarray  #: (sides, 2) labels, the lower first; 0 is the open air
    curvature: np.ndarray  #: (sides,) per pixel, positive where the side bulges out of the second bubble
    foam_cells: np.ndarray  #: (bubbles,) pixels of each bubble and its share of the liquid within the foam
    view_cells: np.ndarray  #: the same with its share of the open liquid too
    packed: bool  #: whether the bubbles are a foam, rather than dispersed


def looked_up(table: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`table[index]`, written over `index`."""
    flat = index.reshape(-1)
    for start in range(0, len(flat), BAND):
        flat[start : start + BAND] = table.take(flat[start : start + BAND])
    return index


def pixel_counts(labels: np.ndarray, count: int) -> np.ndarray:
    """The pixels of each label from 1 to `count`."""
    flat, total = labels.reshape(-1), np.zeros(count + 2)
    for start in range(0, len(flat), BAND):
        # Counting runs of one value is several times as fast as counting pixels.
        band = flat[start : start + BAND]
        ends = np.append(np.flatnonzero(band[1:] != band[:-1]), len(band) - 1)
        total += np.bincount(band[ends], np.diff(ends, prepend=-1), count + 2)
    return total[1:-1]


def at_edge(labels: np.ndarray, count: int, mask: np.ndarray | None) -> np.ndarray:
    """Whether each label from 1 to `count` reaches the edge of the picture or of the mask."""
    found = np.zeros(count + 2, bool)  # with places for 0 and for the open air
    found[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    if mask is not None:
        interior = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        found[labels[mask & ~interior]] = True
    return found[1:-1]


def _zones(sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the nearest non-zero value of `sites`, and how far away it is."""
    empty = sites == 0
    distance, nearest = cv2.distanceTransformWithLabels(
        empty.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest -= 1
    return looked_up(sites[~empty], nearest), distance


def _boundaries(zones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the two pixels at each step between zones other than 0."""
    columns, flat = zones.shape[1], zones.ravel()
    beside = np.flatnonzero(flat[1:] != flat[:-1])
    beside = beside[beside % columns != columns - 1]  # the end of a row is not beside the start of the next
    below = np.flatnonzero(flat[columns:] != flat[:-columns])
    here, there = np.concatenate([beside, below]), np.concatenate([beside + 1, below + columns])
    seen = (flat[here] > 0) & (flat[there] > 0)
    return here[seen], there[seen]


def _reach(zones: np.ndarray, distance: np.ndarray, areas: np.ndarray) -> float:
    """The radius of a disc that fits in open space, and not between the bubbles of a foam."""
    large = max(float(np.sqrt(np.average(areas, weights=areas) / np.pi)), LEAST_RADIUS)
    pockets = np.zeros(len(areas) + 1, np.float32)  # the widest liquid beside each bubble
    for side in _boundaries(zones):
        np.maximum.at(pockets, zones.ravel()[side], distance.ravel()[side])
    # The lower quartile, since in a small foam most bubbles face the open.
    usual = float(np.quantile(pockets[1:], 0.25)) if len(areas) > 1 else large
    if usual == 0:  # cells that touch all round have no liquid
        return 0.0
    if POCKETS * usual < large:
        return max(POCKETS * usual, NARROWEST_OPENING)
    gaps = distance[::3, ::3]
    gaps = gaps[(gaps > 0) & (gaps <= large)]
    if not gaps.size:
        return large
    return max(large, OPEN_GAPS * float(np.quantile(gaps, 0.25)))


def _open_space(far: np.ndarray, reach: float, mask: np.ndarray | None) -> np.ndarray:
    """What a disc of radius `reach` sweeps as it rolls in from outside, but for one pixel round the bubbles.

    `far` marks the places that are far enough from any bubble for its centre.
    """
    count, pieces = cv2.connectedComponents(far.view(np.uint8))
    inside = np.append(True, ~at_edge(pieces, count - 1, mask))
    if inside.all():
        return np.zeros_like(far)
    blocked = looked_up(inside, pieces).astype(np.uint8)
    del pieces
    if reach == 0:
        return blocked == 0
    return cv2.distanceTransform(blocked, cv2.DIST_L2, 5) < reach - 1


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
    # The part of along² that no straight line explains; least squares gives its coefficient.
    bow = squared - spread[side] - along * (mean(squared * along) / spread)[side]
    curvature = 2 * mean(bow * across) / (mean(bow**2) + STIFFNESS)
    return curvature * np.sign((towards[:, 1] - centre_y) * cos - (towards[:, 0] - centre_x) * sin)


def find_contacts(
    found: Segmentation, areas: np.ndarray, centres: np.ndarray, mask: np.ndarray | None
) -> Contacts:
    """`areas` and `centres`, (bubbles, 2), are in pixels. There must be a bubble."""
    if found.labels.size <= MOST_PIXELS:
        return _contacts(found.labels, found.air, mask, areas, centres)
    half_air = None if found.air is None else found.air[::2, ::2].copy()
    half_mask = None if mask is None else mask[::2, ::2].copy()
    half = _contacts(found.labels[::2, ::2].copy(), half_air, half_mask, areas / 4, centres / 2)
    return Contacts(half.pairs, half.curvature / 2, 4 * half.foam_cells, 4 * half.view_cells, half.packed)


def _contacts(
    labels: np.ndarray,
    air: np.ndarray | None,
    mask: np.ndarray | None,
    areas: np.ndarray,
    centres: np.ndarray,
) -> Contacts:
    count, air_label = len(areas), len(areas) + 1
    zones, distance = _zones(labels)
    if air is not None:
        distance[air] = 0
    reach = _reach(zones, distance, areas)
    far = distance > reach
    del distance
    if mask is not None:
        zones *= mask
    if air is not None:
        zones[air & (labels == 0) & (zones > 0)] = air_label
    view_cells = pixel_counts(zones, count)
    if far.any():
        zones[_open_space(far, reach, mask) & (labels == 0) & (zones > 0)] = air_label
    foam_cells = pixel_counts(zones, count)

    here, there = _boundaries(zones)
    one, other = zones.ravel()[here] % air_label, zones.ravel()[there] % air_label  # the air becomes 0
    # A key stands for a pair of labels. Those below `air_label` pair a bubble with the air.
    keys = np.minimum(one, other).astype(np.int64) * air_label + np.maximum(one, other)
    bubble_faces = np.count_nonzero(one) + np.count_nonzero(other)
    open_share = np.count_nonzero(keys < air_label) / max(int(bubble_faces), 1)
    keys, side = np.unique(keys, return_inverse=True)
    columns = zones.shape[1]
    x, y = (here % columns + there % columns) / 2, (here // columns + there // columns) / 2
    curvature = _curvatures(side, x, y, centres[keys % air_label - 1])
    # Only liquid lies between these whole bubbles and the edge, so a neighbour may have been taken away.
    exposed = np.flatnonzero(at_edge(zones, count, mask) & ~at_edge(labels, count, mask)) + 1
    exposed = np.setdiff1d(exposed, keys)
    pairs = np.column_stack(np.divmod(np.append(keys, exposed), air_label))
    packed = bool(open_share < 0.5 and areas.sum() > PACKED * foam_cells.sum())
    return Contacts(pairs, np.append(curvature, np.zeros(len(exposed))), foam_cells, view_cells, packed)
