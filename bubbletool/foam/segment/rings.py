"""Bubbles as convex rims, which may be faint or broken, round gas that may be no brighter than the liquid."""

import cv2
import numpy as np

from bubbletool.foam.segment import filters
from bubbletool.foam.segment.outlines import Outlines, Segmentation, pixels_inside

WORKING_SCALE = 1.8  #: pictures are resized so that their `film_scale` is this
LEAST_RATING = -1.0
SURE_RATING = 2.0
COARSE_HANDICAP = 1.5
OVERLAP = 0.2  #: the most of a bubble that better ones may cover


def working_zoom(scale: float) -> float:
    return min(2.2, WORKING_SCALE / scale)


def _radii(rims: np.ndarray) -> np.ndarray:
    return np.sqrt(rims.var(axis=1).sum(axis=1))


def _local_contrast(strength: np.ndarray, noise: float) -> np.ndarray:
    """The strength of the clearer edges nearby, raised by a share of the whole picture's and by the noise."""
    squared = cv2.multiply(strength, strength)
    fourth = cv2.multiply(squared, squared)
    local = filters.wide_blur(fourth, 20) / (filters.wide_blur(squared, 20) + 1e-12)
    overall = np.sqrt(cv2.mean(fourth)[0] / (cv2.mean(squared)[0] + 1e-12))
    return np.maximum(cv2.sqrt(local) + float(0.15 * overall), float(noise) + 1e-6)


def _seeds(image: np.ndarray, noise: float) -> np.ndarray:
    """(x, y, radius) of the largest circles that fit between dark lines, for several ideas of "dark"."""
    found = []
    for sigma, levels in ((1.5, (0.1, 0.25, 0.5, 0.9)), (3.0, (0.3, 0.7))):
        lines = filters.valleys(image, sigma)
        lines /= _local_contrast(lines, noise / sigma**3)
        for level in levels:
            _, pieces, stats, _ = cv2.connectedComponentsWithStats((lines > level).view(np.uint8))
            free = stats[:, cv2.CC_STAT_AREA] < 12
            free[0] = True
            if free.all():
                continue
            room = filters.blur(
                cv2.distanceTransform(free.view(np.uint8).take(np.asarray(pieces, np.int32)), cv2.DIST_L2, 5),
                0.8,
            )
            peaks = np.flatnonzero((room >= cv2.dilate(room, np.ones((5, 5), np.uint8))) & (room > 1.5))
            found.append(np.column_stack([*np.divmod(peaks, room.shape[1])[::-1], room.take(peaks) + 0.5]))
    seeds = np.vstack([np.empty((0, 3)), *found])
    size = np.round(4 * np.log(seeds[:, 2]))
    place = seeds[:, :2] // (np.exp(size / 4) / 2)[:, None]
    return seeds[np.unique((size * 1e5 + place[:, 0]) * 1e5 + place[:, 1], return_index=True)[1]]


