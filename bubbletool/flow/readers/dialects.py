"""Programs whose text tables have a header, units or a meaning of their own."""

import json
import re
from pathlib import Path
from typing import Any

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION, UNITS_FILE
from bubbletool.flow.readers.names import AXES, VELOCITY, Naming
from bubbletool.flow.readers.source import parsing
from bubbletool.outputs import beside
from bubbletool.provenance import check_format_version

TOP = 10  #: how many lines down a program's header is looked for
OPENPIV = r'"?# x\W+y\W+u\W+v\W+((flags|sig2noise)\W+)?mask\W*$'
DAVIS = r"(?i)#\s?DaVis[ _]\d"
#: The columns of DaVis's text, by their count.
DAVIS_COLUMNS = {4: "xyuv", 5: "xyuvw", 6: "xyzuvw"}
#: Fluent exports in SI, whatever units its windows show.
FLUENT_UNITS = dict.fromkeys(AXES, "m") | dict.fromkeys(VELOCITY, "m/s") | {"p": "Pa"}


def _davis(path: Path, lines: list[str]) -> list[str]:
    """`#DaVis 8.1.6 2D-vector 32 64 64 "position" "mm" "position" "mm" "velocity" "m/s"`"""
    units = re.findall(r'"([^"]*)"', lines[0])[1::2] or [""]
    row = next((line for line in lines[1:] if re.match(r"\s*-?\d", line)), "")
    names = DAVIS_COLUMNS.get(
        len(re.split(r"[\s;]+" if re.search(r"\d[\s;]+\S", row) else ",", row.strip(" \t;")))
    )
    if "vector" not in lines[0].lower() or not names:
        raise InputError(
            f"{path} is from DaVis, and has no vectors in 4 to 6 columns. Export the vector field."
        )
    return [f"{name} [{units[0 if name in AXES else -1]}]" for name in names]


def layout(path: Path, lines: list[str]) -> table_layout.Layout | None:
    """The layout, if the header is one that a table's usual rules would not find."""
    for number, line in enumerate(lines[:TOP]):
        if re.match(DAVIS, line):
            names = _davis(path, lines[number:])
        elif re.match(r"#\s*1:\S+\s+2:", line):  # Basilisk
            names = re.findall(r"\d+:(\S+)", line)
        elif re.match(r"x \[\w+\] y \[.* Vector type", line):  # PIVlab, with spaces within names and between
            names = re.findall(r"\s*(.+?\])", line)
        else:
            continue
        return table_layout.layout_below(path, lines, number + 1, names, " ")
    return None


def masks_as_zero(top: list[str]) -> bool:
    """Whether a table's first lines are DaVis's, in the layout of version 8 or of 10."""
    return any(
        re.match(rf'{DAVIS}|"?x \[(mm|pixel)\]\W+y \[.*(Velocity|Displacement) u \[', line) for line in top
    )


def adjust(naming: Naming, table: table_layout.Layout, top: list[str]) -> dict[str, Any]:
    """Add what the program's conventions say of the columns. Returns any attributes that it keeps apart."""
    if table.names[0] in ("cellnumber", "nodenumber"):
        naming.units = FLUENT_UNITS | naming.units
    if "mask" in naming.labels and any(re.match(OPENPIV, line) for line in top):
        naming.labels["rejected"] = naming.labels.pop("mask")  # in OpenPIV's, 1 is never a measurement
    side = beside(table.path, UNITS_FILE)
    if table.names[:3] != ["x", "y", "t"] or not side.is_file():
        return {}
    with parsing(side, "as bubbletool wrote it"):
        record = json.loads(side.read_text())
        check_format_version(record["format_version"], FORMAT_VERSION, side)
        naming.units = {
            "t" if name == "time" else name: unit for name, unit in record["units"].items()
        } | naming.units
        naming.phase_basis = "known"
        return dict(record["domain"])
