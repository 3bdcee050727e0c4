"""Label images and masks: telling them from photographs, and turning them into bubbles."""

import dataclasses
import enum

import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.measures.contacts import looked_up, pixel_counts
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.segment.settings import Polarity
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

FLAT = 0.3  #: a drawn picture has this share of pixels equal to their neighbours; cells of 3 pixels have 0.44
FRAME = 4  #: pixels: the widest line that other tools draw round the edge of a picture
GIANT = 8  #: at a corner of a dry foam, a region this many times as large as the large cells is outside it
GLANCE = 2000  #: pixels: the side of a large picture's middle, which is enough to tell a photograph
BENDING_STEPS = 40  #: gives the border radius of drawn hexagons and discs best, from 6 to 30 pixels


class Kind(enum.Enum):
    PHOTOGRAPH = enum.auto()
    LABELS = enum.auto()  #: flat patches, nearly each with a value of its own
    MASK = enum.auto()  #: black and one other value
    SOFT_MASK = enum.auto()  #: two greys, or smoothed edges, which a clean photograph may have too
    PATCHES = enum.auto()  #: flat patches that share values, or none; also an underexposed photograph

    @property
    def surely_drawn(self) -> bool:
        return self in (Kind.LABELS, Kind.MASK)


def regions_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 4-connected regions of one value other than 0, numbered from 1, and each one's value."""
    from skimage.measure import label

    regions, count = label(values, background=0, return_num=True, connectivity=1)
    own = np.zeros(count + 1, np.int64)
    own[regions] = values
    return regions.astype(np.int32, copy=False), own[1:]


