"""Outlines drawn on a frame, to check by eye."""

import cv2
import numpy as np

from bubbletool.geometry.outlines import Outlines

Colour = tuple[int, int, int]

#: Vermilion, blue and green, which stay distinct for colour-blind readers.
WHOLE, CUT, HIDDEN = (240, 90, 20), (20, 150, 230), (0, 200, 130)
SHIFT = 4  #: OpenCV takes points as whole numbers with this many binary places
#: Lines get a pixel wider, up to `BOLDEST`, for each of these many pixels in the usual perimeter. A reduced
#: overlay is shown smaller still, so its lines are bolder.
PERIMETER_A_PIXEL, REDUCED_PERIMETER_A_PIXEL, BOLDEST = 200, 60, 3


def grey_range(pixels: np.ndarray) -> tuple[float, float]:
    """The values that are shown as black and white: all but hot and dead pixels lie between."""
    step = max(pixels.shape) // 500 + 1
    low, high = np.quantile(pixels[::step, ::step], [0.001, 0.999]).tolist()
    return low, high


def in_8_bits(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    gain = 255 / max(high - low, 1e-12)
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32, copy=False)
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)


def resized(grey: np.ndarray, outlines: Outlines, side: int) -> tuple[np.ndarray, Outlines]:
    """A picture and its outlines, with its longer side made `side` pixels."""
    old_size = np.array(grey.shape[::-1])
    size = np.maximum(old_size * side // old_size.max(), 1)
    method = cv2.INTER_AREA if side < old_size.max() else cv2.INTER_LINEAR
    points = (outlines.points + 0.5) * size / old_size - 0.5
    return cv2.resize(grey, size.tolist(), interpolation=method), outlines.moved(points)


def draw_lines(
    picture: np.ndarray, lines: Outlines, colour: Colour, width: int = 1, closed: bool = True
) -> None:
    fixed_point = lines.moved(np.round(lines.points * 2**SHIFT).astype(np.int32))
    cv2.polylines(picture, fixed_point.polygons(), closed, colour, width, cv2.LINE_AA, SHIFT)


def draw_overlay(
    grey: np.ndarray, outlines: Outlines, cut: np.ndarray, hidden: np.ndarray, side: int | None = None
) -> np.ndarray:
    """An 8-bit frame with its outlines, in red-green-blue, reduced if it is longer than `side`."""
    if side and max(grey.shape) > side:
        grey, outlines = resized(grey, outlines, side)
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    if not len(outlines):
        return picture
    perimeter_a_pixel = REDUCED_PERIMETER_A_PIXEL if side else PERIMETER_A_PIXEL
    width = min(1 + int(np.median(outlines.perimeters()) // perimeter_a_pixel), BOLDEST)
    for colour, which in ((CUT, cut), (HIDDEN, hidden & ~cut), (WHOLE, ~hidden & ~cut)):
        draw_lines(picture, outlines.select(which), colour, width)
    return picture
