"""Bubbles as closed bright cells in dark liquid: a local threshold, then sub-pixel outlines."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from bubbletool.foam.segment.filters import blur, noise_level
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

SOLIDITY = 0.88  #: the least share of its convex hull that a bubble fills
WAVINESS = (
    1.06  #: the most by which a cut bubble's outline is longer than the hull's; a raft's edge is wavier
)
SHARPENING = 5.0  #: of a picture with little noise


@dataclasses.dataclass(frozen=True)
class Cells:
    found: Segmentation
    explained: float  #: the share of all edges, by length, that bound a bubble or the raft
    doubtful: list[np.ndarray]  #: contours of regions that are no bubble, but may be two with a broken film


def _above_half(image: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Brightness less the level midway between the gas and the liquid nearby.

    Returns it plain and sharpened, and the least contrast that counts.
    """
    block = max(2, round(2 * scale))
    rows, columns = image.shape
    noise = noise_level(image[max(0, rows // 2 - 48) : rows // 2 + 48]) + 0.1
    smooth = blur(image, max(0.5, scale / 3))
    square = np.ones((block, block), np.uint8)
    grid = np.s_[min(block // 2, rows - 1) :: block, min(block // 2, columns - 1) :: block]
    brightest = cv2.dilate(smooth, square)[grid]
    # A closing that erodes less than it dilates, so that the gas's level holds at a lone bubble's edge.
    spread = cv2.dilate(brightest, np.ones((15, 15), np.uint8))
    gas = blur(cv2.erode(spread, np.ones((11, 11), np.uint8)), 1)
    depth = gas - cv2.erode(smooth, square)[grid]
    contrast = blur(cv2.dilate(depth, np.ones((7, 7), np.uint8)), 1.5)
    typical = float(np.average(contrast, weights=contrast**4 + 1e-30))
    faintest = max(0.4 * typical, 6 * noise)
    level = cv2.resize(gas - np.maximum(contrast, faintest) / 2, None, fx=block, fy=block)
    excess = smooth - cv2.copyMakeBorder(level, 0, block, 0, block, cv2.BORDER_REPLICATE)[:rows, :columns]
    # Blur makes a thin film paler than half. Sharpening restores it, and leaves a lone edge where it is.
    amount = min(SHARPENING, typical / noise / 10)
    return excess, cv2.addWeighted(excess, 1 + amount, blur(excess, max(scale, 1)), -amount, 0), faintest


def _to_edge(pixels: Outlines, plain: np.ndarray, sharpened: np.ndarray) -> tuple[Outlines, np.ndarray]:
    """Move each point out from the last bright pixel to the half level.

    Also says which points are on an edge; the others lie on the image's border, where it cuts an outline.
    """
    rows, columns = plain.shape
    x, y = np.ascontiguousarray(pixels.points.T, int)
    at = y * columns + x
    steps = [(at - (x > 0), at + (x < columns - 1)), (at - columns * (y > 0), at + columns * (y < rows - 1))]

    def crossing(excess: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """The distance to the zero of a plane through the pixel and its darker neighbours."""
        here, falls = excess.take(at), []
        for before, after in ((here - excess.take(back), here - excess.take(on)) for back, on in steps):
            falls.append(np.copysign(np.maximum(np.maximum(before, after), 0), after - before))
        slope = np.sqrt(falls[0] ** 2 + falls[1] ** 2) + 1e-20
        return here / slope, falls, slope

    reach, falls, slope = crossing(plain)
    # A speck of a bubble may reach the half level only when sharpened.
    reach = np.maximum(np.minimum(reach, 1.2), np.minimum(crossing(sharpened)[0], 1)) / slope
    points = pixels.points + np.column_stack([falls[0] * reach, falls[1] * reach])
    on_edge = np.ones(len(points), bool)
    for axis, (place, last) in enumerate(((x, columns - 1), (y, rows - 1))):
        points[place == 0, axis], points[place == last, axis] = -0.5, last + 0.5
        on_edge &= (place > 0) & (place < last)
    return pixels.moved(points), on_edge


def _edge_heights(edges: Outlines, on_edge: np.ndarray, image: np.ndarray, scale: float) -> np.ndarray:
    """How much brightness changes across each outline: the mean of a few places."""
    place = (np.arange(24) * edges.counts[:, None]) // 24
    here, ahead = (edges.starts[:, None] + (place + on) % edges.counts[:, None] for on in (0, 1))
    along = edges.points[ahead] - edges.points[here]
    across = along[..., ::-1] * (1, -1) / (np.linalg.norm(along, axis=2, keepdims=True) + 1e-9)
    sides = []
    for way in (-0.7, 0.7):
        at = np.round(edges.points[here] + way * max(scale, 1.5) * across).astype(int)
        sides.append(image[at[..., 1].clip(0, image.shape[0] - 1), at[..., 0].clip(0, image.shape[1] - 1)])
    return np.abs(((sides[0] - sides[1]) * on_edge[here]).sum(axis=1)) / np.maximum(
        on_edge[here].sum(axis=1), 1
    )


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
    hulls = Outlines.of(list(map(cv2.convexHull, edges.moved(edges.points.astype(np.float32)).polygons())))

    # Wide liquid is as bright as its surroundings, so it has a contour too, but one with no edge under it.
    real = (area >= min_area) & (_edge_heights(edges, on_edge, image, scale) > 0.1 * faintest)
    is_hole, cut = parent >= 0, length < edges.counts
    hollow = np.bincount(parent[is_hole], area[is_hole], len(area)) > 0.15 * area
    convex = (area >= SOLIDITY * hulls.moments()[0]) & (
        ~cut | (edges.perimeters() <= WAVINESS * hulls.perimeters())
    )
    bubble = real & ~is_hole & convex & ~hollow & (length > 0.25 * edges.counts)
    modest = area < 8 * area[bubble & ~cut].max(initial=0)
    bubble &= modest
    doubtful = real & ~is_hole & ~bubble & ~hollow & modest
    for number, index in enumerate(np.flatnonzero(bubble).tolist(), 1):
        cv2.fillPoly(labels, [contours[index]], (number,))

    usual = np.median(area[bubble]) if bubble.any() else 0
    air = (
        ~is_hole
        & ~bubble
        & cut
        & (area > usual)
        & (real | (np.bincount(parent[is_hole], real[is_hole], len(area)) > 0))
    )
    air |= is_hole & air[parent] & real
    if where is not None:
        length = edges.total(on_edge & where[tuple(pixels.points.T[::-1].astype(int))])
    # A raft's edge is much shorter than the outlines in it. Bright liquid between bubbles has a longer one.
    inner, outer = length[bubble].sum(), length[air & real].sum()
    explained = (inner + min(outer, inner / 2)) / max(length[real].sum(), 1)
    open_air = _filled(image.shape, contours, air) if air.any() and outer <= inner / 2 else None
    found = Segmentation(edges.select(bubble), labels, open_air)
    return Cells(
        found,
        float(explained),
        [contours[index] for index in np.flatnonzero(doubtful & (length > 0)).tolist()],
    )
