"""HDF5 files of plain arrays, in any groups. MATLAB's v7.3 files are such files, with the axes reversed."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bubbletool.flow.readers import arrays, netcdf
from bubbletool.flow.readers.source import Request, Source, hdf5_locking, parsing
from bubbletool.flow.readers.variables import Variable

SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")


def can_open(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def open_file(request: Request) -> h5py.File:
    """The file, open until the request ends."""
    return request.cleanup.enter_context(h5py.File(request.path, "r", **hdf5_locking(request.path)))


def _text(attribute: Any) -> str:
    value = np.ravel(attribute)[0] if np.size(attribute) else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _variable(array: h5py.Dataset, request: Request, matlab: bool) -> Variable:
    def read(where: tuple[Any, ...]) -> np.ndarray:
        with parsing(request.path, "a MATLAB file" if matlab else "an HDF5 file"):
            values = np.asarray(array[where[::-1]]).T if matlab else np.asarray(array[where])
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    unit = _text(array.attrs.get("units", array.attrs.get("unit", "")))
    return Variable(array.shape[::-1] if matlab else array.shape, read, unit)


def tree(node: Any, request: Request, matlab: bool = False) -> Any:
    """Groups as dictionaries, MATLAB's cell arrays as lists and its text as text; numbers are read later."""
    if isinstance(node, h5py.Group):
        stated = {key: np.ravel(node.attrs[key]) for key in node.attrs if key.lower() in ("t", "time")}
        times = {key: Variable.of(value) for key, value in stated.items() if value.dtype.kind in "fiu"}
        # MATLAB keeps the contents of its cell arrays in the group #refs#.
        members = {
            name: tree(item, request, matlab) for name, item in node.items() if not name.startswith("#")
        }
        return times | members
    if not isinstance(node, h5py.Dataset) or node.shape is None or node.attrs.get("MATLAB_empty"):
        return None
    if h5py.check_dtype(ref=node.dtype):
        return [tree(node.file[each], request, matlab) for each in np.ravel(node[()])] if matlab else None
    if _text(node.attrs.get("MATLAB_class", "")) == "char":
        return "".join(map(chr, np.ravel(node[()])))
    is_numeric = node.dtype.kind in "fiubc" or node.dtype.names == ("real", "imag")
    return _variable(node, request, matlab) if is_numeric else None


def read(request: Request) -> Source:
    with parsing(request.path, "an HDF5 file"):
        file = open_file(request)
        if any(item is not None and "DIMENSION_LIST" in item.attrs for item in file.values()):
            return netcdf.read(request)
        found = tree(file, request)
    return arrays.source(found, request, usual_axes="time,y,x")
