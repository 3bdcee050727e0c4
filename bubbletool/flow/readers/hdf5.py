"""HDF5 files of plain arrays, in any groups. MATLAB's v7.3 files are such files, with the axes reversed."""

import functools
from typing import Any

import h5py
import numpy as np

from bubbletool.flow.readers import arrays, netcdf
from bubbletool.flow.readers.source import Request, Source, parsing
from bubbletool.flow.readers.variables import Variable


def _text(value: Any) -> str:
    value = np.ravel(value)[0] if np.size(value) else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def tree(node: Any, request: Request, matlab: bool = False) -> Any:
    """Groups as dictionaries, MATLAB's cell arrays as lists and its text as text; numbers are read later."""

    def read(where: tuple[Any, ...]) -> np.ndarray:
        with parsing(request.path, "a MATLAB file" if matlab else "an HDF5 file"):
            array = np.asarray(node[where[::-1]]).T if matlab else np.asarray(node[where])
        return array["real"] + 1j * array["imag"] if array.dtype.names else array

    below = functools.partial(tree, request=request, matlab=matlab)
    if isinstance(node, h5py.Group):
        stated = {key: np.ravel(node.attrs[key]) for key in node.attrs if key.lower() in ("t", "time")}
        times = {key: Variable.of(value) for key, value in stated.items() if value.dtype.kind in "fiu"}
        return times | {name: below(item) for name, item in node.items() if not name.startswith("#")}
    if not isinstance(node, h5py.Dataset) or node.shape is None or node.attrs.get("MATLAB_empty"):
        return None
    if h5py.check_dtype(ref=node.dtype):
        return [below(node.file[each]) for each in np.ravel(node[()])] if matlab else None
    if _text(node.attrs.get("MATLAB_class", "")) == "char":
        return "".join(map(chr, np.ravel(node[()])))
    if node.dtype.kind not in "fiubc" and node.dtype.names != ("real", "imag"):
        return None
    unit = _text(node.attrs.get("units", node.attrs.get("unit", "")))
    return Variable(node.shape[::-1] if matlab else node.shape, read, unit)


def read(request: Request) -> Source:
    with parsing(request.path, "an HDF5 file"):
        file = request.cleanup.enter_context(h5py.File(request.path, "r"))
        if any(item is not None and "DIMENSION_LIST" in item.attrs for item in file.values()):
            return netcdf.read(request)
        found = tree(file, request)
    return arrays.source(found, request, usual_axes="time,y,x")
