"""Long tables, a row per node and time: one file, or a folder with a file per time as ParaView saves it."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bubbletool import progress, table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import dialects, numbered, wide
from bubbletool.flow.readers.names import AXES, FLAGS, USUAL, Naming, has_positions, listing, matching
from bubbletool.flow.readers.source import Part, Request, Source, Spill, by_time
from bubbletool.table_layout import count_numbers, filled, split
from bubbletool.units import split_unit


def _first_values(path: Path, lines: list[str], sheet: str | None) -> tuple[table_layout.Layout, list[str]]:
    """The layout of the first row of numbers, without names, and any header above it."""
    for number, line in enumerate(lines):
        separator = max(table_layout.SEPARATORS, key=lambda each: count_numbers(split(line, each)))
        cells = [cell for cell in split(line, separator) if cell not in ("", *table_layout.MISSING)]
        if count_numbers(cells) > max(1, len(cells) / 2) and not re.match(table_layout.COMMENT, line):
            rows = [
                filled(split(row, separator))
                for row in lines[number:]
                if not re.match(table_layout.COMMENT, row)
            ]
            count = min(max(map(len, rows)), len(split(line, separator)))
            above = [each.lstrip("#% ") for each in lines[:number] if not table_layout.is_blank(each)][-2:]
            header = next((row for each in above if len(row := filled(split(each, separator))) == count), [])
            return table_layout.layout_below(path, lines, number, [""] * count, separator, sheet), header
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is a binary file, not a table. Export the result as text.")
    raise InputError(f"{path} has no rows of numbers near its top. Export the fields as a table.")


def _named(layout: table_layout.Layout, columns: str) -> table_layout.Layout:
    """With the names of `--columns`, of which a last one such as `phi...` stands for a column a frame."""
    names, count = split(columns, ","), len(layout.names)
    if names[-1].endswith("..."):
        names[-1:] = [f"{names[-1][:-3]} @ t={frame}" for frame in range(count - len(names) + 1)]
    if len(names) != count:
        example = ",".join([*names, *(f"other{place}" for place in range(len(names), count))][:count])
        raise InputError(
            f"{layout.path} has {count} columns, and --columns names {len(names)}. "
            f"Name each, as in --columns {example}."
        )
    return dataclasses.replace(layout, names=names)


def _why_unread(layout: table_layout.Layout, header: list[str]) -> str:
    count = len(layout.names)
    if count < 3 or sum(bool(matching(dict.fromkeys(header, ""), USUAL[axis])) for axis in AXES) == 1:
        other = ", or name the other coordinate with --field y=NAME" * (count > 2)
        return f"has no two coordinates and a field, so it is 1D. Export a 2D region{other}"
    if header:
        x, y = (split_unit(name)[0] for name in header[:2])
        return f"has no x and y among {listing(header)}. Name them, as in --field 'x={x}' --field 'y={y}'"
    names = ["x", "y", "p"] if count == 3 else ["x", "y", "u", "v", *(f"other{n}" for n in range(4, count))]
    example = "x,y,phi... for a column a time" if count > 12 else ",".join(names)
    flags = ". Call a column flags if it is 1 for a bad vector, or valid if for a good one" * (4 < count < 8)
    return f"has {count} columns and no header. Name them in order, as in --columns {example}{flags}"


def _layout(path: Path, options: ReadOptions) -> table_layout.Layout:
    stated = {name for role, name in options.pairs("field").items() if role in AXES and name != "none"}

    def is_header(cells: list[str]) -> bool:
        named = {name.lower() for cell in cells for name in (cell, split_unit(cell)[0])}
        return has_positions(cells) or (len(cells) > 1 and any(name.lower() in named for name in stated))

    if options.columns:
        return _named(_first_values(path, *table_layout.tops(path)[0])[0], options.columns)
    top = [] if table_layout.is_workbook(path) else table_layout.top_lines(path, 60)
    if layout := dialects.layout(path, top) or table_layout.find_layout(path, is_header):
        return layout
    raise InputError(f"{path} {_why_unread(*_first_values(path, *table_layout.tops(path)[0]))}.")


def _column(chunk: pd.DataFrame, layout: table_layout.Layout, role: str, label: str) -> np.ndarray:
    """Fluent writes its coordinates twice, so a name may be repeated if its values are."""
    first, *repeats = (chunk[place] for place, name in enumerate(layout.names) if name == label)
    if not all(first.equals(other) for other in repeats):
        raise InputError(f"{layout.path} has different columns named {label}. Rename or remove one.")
    if role in FLAGS and first.dtype.kind in "Ob":
        first = pd.to_numeric(
            first.astype(str).str.lower().replace({"true": "1", "false": "0"}), errors="coerce"
        )
    return tables.numbers(first, layout, label).to_numpy(float)


def _blocks(layout: table_layout.Layout, naming: Naming) -> Iterator[tuple[dict[str, np.ndarray], int]]:
    """Rows by role, some at a time, and the bytes read so far."""
    if lacking := [label for label in naming.labels.values() if label not in layout.names]:
        raise InputError(
            f"{layout.path} has no column {listing(lacking)}, as the first file has. Export it again."
        )
    for chunk, done in tables.chunks(layout):
        yield {role: _column(chunk, layout, role, label) for role, label in naming.labels.items()}, done


def _load_file(path: Path, naming: Naming, request: Request) -> Part:
    blocks = [block for block, _ in _blocks(_layout(path, request.options), naming)]
    return Part({role: np.concatenate([block[role] for block in blocks]) for role in naming.labels})


def _check_ending(layout: table_layout.Layout, counts: dict[float, int]) -> None:
    """A last time with fewer rows than all before it, and no line end, was cut inside a number."""
    *earlier, last = counts.values()
    with layout.path.open("rb") as stream:
        stream.seek(-2, 2)
        ended = layout.sheet or set(stream.read()) & set(b"\r\n\x1a")
    if len(set(earlier)) == 1 and last < earlier[0] and not ended:
        raise InputError(f"{layout.path} ends in the middle of a time, so it is cut short. Export it again.")


def _long(layouts: Iterator[table_layout.Layout], size: int, naming: Naming, request: Request) -> Source:
    spill, roles = Spill(request.cleanup), [role for role in naming.labels if role != "t"]
    counts: dict[float, int] = {}
    start = 0
    with progress.task("Parsing (MB)", round(size / 1e6)) as update:
        for layout in layouts:
            for block, done in _blocks(layout, naming):
                rows = np.array([block[role] for role in roles])
                times = block.get("t", np.zeros(rows.shape[1]))
                if not np.isfinite(times).all():
                    raise InputError(
                        f"{layout.path} has a row without a time in {naming.labels['t']}. Fill it in."
                    )
                for time, where in by_time(times):
                    spill.add(time, piece := rows[:, where])
                    counts[time] = counts.get(time, 0) + piece.shape[1]
                    request.check_size(counts[time], len(counts))
                update(round((start + done) / 1e6), "")
            start += layout.path.stat().st_size
    if counts:
        _check_ending(layout, counts)

    def load(time: float) -> Part:
        return Part(dict(zip(roles, spill.get(time), strict=True)))

    parts = [(time, functools.partial(load, time)) for time in counts]
    return Source(naming, list(parts), timeless="t" not in naming.labels)


def read(request: Request) -> Source:
    files = numbered.files_of(request.path)
    first = _layout(files[0], request.options)
    timed = any(matching({name: ""}, USUAL["t"]) for name in first.names) or len(files) > 1
    if not timed and (columns := wide.timed_columns(first.names)):
        naming = request.choose({column.label: first.units[place] for place, column in columns.items()})
        return wide.read(first, columns, naming, request)[0]
    naming = request.choose({name: unit for name, unit in zip(first.names, first.units, strict=True) if name})
    top = first.sheet.split("\n", 1)[:1] if first.sheet else table_layout.top_lines(files[0], dialects.TOP)
    attrs = dialects.adjust(naming, first, top)
    if "t" in naming.labels or not request.path.is_dir():
        layouts = (_layout(file, request.options) if file != files[0] else first for file in files)
        source = _long(layouts, sum(file.stat().st_size for file in files), naming, request)
    else:
        loaders = (functools.partial(_load_file, file, naming, request) for file in files)
        source = Source(naming, list(zip(numbered.times_in_names(files, request), loaders, strict=True)))
    return dataclasses.replace(source, attrs=attrs, masked_as_zero=dialects.masks_as_zero(top))
