"""The bubbles table's columns, with and without their units; what they say of its frames; and writing it."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.outputs import PathLike, whole_file
from bubbletool.verdict import Doubt, Verdict

Unit = Literal["mm", "px"]
FIRST: tuple[str, ...] = ("frame", "time", "track", "x", "y", "area", "perimeter", "sides", "rim")
#: The `verdict` of a frame that gave `extract` no cause for doubt. That of any other frame is the cause.
SOUND = "ok"
#: Frames without rows are listed in these columns: those that are rightly empty, and those that are doubted.
EMPTY_FRAMES, FAILED_FRAMES = "empty_frames", "failed_frames"
#: An entry of such a list: `7`, `7..12`, or `7..13/2` for every second. A spreadsheet makes `7-12` a date.
_RUN = re.compile(r"(\d+)(?:\.\.(\d+)(?:/([1-9]\d*))?)?")
MOST_LISTED_FRAMES = 10_000_000


def length_unit(table: pd.DataFrame) -> Unit:
    return "mm" if "x_mm" in table or "area_mm2" in table else "px"


def _column_names(unit: str) -> dict[str, str]:
    return {role: f"{role}_{pattern.format(unit)}" for role, pattern in header.UNITS.items()}


def without_units(table: pd.DataFrame) -> pd.DataFrame:
    """The table with `x` for `x_mm`, `time` for `time_s` and so on."""
    return table.rename(columns={name: role for role, name in _column_names(length_unit(table)).items()})


def with_units(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The inverse of `without_units`."""
    return table.rename(columns=_column_names(unit))


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """A table without units, with those of `FIRST` that it has before its other columns."""
    return table[[*(role for role in FIRST if role in table), *(role for role in table if role not in FIRST)]]


def frame_rows(table: pd.DataFrame) -> Iterator[slice]:
    """The rows of each frame of a table that is in order of frames."""
    edges = [0, *(np.flatnonzero(np.diff(table["frame"].to_numpy())) + 1), len(table)]
    return map(slice, edges[:-1], edges[1:])


def source_name(source: PathLike | pd.DataFrame) -> str:
    """What messages call a table."""
    return source.attrs.get("source", "The table") if isinstance(source, pd.DataFrame) else str(source)


def require_times(table: pd.DataFrame) -> pd.DataFrame:
    """The table itself, with or without units, if it has times. Whatever needs a rate calls this."""
    if "time" not in table and "time_s" not in table:
        raise InputError(
            f"{source_name(table)} has frames and no times. "
            "Give the time between frames, as in --interval 30s."
        )
    return table


def _as_runs(numbers: list[int]) -> str:
    runs: list[list[int]] = []
    for number in numbers:
        last = runs[-1] if runs else []
        continues = len(last) == 1 or (len(last) > 1 and number - last[-1] == last[1] - last[0])
        if continues:
            last.append(number)
        else:
            runs.append([number])
    entries: list[str] = []
    for run in runs:
        if len(run) < 3:
            entries += map(str, run)
        elif run[1] - run[0] == 1:
            entries.append(f"{run[0]}..{run[-1]}")
        else:
            entries.append(f"{run[0]}..{run[-1]}/{run[1] - run[0]}")
    return " ".join(entries)


def _listed_frames(table: pd.DataFrame, column: str) -> np.ndarray:
    if column not in table:
        return np.empty(0, int)
    runs = []
    for cell in table[column].dropna().unique():
        # A column of single numbers and blanks is read back as floats.
        for entry in str(cell).removesuffix(".0").split():
            match = _RUN.fullmatch(entry)
            if not match:
                raise InputError(f"{source_name(table)}: {column} has {entry[:40]!r}. Extract it again.")
            first, last, step = match.groups()
            runs.append(range(int(first), int(last or first) + 1, int(step or 1)))
    if sum(run.stop - run.start for run in runs) > MOST_LISTED_FRAMES:
        raise InputError(f"{source_name(table)}: {column} lists over ten million frames. Extract it again.")
    listed = np.array([number for run in runs for number in run], int)
    return np.setdiff1d(listed, table["frame"].unique())


def with_empty_frames(table: pd.DataFrame, empty: Iterable[int], failed: Iterable[int] = ()) -> pd.DataFrame:
    """The table with lists of its frames that have no rows: those rightly `empty`, and those that `failed`.

    Each is listed in the rows of the last frame before it, or else of the first frame. A frame without rows
    that is not listed as empty was not observed.
    """
    table = table.drop(columns=[EMPTY_FRAMES, FAILED_FRAMES], errors="ignore")
    filled = np.unique(table["frame"])
    for column, given in ((EMPTY_FRAMES, empty), (FAILED_FRAMES, failed)):
        numbers = pd.Series(sorted(given), dtype=int)
        if len(numbers) and len(filled):
            carriers = filled[np.maximum(np.searchsorted(filled, numbers) - 1, 0)]
            lists = {frame: _as_runs(group.tolist()) for frame, group in numbers.groupby(carriers)}
            table[column] = table["frame"].map(lists).fillna("")
    return table


def empty_frames(table: pd.DataFrame) -> np.ndarray:
    """The numbers of the frames in which there was rightly no bubble."""
    return _listed_frames(table, EMPTY_FRAMES)


def verdict_in_columns(table: pd.DataFrame) -> Verdict:
    """A frame's doubt stands in its rows. One against the whole result stands in every row."""
    if "verdict" not in table:
        return Verdict()
    doubted = table.loc[table["verdict"] != SOUND, ["frame", "verdict"]].drop_duplicates("frame")
    doubts = [
        Doubt(f"{cause[:1].upper()}{cause[1:].rstrip('.')}.", frames=tuple(frames.tolist()))
        for cause, frames in doubted.groupby("verdict", sort=False)["frame"]
    ]
    filled = table["frame"].nunique()
    if doubts and len(doubted) == filled:
        doubts = [Doubt(doubt.cause) for doubt in doubts]
    failed = _listed_frames(table, FAILED_FRAMES)
    if len(failed):
        doubts.append(Doubt("The bubbles of some frames are missing.", frames=tuple(failed.tolist())))
    return Verdict(tuple(doubts), filled + len(failed) + len(empty_frames(table)))


def table_verdict(table: pd.DataFrame) -> Verdict:
    """The verdict on a table. For one that has been read, it is that from before any frame was left out."""
    if "verdict" in table.attrs:
        return Verdict.restored(table.attrs["verdict"])
    return verdict_in_columns(table)


def write_bubbles(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, whole or not at all. Times keep every digit and other numbers seven."""
    times = {name: table[name].map("{:.15g}".format) for name in ("time_s", "seen_time_s") if name in table}
    with whole_file(path) as draft:
        table.assign(**times).to_csv(draft, index=False, float_format="%.7g", encoding="utf-8")
