"""Outlines drawn on a frame, to check by eye."""

import cv2
import numpy as np

from bubbletool.foam.segment.outlines import Outlines

WHOLE, CUT = (240, 90, 20), (20, 150, 230)  #: vermilion, and blue for bubbles that are cut


def draw_overlay(grey: np.ndarray, outlines: Outlines, cut: np.ndarray) -> np.ndarray:
    """Red-green-blue pixels of the frame's size, with its contrast stretched."""
    low, high = np.quantile(grey[::2, ::2], [0.001, 0.999])
    stretched = np.clip((grey.astype(np.float32) - low) * (255 / max(high - low, 1e-12)), 0, 255)
    picture = cv2.cvtColor(stretched.astype(np.uint8), cv2.COLOR_GRAY2BGR)
    width = 1 + int(np.median(outlines.perimeters()) // 200) if len(outlines) else 1
    fixed_point = outlines.moved(np.round(outlines.points * 16).astype(np.int32))
    for colour, which in ((CUT, cut), (WHOLE, ~cut)):
        cv2.polylines(
            picture, fixed_point.select(which).polygons(), True, colour, width, cv2.LINE_AA, shift=4
        )
    return picture
