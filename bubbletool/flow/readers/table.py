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
from bubbletool.flow.readers.own_table import OwnTable
from bubbletool.flow.readers.source import Part, Request, Source, Spill, by_time
from bubbletool.table_layout import Layout, split
from bubbletool.units import split_unit

SUFFIXES = tables.SUFFIXES
#: A table without a header that has more columns than this probably has one for each time.
MOST_FIELD_COLUMNS = 12
#: And one with this many is probably from PIV, with a column of flags.
PIV_COLUMNS = range(5, 8)


def can_open(path: Path) -> bool:
    """Any text, under any name."""
    return path.suffix.lower() in SUFFIXES or not any(
        "\0" in line for line in table_layout.top_lines(path, 5)
    )


def names_positions(file: Path) -> bool:
    """Whether a file starts as a table of fields does. Fluent and Basilisk give theirs no known ending."""
    if not file.is_file():
        return False
    lines = [line for line in table_layout.top_lines(file, 5) if "\0" not in line]
    return any(has_positions(re.split(r"[\s,;]+(?:\d+:)?", line)) for line in lines)


def _first_values(path: Path) -> tuple[Layout, list[str]]:
    """The layout of the first row of numbers, without names, and any header above it."""
    found = table_layout.first_values(path, fewest_numbers=2)
    if found:
        return found
    if table_layout.first_values(path, fewest_numbers=1):
        raise InputError(f"{path} has no two coordinates and a field, so it is 1D. Export a 2D region.")
    raise InputError(f"{path} has no rows of numbers near its top. Export the fields as a table.")


def _named(layout: Layout, columns: str) -> Layout:
    """With the names of `--columns`, of which a last one such as `phi...` stands for a column a frame."""
    names, count = split(columns, ","), len(layout.names)
    if names[-1].endswith("..."):
        field = names.pop().removesuffix("...")
        names += [f"{field} @ t={frame}" for frame in range(count - len(names))]
    if len(names) != count:
        example = names[:count] + [f"other{place}" for place in range(len(names), count)]
        raise InputError(
            f"{layout.path} has {count} columns, and --columns names {len(names)}. "
            f"Name each, as in --columns {','.join(example)}."
        )
    return dataclasses.replace(layout, names=names)


def _why_unread(layout: Layout, header: list[str]) -> str:
    count = len(layout.names)
    one_dimensional = "has no two coordinates and a field, so it is 1D. Export a 2D region"
    if count < 3:
        return one_dimensional
    if sum(bool(matching(header, USUAL[axis])) for axis in AXES) == 1:
        return f"{one_dimensional}, or name the other coordinate with --field y=NAME"
    if header:
        x, y = (split_unit(name)[0] for name in header[:2])
        return (
            f"has no x and y among {listing(header)}. Name them, as in --field 'x={x}' --field 'y={y}'; "
            "or if its rows are bubbles, name their size with --column diameter=NAME"
        )
    if count == 3:
        example = "x,y,p"
    elif count > MOST_FIELD_COLUMNS:
        example = "x,y,phi... for a column a time"
    else:
        example = ",".join(["x", "y", "u", "v", *(f"other{place}" for place in range(4, count))])
    if count in PIV_COLUMNS:
        example += ". Call a column flags if it is 1 for a bad vector, or valid if for a good one"
    return f"has {count} columns and no header. Name them in order, as in --columns {example}"


def _layout(path: Path, options: ReadOptions) -> Layout:
    wishes = options.pairs("field")
    stated = {wishes[axis].lower() for axis in wishes.keys() & AXES} - {"none"}

    def is_header(cells: list[str]) -> bool:
        named = {name.lower() for cell in cells for name in (cell, split_unit(cell)[0])}
        return has_positions(cells) or (len(cells) > 1 and bool(named & stated))

    if options.columns:
        return _named(_first_values(path)[0], options.columns)
    layout = dialects.layout(path) or table_layout.find_layout(path, is_header)
    if layout is None:
        raise InputError(f"{path} {_why_unread(*_first_values(path))}.")
    return layout


def _column(chunk: pd.DataFrame, layout: Layout, role: str, label: str) -> np.ndarray:
    """Fluent writes its coordinates twice, so a name may be repeated if its values are."""
    first, *repeats = (chunk[place] for place, name in enumerate(layout.names) if name == label)
    if not all(first.equals(other) for other in repeats):
        raise InputError(f"{layout.path} has different columns named {label}. Rename or remove one.")
    if role in FLAGS and first.dtype.kind in "Ob":
        digits = first.astype(str).str.lower().replace({"true": "1", "false": "0"})
        first = pd.to_numeric(digits, errors="coerce")
    return tables.numbers(first, layout, label).to_numpy(float)


