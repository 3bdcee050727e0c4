"""Label images and masks: telling them from photographs, and turning them into bubbles."""

import dataclasses
import enum
from collections.abc import Sequence

import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.measures.contacts import looked_up, pixel_counts
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.segment.settings import Polarity
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines, as_complex, as_pairs

FLAT = 0.3  #: a drawn picture has this share of pixels equal to their neighbours; cells of 3 pixels have 0.44
PIECES_A_VALUE = 1.5  #: in a label image, a value has at most this many regions on average
JUMPING = 0.3  #: and this share of its changes of value are by more than 1, unlike those of a gradient
MID_GREY = 0.3  #: a pixel within this share of the range from its middle is neither of a mask's tones
MOST_MID_GREY = 0.15  #: the share of a soft mask's pixels that may be such
MOST_THICK = 0.02  #: and the share of those that may lie in patches, rather than in lines
GLANCE = 2000  #: pixels: the side of a large picture's middle, which is enough to tell a photograph

#: A region of a mask is like a bubble if it has this many pixels, fills this share of its bounding box, and
#: takes up less than this share of the picture.
LEAST_PIXELS, LEAST_FILL, MOST_OF_PICTURE = 10, 0.55, 0.3
FRAME = 4  #: pixels: the widest line that other tools draw round the edge of a picture
FOAM_CELLS, FOAM_COVER = 10, 0.8  #: a dry foam has more regions than this, which cover this share of it
GIANT = 8  #: at a corner of a dry foam, a region this many times as large as the large cells is outside it

#: Labels have run out of values if nearly all of this many, just below the greatest of their type, are used.
LAST_VALUES = 16
CLIPPED = 3  #: and the greatest has this many regions, or this many times the area of the largest other

BENDING_STEPS = 40  #: gives the border radius of drawn hexagons and discs best, from 6 to 30 pixels
MOMENTUM = 0.9
STIFFNESS = 18  #: one over the step of the descent, which is stable below 1/16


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