def _has_steps(values: np.ndarray) -> bool:
    jumps = np.abs(np.diff(values[:: len(values) // 200 + 1].astype(np.int64)))
    return bool((jumps > 1).sum() > 0.3 * (jumps > 0).sum())


def kind_of(values: np.ndarray) -> Kind:
    """Whether a picture is a label image, a mask or a photograph."""
    top, left = (max(0, size - GLANCE) // 2 for size in values.shape)
    if (top or left) and kind_of(values[top : top + GLANCE, left : left + GLANCE]) is Kind.PHOTOGRAPH:
        return Kind.PHOTOGRAPH
    low, high = values.min(), values.max()
    whole = values.dtype.kind != "f" or bool((values == np.round(values)).all())
    flat = (values[:-1, :-1] == values[1:, :-1]) & (values[:-1, :-1] == values[:-1, 1:])
    if not whole or not low >= 0 or np.count_nonzero(flat) < FLAT * flat.size:
        return Kind.PHOTOGRAPH
    if ((values == low) | (values == high)).all():
        return Kind.PATCHES if low == high else Kind.MASK if low <= 1 else Kind.SOFT_MASK
    filled = values[:-1, :-1] > low
    if np.count_nonzero(flat & filled) > FLAT * np.count_nonzero(filled):
        # The value with most pieces may be the liquid's.
        pieces = np.sort(np.unique(regions_of(values)[1], return_counts=True)[1])[:-1]
        # Without a background of 0, the bands of a smooth gradient of light are such patches too.
        if pieces.mean() <= 1.5 and (low == 0 or _has_steps(values)):
            return Kind.LABELS
    between = np.abs(values - np.float32(low / 2 + high / 2)) < 0.3 * float(high - low)
    thick = cv2.erode(between.view(np.uint8), np.ones((3, 3), np.uint8)).sum() > 0.02 * between.sum()
    if not thick and between.mean() <= 0.15:
        return Kind.SOFT_MASK
    return Kind.PATCHES if low == 0 else Kind.PHOTOGRAPH


def _likeness(phase: np.ndarray) -> tuple[float, int]:
    """How like bubbles a mask's tone is: its roundish regions' widths, then how little edge it holds."""
    stats = cv2.connectedComponentsWithStats(phase.view(np.uint8), connectivity=4)[2][1:]
    width, height, area = stats[:, 2:].T.astype(float)
    round_ = (area >= 10) & (area > 0.55 * width * height) & (area < 0.3 * phase.size)
    edge = np.concatenate([phase[0], phase[-1], phase[:, 0], phase[:, -1]])
    return float(np.sqrt(area[round_]).sum()), -int(edge.sum())


def _surround(regions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which regions are the space round the bubbles. Those of one of `groups`, from 0, are taken together."""
    areas = np.bincount(groups, pixel_counts(regions, len(groups)))
    sides = np.zeros(len(areas), int)
    for strip in (regions[:FRAME], regions[-FRAME:], regions[:, :FRAME], regions[:, -FRAME:]):
        sides[np.unique(groups[strip[strip > 0] - 1])] += 1
    outside = (sides == 4) & (len(areas) > 1)
    if len(areas) > 10 and areas.sum() > 0.8 * regions.size:
        outside |= (sides >= 2) & (areas > GIANT * np.quantile(areas, 0.9, method="lower"))
    return outside[groups]


def to_labels(values: np.ndarray, kind: Kind, polarity: Polarity = "auto") -> tuple[np.ndarray, np.ndarray]:
    """The bubbles of a label image or mask, numbered from 1, and the value of each; in a mask, its number.

    A mask's bubbles are the tone that `polarity` names, or else the one that forms separate round regions.
    """
    if kind in (Kind.MASK, Kind.SOFT_MASK):
        bright = values > values.min() / 2 + values.max() / 2
        dark = polarity == "dark" or (polarity == "auto" and _likeness(~bright) > _likeness(bright))
        count, regions = cv2.connectedComponents((bright ^ dark).view(np.uint8), connectivity=4)
        # A label image of one bubble is such a mask.
        own = np.array([int(values.max())]) if count == 2 and not dark else np.arange(1, count)
    else:
        regions, own = regions_of(values if values.min() < values.max() else np.zeros_like(values))
    groups = np.unique(own, return_inverse=True)[1] if kind is Kind.LABELS else np.arange(len(own))
    kept = ~_surround(regions, groups) if len(own) else own > 0
    return looked_up(np.append(0, np.cumsum(kept) * kept), regions), own[kept]


def drawn_kind(values: np.ndarray, frame: Frame, advice: str) -> Kind:
    if (kind := kind_of(values)) is Kind.PHOTOGRAPH:
        raise InputError(
            f"{frame} looks like a photograph, not a label image of whole numbers from 0 up. {advice}"
        )
    return kind


def read_labels(frame: Frame) -> np.ndarray:
    """The bubbles of a label image or mask, as int32 from 1."""
    values = next(loaders([frame], labels=True))()
    return to_labels(values, drawn_kind(values, frame, "Give labels, as extract --labels writes them."))[0]


def _outline(inside: np.ndarray) -> np.ndarray:
    """Points midway along the outer edges of a region's boundary pixels."""
    # At twice the size, corner pixels can be told from those along an edge.
    doubled = np.repeat(np.repeat(inside, 2, axis=0), 2, axis=1).view(np.uint8)
    contour = max(cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    return (contour[::2] if len(contour) > 8 else contour) / 2 - 0.25


def _least_bent(steps: Outlines) -> Outlines:
    """Outlines that stay within half a pixel of these staircases, and bend as little as they can.

    Plain smoothing either leaves the long, shallow steps, which pass for curvature, or rounds the corners.
    This is projected descent, with momentum, on the sum of squared second differences.
    """
    start = steps.points[:, 0] + 1j * steps.points[:, 1]

    def bend(points: np.ndarray) -> np.ndarray:
        return steps.following(points) + steps.preceding(points) - 2 * points

    fixed, moved = bend(bend(start)).astype(np.complex64), np.zeros(len(start), np.complex64)
    last = moved
    for _ in range(BENDING_STEPS):
        ahead, last = moved + 0.9 * (moved - last), moved
        moved = ahead - (fixed + bend(bend(ahead))) / 18  # stable below 1/16
        moved /= np.maximum(2 * np.abs(moved), 1)
    return steps.moved(steps.points + np.column_stack([moved.real, moved.imag])).smoothed(2)


def from_labels(labels: np.ndarray) -> Segmentation:
    """Smooth outlines, whose areas are the pixel counts, for regions numbered from 1 without gaps."""
    from scipy.ndimage import find_objects

    polygons, areas = [], []
    for number, (rows, columns) in enumerate(find_objects(labels), 1):
        inside = labels[rows, columns] == number
        polygons.append(_outline(inside) + (columns.start, rows.start))
        areas.append(np.count_nonzero(inside))
    outlines = _least_bent(Outlines.of(polygons).stretched_to(np.array(areas)))
    return Segmentation(outlines.stretched_to(np.array(areas)), labels)


def within_mask(found: Segmentation, mask: np.ndarray) -> Segmentation:
    """The bubbles that lie mostly in the mask, cut to it."""
    whole, inside = (pixel_counts(one, len(found.outlines)) for one in (found.labels, found.labels[mask]))
    cut = (inside < whole) & (2 * inside > whole)
    air = None if found.air is None else found.air & mask
    intact = found.select(inside == whole)
    across = found.select(cut)
    remains = dataclasses.replace(from_labels(across.labels * mask), columns=across.columns)
    return dataclasses.replace(intact, air=air).plus(remains)
