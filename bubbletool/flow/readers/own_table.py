"""What a table of fields that bubbletool wrote says of itself, in its last columns or in its side file."""

import collections
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow import record
from bubbletool.flow.dataset import DERIVED, FIELDS, UNITS_FILE
from bubbletool.flow.readers.names import Naming
from bubbletool.flow.readers.source import Request, parsing
from bubbletool.outputs import beside
from bubbletool.outputs.records import read_record
from bubbletool.table_layout import Layout

log = logging.getLogger(__name__)

LEADING = ["x", "y", "t"]


def _as_written(name: str) -> str:
    """A spreadsheet's user may have made `x_unit` into `X Unit`."""
    return name.lower().replace(" ", "_")


def _is_about_the_fields(name: str) -> bool:
    others = (*record.NUMBER_COLUMNS, *record.WORDS, record.VERDICT, record.REASON, record.PATCHES)
    return name.endswith(record.UNIT_ENDING) or name in others


def _side_record(table: Path) -> dict[str, Any] | None:
    side = beside(table, UNITS_FILE)
    if not side.is_file():
        return None
    with parsing(side, "as bubbletool wrote it"):
        stored = json.loads(side.read_bytes())
        return stored | {"attrs": record.attrs_in_record(stored, side), "units": dict(stored["units"])}


def _describes(side: dict[str, Any], layout: Layout) -> bool:
    """Whether a side file is of the time when tables had no columns for it, and fits this table's header."""
    usual = [name for name in (*FIELDS, *DERIVED) if name in layout.names]
    as_written = layout.names[: len(LEADING) + len(usual)] == LEADING + usual and layout.separator == ","
    has_its_fields = all(name in usual for name in side["units"] if name in (*FIELDS, *DERIVED))
    return "attributes" not in side and as_written and has_its_fields


class OwnTable:
    """Sees the rows as they are parsed, and then gives the units and the attributes."""

    def __init__(self, first: Layout) -> None:
        self._first = first
        names = [_as_written(name) for name in first.names]
        self._has_leading = set(LEADING) <= set(names)
        self._columns = [name for name in names if _is_about_the_fields(name)]
        # Any solver's table may have a column for the gravity or the density.
        if not self._has_leading or set(self._columns) <= {"gravity", "liquid_density"}:
            self._columns = []
        self._constants: dict[str, Any] = {}
        self._verdicts: dict[float, set[str]] = collections.defaultdict(set)
        self._reasons = ""

    def see(self, chunk: pd.DataFrame, layout: Layout, times: np.ndarray) -> None:
        for place, name in enumerate(map(_as_written, layout.names)):
            if name == record.VERDICT and self._has_leading:
                pairs = pd.DataFrame({"time": times, "cell": chunk[place]}).dropna().drop_duplicates()
                for time, cell in pairs.itertuples(index=False):
                    self._verdicts[time].add(str(cell).lower())
            elif name == record.REASON:
                self._reasons = self._reasons or next(iter(chunk[place].dropna()), "")
            elif name in self._columns:
                for cell in chunk[place].dropna().unique():
                    earlier = self._constants.setdefault(name, cell)
                    if cell != earlier:
                        raise InputError(
                            f"{layout.path} has both {earlier} and {cell} as its {name}. "
                            "Keep one flow in a table."
                        )

    def describe(self, naming: Naming, times: list[float], request: Request) -> dict[str, Any]:
        """Add the units to `naming`, and return the attributes."""
        if self._columns or self._verdicts:
            with parsing(self._first.path, "as bubbletool wrote it"):
                attrs = record.attrs_in_columns(self._constants)
            attrs |= self._patches() | self._verdict(times)
            units = record.units_in_columns(self._constants)
        elif side := self._older_side_file(request):
            attrs = side["attrs"]
            units = {"t" if name == "time" else name: unit for name, unit in side["units"].items()}
        else:
            return {}
        for role, label in naming.labels.items():
            if unit := units.get(_as_written(label)):
                naming.units.setdefault(role, unit)
        naming.unused = [label for label in naming.unused if _as_written(label) not in self._columns]
        naming.phase_basis = "known"
        return attrs

    def _verdict(self, times: list[float]) -> dict[str, str]:
        verdict = record.verdict_in_cells([self._verdicts[time] for time in times], str(self._reasons))
        return {} if verdict.sound else {"verdict": json.dumps(verdict.stored())}

    def _patches(self) -> dict[str, str]:
        if record.PATCHES not in self._constants:
            return {}
        path = self._first.path
        side = _side_record(path)
        if side and record.patches_digest(side["attrs"]) == self._constants[record.PATCHES]:
            return {"patches": side["attrs"]["patches"]}
        log.warning(
            "%s has lost the %s that was written with it, so its walls and other patches are not known. "
            "Copy that beside it.",
            path,
            beside(path, UNITS_FILE).name,
        )
        return {}

    def _older_side_file(self, request: Request) -> dict[str, Any] | None:
        path = self._first.path
        name = beside(path, UNITS_FILE).name
        if self._first.names[: len(LEADING)] != LEADING:
            return None
        side = _side_record(path)
        if side is None and name in read_record(path, folder=False).files and not request.options.unit:
            raise InputError(
                f"{path} was written with {name}, which holds its units and any axis, and that is missing. "
                "Copy it beside the table, or state the units with --unit."
            )
        if side and not _describes(side, self._first):
            log.info("%s was written for another table than %s, and is ignored.", name, path)
            return None
        if side:
            log.info("The units and the domain of %s are from %s.", path, name)
        return side