def _has_jumps(values: np.ndarray) -> bool:
    some_rows = values[:: len(values) // 200 + 1]
    changes = np.abs(np.diff(some_rows.astype(np.int64)))
    return bool(np.count_nonzero(changes > 1) > JUMPING * np.count_nonzero(changes))


def _has_a_value_a_patch(values: np.ndarray) -> bool:
    pieces = np.unique(regions_of(values)[1], return_counts=True)[1]
    # The value with most pieces may be the liquid's.
    return bool(np.sort(pieces)[:-1].mean() <= PIECES_A_VALUE)


def _has_two_tones(values: np.ndarray, low: float, high: float) -> bool:
    """Whether the greys between the two are only in thin lines, as at smoothed edges."""
    between = np.abs(values - np.float32(low / 2 + high / 2)) < MID_GREY * (high - low)
    thick = cv2.erode(between.view(np.uint8), np.ones((3, 3), np.uint8))
    return bool(thick.sum() <= MOST_THICK * between.sum() and between.mean() <= MOST_MID_GREY)


def kind_of(values: np.ndarray) -> Kind:
    """Whether a picture is a label image, a mask or a photograph."""
    top, left = (max(0, size - GLANCE) // 2 for size in values.shape)
    if (top or left) and kind_of(values[top : top + GLANCE, left : left + GLANCE]) is Kind.PHOTOGRAPH:
        return Kind.PHOTOGRAPH
    low, high = float(values.min()), float(values.max())
    whole_numbers = values.dtype.kind != "f" or bool((values == np.round(values)).all())
    corner = values[:-1, :-1]
    flat = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    if not whole_numbers or low < 0 or np.count_nonzero(flat) < FLAT * flat.size:
        return Kind.PHOTOGRAPH
    if low == high:
        return Kind.PATCHES
    if ((values == low) | (values == high)).all():
        return Kind.MASK if low <= 1 else Kind.SOFT_MASK
    filled = corner > low
    flat_inside = np.count_nonzero(flat & filled) > FLAT * np.count_nonzero(filled)
    # Without a background of 0, the bands of a smooth gradient of light are such patches too.
    if flat_inside and _has_a_value_a_patch(values) and (low == 0 or _has_jumps(values)):
        return Kind.LABELS
    if _has_two_tones(values, low, high):
        return Kind.SOFT_MASK
    return Kind.PATCHES if low == 0 else Kind.PHOTOGRAPH


def are_labels(frames: Sequence[Frame]) -> bool:
    """Whether these are label images or masks: one surely is, and none is a photograph."""
    kinds = []
    for load in loaders(frames, labels=True):
        kinds.append(kind_of(load()))
        if kinds[-1] is Kind.PHOTOGRAPH:
            return False
    return any(kind.surely_drawn for kind in kinds)


def _likeness(tone: np.ndarray) -> tuple[float, int]:
    """How like bubbles one tone of a mask is, to be compared with the other's.

    First comes the summed width of its roundish regions. In a tie, the tone with less of the edge wins.
    """
    stats = cv2.connectedComponentsWithStats(tone.view(np.uint8), connectivity=4)[2][1:]
    width, height, area = stats[:, 2:].T.astype(float)
    roundish = (area >= LEAST_PIXELS) & (area > LEAST_FILL * width * height)
    roundish &= area < MOST_OF_PICTURE * tone.size
    edge = np.concatenate([tone[0], tone[-1], tone[:, 0], tone[:, -1]])
    return float(np.sqrt(area[roundish]).sum()), -int(edge.sum())


def _surround(regions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which regions are the space round the bubbles. Those of one of `groups`, from 0, are taken together."""
    areas = np.bincount(groups, pixel_counts(regions, len(groups)))
    sides = np.zeros(len(areas), int)
    for strip in (regions[:FRAME], regions[-FRAME:], regions[:, :FRAME], regions[:, -FRAME:]):
        sides[np.unique(groups[strip[strip > 0] - 1])] += 1
    outside = (sides == 4) & (len(areas) > 1)
    if len(areas) > FOAM_CELLS and areas.sum() > FOAM_COVER * regions.size:
        large_cell = np.quantile(areas, 0.9, method="lower")
        outside |= (sides >= 2) & (areas > GIANT * large_cell)
    return outside[groups]


def _regions_of_mask(values: np.ndarray, polarity: Polarity) -> tuple[np.ndarray, np.ndarray]:
    bright = values > values.min() / 2 + values.max() / 2
    if polarity == "auto":
        polarity = "dark" if _likeness(~bright) > _likeness(bright) else "bright"
    gas = bright if polarity == "bright" else ~bright
    count, regions = cv2.connectedComponents(gas.view(np.uint8), connectivity=4)
    if count == 2 and polarity == "bright":  # a label image of one bubble is such a mask, and keeps its value
        return regions, np.array([int(values.max())])
    return regions, np.arange(1, count)


def to_labels(values: np.ndarray, kind: Kind, polarity: Polarity = "auto") -> tuple[np.ndarray, np.ndarray]:
    """The bubbles of a label image or mask, numbered from 1, and the value of each; in a mask, its number.

    A mask's bubbles are the tone that `polarity` names, or else the one that forms separate round regions.
    """
    if values.min() == values.max():
        return np.zeros(values.shape, np.int32), np.empty(0, np.int64)
    if kind in (Kind.MASK, Kind.SOFT_MASK):
        regions, own = _regions_of_mask(values, polarity)
    else:
        regions, own = regions_of(values)
    groups = np.unique(own, return_inverse=True)[1] if kind is Kind.LABELS else np.arange(len(own))
    kept = ~_surround(regions, groups)
    new_numbers = np.where(kept, np.cumsum(kept), 0)
    return looked_up(np.append(0, new_numbers), regions), own[kept]


def _refuse_if_clipped(values: np.ndarray, frame: Frame) -> None:
    """Saving labels in too few bits gives all the later bubbles the greatest value."""
    greatest = int(values.max())
    if greatest not in (2**8 - 1, 2**16 - 1):
        return
    areas = np.bincount(values.ravel().astype(np.intp))
    if np.count_nonzero(areas[-LAST_VALUES:]) < 0.75 * LAST_VALUES:
        return
    pieces = cv2.connectedComponents((values == greatest).view(np.uint8), connectivity=4)[0] - 1
    if pieces >= CLIPPED or areas[greatest] > CLIPPED * areas[1:greatest].max():
        raise InputError(
            f"The labels of {frame} were clipped: all bubbles from number {greatest} on have that one value, "
            f"and cannot be told apart. Save the labels again with {2 * greatest.bit_length()} bits."
        )


def drawn_kind(values: np.ndarray, frame: Frame, advice: str) -> Kind:
    """The kind of a picture that has to be a sound label image or mask."""
    kind = kind_of(values)
    if kind is Kind.PHOTOGRAPH:
        raise InputError(
            f"{frame} looks like a photograph, not a label image of whole numbers from 0 up. {advice}"
        )
    if kind is Kind.LABELS:
        _refuse_if_clipped(values, frame)
    return kind


def read_labels(frame: Frame) -> np.ndarray:
    """The bubbles of a label image or mask, as int32 from 1."""
    (load,) = loaders([frame], labels=True)
    values = load()
    return to_labels(values, drawn_kind(values, frame, "Give labels, as extract --labels writes them."))[0]


def _outline(inside: np.ndarray) -> np.ndarray:
    """Points midway along the outer edges of a region's boundary pixels."""
    # At twice the size, corner pixels can be told from those along an edge.
    doubled = np.repeat(np.repeat(inside, 2, axis=0), 2, axis=1).view(np.uint8)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=len)[:, 0]
    if len(contour) > 8:  # a region of one or two pixels needs all its points
        contour = contour[::2]
    return contour / 2 - 0.25


def _least_bent(steps: Outlines) -> Outlines:
    """Outlines that stay within half a pixel of these staircases, and bend as little as they can.

    Plain smoothing either leaves the long, shallow steps, which pass for curvature, or rounds the corners.
    This is projected descent, with momentum, on the sum of squared second differences.
    """

    def bend(points: np.ndarray) -> np.ndarray:
        return steps.following(points) + steps.preceding(points) - 2 * points

    gradient_at_start = bend(bend(as_complex(steps.points))).astype(np.complex64)
    shift = last_shift = np.zeros(len(steps.points), np.complex64)
    for _ in range(BENDING_STEPS):
        ahead = shift + MOMENTUM * (shift - last_shift)
        last_shift = shift
        shift = ahead - (gradient_at_start + bend(bend(ahead))) / STIFFNESS
        shift /= np.maximum(2 * np.abs(shift), 1)  # back to within half a pixel
    return steps.moved(steps.points + as_pairs(shift)).smoothed(2)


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


def outlined_anew(found: Segmentation, whole: np.ndarray, cut: np.ndarray) -> Segmentation:
    """The `whole` bubbles as they are, and those that are `cut` with the outlines of their pixels."""
    across = found.select(cut)
    remains = dataclasses.replace(from_labels(across.labels), columns=across.columns)
    return found.select(whole).plus(remains)


def within_mask(found: Segmentation, mask: np.ndarray) -> Segmentation:
    """The bubbles that lie mostly in the mask, cut to it."""
    count = len(found.outlines)
    total, inside = pixel_counts(found.labels, count), pixel_counts(found.labels[mask], count)
    air = None if found.air is None else found.air & mask
    masked = dataclasses.replace(found, labels=found.labels * mask, air=air)
    return outlined_anew(masked, inside == total, (inside < total) & (inside > total / 2))
