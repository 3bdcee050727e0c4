"""What `measure` finds in a bubbles table."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.quantity import Quantity

#: The tables that JSON holds, and its names for them.
IN_JSON = {"times": "per_time", "tracks": "tracks"}
MOST_JSON_ROWS = 2000  #: a longer table is only in its own file


def _suffix(unit: str) -> str:
    """A unit as the end of a column's name: `mm2_s` for `mm^2/s`, and `per_s` for `1/s`."""
    return unit.replace("^", "").replace("1/", "per_").replace("/", "_")


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Those of one table, one picture, one counting line, or several tables or pictures pooled."""

    name: str
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)  #: counts and verdicts
    values: dict[str, Quantity] = dataclasses.field(default_factory=dict)  #: pooled over the frames
    #: The numbers of each figure, and under "times" a row for each frame.
    tables: dict[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    units: dict[str, str] = dataclasses.field(default_factory=dict)  #: of the tables' columns that have one
    groups: list["Statistics"] = dataclasses.field(default_factory=list)
    lines: list["Statistics"] = dataclasses.field(default_factory=list)  #: what crosses each counting line

    def add(self, name: str, found: Quantity, unit: str = "1") -> None:
        """Keep a pooled value, if there is one."""
        value, low, high = (float(np.squeeze(part)) for part in found.parts)
        if np.isfinite(value):
            self.values[name] = Quantity(value, low, high, unit)

    def add_columns(self, table: str, columns: Mapping[str, Any], **units: str) -> None:
        """Add to a table, or start it. A `Quantity` makes three columns."""
        flat = {}
        for name, column in columns.items():
            if isinstance(column, Quantity):
                parts = {name: column.value, f"{name}_low": column.low, f"{name}_high": column.high}
            else:
                parts = {name: column}
            flat.update(parts)
            if units.get(name, "1") != "1":
                self.units.update(dict.fromkeys(parts, units[name]))
        self.tables[table] = self.tables.get(table, pd.DataFrame()).assign(**flat)

    def has_table(self, name: str) -> bool:
        return any(name in one.tables for one in (self, *self.groups))

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables` as it is saved: with units in its columns' names, and the groups' rows named."""
        of_groups = {one.name: one.table(name) for one in self.groups if name in one.tables}
        # Pictures that are groups have their rows in the table of times already.
        if of_groups and not (name == "times" and name in self.tables):
            return pd.concat(of_groups, names=["group"]).reset_index("group")
        names = {column: f"{column}_{_suffix(unit)}" for column, unit in self.units.items()}
        return self.tables[name].rename(columns=names)

    def summary(self) -> pd.DataFrame:
        """A row for each value of each group, of the whole, and of each line after the first."""
        named = []
        for one in (*self.groups, self):
            named.append((one.name, one))
            named += [(f"{one.name}, line {line.name}", line) for line in one.lines[1:]]
        return pd.DataFrame(
            {"group": group, "quantity": name, **vars(quantity)}
            for group, one in named
            for name, quantity in one.values.items()
        )

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        content = {name: vars(quantity) for name, quantity in self.values.items()} | self.facts
        if self.lines:
            content["lines"] = {line.name: line.as_dict() for line in self.lines}
        for name, key in IN_JSON.items():
            if name in self.tables and len(self.tables[name]) <= MOST_JSON_ROWS:
                content[key] = self.table(name).to_dict("records")
        if self.groups:
            content["groups"] = {one.name: one.as_dict() for one in self.groups}
        return content
