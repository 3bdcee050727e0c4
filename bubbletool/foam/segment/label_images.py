"""Label images and masks: telling them from photographs, and turning them into bubbles."""

import dataclasses

import cv2
import numpy as np

from bubbletool.foam.segment.outlines import Outlines, Segmentation
from bubbletool.foam.segment.settings import Polarity


def _flat(values: np.ndarray) -> np.ndarray:
    """Which pixels equal their neighbours on the right and below."""
    return (values[:-1, :-1] == values[1:, :-1]) & (values[:-1, :-1] == values[:-1, 1:])


def _regions_of_equal_value(values: np.ndarray) -> np.ndarray:
    from skimage.measure import label

    return label(values, background=0, connectivity=1).astype(np.int32)


def looks_like_labels(values: np.ndarray) -> bool:
    """Whether a picture is flat patches, nearly each with a value of its own."""
    filled = values[:-1, :-1] > 0
    if np.count_nonzero(_flat(values) & filled) <= 0.3 * np.count_nonzero(filled):
        return False
    regions = _regions_of_equal_value(values)
    distinct = len(np.unique(values[values > 0]))
    # Without a background, the bands of a smooth gradient of light are such patches too.
    return distinct > 1 and regions.max() <= 1.5 * distinct and (values.min() == 0 or _has_steps(values))


def _has_steps(values: np.ndarray) -> bool:
    jumps = np.abs(np.concatenate([np.diff(values, axis=axis).ravel() for axis in (0, 1)]))
    return bool((jumps > 1).sum() > 0.3 * (jumps > 0).sum())


def _mask_level(values: np.ndarray) -> float | None:
    """The value between the two tones of a mask, whose edges may be smoothed. None if it is no mask."""
    low, high = float(values.min()), float(values.max())
    if ((values == low) | (values == high)).all():
        return (low + high) / 2
    between = np.abs(values - (low + high) / 2) < 0.3 * (high - low)
    thick = cv2.erode(between.view(np.uint8), np.ones((3, 3), np.uint8)).sum() > 0.02 * between.sum()
    return None if thick or between.mean() > 0.15 or looks_like_labels(values) else (low + high) / 2


def _compactness(phase: np.ndarray) -> float:
    """How much of a mask is separate, roundish regions: the sum of their widths."""
    stats = cv2.connectedComponentsWithStats(phase.view(np.uint8), connectivity=4)[2][1:]
    width, height, area = stats[:, 2:].T.astype(float)
    round_ = (area >= 10) & (area > 0.55 * width * height) & (area < 0.3 * phase.size)
    return float(np.sqrt(area[round_]).sum())


def is_flat(values: np.ndarray) -> bool:
    return min(values.shape) < 2 or _flat(values).mean() > 0.3


def is_drawn(values: np.ndarray, strictly: bool = False) -> bool:
    """Whether a picture can be a label image or a mask or, `strictly`, cannot be a photograph."""
    if not is_flat(values):
        return False
    if strictly:
        return bool(np.isin(values, (0, 1)).all() and values.any()) or looks_like_labels(values)
    return values.min() == 0 or looks_like_labels(values) or _mask_level(values) is not None


def to_labels(values: np.ndarray, polarity: Polarity = "auto") -> np.ndarray:
    """Number the 4-connected regions of a label image or mask from 1.

    A mask's bubbles are the tone that `polarity` names, or else the one that forms separate round regions.
    """
    level = _mask_level(values)
    if level is None:
        return _regions_of_equal_value(values)
    bright = values > level
    if not bright.any():
        return np.zeros(values.shape, np.int32)
    dark = polarity == "dark" or (polarity == "auto" and _compactness(~bright) > _compactness(bright))
    return cv2.connectedComponents((bright ^ dark).view(np.uint8), connectivity=4)[1]


def _outline(inside: np.ndarray) -> np.ndarray:
    """Points midway along the outer edges of a region's boundary pixels."""
    # At twice the size, corner pixels can be told from those along an edge.
    doubled = np.repeat(np.repeat(inside, 2, axis=0), 2, axis=1).view(np.uint8)
    contour = max(cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    return (contour[::2] if len(contour) > 8 else contour) / 2 - 0.25


def from_labels(labels: np.ndarray) -> Segmentation:
    """Smooth outlines, whose areas are the pixel counts, for regions numbered from 1 without gaps."""
    from scipy.ndimage import find_objects

    polygons, areas = [], []
    for number, (rows, columns) in enumerate(find_objects(labels), 1):
        inside = labels[rows, columns] == number
        polygons.append(_outline(inside) + (columns.start, rows.start))
        areas.append(np.count_nonzero(inside))
    return Segmentation(Outlines.of(polygons).smoothed(12).stretched_to(np.array(areas)), labels)


def within_mask(found: Segmentation, mask: np.ndarray) -> Segmentation:
    """The bubbles that lie mostly in the mask, cut to it."""
    whole = np.bincount(found.labels.ravel(), minlength=len(found.outlines) + 1)[1:]
    inside = np.bincount(found.labels[mask], minlength=len(whole) + 1)[1:]
    cut = (inside < whole) & (2 * inside > whole)
    air = None if found.air is None else found.air & mask
    intact = found.select(inside == whole)
    across = found.select(cut)
    remains = dataclasses.replace(from_labels(across.labels * mask), columns=across.columns)
    return dataclasses.replace(intact, air=air).plus(remains)
