"""`predict` from a run."""

import logging
import re
from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.api.kinds import name_of
from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, make_fields, units_of
from bubbletool.flow.interpolation import grid_points
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.units import in_units
from bubbletool.flow.writers import check_fields_output, write_fields
from bubbletool.outputs import PathLike
from bubbletool.pinn.coverage import covered
from bubbletool.pinn.run_folder import Run, load_run
from bubbletool.pinn.settings import PredictSettings
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.settings import resolve, split

log = logging.getLogger(__name__)

MOST_POINTS = 200_000_000


def _check_size(nodes: int, times: int) -> None:
    if nodes * times > MOST_POINTS:
        raise InputError(
            f"{nodes:,} nodes at {times} times are past the limit of {MOST_POINTS:,} points. "
            "Ask for fewer with --time or --grid."
        )


def _targets(support: xr.Dataset, like: xr.Dataset | None, settings: PredictSettings) -> xr.Dataset:
    """The nodes and times to predict, as fields without values."""
    base = support if like is None else like
    times = (
        np.unique(settings.time)
        if settings.time
        else (support if base.attrs.get("timeless") else base)["time"].values
    )
    if settings.grid is None:
        _check_size(base.sizes["node"], len(times))
        mesh = {name: base[name].values for name in ("x", "y", "area", "cells") if name in base.coords}
        if any("time" in base[name].dims for name in mesh):
            rows = np.abs(base["time"].values - times[:, None]).argmin(axis=1)
            mesh = {name: array[rows] if "time" in base[name].dims else array for name, array in mesh.items()}
        return make_fields(mesh.pop("x"), mesh.pop("y"), times, {}, units=units_of(base), **mesh)
    match = re.fullmatch(r"(\d+)\s*[x×]\s*(\d+)", settings.grid.lower())
    if not match or min(columns := int(match[1]), rows := int(match[2])) < 2:
        raise InputError(f"--grid is {settings.grid!r}. Write it as COLUMNSxROWS, such as 300x100.")
    _check_size(columns * rows, len(times))
    low, high = (np.array([end(support[axis].values) for axis in "xy"]) for end in (np.nanmin, np.nanmax))
    x, y = grid_points(low, high, columns, rows).T
    return make_fields(x, y, times, {}, units=units_of(support))


def _names(run: Run, settings: PredictSettings) -> list[str]:
    names, trained = field_names(run.support), run.description["settings"]
    if (settings.psi or settings.vorticity) and not {"u", "v"} <= set(names):
        raise InputError("--psi and --vorticity need a run that was trained on both u and v.")
    if settings.psi and (trained["velocity"], trained["scaling"]) != ("stream", "physical"):
        raise InputError(
            "This run's velocity has no stream function in physical units. "
            "For --psi, train with --velocity stream and --scaling physical."
        )
    return names + ["psi"] * settings.psi + ["vorticity"] * settings.vorticity


def _derived_units(units: dict[str, str], axisymmetric: bool) -> dict[str, str]:
    if "u" not in units or "x" not in units:
        return {}
    speed, length = units["u"], units["x"]
    return {"psi": f"{speed}*{length}{'^2' * axisymmetric}", "vorticity": f"{speed}/{length}"}


def _coverage(support: xr.Dataset, targets: xr.Dataset, names: list[str]) -> dict[str, np.ndarray]:
    masks = covered(support, targets)
    spans = {}
    for name in masks:
        times = support["time"].values[support[name].values.any(axis=1)]
        spans[name] = f"t = {times[0]:g} to {times[-1]:g}"
    if not any(mask.any() for mask in masks.values()):
        box = ", ".join(
            f"{a} = {np.nanmin(support[a].values):g} to {np.nanmax(support[a].values):g}" for a in "xy"
        )
        raise InputError(
            f"Every point is outside what the run observed ({next(iter(spans.values()))}, {box}). "
            "Check the units, or add --extrapolate."
        )
    present = np.broadcast_to(np.isfinite(targets["x"].values), masks[names[0]].shape).sum()
    alike = defaultdict(list)
    for name, mask in masks.items():
        if left := present - mask.sum():
            alike[left, spans[name]].append(name)
    for (left, span), fields in alike.items():
        log.warning(
            "Left out %s (NaN) at %d of %d points, outside the observed region or times (%s). "
            "--extrapolate gives every point.",
            *(", ".join(fields), left, present, span),
        )
    return {name: masks[name] if name in masks else masks["u"] & masks["v"] for name in names}


def predict_fields(
    run: PathLike | Run,
    output: PathLike | None = None,
    like: PathLike | xr.Dataset | None = None,
    **options: Any,
) -> xr.Dataset:
    """The run's fields at the nodes and times of `like`, on a grid, or else on its training mesh."""
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings = resolve(PredictSettings, options)
    inputs = [item for item in (run, like) if item is not None and not isinstance(item, Run)]
    if output is not None:
        check_fields_output(output, inputs)
    if like is not None and settings.grid is not None:
        raise InputError("--like and --grid both choose the points. Give one of them.")
    run = load_run(run)
    support, names, units = run.support, _names(run, settings), run.description["units"]
    if like is not None:
        like = in_units(read_fields(like, positions_only=True, **reading), units, name_of(like))
    targets = _targets(support, like, settings)
    masks = {} if settings.extrapolate else _coverage(support, targets, names)

    device = start_tensorflow(resolve(Hardware, hardware))
    from bubbletool.pinn.model import Model

    total = targets.sizes["time"] * targets.sizes["node"]
    with running_on(device), progress.task("Predicting", total) as update:
        values = Model.restored(run.description["subnets"], run.weights).like(targets, names, update)
    for name, mask in masks.items():
        values[name][~mask] = np.nan
    units = units | _derived_units(units, run.description["settings"]["axisymmetric"])
    fields = targets.assign(
        {
            name: (("time", "node"), values[name], {"units": units[name]} if name in units else {})
            for name in names
        }
    )
    if output is not None:
        write_fields(fields, output, inputs)
    return fields
