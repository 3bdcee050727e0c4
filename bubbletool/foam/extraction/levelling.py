"""`--rotate`: turning what a tilted camera saw about the middle of its frames.

Bubbles are found in the pictures as they are, and their outlines are turned, so that no pixel is resampled.
"""

import dataclasses
import math

import cv2
import numpy as np

from bubbletool.foam.measures.measure import Measured
from bubbletool.geometry.outlines import Outlines


@dataclasses.dataclass(frozen=True)
class Levelling:
    degrees: float  #: anticlockwise, as the pictures are seen
    shape: tuple[int, int]  #: of a frame: (rows, columns)

    @property
    def matrix(self) -> np.ndarray:
        """Turns a column of x and y, where y runs down."""
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cos, sin], [-sin, cos]])

    @property
    def on_its_side(self) -> bool:
        return round(self.degrees / 90) % 2 == 1

    @property
    def level_shape(self) -> tuple[int, int]:
        rows, columns = self.shape
        return (columns, rows) if self.on_its_side else (rows, columns)

    def positions(self, positions: np.ndarray) -> np.ndarray:
        """Rows of x and y, in pixels from the frame's top left corner."""
        middle, level_middle = np.array(self.shape[::-1]) / 2, np.array(self.level_shape[::-1]) / 2
        return (positions - middle) @ self.matrix.T + level_middle

    def outlines(self, outlines: Outlines) -> Outlines:
        """Their points count from the centre of the first pixel."""
        if not self.degrees:
            return outlines
        return outlines.moved(self.positions(outlines.points + 0.5) - 0.5)

    def measured(self, measured: Measured) -> Measured:
        if not self.degrees or not measured.count:
            return measured
        columns = measured.columns
        x, y = self.positions(np.column_stack([columns["x"], columns["y"]])).T
        angle = (columns["angle"] - self.degrees + 90) % 180 - 90
        points = measured.shapes.points
        shapes = measured.shapes.moved((points @ self.matrix.T).astype(points.dtype))
        return dataclasses.replace(
            measured, columns=columns | {"x": x, "y": y, "angle": angle}, shapes=shapes
        )

    def picture(self, pixels: np.ndarray) -> np.ndarray:
        if not self.degrees:
            return pixels
        first_pixel = self.positions(np.array([0.5, 0.5])) - 0.5
        return cv2.warpAffine(pixels, np.column_stack([self.matrix, first_pixel]), self.level_shape[::-1])

    def window(self, window: tuple[slice, slice]) -> tuple[slice, slice]:
        """The largest upright window of its proportions that lies within this one, once that is turned."""
        rows, columns = window
        middle = self.positions(np.array([columns.start + columns.stop, rows.start + rows.stop]) / 2)
        width, height = columns.stop - columns.start, rows.stop - rows.start
        if self.on_its_side:
            width, height = height, width
        tilt = math.radians((self.degrees + 45) % 90 - 45)
        longer_over_shorter = max(width, height) / min(width, height)
        shrinking = math.cos(tilt) + abs(math.sin(tilt)) * longer_over_shorter
        width, height = round(width / shrinking), round(height / shrinking)
        left, top = round(middle[0] - width / 2), round(middle[1] - height / 2)
        return np.s_[top : top + height, left : left + width]
