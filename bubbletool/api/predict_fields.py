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
from bubbletool.flow.dataset import (
    domain_of,
    field_names,
    is_axisymmetric,
    make_fields,
    units_of,
    with_domain,
)
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.interpolation import grid_points
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.units import in_units
from bubbletool.flow.writers import claim_fields
from bubbletool.outputs import Outputs, PathLike
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.run_folder import Run, load_run
from bubbletool.pinn.settings import PredictSettings
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.settings import resolve, split
from bubbletool.units import factor

log = logging.getLogger(__name__)

MOST_POINTS = 200_000_000
#: The ends of an interval.
ENDS = {"low": -1, "high": 1}
#: Points reach this share beyond the outermost node if they go up to a wall.
RADIUS_MARGIN = 0.1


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
        return make_fields(
            mesh["x"],
            mesh["y"],
            times,
            {},
            units=units_of(base),
            area=mesh.get("area"),
            cells=mesh.get("cells"),
        )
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
    if settings.error and not run.description.get("error_models"):
        raise InputError(
            "--error needs a run that held some data out, from this version of train-pinn. "
            "Train again, with --holdout 0.1."
        )
    return names + ["psi"] * settings.psi + ["vorticity"] * settings.vorticity


def _derived_units(units: dict[str, str], axisymmetric: bool) -> tuple[dict[str, str], float]:
    """Those of psi and the vorticity, and the factor that brings the vorticity to its unit."""
    if "u" not in units or "x" not in units:
        return {}, 1.0
    speed, length = units["u"], units["x"]
    rate = factor(f"{speed}/{length}", "1/s")
    psi = f"{speed}*{length}{'^2' * axisymmetric}"
    return {"psi": psi, "vorticity": "1/s" if rate else f"{speed}/{length}"}, rate or 1.0


def _like(like: PathLike | xr.Dataset, run: Run, reading: dict[str, Any]) -> xr.Dataset:
    """Its points in the run's units; and as radii, if they are in the coordinates that training folded."""
    points = in_units(
        read_fields(like, positions_only=True, **reading), run.description["units"], name_of(like)
    )
    axis, x = run.description["settings"].get("axis"), points["x"].values
    if axis is None or is_axisymmetric(points):
        return points
    if np.nanmin(x) >= 0 and np.nanmax(x) <= np.nanmax(run.observed["x"]) * (1 + RADIUS_MARGIN):
        log.info("x in %s is the radius, as it is in the output.", name_of(like))
        return points
    log.info("%s is folded about x = %g, so x in the output is the radius.", name_of(like), axis)
    return fold(points, axis)


def _spans(support: xr.Dataset) -> dict[str, str]:
    times = {name: support["time"].values[support[name].values.any(axis=1)] for name in field_names(support)}
    return {name: f"t = {own[0]:g} to {own[-1]:g}" for name, own in times.items()}


def _refuse_if_outside(support: xr.Dataset, masks: dict[str, np.ndarray]) -> None:
    if not any(mask.any() for mask in masks.values()):
        box = ", ".join(
            f"{a} = {np.nanmin(support[a].values):g} to {np.nanmax(support[a].values):g}" for a in "xy"
        )
        raise InputError(
            "Every point is in a solid or outside what the run observed "
            f"({next(iter(_spans(support).values()))}, {box}). Check the units, or add --extrapolate."
        )


def _warn_of_gaps(support: xr.Dataset, targets: xr.Dataset, masks: dict[str, np.ndarray]) -> None:
    alike = defaultdict(list)
    for name, span in _spans(support).items():
        present = np.broadcast_to(np.isfinite(targets["x"].values), masks[name].shape).sum()
        gas = "in the gas, " * (name in support.attrs["liquid_only"])
        if left := present - masks[name].sum():
            alike[left, present, gas, span].append(name)
    for (left, present, gas, span), fields in alike.items():
        log.warning(
            "Left out %s (NaN) at %d of %d points: %sin solids or masks, or outside the observed region or "
            "times (%s). --extrapolate gives every point.",
            *(", ".join(fields), left, present, gas, span),
        )


def _values(
    run: Run, coverage: Coverage, targets: xr.Dataset, names: list[str], bounded: list[str]
) -> dict[str, np.ndarray]:
    """(time, node) tables of the named fields, and of the intervals' ends for those that are `bounded`."""
    from bubbletool.pinn.model.fields import Model, tabulated
    from bubbletool.pinn.model.uncertainty import ErrorModel, difficulty

    model = Model.restored(run.description["subnets"], run.weights)

    def at(points: np.ndarray) -> dict[str, np.ndarray]:
        values = model.at(points, names)
        for name, measures in difficulty(model, coverage, bounded, points).items():
            half = ErrorModel(**run.description["error_models"][name]).half_width(measures)
            values |= {f"{name}_{end}": values[name] + sign * half for end, sign in ENDS.items()}
        return values

    with progress.task("Predicting", targets.sizes["time"] * targets.sizes["node"]) as update:
        return tabulated(at, targets, names + [f"{name}_{end}" for name in bounded for end in ENDS], update)


def predict_fields(
    run: PathLike | Run,
    output: PathLike | None = None,
    like: PathLike | xr.Dataset | None = None,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """The run's fields at the nodes and times of `like`, on a grid, or else on its training mesh."""
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings = resolve(PredictSettings, options)
    if like is not None and settings.grid is not None:
        raise InputError("--like and --grid both choose the points. Give one of them.")
    inputs = [item for item in (run, like) if item is not None and not isinstance(item, Run)]
    with Outputs(inputs, overwrite) as outputs:
        write = claim_fields(outputs, output, inputs)
        run = load_run(run)
        support, names = run.support, _names(run, settings)
        targets = _targets(support, None if like is None else _like(like, run, reading), settings)
        coverage = Coverage(support)
        masks = coverage.masks(targets) if settings.error or not settings.extrapolate else {}
        if not settings.extrapolate:
            _refuse_if_outside(support, masks)
        with running_on(start_tensorflow(resolve(Hardware, hardware))):
            values = _values(run, coverage, targets, names, field_names(support) * settings.error)
        for name in coverage.liquid_only if masks else ():
            masks[name] &= values["phi"] < 0.5
        if not settings.extrapolate:
            _warn_of_gaps(support, targets, masks)

        units = run.description["units"]
        derived, rate = _derived_units(units, run.description["settings"]["axisymmetric"])
        if settings.vorticity:
            values["vorticity"] *= rate
        for name, table in values.items():
            field, _, end = name.partition("_")
            # Nothing is known of an extrapolated value's error.
            if end or not settings.extrapolate:
                table[~(masks[field] if field in masks else masks["u"] & masks["v"])] = np.nan
            unit = (units | derived).get(field)
            targets[name] = (("time", "node"), table, {"units": unit} if unit else {})
        fields = with_domain(targets, domain_of(support))
        write(fields)
    return fields
