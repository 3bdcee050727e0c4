"""Noticing a crop that another program made, by painting the rest of the picture black or white.

Its edge cuts bubbles as the picture's border does. It is told from the rim of a raft by its smoothness: a rim
has a notch wherever two bubbles meet.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from bubbletool.foam.measures.contacts import PACKED, at_edge, pixel_counts

PAINTED_BORDER = 0.25  #: the share of the picture's outermost pixels that must have the paint's very value
RINGING = 0.04  #: JPEG strays from that value by up to this share of the range
RARE_TONES = 0.05  #: the share of the pixels that are darker, or brighter, than softened paint
FILLED = 0.6  #: the share of its convex hull that what is left of each picture must fill
BRIDGE = 5  #: in bubbles' radii: the radius of the disc that is rolled round the outside, to bridge notches
SMOOTH = 0.85  #: the share of the bridged edge that must lie on the real one
CLOSE = 1.5  #: pixels: how near to it that is
INSET = 2.0  #: pixels that are taken off the edge, so that the outlines of the cut bubbles reach it
FEWEST_CUT, FEWEST_WHOLE = 6, 3  #: bubbles; drops in a channel touch its walls, and leave none whole
OVAL = 0.98  #: a shape and its ellipse agree if they share this much of their union
IN_LINE = 3  #: so many bubbles do not end at the very same row or column by chance
MOST_PIXELS = 24e6  #: a larger picture is not searched, for the memory that it would take


def _border(picture: np.ndarray) -> np.ndarray:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def _distance_to(places: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~places).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _bridged(shown: np.ndarray, radius: float) -> np.ndarray:
    """With every gap filled that a disc of that radius cannot enter: a morphological closing."""
    margin = int(radius) + 2
    far = _distance_to(np.pad(shown, margin)) > radius
    return (_distance_to(far) > radius)[margin:-margin, margin:-margin] | shown


def _joined(shown: Sequence[np.ndarray]) -> np.ndarray | None:
    """What any picture shows, if that is one compact patch which each of them fills."""
    union = np.logical_or.reduce(shown)
    if union.size > MOST_PIXELS or not union.any() or (~_border(union)).mean() < PAINTED_BORDER:
        return None
    contours, _ = cv2.findContours(union.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull_area = cv2.contourArea(cv2.convexHull(np.concatenate(contours)))
    return union if min(map(np.count_nonzero, shown)) >= FILLED * hull_area else None


def _cuts_a_foam(seen: np.ndarray, labels: np.ndarray) -> bool:
    count = int(labels.max())
    cut = np.count_nonzero(at_edge(labels, count, seen))
    packed = np.count_nonzero(labels[seen]) > PACKED * np.count_nonzero(seen)
    return bool(packed and cut >= FEWEST_CUT and count - cut >= FEWEST_WHOLE)


def _is_oval(seen: np.ndarray) -> bool:
    """Also if the picture's border takes off some of the oval."""
    contours, _ = cv2.findContours(seen.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = max(contours, key=len)[:, 0]
    points = points[((points > 0) & (points < np.array(seen.shape[::-1]) - 1)).all(axis=1)]
    if len(points) < min(seen.shape) / 2 + 5:
        return False
    centre, axes, angle = cv2.fitEllipse(points)
    if not 0 < max(axes) < 2 * max(seen.shape):  # as for the two straight walls of a channel
        return False
    oval = cv2.ellipse(np.zeros(seen.shape, np.uint8), (centre, axes, angle), (1,), cv2.FILLED) > 0
    return bool(np.count_nonzero(oval & seen) > OVAL * np.count_nonzero(oval | seen))


def _smoothly_bounded(shown: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """What is `shown`, with its films filled in and its edge inset, if that edge is smooth."""
    areas = pixel_counts(labels, int(labels.max()))
    radius = np.sqrt(np.median(areas) / np.pi) if len(areas) else CLOSE
    bridged = _bridged(shown, min(BRIDGE * radius, min(shown.shape)))
    if bridged.all():
        return None
    depth = _distance_to(~bridged)
    edge = bridged & (depth <= 1)
    if np.mean(_distance_to(shown)[edge] < CLOSE) < SMOOTH:
        return None
    return depth > INSET


def unpainted(photographs: Sequence[np.ndarray]) -> np.ndarray | None:
    """The pixels that are not paint, if the photographs may be cropped. `crop_of_photographs` decides."""
    first = photographs[0]
    values, counts = np.unique(_border(first), return_counts=True)
    paint, low, high = float(values[counts.argmax()]), float(first.min()), float(first.max())
    tolerance = RINGING * (high - low)
    if counts.max() < PAINTED_BORDER * counts.sum() or low + tolerance < paint < high - tolerance:
        return None
    return _joined([(grey < paint - tolerance) | (grey > paint + tolerance) for grey in photographs])


def softened(grey: np.ndarray, paint: np.ndarray) -> np.ndarray:
    """With the `paint` in the nearest tone that the picture has. Its hard edge would pass for one bubble."""
    darkest, brightest = np.quantile(grey[~paint], [RARE_TONES, 1 - RARE_TONES])
    return np.where(paint, grey.clip(darkest, brightest), grey).astype(grey.dtype)


def crop_of_photographs(shown: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """The pixels within the crop, if there is one. `labels` are the bubbles that were found without it."""
    seen = _smoothly_bounded(shown, labels)
    if seen is None or not seen.any():
        return None
    one_drop = pixel_counts(labels, int(labels.max())).max(initial=0) > np.count_nonzero(seen) / 2
    return seen if _cuts_a_foam(seen, labels) or (_is_oval(seen) and not one_drop) else None


def crop_of_labels(labels: Sequence[np.ndarray]) -> np.ndarray | None:
    """The pixels within the crop, if these label images of a foam show one."""
    shown = _joined([each > 0 for each in labels])
    seen = None if shown is None else _smoothly_bounded(shown, labels[0])
    return seen if seen is not None and _cuts_a_foam(seen, labels[0]) else None


def window_of_labels(labels: Sequence[np.ndarray]) -> np.ndarray | None:
    """The pixels within `--crop`, if bubbles end in line along both a row and a column."""
    left, top, width, height = cv2.boundingRect(np.logical_or.reduce(labels).view(np.uint8))
    right, bottom = left + width, top + height

    def cuts(line: tuple[int | slice, int | slice]) -> bool:
        return any(np.count_nonzero(np.unique(each[line])) >= IN_LINE for each in labels)

    seen = np.ones(labels[0].shape, bool)
    sides: dict[str, tuple[Any, Any]] = {
        "above": (np.s_[top, :], np.s_[:top]),
        "below": (np.s_[bottom - 1, :], np.s_[bottom:]),
        "left": (np.s_[:, left], np.s_[:, :left]),
        "right": (np.s_[:, right - 1], np.s_[:, right:]),
    }
    cut = {name for name, (line, _) in sides.items() if cuts(line)}
    for name in cut:
        seen[sides[name][1]] = False
    return seen if cut & {"above", "below"} and cut & {"left", "right"} and not seen.all() else None
