"""Long tables, a row per node and time: one file, or a folder with a file per time as ParaView saves it."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bubbletool import progress, table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import series
from bubbletool.flow.readers.names import VELOCITY, Naming, has_positions, listing, matching, split_unit
from bubbletool.flow.readers.source import Part, Request, Source, Spill

VALID_IF_POSITIVE = "(is)?valid|vectortype|typevector|chc"


def _layout(path: Path, options: ReadOptions) -> table_layout.Layout:
    stated = {name for role, name in options.pairs("field").items() if role in "xyz" and name != "none"}

    def is_header(cells: list[str]) -> bool:
        named = {name.lower() for cell in cells for name in (cell, split_unit(cell)[0])}
        return has_positions(cells) or (len(cells) > 1 and any(name.lower() in named for name in stated))

    if options.columns and path.suffix.lower() in table_layout.TEXT_SUFFIXES:
        lines = table_layout.top_lines(path)
        start = next((index for index, line in enumerate(lines) if re.match(r'[\s"]*[-+]?\.?\d', line)), 0)
        return table_layout.layout_below(path, lines, start, table_layout.split(options.columns, ","))
    if layout := table_layout.find_layout(path, is_header):
        return layout
    raise InputError(
        f"{path} has no header with two coordinates, such as x and y: is it 2D, and saved as UTF-8? "
        "Name them with --field x=NAME --field y=NAME or, without a header, with --columns x,y,u,v."
    )


def _without_masked_vectors(
    block: dict[str, np.ndarray], chunk: pd.DataFrame, layout: table_layout.Layout
) -> dict[str, np.ndarray]:
    """PIV programs save a masked or rejected vector as a number, often 0, and say so in another column."""
    velocity = [role for role in VELOCITY if role in block]
    for place, label in enumerate(layout.names):
        valid, mask = (matching({label: ""}, pattern) for pattern in (VALID_IF_POSITIVE, "mask(ed)?"))
        if velocity and (valid or mask) and chunk[place].dtype.kind in "fiub":
            flags = chunk[place].to_numpy(float)
            # A mask may mark either side, so only its vectors of exactly zero are taken as unobserved.
            wrong = (
                flags <= 0 if valid else (flags > 0) & np.all([block[role] == 0 for role in velocity], axis=0)
            )
            block = block | {role: np.where(wrong, np.nan, block[role]) for role in velocity}
    return block


def _blocks(layout: table_layout.Layout, naming: Naming) -> Iterator[tuple[dict[str, np.ndarray], int]]:
    """Rows by role, some at a time, and the bytes read so far."""
    if lacking := [label for label in naming.labels.values() if layout.names.count(label) != 1]:
        raise InputError(
            f"{layout.path} does not have exactly one column {listing(lacking)}. Export it again."
        )
    for chunk, done in tables.chunks(layout):
        columns = {role: (chunk[layout.names.index(label)], label) for role, label in naming.labels.items()}
        block = {
            role: tables.numbers(cells, layout, label).to_numpy(float)
            for role, (cells, label) in columns.items()
        }
        yield _without_masked_vectors(block, chunk, layout), done


def _load_file(path: Path, naming: Naming, request: Request) -> Part:
    blocks = [block for block, _ in _blocks(_layout(path, request.options), naming)]
    return Part({role: np.concatenate([block[role] for block in blocks]) for role in naming.labels})


def _by_time(times: np.ndarray) -> Iterator[tuple[float, slice | np.ndarray]]:
    """Each time, and its rows in their order."""
    order = None if (times[1:] >= times[:-1]).all() else np.argsort(times, kind="stable")
    ordered = times if order is None else times[order]
    ends = [*np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, len(times)]
    for start, end in zip([0, *ends], ends if len(times) else [], strict=False):
        yield ordered[start], slice(start, end) if order is None else order[start:end]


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
                for time, where in _by_time(times):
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
    files = series.files_of(request.path)
    first = _layout(files[0], request.options)
    naming = request.choose({name: unit for name, unit in zip(first.names, first.units, strict=True) if name})
    if "t" in naming.labels or not request.path.is_dir():
        layouts = (_layout(file, request.options) if file != files[0] else first for file in files)
        return _long(layouts, sum(file.stat().st_size for file in files), naming, request)
    times = series.times_in_names(files, request)
    loaders = (functools.partial(_load_file, file, naming, request) for file in files)
    return Source(naming, list(zip(times, loaders, strict=True)))
