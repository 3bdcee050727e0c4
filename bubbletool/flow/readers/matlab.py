"""MATLAB files, v5 and v7.3, with their structures and cell arrays; and PIVlab's among them."""

import dataclasses
import functools
import json
import re
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION
from bubbletool.flow.readers import arrays, hdf5
from bubbletool.flow.readers.source import Request, Source, Spill, parsing
from bubbletool.flow.readers.variables import Variable
from bubbletool.provenance import check_format_version

NUMERIC = {"double", "single", "logical", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


def _tree(value: Any) -> Any:
    """What `loadmat` gives, in the form of `hdf5.tree`."""
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        return [{name: _tree(item[name]) for name in value.dtype.names} for item in value.ravel("F")]
    if value.dtype.kind == "O":
        return [_tree(item) for item in value.ravel("F")]
    return Variable.of(value) if value.dtype.kind in "fiubc" else "".join(map(str, value.ravel()))


def _version_5(request: Request) -> dict[str, Any]:
    @functools.lru_cache(1)  # one variable at a time
    def load(name: str) -> np.ndarray:
        load.cache_clear()
        with parsing(request.path, "a MATLAB file"):
            return loadmat(request.path, variable_names=[name], appendmat=False)[name]

    def read(name: str, where: tuple[Any, ...]) -> np.ndarray:
        return np.array(load(name)[where])

    request.cleanup.callback(load.cache_clear)
    with parsing(request.path, "a MATLAB file"):
        listed = whosmat(request.path, appendmat=False)
    # The listing of a file that is cut short just lacks the later variables.
    if listed and listed[-1][2] in NUMERIC:
        load(listed[-1][0])
    return {
        name: Variable(shape, functools.partial(read, name)) if kind in NUMERIC else _tree(load(name))
        for name, shape, kind in listed
        if kind in (*NUMERIC, "cell", "struct", "char")
    }


def _from_pivlab(found: dict[str, Any]) -> dict[str, Any]:
    """With u, v and typevector at the last stage that each frame has, as PIVlab's other exports are."""
    units = re.findall(r"\[(.*?)\]", str(found.get("units"))) or [""]
    for name in ("x", "y", "u", "v", "typevector"):
        items = (found.get(name + stage) for stage in ("_smoothed", "_filtered", "_original", ""))
        stages = [each if isinstance(each, list) else [each] for each in items]
        unit = "" if name == "typevector" else units[0 if name in "xy" else -1]
        found[name] = []
        for index in range(max(map(len, stages))):
            made = (
                each for stage in stages for each in stage[index : index + 1] if each and 0 not in each.shape
            )
            found[name].append(next((dataclasses.replace(each, unit=unit) for each in made), None))
    return {name: item for name, item in found.items() if name not in ("u_component", "v_component")}


def read(request: Request) -> Source:
    if lazy := h5py.is_hdf5(request.path):
        with parsing(request.path, "a MATLAB file"):
            found = hdf5.tree(
                request.cleanup.enter_context(h5py.File(request.path, "r")), request, matlab=True
            )
    else:
        found = _version_5(request)
    if "resultslist" in found:
        raise InputError(
            f"{request.path} is a PIVlab session. Open it there, and choose File > Export > MAT file."
        )
    if "u_original" in found:
        found = _from_pivlab(found)
    about: dict[str, Any] = {}
    if "bubbletool" in found:
        with parsing(request.path, "as bubbletool wrote it"):
            about = json.loads(found["bubbletool"])
            check_format_version(about["format_version"], FORMAT_VERSION, request.path)
            for name, unit in about["units"].items():
                if variable := found.get({"x": "X", "time": "t", "phi": "phil"}.get(name, name)):
                    variable.unit = unit
        request.options = dataclasses.replace(request.options, axes="node,time")
    source = arrays.source(found, request, "y,x,time", None if lazy else Spill(request.cleanup))
    return dataclasses.replace(source, ours=bool(about), attrs=about.get("domain", {}))
