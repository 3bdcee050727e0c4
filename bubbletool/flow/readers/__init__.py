"""Reading fields, one format a file.

A format's `can_open(path)` says whether a file is its own. Its `read(request)` names the variables and lists
the parts of the result without loading them. `snapshots` then puts each time in the plane, and `stack` makes
the dataset.
"""

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import comsol, hdf5, matlab, netcdf, numbered, openfoam, table, tecplot, vtk
from bubbletool.flow.readers.source import MAX_FILE_BYTES, Request, Source
from bubbletool.flow.readers.stack import Stack
from bubbletool.outputs import PathLike
from bubbletool.settings import resolve

__all__ = ["holds_fields", "member_files", "open_stack", "read_fields", "refuse_unread"]

#: These read one file, and `numbered` takes them through a folder. The others read a folder themselves.
ARRAY_FORMATS = (netcdf, matlab, hdf5)
#: In the order in which they are asked. The last opens any text.
FORMATS = (openfoam, *ARRAY_FORMATS, vtk, comsol, tecplot, table)

#: How the names of programs' own binary files end, or their contents start, and what to export instead.
UNREAD = {
    r"\.(vc7|im7|imx|vec7|set)$": "is in DaVis's own format. In DaVis, export the vectors as ASCII text "
    "(.txt or .csv) or as Tecplot (.dat)",
    r"\.szplt$|^#!(TDV|SZPLT)": "is a binary Tecplot file. Write it as ASCII, with File > Write Data",
    r"\.(cas|dat)\.(h5|gz)$|\.cas$|^\(\d+ [\"(]": "is Fluent's own file. Export the solution data as ASCII",
    r"\.mph$": "is a COMSOL model. Export its data as a spreadsheet",
}


def refuse_unread(path: Path) -> None:
    """Name the export to choose, if a file or a numbered one in a folder is in a program's own format."""
    files = numbered.files_in(path) if path.is_dir() else [path]
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            start = stream.read(8).decode("latin-1")
        for pattern, cause in UNREAD.items():
            if re.search(pattern, file.name.lower()) or re.search(pattern, start):
                raise InputError(f"{file} {cause}.")


def member_files(path: Path) -> list[Path]:
    """The numbered files that are read if `path` is a folder of them."""
    if not path.is_dir() or openfoam.can_open(path):
        return []
    files = numbered.files_in(path)
    text_and_vtk = (*table.SUFFIXES, *tecplot.SUFFIXES, *vtk.PIECE_SUFFIXES)
    arrays = [suffix for each in ARRAY_FORMATS for suffix in each.SUFFIXES]
    return (
        [file for file in files if file.suffix.lower() in text_and_vtk]
        or [file for file in files if not numbered.has_ending(file) and table.names_positions(file)]
        or [file for file in files if file.suffix.lower() in arrays]
    )


def holds_fields(path: Path) -> bool:
    """Whether a file or a folder is for `read_fields`, to read or to say why not."""
    if path.is_dir():
        return openfoam.can_open(path) or bool(member_files(path))
    return any(path.suffix.lower() in each.SUFFIXES for each in FORMATS) or table.names_positions(path)


def _files_of(path: Path) -> list[Path]:
    """The one series in a folder, or else just the file or the case."""
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not path.is_dir() or openfoam.can_open(path):
        return [path]
    files = member_files(path)
    if not files:
        refuse_unread(path)
        raise InputError(
            f"{path} is no OpenFOAM case, and holds no numbered files of fields. "
            "Name a file or such a folder."
        )
    numbered.check_one_series(path, files)
    return files


def _format_of(file: Path) -> ModuleType:
    if openfoam.can_open(file):
        return openfoam
    size = file.stat().st_size
    if size == 0:
        raise InputError(f"{file} is empty. Export it again.")
    if size > MAX_FILE_BYTES:
        raise InputError(f"{file} is past the limit of 64 GB. Export fewer times.")
    refuse_unread(file)
    for each in FORMATS:
        if each.can_open(file):
            return each
    raise InputError(
        f"{file} is binary, and fields are not read from {file.suffix or 'such'} files. "
        "Give .nc, .mat, .h5, .csv, .txt, .dat, .vec, .xlsx, .vtu, .vtk or .pvd, or a case folder."
    )


@contextlib.contextmanager
def _requesting(source: PathLike | xr.Dataset, options: ReadOptions, **wishes: bool) -> Iterator[Request]:
    with contextlib.ExitStack() as cleanup:
        if isinstance(source, xr.Dataset):
            yield Request(Path("The dataset"), [], options, cleanup, **wishes)
        else:
            yield Request(Path(source), _files_of(Path(source)), options, cleanup, **wishes)


def _opened(source: PathLike | xr.Dataset, request: Request) -> xr.Dataset | Source:
    """A dataset, if the source is one or is a NetCDF file: that may need no more work."""
    if isinstance(source, xr.Dataset):
        return source
    reader = _format_of(request.files[0])
    if reader in ARRAY_FORMATS and request.path.is_dir():
        return numbered.file_by_file(reader.read, request)
    return netcdf.open_dataset(request) if reader is netcdf else reader.read(request)


@contextlib.contextmanager
def open_stack(source: PathLike | xr.Dataset, options: ReadOptions, time_stride: int = 1) -> Iterator[Stack]:
    """Every `time_stride`-th time of `source`, to be loaded one at a time."""
    with _requesting(source, options) as request:
        opened = _opened(source, request)
        if isinstance(opened, xr.Dataset):
            opened = netcdf.read_dataset(opened, request)
        yield Stack(opened, request, time_stride)


def read_fields(
    source: PathLike | xr.Dataset, *, positions_only: bool = False, allow_line: bool = False, **options: Any
) -> xr.Dataset:
    """The fields dataset in a file, a case folder, a folder of numbered files or an xarray dataset.

    Its times are sorted and distinct, no node repeats, and no value is infinite. If the source states no
    time, the one time is 0 and the attribute `timeless` is 1. What the source's verdict doubts is left out,
    and a source that failed as a whole is refused, unless `despite_verdict`. With `positions_only` the source
    needs no field, and the result holds none. With that or `allow_line`, the nodes may lie on a line, as
    those of a probe do. `options` are the fields of `ReadOptions`.
    """
    chosen = resolve(ReadOptions, options)
    with _requesting(source, chosen, positions_only=positions_only, allow_line=allow_line) as request:
        opened = _opened(source, request)
        if isinstance(opened, xr.Dataset):
            ready = netcdf.as_it_is(opened, request)
            if ready is not None:
                return ready
            opened = netcdf.read_dataset(opened, request)
        return Stack(opened, request, whole=True).dataset()
