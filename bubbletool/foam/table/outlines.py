"""The outlines of a table's bubbles, which `extract` keeps beside it for figures."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bubbletool.npz import read_arrays

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class TableOutlines:
    frame: np.ndarray  #: (outlines,)
    track: np.ndarray  #: (outlines,)
    counts: np.ndarray  #: (outlines,) points in each
    points: np.ndarray  #: (points, 2) from each bubble's centroid, in its diameters
    y_up: bool = False  #: as in a solver's results; in a picture y runs down

    @classmethod
    def of(
        cls, frame: np.ndarray, track: np.ndarray, shapes: Sequence, y_up: bool = False
    ) -> "TableOutlines":
        """From each frame's `Measured.shapes`, and the frame and track of each of their bubbles in turn."""
        counts = np.concatenate([one.counts for one in shapes])
        points = np.concatenate([one.points.astype(np.float16) for one in shapes])
        return cls(np.asarray(frame), np.asarray(track), counts.astype(np.int32), points, y_up)

    def polygons(self, rows: pd.DataFrame) -> list[np.ndarray] | None:
        """The outlines of one frame's rows, which have no units in their names. None if any is missing."""
        own = np.flatnonzero(self.frame == rows["frame"].iat[0])
        found = pd.Index(self.track[own]).get_indexer(rows["track"])
        if (found < 0).any():
            return None
        stops, counts = np.cumsum(self.counts)[own[found]], self.counts[own[found]]
        centres, diameters = rows[["x", "y"]].to_numpy(), 2 * np.sqrt(rows["area"].to_numpy() / np.pi)
        return [
            centre + diameter * self.points[stop - count : stop].astype(float)
            for stop, count, centre, diameter in zip(stops, counts, centres, diameters, strict=True)
        ]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **vars(self))


def drawings_beside(table: object) -> TableOutlines | None:
    """Those of `bubbles.csv` are in `bubbles_outlines.npz`. A figure without them shows ellipses or discs."""
    if not isinstance(table, str | Path):
        return None
    path = Path(table).with_name(f"{Path(table).stem}_outlines.npz")
    if not path.is_file():
        return None
    try:
        stored = read_arrays(path)
        arrays = {name: stored[name] for name in ("frame", "track", "counts", "points")}
        return TableOutlines(**arrays, y_up=bool(stored["y_up"]))
    except (ValueError, KeyError):
        log.warning("%s is damaged, so bubbles are drawn as ellipses. Run extract again to mend it.", path)
        return None
