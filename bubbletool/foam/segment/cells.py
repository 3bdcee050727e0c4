"""Bubbles as closed bright cells in dark liquid: a local threshold, then sub-pixel outlines."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from bubbletool.foam.segment.filters import blur, noise_level
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

SOLIDITY = 0.88  #: the least share of its convex hull that a bubble fills
WAVINESS = 1.06  #: the most that a cut bubble's outline may be over its hull's; a raft's edge is wavier
HOLLOW = 0.15  #: the most of a bubble's area that its holes may have
UNCUT = 0.25  #: the least share of a bubble's outline that is not the picture's border
LARGEST = 8  #: the most that a cut region's area may be, over that of the largest whole bubble
SHARPENING = 5.0  #: of a picture with little noise
CLEAR = 10  #: each time that the contrast is this many times the noise allows a sharpening of 1
#: The least contrast that counts, as a share of the typical one and as a multiple of the noise.
OF_TYPICAL, OVER_NOISE = 0.4, 6
REAL_EDGE = 0.1  #: the share of that contrast that must show across a contour
FARTHEST = 1.2  #: pixels that a contour's point may move
PROBES = 24  #: places round a contour at which its edge is looked at
NOISE_ROWS = 48  #: each way from the middle, in which the noise is measured


@dataclasses.dataclass(frozen=True)
class Cells:
    found: Segmentation
    explained: float  #: the share of all edges, by length, that bound a bubble or the raft
    doubtful: list[np.ndarray]  #: contours of regions that are no bubble, but may be two with a broken film


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _above_half(image: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Brightness less the level midway between the gas and the liquid nearby.

    Returns it plain and sharpened, and the least contrast that counts.
    """
    block = max(2, round(2 * scale))
    rows, columns = image.shape
    noise = noise_level(image[max(0, rows // 2 - NOISE_ROWS) : rows // 2 + NOISE_ROWS]) + 0.1
    smooth = blur(image, max(0.5, scale / 3))
    # The levels vary slowly, so they are worked out at one pixel of each block.
    grid = np.s_[min(block // 2, rows - 1) :: block, min(block // 2, columns - 1) :: block]
    brightest, darkest = cv2.dilate(smooth, _square(block))[grid], cv2.erode(smooth, _square(block))[grid]
    # A closing that erodes less than it dilates, so that the gas's level holds at a lone bubble's edge.
    gas = blur(cv2.erode(cv2.dilate(brightest, _square(15)), _square(11)), 1)
    contrast = blur(cv2.dilate(gas - darkest, _square(7)), 1.5)
    typical = float(np.average(contrast, weights=contrast**4 + 1e-30))
    faintest = max(OF_TYPICAL * typical, OVER_NOISE * noise)
    level = cv2.resize(gas - np.maximum(contrast, faintest) / 2, None, fx=block, fy=block)
    excess = smooth - cv2.copyMakeBorder(level, 0, block, 0, block, cv2.BORDER_REPLICATE)[:rows, :columns]
    # Blur makes a thin film paler than half. Sharpening restores it, and leaves a lone edge where it is.
    amount = min(SHARPENING, typical / noise / CLEAR)
    return excess, cv2.addWeighted(excess, 1 + amount, blur(excess, max(scale, 1)), -amount, 0), faintest


def _crossing(excess: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance and the direction to the zero of a plane through each pixel and its darker neighbours."""
    rows, columns = excess.shape
    here = excess[y, x]

    def fall(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        back, on = here - before, here - after
        return np.copysign(np.maximum(np.maximum(back, on), 0), on - back)

    along_x = fall(excess[y, np.maximum(x - 1, 0)], excess[y, np.minimum(x + 1, columns - 1)])
    along_y = fall(excess[np.maximum(y - 1, 0), x], excess[np.minimum(y + 1, rows - 1), x])
    slope = np.sqrt(along_x**2 + along_y**2) + 1e-20
    return here / slope, np.column_stack([along_x / slope, along_y / slope])


def _to_edge(pixels: Outlines, plain: np.ndarray, sharpened: np.ndarray) -> tuple[Outlines, np.ndarray]:
    """Move each point out from the last bright pixel to the half level.

    Also says which points are on an edge; the others lie on the image's border, where it cuts an outline.
    """
    rows, columns = plain.shape
    x, y = np.ascontiguousarray(pixels.points.T, int)
    distance, direction = _crossing(plain, x, y)
    # A speck of a bubble may reach the half level only when sharpened.
    distance = np.maximum(np.minimum(distance, FARTHEST), np.minimum(_crossing(sharpened, x, y)[0], 1))
    points = pixels.points + direction * distance[:, None]
    on_edge = np.ones(len(points), bool)
    for axis, (place, last) in enumerate(((x, columns - 1), (y, rows - 1))):
        points[place == 0, axis] = -0.5
        points[place == last, axis] = last + 0.5
        on_edge &= (place > 0) & (place < last)
    return pixels.moved(points), on_edge


def _edge_heights(edges: Outlines, on_edge: np.ndarray, image: np.ndarray, scale: float) -> np.ndarray:
    """How much brightness changes across each outline: the mean of a few places."""
    starts, counts = edges.starts[:, None], edges.counts[:, None]
    place = np.arange(PROBES) * counts // PROBES
    here, ahead = starts + place, starts + (place + 1) % counts
    along = edges.points[ahead] - edges.points[here]
    across = along[..., ::-1] * (1, -1) / (np.linalg.norm(along, axis=2, keepdims=True) + 1e-9)
    reach = 0.7 * max(scale, 1.5)
    sides = []
    for offset in (-reach, reach):
        at = np.round(edges.points[here] + offset * across).astype(int)
        sides.append(image[at[..., 1].clip(0, image.shape[0] - 1), at[..., 0].clip(0, image.shape[1] - 1)])
    change = np.where(on_edge[here], sides[0] - sides[1], 0).sum(axis=1)
    return np.abs(change) / np.maximum(on_edge[here].sum(axis=1), 1)


def _is_convex(edges: Outlines, cut: np.ndarray) -> np.ndarray:
    polygons = edges.moved(edges.points.astype(np.float32)).polygons()
    hulls = Outlines.of([cv2.convexHull(polygon) for polygon in polygons])
    solid = edges.moments()[0] >= SOLIDITY * hulls.moments()[0]
    wavy = edges.perimeters() > WAVINESS * hulls.perimeters()
    return solid & ~(cut & wavy)


def _filled(shape: tuple[int, ...], contours: Sequence[np.ndarray], which: np.ndarray) -> np.ndarray:
    """A boolean image of the regions with these outer contours and holes."""
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [contours[index] for index in np.flatnonzero(which).tolist()], (1,))
    return canvas.view(bool)


def find_cells(image: np.ndarray, scale: float, min_area: float, where: np.ndarray | None = None) -> Cells:
    """`image` is float32 from 0 to 255 with the gas bright; `scale` is about a film's width in pixels.

    `min_area` is in pixels. Only edges inside the boolean image `where` need explaining.
    """
    plain, sharpened, faintest = _above_half(image, scale)
    contours, tree = cv2.findContours((sharpened > 0).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    labels = np.zeros(image.shape, np.int32)
    if not contours:
        return Cells(Segmentation(Outlines.of([]), labels), 0.0, [])
    parent, pixels = tree[0, :, 3], Outlines.of(contours)
    edges, on_edge = _to_edge(pixels, plain, sharpened)
    edges = edges.smoothed(2)
    area, length = edges.moments()[0], edges.total(on_edge)
    is_hole, cut = parent >= 0, length < edges.counts

    def over_holes(values: np.ndarray) -> np.ndarray:
        return np.bincount(parent[is_hole], values[is_hole], len(area))

    # Wide liquid is as bright as its surroundings, so it has a contour too, but one with no edge under it.
    real = (area >= min_area) & (_edge_heights(edges, on_edge, image, scale) > REAL_EDGE * faintest)
    gas = real & ~is_hole & (over_holes(area) <= HOLLOW * area)
    bubble = gas & _is_convex(edges, cut) & (length > UNCUT * edges.counts)
    modest = area < LARGEST * area[bubble & ~cut].max(initial=0)
    bubble &= modest
    for number, index in enumerate(np.flatnonzero(bubble).tolist(), 1):
        cv2.fillPoly(labels, [contours[index]], (number,))

    # The open air reaches the border. It has an edge of its own, or holes that do, which are rafts.
    usual = np.median(area[bubble]) if bubble.any() else 0
    has_edge = real | (over_holes(real) > 0)
    air = ~is_hole & ~bubble & cut & (area > usual) & has_edge
    air |= is_hole & air[parent] & real

    if where is not None:
        x, y = pixels.points.astype(int).T
        length = edges.total(on_edge & where[y, x])
    # A raft's edge is much shorter than the outlines in it. Bright liquid between bubbles has a longer one.
    inner, outer = length[bubble].sum(), length[air & real].sum()
    explained = (inner + min(outer, inner / 2)) / max(length[real].sum(), 1)
    open_air = _filled(image.shape, contours, air) if air.any() and outer <= inner / 2 else None
    doubtful = [contours[index] for index in np.flatnonzero(gas & ~bubble & modest & (length > 0)).tolist()]
    return Cells(Segmentation(edges.select(bubble), labels, open_air), float(explained), doubtful)
