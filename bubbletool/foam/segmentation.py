"""The bubbles of one picture, as every way of finding them returns them.

Points are (x, y) in pixels; the centre of the top left pixel is (0, 0).
"""

import dataclasses

import numpy as np

from bubbletool.geometry.outlines import Outlines, pixels_inside


@dataclasses.dataclass(frozen=True)
class Segmentation:
    outlines: Outlines
    labels: np.ndarray  #: (rows, columns) int32: k + 1 in outline k, and 0 outside bubbles
    air: np.ndarray | None = None  #: (rows, columns) bool, where the picture shows open air
    #: What the method knows of each bubble besides its outline. Each becomes a column of the table.
    columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    unexplained: float = 0.0  #: the share of what looks like bubbles that no outline holds

    @classmethod
    def painted(
        cls, outlines: Outlines, shape: tuple[int, ...], columns: dict[str, np.ndarray]
    ) -> "Segmentation":
        """From outlines that may overlap. The smaller is painted over the larger."""
        labels, polygons = np.zeros(shape, np.int32), outlines.polygons()
        for index in np.argsort(-outlines.moments()[0]).tolist():
            window, inside = pixels_inside(polygons[index], shape)
            labels[window][inside] = index + 1
        return cls(outlines, labels, None, columns)

    def select(self, keep: np.ndarray) -> "Segmentation":
        if keep.all():
            return self
        numbers = np.zeros(len(keep) + 1, np.int32)
        numbers[1:][keep] = np.arange(1, keep.sum() + 1)
        columns = {name: values[keep] for name, values in self.columns.items()}
        return dataclasses.replace(
            self, outlines=self.outlines.select(keep), labels=numbers[self.labels], columns=columns
        )

    def plus(self, more: "Segmentation") -> "Segmentation":
        """These bubbles and then `more`, which must not overlap them."""
        outlines = Outlines.of([*self.outlines.polygons(), *more.outlines.polygons()])
        labels = np.where(more.labels > 0, more.labels + len(self.outlines), self.labels)
        columns = {name: np.concatenate([own, more.columns[name]]) for name, own in self.columns.items()}
        air = None if self.air is None else self.air & (labels == 0)
        return Segmentation(outlines, labels, air, columns, self.unexplained)
