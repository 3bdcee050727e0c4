"""All that is needed of a frame once its bubbles are found, and that as bytes."""

import dataclasses
import io
import json
from typing import Any

import numpy as np

from bubbletool.foam.extraction.used_area import UsedArea
from bubbletool.foam.labels.label_folder import FINE
from bubbletool.foam.measures.measure import Measured, measure
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines
from bubbletool.outputs import to_json


def _runs(picture: np.ndarray) -> np.ndarray:
    """(2, runs): the value and the length of each run of equal pixels, row after row."""
    flat = picture.reshape(-1)
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return np.array([flat[starts], np.diff(starts, append=len(flat))], np.int32)


@dataclasses.dataclass(frozen=True)
class FrameResult:
    """Positions are in pixels of the whole frame. Its pictures are held as `_runs`."""

    measured: Measured
    outlines: Outlines
    own_columns: list[str]  #: those of the measured columns that came with the outlines
    label_runs: np.ndarray
    air_runs: np.ndarray
    seen_runs: np.ndarray
    chosen: dict[str, Any]  #: the settings that were worked out for it

    @classmethod
    def of(cls, found: Segmentation, area: UsedArea, chosen: dict[str, Any]) -> "FrameResult":
        """Measure bubbles that are in pixels of the `area`'s window."""
        points = np.round(found.outlines.points * FINE) / FINE
        measured = measure(dataclasses.replace(found, outlines=found.outlines.moved(points)), area.mask)
        if measured.count:
            measured.columns["x"] += area.corner[0]
            measured.columns["y"] += area.corner[1]
        air = np.zeros(area.shape, bool) if found.air is None else area.uncut(found.air)
        pictures = (_runs(area.uncut(found.labels)), _runs(air), _runs(area.seen))
        return cls(measured, found.outlines.moved(points + area.corner), [*found.columns], *pictures, chosen)

    def flags(self, column: str) -> np.ndarray:
        """A column of true and false, which may be missing."""
        return self.measured.columns.get(column, np.zeros(self.measured.count, bool))

    def segmentation(self, shape: tuple[int, int]) -> Segmentation:
        labels = np.repeat(*self.label_runs).reshape(shape)
        air = np.repeat(*self.air_runs).reshape(shape) > 0
        columns = {name: values for name, values in self.measured.columns.items() if name in self.own_columns}
        return Segmentation(self.outlines, labels, air, columns, self.measured.unexplained)

    def seen(self, shape: tuple[int, int]) -> np.ndarray:
        """Which pixels were used."""
        return np.repeat(*self.seen_runs).reshape(shape) > 0

    def to_bytes(self) -> bytes:
        """Arrays in NumPy's .npy format, one after another. The first is JSON text."""
        measured = self.measured
        scalars = {name: value for name, value in vars(measured).items() if np.isscalar(value)}
        text = to_json({"scalars": scalars, "own_columns": self.own_columns, "chosen": self.chosen})
        table = np.empty(measured.count, [(name, values.dtype) for name, values in measured.columns.items()])
        for name, values in measured.columns.items():
            table[name] = values
        arrays = [
            np.frombuffer(text.encode(), np.uint8),
            table,
            measured.pairs,
            measured.shapes.points,
            measured.shapes.counts,
            np.empty(0) if measured.other_cells is None else measured.other_cells,
            np.round(self.outlines.points * FINE).astype(np.int32),
            self.outlines.counts,
            self.label_runs,
            self.air_runs,
            self.seen_runs,
        ]
        stream = io.BytesIO()
        for array in arrays:
            np.save(stream, array, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "FrameResult":
        stream, arrays = io.BytesIO(content), []
        while stream.tell() < len(content):
            arrays.append(np.load(stream, allow_pickle=False))
        text, table, pairs, shape_points, shape_counts, other_cells, points, counts, labels, air, seen = (
            arrays
        )
        about = json.loads(text.tobytes())
        measured = Measured(
            {name: table[name].copy() for name in table.dtype.names},
            pairs,
            Outlines(shape_points, shape_counts),
            other_cells=other_cells if len(other_cells) else None,
            **about["scalars"],
        )
        outlines = Outlines(points / FINE, counts)
        return cls(measured, outlines, about["own_columns"], labels, air, seen, about["chosen"])
