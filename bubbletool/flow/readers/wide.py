"""Tables with a row per node, and a column per field and time."""

import collections
import dataclasses
import functools
import re

import numpy as np
import pandas as pd

from bubbletool import progress, tables
from bubbletool.flow.dataset import FIELDS
from bubbletool.flow.readers.names import USUAL, Naming, matching
from bubbletool.flow.readers.source import Part, Request, Source, Spill
from bubbletool.table_layout import Layout

_TIME = r"(?P<time>-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) ?(?P<unit>[muµμ]?s)?"
_TIMED = re.compile(
    rf"(?:(?P<label>.*?)[\s_@(\[]+)??(?P<says>(?:t|time|frame|step)\s*[=_]?\s*)?{_TIME}[)\]]?", re.I
)


@dataclasses.dataclass
class WideColumn:
    label: str  #: such as "u (m/s)"
    settings: dict[str, str]  #: such as {"t": "0.1", "U0": "2"}


def number(text: str) -> float:
    """The value in `0.5`, `0,5` or `0.5 m/s`."""
    return float(pd.to_numeric(text.replace(",", ".").partition(" ")[0], errors="coerce"))


def timed_columns(names: list[str]) -> dict[int, WideColumn] | None:
    """The columns, if their names hold times: `u @ t=0.5`, `phi_t40`, `p_0.5`, or a number alone."""
    matches = {place: _TIMED.fullmatch(name) for place, name in enumerate(names)}
    found = {place: match for place, match in matches.items() if match}
    counts = collections.Counter(match["label"] for match in found.values())
    fields = set(matching(filter(None, counts), "|".join(USUAL[role] for role in FIELDS)))
    columns = {place: WideColumn(name, {}) for place, name in enumerate(names) if name}
    for place, match in found.items():
        label = match["label"]
        if counts[label] == 1 or label in names:
            continue
        # U_0, U_1 and U_2 are the components of a vector, unless there is a v too.
        are_components = counts[label] <= 3 and str(label).lower() in ("u", "v") and not {"u", "v"} <= fields
        if match["says"] or not label or (label in fields and not are_components):
            columns[place] = WideColumn(label or "values", {"t": f"{match['time']} {match['unit'] or ''}"})
    return columns if any(column.settings for column in columns.values()) else None


def read(
    layout: Layout, columns: dict[int, WideColumn], naming: Naming, request: Request
) -> tuple[Source, int]:
    """The source, and its count of rows."""
    role_of = {label: role for role, label in naming.labels.items() if role != "t"}

    # Columns that are stored together: those without a time, and those of each time in the file's order.
    fixed: dict[str, int] = {}
    repeats: collections.Counter[tuple[str, str]] = collections.Counter()
    slots: dict[tuple[str, int], dict[str, int]] = {}
    for place, column in columns.items():
        role, time = role_of.get(column.label), column.settings.get("t")
        if role and time is None:
            fixed[role] = place
        elif role and time is not None:
            repeats[time, role] += 1
            slots.setdefault((time, repeats[time, role]), {})[role] = place
    groups = [fixed, *slots.values()]
    used = {place: columns[place].label for group in groups for place in group.values()}
    units = {time.partition(" ")[2] for time, _ in slots}
    if len(units) == 1 and "" not in units:
        naming.units.setdefault("t", units.pop())

    spill, rows = Spill(request.cleanup), 0
    with progress.task("Parsing (MB)", round(request.path.stat().st_size / 1e6)) as update:
        for chunk, done in tables.chunks(layout):
            for place in chunk.select_dtypes(exclude="number"):
                chunk[place] = tables.numbers(chunk[place], layout, used[place]) if place in used else np.nan
            values = chunk.to_numpy(float).T
            for key, group in enumerate(groups):
                spill.add(key, values[list(group.values())])
            rows += len(chunk)
            update(round(done / 1e6), "")

    def load(key: int) -> Part:
        """The columns without a time, whose key is 0, and those of one time."""
        values: dict[str, np.ndarray] = {}
        for each in {0, key}:
            values.update(zip(groups[each], spill.get(each), strict=True))
        return Part(values)

    if not slots:
        return Source(naming, [(0.0, functools.partial(load, 0))], timeless=True), rows
    parts = [(number(time), functools.partial(load, key)) for key, (time, _) in enumerate(slots, 1)]
    return Source(naming, list(parts)), rows
