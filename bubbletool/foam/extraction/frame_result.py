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
from bubbletool.npz import read_arrays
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
        """An .npz file. The columns are one array, since each array adds to the time that a frame takes."""
        measured = self.measured
        scalars = {name: value for name, value in vars(measured).items() if np.isscalar(value)}
        about = to_json({"scalars": scalars, "own_columns": self.own_columns, "chosen": self.chosen})
        table = np.empty(measured.count, [(name, values.dtype) for name, values in measured.columns.items()])
        for name, values in measured.columns.items():
            table[name] = values
        stream = io.BytesIO()
        np.savez(
            stream,
            about=np.array(about),
            table=table,
            pairs=measured.pairs,
            shape_points=measured.shapes.points,
            shape_counts=measured.shapes.counts,
            other_cells=np.empty(0) if measured.other_cells is None else measured.other_cells,
            points=np.round(self.outlines.points * FINE).astype(np.int32),
            counts=self.outlines.counts,
            labels=self.label_runs,
            air=self.air_runs,
            seen=self.seen_runs,
        )
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "FrameResult":
        arrays = read_arrays(content)
        about, table = json.loads(str(arrays["about"])), arrays["table"]
        measured = Measured(
            {name: table[name].copy() for name in table.dtype.names or ()},
            arrays["pairs"],
            Outlines(arrays["shape_points"], arrays["shape_counts"]),
            other_cells=arrays["other_cells"] if len(arrays["other_cells"]) else None,
            **about["scalars"],
        )
        outlines = Outlines(arrays["points"] / FINE, arrays["counts"])
        pictures = arrays["labels"], arrays["air"], arrays["seen"]
        return cls(measured, outlines, about["own_columns"], *pictures, about["chosen"])
