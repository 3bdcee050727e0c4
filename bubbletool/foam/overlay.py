"""Outlines drawn on a frame, to check by eye."""

import cv2
import numpy as np

from bubbletool.geometry.outlines import Outlines

#: Vermilion, blue and green, which stay distinct for colour-blind readers.
WHOLE, CUT, HIDDEN = (240, 90, 20), (20, 150, 230), (0, 200, 130)


def draw_overlay(
    pixels: np.ndarray, outlines: Outlines, cut: np.ndarray, hidden: np.ndarray, side: int | None = None
) -> np.ndarray:
    """The frame in red-green-blue with its contrast stretched, reduced if it is longer than `side`."""
    step = max(pixels.shape) // 500 + 1
    low, high = np.quantile(pixels[::step, ::step], [0.001, 0.999]).tolist()
    gain = 255 / max(high - low, 1e-12)
    grey = pixels if pixels.dtype in (np.uint8, np.uint16) else pixels.astype(np.float32, copy=False)
    grey = cv2.addWeighted(grey, gain, grey, 0, -low * gain, dtype=cv2.CV_8U)
    if side and max(grey.shape) > side:
        size = np.maximum(np.array(grey.shape[::-1]) * side // max(grey.shape), 1)
        outlines = outlines.moved((outlines.points + 0.5) * size / grey.shape[::-1] - 0.5)
        grey = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    # A reduced overlay is shown smaller still, so its lines are bolder.
    width = min(1 + int(np.median(outlines.perimeters()) // (60 if side else 200)), 3) if len(outlines) else 1
    fixed_point = outlines.moved(np.round(outlines.points * 16).astype(np.int32))
    for colour, which in ((CUT, cut), (HIDDEN, hidden & ~cut), (WHOLE, ~hidden & ~cut)):
        polygons = fixed_point.select(which).polygons()
        cv2.polylines(picture, polygons, True, colour, width, cv2.LINE_AA, shift=4)
    return picture