def _by_role(chunk: pd.DataFrame, layout: Layout, naming: Naming) -> dict[str, np.ndarray]:
    lacking = [label for label in naming.labels.values() if label not in layout.names]
    if lacking:
        raise InputError(
            f"{layout.path} has no column {listing(lacking)}, as the first file has. Export it again."
        )
    return {role: _column(chunk, layout, role, label) for role, label in naming.labels.items()}


def _load_file(path: Path, naming: Naming, request: Request) -> Part:
    layout = _layout(path, request.options)
    blocks = [_by_role(chunk, layout, naming) for chunk, _ in tables.chunks(layout)]
    return Part({role: np.concatenate([block[role] for block in blocks]) for role in naming.labels})


def _check_ending(layout: Layout, row_counts: list[int]) -> None:
    """A last time with fewer rows than all before it, and no line end, was cut inside a number."""
    *earlier, last = row_counts
    if layout.sheet or len(set(earlier)) != 1 or last >= earlier[0]:
        return
    with layout.path.open("rb") as stream:
        stream.seek(-2, 2)  # a character of UTF-16 has two bytes
        ends_a_line = set(stream.read()) & set(b"\r\n\x1a")
    if not ends_a_line:
        raise InputError(f"{layout.path} ends in the middle of a time, so it is cut short. Export it again.")


def _layouts(first: Layout, request: Request) -> Iterator[Layout]:
    yield first
    for file in request.files[1:]:
        yield _layout(file, request.options)


def _long(first: Layout, naming: Naming, request: Request) -> Source:
    """Parse all files, and set their rows aside by time."""
    spill, own = Spill(request.cleanup), OwnTable(first)
    roles = [role for role in naming.labels if role != "t"]
    row_counts: dict[float, int] = {}
    parsed_bytes, total_bytes = 0, sum(file.stat().st_size for file in request.files)
    with progress.task("Parsing (MB)", round(total_bytes / 1e6)) as update:
        for layout in _layouts(first, request):
            for chunk, done in tables.chunks(layout):
                block = _by_role(chunk, layout, naming)
                values = np.array([block[role] for role in roles])
                times = block.get("t", np.zeros(len(chunk)))
                if not np.isfinite(times).all():
                    raise InputError(
                        f"{layout.path} has a row without a time in {naming.labels['t']}. Fill it in."
                    )
                own.see(chunk, layout, times)
                for time, rows in by_time(times):
                    piece = values[:, rows]
                    spill.add(time, piece)
                    row_counts[time] = row_counts.get(time, 0) + piece.shape[1]
                    request.check_size(row_counts[time], len(row_counts))
                update(round((parsed_bytes + done) / 1e6), "")
            parsed_bytes += layout.path.stat().st_size
    if row_counts:
        _check_ending(layout, list(row_counts.values()))

    def load(time: float) -> Part:
        return Part(dict(zip(roles, spill.get(time), strict=True)))

    parts = [(time, functools.partial(load, time)) for time in row_counts]
    attrs = own.describe(naming, sorted(row_counts), request)
    return Source(naming, list(parts), timeless="t" not in naming.labels, attrs=attrs)


def read(request: Request) -> Source:
    first = _layout(request.files[0], request.options)
    has_times = bool(matching(first.names, USUAL["t"])) or len(request.files) > 1
    timed_columns = None if has_times else wide.timed_columns(first.names)
    if timed_columns:
        naming = request.choose({column.label: first.units[place] for place, column in timed_columns.items()})
        source, _ = wide.read(first, timed_columns, naming, request)
        return source

    naming = request.choose({name: unit for name, unit in zip(first.names, first.units, strict=True) if name})
    top = dialects.top_of(first)
    dialects.adjust(naming, first, top)
    if "t" in naming.labels or not request.path.is_dir():
        source = _long(first, naming, request)
    else:
        loaders = [functools.partial(_load_file, file, naming, request) for file in request.files]
        source = Source(naming, list(zip(numbered.times_in_names(request), loaders, strict=True)))
    source.masked_as_zero = dialects.masks_as_zero(top)
    return source
