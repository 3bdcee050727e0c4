"""Reading fields, one format a file.

A reader's `read(request)` names the variables and lists the parts of the result without loading them.
`snapshots` then puts each time in the plane, and `stack` makes the dataset.
"""

import contextlib
import errno
import importlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from bubbletool import table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import comsol, netcdf, numbered, tecplot
from bubbletool.flow.readers.source import MAX_FILE_BYTES, Request, Source
from bubbletool.flow.readers.stack import Stack
from bubbletool.outputs import PathLike
from bubbletool.settings import resolve

__all__ = ["SUFFIXES", "is_fields_file", "is_fields_folder", "member_files", "open_stack", "read_fields"]

#: The module that reads a file with each ending.
SUFFIXES = {
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), "netcdf"),
    ".mat": "matlab",
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), "hdf5"),
    **dict.fromkeys(numbered.TECPLOT_SUFFIXES, "tecplot"),
    **dict.fromkeys(tables.SUFFIXES, "table"),
    **dict.fromkeys((".pvd", *numbered.VTK_SUFFIXES), "vtk"),
    **dict.fromkeys((".foam", ".openfoam"), "openfoam"),
}
#: How the names or the contents of programs' own binary files end or start, and what to export instead.
UNREAD = {
    r"\.(vc7|im7|imx|set)$": "is in DaVis's own format. Export the vectors as text",
    r"\.szplt$|^#!(TDV|SZPLT)": "is a binary Tecplot file. Write it as ASCII, with File > Write Data",
    r"\.(cas|dat)\.(h5|gz)$|\.cas$|^\(\d+ [\"(]": "is Fluent's own file. Export the solution data as ASCII",
    r"\.mph$": "is a COMSOL model. Export its data as a spreadsheet",
}


def _is_case(folder: Path) -> bool:
    return any(
        any(folder.glob(name))
        for name in ("constant", "system/controlDict", "processor0", "processors[1-9]*")
    )


def is_fields_folder(folder: Path) -> bool:
    """Whether a folder is an OpenFOAM case, or holds numbered files of fields."""
    return _is_case(folder) or bool(numbered.numbered_files(folder))


def is_fields_file(path: Path) -> bool:
    """Whether a file is for `read_fields`, to read or to say why not. A table may still be one of bubbles."""
    return path.suffix.lower() in SUFFIXES or bool(_unread(path)) or numbered.is_bare_table(path)


def _unread(path: Path) -> str | None:
    with path.open("rb") as stream:
        texts = path.name.lower(), stream.read(8).decode("latin-1")
    return next(
        (cause for pattern, cause in UNREAD.items() if any(re.search(pattern, t) for t in texts)), None
    )


def member_files(path: Path) -> list[Path]:
    """The numbered files that are read if `path` is a folder of them."""
    return numbered.numbered_files(path) if path.is_dir() and not _is_case(path) else []


def _format_of(path: Path) -> str:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_dir():
        return "openfoam" if _is_case(path) else _format_of(numbered.files_of(path)[0])
    name, size = SUFFIXES.get(path.suffix.lower()), path.stat().st_size
    if name != "openfoam" and not 0 < size <= MAX_FILE_BYTES:
        cause = "is past the limit of 64 GB. Export fewer times" if size else "is empty. Export it again"
        raise InputError(f"{path} {cause}.")
    if unread := _unread(path):
        raise InputError(f"{path} {unread}.")
    if name is None and "\0" in "".join(table_layout.top_lines(path, 5)):
        raise InputError(
            f"{path} is binary, and fields are not read from {path.suffix or 'such'} files. "
            "Give .nc, .mat, .h5, .csv, .txt, .dat, .vec, .xlsx, .vtu, .vtk or .pvd, or a case folder."
        )
    if name not in (None, "table", "tecplot"):
        return name
    lines = table_layout.tops(path, 30)[0][0]
    return "comsol" if comsol.is_export(lines) else "tecplot" if tecplot.is_tecplot(lines) else "table"


@contextlib.contextmanager
def _requesting(source: PathLike | xr.Dataset, options: ReadOptions, *wishes: bool) -> Iterator[Request]:
    with contextlib.ExitStack() as cleanup:
        path = Path("The dataset" if isinstance(source, xr.Dataset) else source)
        yield Request(path, options, cleanup, *wishes)


def _read(source: PathLike | xr.Dataset, request: Request) -> Source:
    if isinstance(source, xr.Dataset):
        return netcdf.read_dataset(source, request)
    name = _format_of(request.path)
    read = importlib.import_module(f"{__name__}.{name}").read
    return (
        numbered.file_by_file(read, request)
        if request.path.is_dir() and name in ("matlab", "hdf5", "netcdf")
        else read(request)
    )


@contextlib.contextmanager
def open_stack(source: PathLike | xr.Dataset, options: ReadOptions, time_stride: int = 1) -> Iterator[Stack]:
    """Every `time_stride`-th time of `source`, to be loaded one at a time."""
    with _requesting(source, options) as request:
        yield Stack(_read(source, request), request, time_stride)


def read_fields(
    source: PathLike | xr.Dataset, *, positions_only: bool = False, allow_line: bool = False, **options: Any
) -> xr.Dataset:
    """The fields dataset in a file, a case folder, a folder of numbered files or an xarray dataset.

    Its times are sorted and distinct, no node repeats, and no value is infinite. If the source states no
    time, the one time is 0 and the attribute `timeless` is 1. With `positions_only` the source needs no
    field, and the result holds none. With that or `allow_line`, the nodes may lie on a line, as those of a
    probe do. `options` are the fields of `ReadOptions`.
    """
    with _requesting(source, resolve(ReadOptions, options), positions_only, allow_line) as request:
        if (
            not isinstance(source, xr.Dataset)
            and request.path.is_file()
            and _format_of(request.path) == "netcdf"
        ):
            source = netcdf.open_dataset(request)
        if isinstance(source, xr.Dataset) and (ready := netcdf.as_it_is(source, request)) is not None:
            return ready
        return Stack(_read(source, request), request, whole=True).dataset()
