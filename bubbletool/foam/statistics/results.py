"""What `measure` finds in a bubbles table."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.intervals import Interval
from bubbletool.quantity import Quantity

MOST_TIMES = 2000  #: in JSON, which takes 2 kB for each. The table of times has them all


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Those of one table, one picture, or several of either pooled."""

    name: str
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)  #: counts and verdicts
    values: dict[str, Quantity] = dataclasses.field(default_factory=dict)  #: pooled over the frames
    #: The numbers of each figure, and under "times" a row for each frame.
    tables: dict[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    units: dict[str, str] = dataclasses.field(default_factory=dict)  #: of the tables' columns that have one
    groups: list["Statistics"] = dataclasses.field(default_factory=list)

    def add(self, name: str, found: Interval, unit: str = "1") -> None:
        """Keep a pooled value, if there is one."""
        value, low, high = (float(np.squeeze(part)) for part in found)
        if np.isfinite(value):
            self.values[name] = Quantity(value, low, high, unit)

    def add_columns(self, table: str, columns: Mapping[str, Any], **units: str) -> None:
        """Add to a table, or start it. An `Interval` makes three columns."""
        flat = {}
        for name, column in columns.items():
            endings = ("", "_low", "_high") if isinstance(column, Interval) else ("",)
            for ending, part in zip(endings, column if len(endings) > 1 else [column], strict=True):
                flat[name + ending] = part
                if units.get(name, "1") != "1":
                    self.units[name + ending] = units[name]
        self.tables[table] = self.tables.get(table, pd.DataFrame()).assign(**flat)

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables` as it is saved: with units in its columns' names, and the groups' rows named."""
        own = [one for one in self.groups if name in one.tables]
        if own and not (name in self.tables and name == "times"):
            return pd.concat({one.name: one.table(name) for one in own}, names=["group"]).reset_index("group")
        endings = {
            column: unit.replace("^", "").replace("1/", "per_").replace("/", "_")
            for column, unit in self.units.items()
        }
        return self.tables[name].rename(
            columns={column: f"{column}_{end}" for column, end in endings.items()}
        )

    def summary(self) -> pd.DataFrame:
        """A row for each value of each group, and of the whole."""
        return pd.DataFrame(
            {"group": one.name, "quantity": name, **vars(quantity)}
            for one in (*self.groups, self)
            for name, quantity in one.values.items()
        )

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        content = {name: vars(quantity) for name, quantity in self.values.items()} | self.facts
        if "times" in self.tables and len(self.tables["times"]) <= MOST_TIMES:
            content["per_time"] = self.table("times").to_dict("records")
        return content | ({"groups": {one.name: one.as_dict() for one in self.groups}} if self.groups else {})
