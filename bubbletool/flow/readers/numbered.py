"""A folder of files with the time, or the number of a step, in their names."""

import contextlib
import dataclasses
import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bubbletool import table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.readers.names import has_positions, listing
from bubbletool.flow.readers.source import Part, Request, Source

log = logging.getLogger(__name__)

VTK_SUFFIXES = (".vtu", ".vtk", ".vtp", ".vti", ".vtr", ".vts", ".vtm", ".pvtu")
TECPLOT_SUFFIXES = (".tec", ".plt", ".tp", ".v3d")
SERIES_SUFFIXES = tables.SUFFIXES + VTK_SUFFIXES + TECPLOT_SUFFIXES
ARRAY_SUFFIXES = (".mat", ".h5", ".hdf5", ".nc")
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


def _stem(file: Path) -> str:
    return file.stem if file.suffix.lower() in SERIES_SUFFIXES + ARRAY_SUFFIXES else file.name


def is_bare_table(file: Path) -> bool:
    """Whether a file is a table of fields under no known ending, as Fluent and Basilisk name theirs."""
    if not file.is_file():
        return False
    lines = table_layout.top_lines(file, 5)
    return any(has_positions(re.split(r"[\s,;]+(?:\d+:)?", line)) for line in lines if "\0" not in line)


def numbered_files(folder: Path) -> list[Path]:
    files = sorted(
        file for file in folder.iterdir() if _NUMBER.search(_stem(file)) and file.name[0] not in ".~"
    )
    bare = (file for file in files if not re.search(r"\.[a-zA-Z]\w*$", file.name) and is_bare_table(file))
    tabled, arrays = (
        [file for file in files if file.suffix.lower() in kind] for kind in (SERIES_SUFFIXES, ARRAY_SUFFIXES)
    )
    return tabled or list(bare) or arrays


def files_of(path: Path) -> list[Path]:
    """The one series in a folder, or else just the file."""
    if not path.is_dir():
        return [path]
    files = numbered_files(path)
    if not files:
        raise InputError(
            f"{path} is no OpenFOAM case, and holds no numbered files of fields. "
            "Name a file or such a folder."
        )
    kinds = {_NUMBER.sub("#", file.name).lower(): file.name for file in files}
    if len(kinds) > 1:
        raise InputError(
            f"{path} holds several series ({listing(kinds.values(), 4)}). Give each its own folder."
        )
    return files


def _counts_after_dot(numbers: list[str], before: str) -> bool:
    """Whether `0.1, 0.2 ... 0.10` are a constant and a count, as in ParaView's `name0.N.csv`."""
    heads, _, tails = zip(*(number.partition(".") for number in numbers), strict=True)
    if len(set(heads)) > 1 or not all(tail.isdigit() and tail == str(int(tail)) for tail in tails):
        return False
    if len(set(map(len, tails))) > 1 and any(tail.endswith("0") and tail != "0" for tail in tails):
        return True
    in_a_word = before[-1:].isalpha() and not re.search(r"(^|[^a-z])(t|time)$", before.lower())
    return in_a_word and bool((np.diff(sorted(map(int, tails))) == 1).all())


def times_in_names(files: list[Path], request: Request) -> list[float]:
    """The number that differs between the names."""
    found = [_NUMBER.findall(_stem(file)) for file in files]
    varying = [place for place, numbers in enumerate(zip(*found, strict=True)) if len(set(numbers)) > 1] or [
        -1
    ]
    if len(varying) > 1:
        raise InputError(
            f"{request.path}: more than one number differs between names such as {files[0].name} and "
            f"{files[-1].name}. Leave only the time in them, or export a Time column."
        )
    numbers = [each[varying[0]] for each in found]
    before = _stem(files[0])[: list(_NUMBER.finditer(_stem(files[0])))[varying[0]].start()]
    if len(files) > 1 and _counts_after_dot(numbers, before):
        numbers = [number.partition(".")[2] for number in numbers]
    step = request.options.time_step
    times = [float(number) for number in numbers]
    hint = "" if step or not all(map(str.isdigit, numbers)) else " If those count steps, give --time-step."
    log.info(
        "Times are from the file names: %s gives %g.%s", files[int(np.argmax(times))].name, max(times), hint
    )
    return times


def file_by_file(read: Callable[[Request], Source], request: Request) -> Source:
    """A folder, by a reader of single files. One is open at a time."""
    files, current = files_of(request.path), request.cleanup.enter_context(contextlib.ExitStack())

    @functools.lru_cache(1)
    def opened(file: Path) -> Source:
        current.close()
        return read(dataclasses.replace(request, path=file, cleanup=current))

    def load(file: Path, index: int) -> Part:
        return opened(file).parts[index][1]()

    first, parts = opened(files[0]), []
    named = times_in_names(files, request) if first.timeless else None
    for place, file in enumerate(files):
        if (opened(file).naming.labels, opened(file).naming.units) != (
            first.naming.labels,
            first.naming.units,
        ):
            raise InputError(f"{file} has other variables or units than {files[0].name}. Move it away.")
        for index, (time, _) in enumerate(opened(file).parts):
            parts.append((named[place] if named else time, functools.partial(load, file, index)))
    return dataclasses.replace(first, parts=list(parts), timeless=False)
