"""`measure` for bubbles tables."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.sightings import sightings
from bubbletool.foam.statistics.summary import summarise
from bubbletool.foam.table.columns import length_unit, source_name
from bubbletool.foam.table.reading import read_tables
from bubbletool.outputs import beside, readable
from bubbletool.settings import resolve, split


def companions(source: object) -> list[Path]:
    """The tables of frames and events that `extract` wrote beside a bubbles table, if both are there."""
    paths = (
        [beside(source, name) for name in ("frames.csv", "events.csv")]
        if isinstance(source, str | os.PathLike)
        else []
    )
    return paths if all(path.is_file() for path in paths) else []


def _read_companions(
    source: object, table: pd.DataFrame
) -> tuple[dict[int, str], pd.DataFrame | None, list[int]]:
    """The pictures' names; and unless rows have been taken out since, the events and the empty frames."""
    try:
        frames, events = (pd.read_csv(path, dtype={"file": str}) for path in companions(source))
        frames, events = frames.set_index("frame"), events[["frame", "event"]]
        filled = frames["count"] > 0
    except (ValueError, KeyError, TypeError):  # there are none, or they are someone else's
        return {}, None, []
    names = frames["file"].dropna().to_dict() if "file" in frames and frames["file"].is_unique else {}
    if frames["count"][filled].to_dict() != table["frame"].value_counts().to_dict():
        return names, None, []
    return names, events, frames.index[~filled].tolist()


def _is_chosen(frame: pd.Series, settings: StatisticsSettings) -> pd.Series:
    first, last = settings.first_frame, settings.last_frame
    return frame.between(-math.inf if first is None else first, math.inf if last is None else last)


def _chosen_rows(table: pd.DataFrame, settings: StatisticsSettings) -> pd.DataFrame:
    name, frame = source_name(table), table["frame"]
    if not (chosen := _is_chosen(frame, settings)).any():
        raise InputError(f"{name} has frames {frame.min()} to {frame.max()}. Choose among those.")
    table = table if chosen.all() else table[chosen]
    sized = table[f"area_{length_unit(table)}2"] > 0
    if not sized.any():
        raise InputError(f"{name} has no bubble with a size above 0. Check the export.")
    if settings.border != "keep" and "border" in table and table["border"][sized].all():
        raise InputError(
            f"The border cuts every bubble of {name}. Give --border keep to measure the parts in view."
        )
    return table


def _group_names(sources: Sequence[object]) -> list[str]:
    """The shortest that tell the tables apart."""
    paths = [
        Path(one) if isinstance(one, str | os.PathLike) else Path(f"Table {at + 1}")
        for at, one in enumerate(sources)
    ]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names) and all(names):
            return list(map(readable, names))
    raise InputError(
        f"{next(path for path in paths if paths.count(path) > 1)} is given twice. Give each table once."
    )


def measure_bubbles(sources: Sequence[Any], fluids: Fluids, options: Mapping[str, Any]) -> Statistics:
    """`options` are the fields of `StatisticsSettings` and `TableOptions`."""
    own, reading = split(options, StatisticsSettings)
    settings, names = resolve(StatisticsSettings, own), _group_names(sources)
    tables = read_tables(sources, estimate=False, **reading)
    by_unit = {length_unit(table): source_name(table) for table in tables}
    if len(by_unit) > 1:
        raise InputError(f"{by_unit['px']} is in pixels and {by_unit['mm']} in mm. Give --pixel-size.")
    files, events, empty = zip(*map(_read_companions, sources, tables), strict=True)
    seen = [
        dataclasses.replace(
            sightings(_chosen_rows(table, settings), settings),
            name=name,
            empty_frames=int(_is_chosen(pd.Series(frames, dtype=int), settings).sum()),
        )
        for table, name, frames in zip(tables, names, empty, strict=True)
    ]
    return summarise(seen, fluids, events, files[0])