def _traced(
    image: np.ndarray, zoom: float, noise: float, least_radius: float, where: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Rims, (rims, points, 2), and their ratings, from the picture resized by `zoom`."""
    from bubbletool.foam.segment.tracing import (
        trace,  # Numba is slow to load, and clean pictures never need it
    )

    noise *= min(zoom, 1)
    working = filters.resized(image, zoom)
    stretch = np.divide(image.shape, working.shape)[::-1]
    along_x, along_y = filters.gradient(filters.blur(working, 1))
    contrast = _local_contrast(cv2.magnitude(along_x, along_y), noise)
    seeds = _seeds(working, noise)
    seeds = seeds[seeds[:, 2] >= least_radius]
    if where is not None:
        x, y = ((seeds[:, :2] + 0.5) * stretch).astype(int).T
        seeds = seeds[where[y, x]]
    rims, ratings = trace(cv2.merge([along_x / contrast, along_y / contrast]), seeds)
    keep = (ratings > LEAST_RATING) & (_radii(rims) > 1.5 * least_radius)
    rims, ratings = rims[keep], ratings[keep]
    # Smoothing puts the steepest point of a thin film this far inside the bubble.
    outward = rims - rims.mean(axis=1, keepdims=True)
    rims += 0.5 * outward / np.linalg.norm(outward, axis=2, keepdims=True)
    return (rims + 0.5) * stretch - 0.5, ratings


def _candidates(image: np.ndarray, scale: float, where: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Rims and their ratings, best first. Large, wide rims are sought in a small copy too."""
    zoom, noise = working_zoom(scale), filters.noise_level(image)
    fine, coarse = _traced(image, zoom, noise, 0, where), _traced(image, zoom / 3, noise, 8, where)
    rims, ratings = (
        np.concatenate([fine[0], coarse[0]]),
        np.concatenate([fine[1], coarse[1] - COARSE_HANDICAP]),
    )
    # A straight wall along the image's border can pass for part of a huge bubble.
    radii = _radii(rims)
    seen = ((rims >= 0) & (rims < image.shape[::-1])).all(axis=2).mean(axis=1)
    largest = radii[(seen > 0.6) & (ratings > SURE_RATING)].max(initial=0)
    usable = np.flatnonzero((ratings > LEAST_RATING) & ((seen > 0.6) | (radii < 2 * largest)))
    order = usable[np.argsort(-ratings[usable], kind="stable")]
    return rims[order], ratings[order]


def _pack(rims: np.ndarray, labels: np.ndarray, min_area: float) -> np.ndarray:
    """Paint the rims that fit, best first, as 1, 2, ... Negative `labels` are taken. Returns which fitted."""
    areas, fitted = np.zeros(len(rims) + 1), np.zeros(len(rims) + 1, bool)
    probes = np.round((rims[:, ::6] + rims.mean(axis=1, keepdims=True)) / 2).astype(int)
    probes = np.clip(probes, 0, np.array(labels.shape[::-1]) - 1) @ np.array([1, labels.shape[1]])
    for number, (rim, probe) in enumerate(zip(rims, probes, strict=True), 1):
        if np.count_nonzero(labels.take(probe)) > len(probe) // 2:
            continue
        window, inside = pixels_inside(rim, labels.shape)
        under = labels[window][inside]
        taken = under[under != 0]
        if len(under) < min_area or len(taken) > OVERLAP * len(under):
            continue
        # What lies within a much larger bubble is a highlight, or a bubble behind it.
        others, shared = np.unique(taken[taken > 0], return_counts=True)
        within = others[shared > 0.6 * areas[others]]
        if len(within):
            fitted[within] = False
            labels[window][np.isin(labels[window], within)] = 0
        labels[window][inside & (labels[window] == 0)] = number
        areas[number], fitted[number] = len(under), True
    labels[~fitted.take(labels, mode="clip")] = 0
    return fitted[1:]


def _credible(rims: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """A doubtful rim counts only among sure ones, and only if it is not far smaller than they are.

    Textured walls and noise hold doubtful rims alone; highlights and gaps between bubbles are small.
    """
    from scipy.spatial import KDTree

    sure = ratings > SURE_RATING
    if not sure.any():
        return sure
    centres, sizes = rims.mean(axis=1), _radii(rims)

    def nearest(among: np.ndarray, count: int) -> np.ndarray:
        return KDTree(among).query(centres, list(range(1, min(len(among), count) + 1)))[1]

    usual = np.median(sizes[sure][nearest(centres[sure], 12)], axis=1)
    needed = np.clip(1.7 * np.log(0.6 * usual / sizes), -0.3, 3)
    in_company = sure[nearest(centres, 24)].mean(axis=1) >= 0.2
    return ratings > np.where(in_company, needed, 3 * SURE_RATING)


def find_rings(
    image: np.ndarray,
    scale: float,
    min_area: float,
    where: np.ndarray | None = None,
    taken: np.ndarray | None = None,
) -> tuple[Segmentation, np.ndarray]:
    """The bubbles and their ratings. Arguments are as for `find_cells`.

    The search starts only from `where`, and keeps clear of bubbles that are `taken`; both are boolean images.
    """
    rims, ratings = _candidates(image, scale, where)
    labels = np.zeros(image.shape, np.int32) if taken is None else -taken.astype(np.int32)
    keep = _pack(rims, labels, min_area)
    if taken is None and keep.any():
        keep[keep] = _credible(rims[keep], ratings[keep])
        radii = _radii(rims[keep])
        if keep.any() and np.median(radii) < 4 * scale and np.pi * np.sum(radii**2) < 0.02 * image.size:
            keep[:] = False  # a sprinkling of specks is what compression makes of noise
    found = Segmentation(Outlines.of(list(rims)), labels).select(keep)
    points = np.clip(found.outlines.smoothed(3).points, -0.5, np.array(image.shape[::-1]) - 0.5)
    return Segmentation(found.outlines.moved(points), found.labels), ratings[keep]
