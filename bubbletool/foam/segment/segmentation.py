"""Working out how to find the bubbles of a series, and finding them in one frame."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from bubbletool.foam.segment import filters, label_images
from bubbletool.foam.segment.cells import find_cells
from bubbletool.foam.segment.outlines import Segmentation
from bubbletool.foam.segment.rings import SURE_RATING, find_rings, working_zoom
from bubbletool.foam.segment.settings import Method, Polarity, SegmentSettings
from bubbletool.foam.segment.threshold import find_by_threshold

CLEAN = 0.85  #: closed cells that explain this share of a picture's edges need no second opinion
HOPELESS = 0.5  #: and below this they are not considered
TRIAL_SIZE = 560  #: the side, in working pixels, of the part on which rings are tried


@dataclasses.dataclass(frozen=True)
class Plan:
    """The settings that were given or worked out."""

    method: Method
    polarity: Polarity
    film_scale: float | None = None

    def __str__(self) -> str:
        scale = f" --film-scale {self.film_scale:g}" if self.film_scale else ""
        return f"--method {self.method} --polarity {self.polarity}{scale}"


def _gas_bright(grey: np.ndarray, polarity: Polarity) -> np.ndarray:
    """Float32 from 0 to 255."""
    image = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)
    return 255 - image if polarity == "dark" else image


def _film_scale(image: np.ndarray, mask: np.ndarray | None) -> float:
    if mask is not None:
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        image = image[top : top + height, left : left + width]
    return filters.film_scale(image)


def _busiest_part(image: np.ndarray, scale: float, mask: np.ndarray | None) -> tuple[slice, slice]:
    side = round(TRIAL_SIZE / working_zoom(scale))
    detail = np.sqrt(np.abs(cv2.Laplacian(filters.blur(image, scale), -1))) * (True if mask is None else mask)
    busy = cv2.boxFilter(detail, -1, (side, side), borderType=cv2.BORDER_CONSTANT)
    centre = np.unravel_index(busy.argmax(), busy.shape)
    top, left = (
        max(0, min(at - side // 2, size - side)) for at, size in zip(centre, image.shape, strict=True)
    )
    return np.s_[top : top + side, left : left + side]


def _plan_for(grey: np.ndarray, mask: np.ndarray | None, settings: SegmentSettings) -> tuple[Plan, int]:
    """The plan that suits one picture, and the number of bubbles that speak for it."""
    polarities: list[Polarity] = ["bright", "dark"] if settings.polarity == "auto" else [settings.polarity]
    images = {polarity: _gas_bright(grey, polarity) for polarity in polarities}
    scale = settings.film_scale or _film_scale(images[polarities[0]], mask)
    cells = {
        polarity: find_cells(image, scale, settings.min_area, mask) for polarity, image in images.items()
    }
    polarity = max(cells, key=lambda polarity: cells[polarity].explained)
    if cells[polarity].explained >= CLEAN or settings.method in ("cells", "threshold"):
        return Plan("cells", polarity, scale), len(cells[polarity].found.outlines)

    part = _busiest_part(images[polarity], scale, mask)
    where = None if mask is None else mask[part]
    trials = {
        polarity: find_rings(image[part], scale, settings.min_area, where)
        for polarity, image in images.items()
    }
    polarity = max(trials, key=lambda polarity: np.maximum(trials[polarity][1], 0).sum())
    (rings, ratings), closed = trials[polarity], cells[polarity]
    _, x, y = rings.outlines.select(ratings > SURE_RATING).moments()
    same = np.count_nonzero(np.unique(closed.found.labels[part][y.astype(int), x.astype(int)]))
    agree = same >= 0.9 * len(x) and len(np.unique(closed.found.labels[part])) - 1 <= 1.15 * len(ratings)
    return Plan("cells" if agree and closed.explained >= HOPELESS else "rings", polarity, scale), len(x)


def make_plan(samples: Sequence[np.ndarray], mask: np.ndarray | None, settings: SegmentSettings) -> Plan:
    """What most of the sample photographs call for, where the settings leave it open."""
    if settings.method == "threshold" and settings.polarity != "auto":
        return Plan("threshold", settings.polarity)
    tried = [_plan_for(grey, mask, settings) for grey in samples]
    most = max(bubbles for _, bubbles in tried)
    plans = [plan for plan, bubbles in tried if bubbles >= most / 50]
    method, polarity = Counter((plan.method, plan.polarity) for plan in plans).most_common(1)[0][0]
    scale = round(float(np.median([plan.film_scale or 0 for plan in plans])), 2)
    return Plan(method if settings.method == "auto" else settings.method, polarity, scale)


def _mended(
    found: Segmentation, image: np.ndarray, contours: list[np.ndarray], scale: float, min_area: float
) -> Segmentation:
    """Add the bubbles in regions that are not convex, as two are when the film between them is broken."""
    where = np.zeros(image.shape, np.uint8)
    cv2.fillPoly(where, contours, (1,))
    left, top, width, height = cv2.boundingRect(where)
    margin = round(8 * scale)
    part = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    rings, ratings = find_rings(image[part], scale, min_area, where[part].view(bool), found.labels[part] > 0)
    rings = rings.select(ratings > SURE_RATING)
    labels = np.zeros_like(found.labels)
    labels[part] = rings.labels
    outlines = rings.outlines.moved(rings.outlines.points + (part[1].start, part[0].start))
    if found.air is not None:  # a region that holds bubbles is not the open air
        centres = outlines.moments()[1:]
        for contour in contours:
            if any(cv2.pointPolygonTest(contour, centre, False) > 0 for centre in zip(*centres, strict=True)):
                cv2.fillPoly(found.air.view(np.uint8), [contour], (0,))
    return found.plus(Segmentation(outlines, labels))


def _find(pixels: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings) -> Segmentation:
    if plan.method == "labels":
        return label_images.from_labels(label_images.to_labels(pixels, plan.polarity))
    if plan.method == "threshold":
        bright = plan.polarity == "bright"
        return find_by_threshold(pixels, bright, settings.enlarge, settings.median, settings.threshold)
    image, scale = _gas_bright(pixels, plan.polarity), plan.film_scale or 1.0
    if plan.method == "cells":
        cells = find_cells(image, scale, settings.min_area, mask)
        if cells.explained >= HOPELESS or settings.method == "cells":
            found = cells.found
            return (
                _mended(found, image, cells.doubtful, scale, settings.min_area) if cells.doubtful else found
            )
    return find_rings(image, scale, settings.min_area, mask)[0]


def segment(
    pixels: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings
) -> Segmentation:
    """The bubbles in a photograph or label image, within the mask and the limits on area."""
    found = _find(pixels, mask, plan, settings)
    if mask is not None:
        found = label_images.within_mask(found, mask)
    areas = found.outlines.moments()[0] + 1e-6
    return found.select((areas >= settings.min_area) & (areas <= (settings.max_area or np.inf)))
