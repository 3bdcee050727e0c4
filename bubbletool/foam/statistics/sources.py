"""What the files of some bubbles tables add to their rows: names, and the tables that lie beside them."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import EMPTY_FRAMES, SOUND, table_verdict, with_empty_frames
from bubbletool.outputs import beside, readable


def group_names(sources: Sequence[object]) -> list[str]:
    """The shortest that tell the tables apart."""
    paths = [
        Path(source) if isinstance(source, str | os.PathLike) else Path(f"Table {number}")
        for number, source in enumerate(sources, 1)
    ]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names) and all(names):
            return list(map(readable, names))
    repeated = next(path for path in paths if paths.count(path) > 1)
    raise InputError(f"{repeated} is given twice. Give each table once.")


def side_files(source: object) -> list[Path]:
    """The tables of frames and events that `extract` wrote beside a bubbles table, if both are there."""
    if not isinstance(source, str | os.PathLike):
        return []
    paths = [beside(source, "frames.csv"), beside(source, "events.csv")]
    return paths if all(path.is_file() for path in paths) else []


@dataclasses.dataclass(frozen=True)
class SideTables:
    """What those tables say. The events and the empty frames hold only for the rows that were extracted."""

    pictures: dict[int, str] = dataclasses.field(default_factory=dict)  #: the name of each frame's file
    events: pd.DataFrame | None = None
    empty: tuple[int, ...] = ()

    @classmethod
    def of(cls, source: object, table: pd.DataFrame) -> "SideTables":
        try:
            frames, events = (pd.read_csv(path, dtype={"file": str}) for path in side_files(source))
            frames, events = frames.set_index("frame"), events[["frame", "event", "track"]]
            filled = frames["count"] > 0
        except (ValueError, KeyError, TypeError):  # there are none, or they are someone else's
            return cls()
        pictures = frames["file"].dropna().to_dict() if "file" in frames and frames["file"].is_unique else {}
        left_out = frames.index.isin(table_verdict(table).doubted_frames) & ~frames.index.isin(table["frame"])
        if frames["count"][filled & ~left_out].to_dict() != table["frame"].value_counts().to_dict():
            return cls(pictures)
        sound = frames.get("verdict", SOUND) == SOUND
        return cls(pictures, events, tuple(frames.index[~filled & sound]))

    def completing(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its empty frames, which those of earlier releases do not list themselves."""
        if EMPTY_FRAMES in table or not self.empty:
            return table
        return with_empty_frames(table, self.empty, table_verdict(table).doubted_frames)
