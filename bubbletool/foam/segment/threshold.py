"""The recipe of the GPRL paper's Methods: enlarge, median blur, one threshold, contours, filter."""

import cv2
import numpy as np

from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

#: The paper does not give its "empirical conditions". Ours: clear of the border, and 4πA/P² of at least this.
ROUNDNESS = 0.4


def find_by_threshold(grey: np.ndarray, bright: bool, enlarge: int, median: int, level: int) -> Segmentation:
    """`level` is of 255; 16-bit pictures are scaled to that, and floating-point ones by their own range."""
    if grey.dtype == np.uint16:
        grey = (grey >> 8).astype(np.uint8)
    elif grey.dtype != np.uint8:
        grey = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    large = cv2.resize(grey, None, fx=enlarge, fy=enlarge, interpolation=cv2.INTER_CUBIC)
    large = cv2.medianBlur(large, median)
    binary = cv2.threshold(large, level, 255, cv2.THRESH_BINARY if bright else cv2.THRESH_BINARY_INV)[1]
    contours, tree = cv2.findContours(binary, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    labels, kept = np.zeros(grey.shape, np.int32), []
    for index, contour in enumerate(contours):
        left, top, width, height = cv2.boundingRect(contour)
        clear = left > 0 and top > 0 and left + width < large.shape[1] and top + height < large.shape[0]
        round_enough = 4 * np.pi * cv2.contourArea(contour) > ROUNDNESS * cv2.arcLength(contour, True) ** 2
        is_outer = tree[0, index, 3] < 0
        if is_outer and clear and round_enough:
            kept.append((contour + 0.5) / enlarge - 0.5)
            cv2.fillPoly(labels, [contour // enlarge], (len(kept),))
    return Segmentation(Outlines.of(kept), labels)
