"""A run's fields at any places and times, with what it cannot vouch for left out."""

import logging
import re
from collections import defaultdict

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import (
    domain_of,
    field_names,
    is_axisymmetric,
    make_fields,
    units_of,
    with_domain,
    with_verdict,
)
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.units import in_units
from bubbletool.geometry.lattice import grid_points
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.run_folder import Run
from bubbletool.pinn.settings import PredictSettings
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.units import factor

log = logging.getLogger(__name__)

MOST_POINTS = 200_000_000
#: The ends of an interval, and the side of the value that each lies on.
ENDS = {"low": -1, "high": 1}
#: Points reach this share beyond the outermost node if they go up to a wall.
RADIUS_MARGIN = 0.1

#: (time, node) arrays by the name of their field.
Tables = dict[str, np.ndarray]


def _check_size(nodes: int, times: int) -> None:
    if nodes * times > MOST_POINTS:
        raise InputError(
            f"{nodes:,} nodes at {times} times are past the limit of {MOST_POINTS:,} points. "
            "Ask for fewer with --time or --grid."
        )


def _on_mesh(base: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """The nodes of `base` at those times. A moving mesh is taken at its nearest saved time."""
    _check_size(base.sizes["node"], len(times))
    mesh = {name: base[name].values for name in ("x", "y", "area", "cells") if name in base.coords}
    for name in mesh:
        if "time" in base[name].dims:
            nearest_times = np.abs(base["time"].values - times[:, None]).argmin(axis=1)
            mesh[name] = mesh[name][nearest_times]
    return make_fields(
        mesh["x"], mesh["y"], times, {}, units=units_of(base), area=mesh.get("area"), cells=mesh.get("cells")
    )


def _on_grid(support: xr.Dataset, grid: str, times: np.ndarray) -> xr.Dataset:
    match = re.fullmatch(r"(\d+)\s*[x×]\s*(\d+)", grid.lower())
    if not match or min(int(match[1]), int(match[2])) < 2:
        raise InputError(f"--grid is {grid!r}. Write it as COLUMNSxROWS, such as 300x100.")
    columns, rows = int(match[1]), int(match[2])
    _check_size(columns * rows, len(times))
    low = np.array([np.nanmin(support[axis].values) for axis in "xy"])
    high = np.array([np.nanmax(support[axis].values) for axis in "xy"])
    x, y = grid_points(low, high, columns, rows).T
    return make_fields(x, y, times, {}, units=units_of(support))


def _targets(support: xr.Dataset, like: xr.Dataset | None, settings: PredictSettings) -> xr.Dataset:
    """The nodes and times to predict, as fields without values."""
    base = support if like is None else like
    if settings.time:
        times = np.unique(settings.time)
    elif base.attrs.get("timeless"):
        times = support["time"].values
    else:
        times = base["time"].values
    if settings.grid is None:
        return _on_mesh(base, times)
    return _on_grid(support, settings.grid, times)


def in_run_coordinates(points: xr.Dataset, run: Run, name: str) -> xr.Dataset:
    """A user's points in the run's units, and folded about its axis unless they are radii already."""
    points = in_units(points, run.description["units"], name)
    axis, x = run.description["settings"].get("axis"), points["x"].values
    if axis is None or is_axisymmetric(points):
        return points
    if np.nanmin(x) >= 0 and np.nanmax(x) <= np.nanmax(run.observed["x"]) * (1 + RADIUS_MARGIN):
        log.info("x in %s is the radius, as it is in the output.", name)
        return points
    log.info("%s is folded about x = %g, so x in the output is the radius.", name, axis)
    return fold(points, axis)


def trusted_support(run: Run, name: str) -> xr.Dataset:
    """`Run.support` without the fields that the run's verdict is against."""
    verdict, support = run.verdict, run.support
    verdict.refuse_if_unusable(name)
    doubted = [field for field in verdict.doubted_fields if field in support]
    if len(doubted) == len(field_names(support)):
        raise InputError(
            f"{name} has failed its verdict. {verdict.reasons} To use it anyway, add --despite-verdict."
        )
    if doubted:
        log.warning(
            "Left out %s, which the verdict on %s is against. %s --despite-verdict gives it anyway.",
            *(", ".join(doubted), name, verdict.reasons),
        )
    return support.drop_vars(doubted)


def _names(run: Run, support: xr.Dataset, settings: PredictSettings) -> list[str]:
    """Those of the fields to give."""
    names, trained = field_names(support), run.description["settings"]
    if (settings.psi or settings.vorticity) and not {"u", "v"} <= set(names):
        raise InputError("--psi and --vorticity need a run that gives both u and v.")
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
    if settings.psi:
        names.append("psi")
    if settings.vorticity:
        names.append("vorticity")
    return names


def _derived_units(units: dict[str, str], axisymmetric: bool) -> tuple[dict[str, str], float]:
    """Those of psi and the vorticity, and the factor that brings the vorticity to its unit."""
    if "u" not in units or "x" not in units:
        return {}, 1.0
    speed, length = units["u"], units["x"]
    psi = f"{speed}*{length}^2" if axisymmetric else f"{speed}*{length}"
    rate = factor(f"{speed}/{length}", "1/s")
    if rate is None:
        return {"psi": psi, "vorticity": f"{speed}/{length}"}, 1.0
    return {"psi": psi, "vorticity": "1/s"}, rate


def _span(support: xr.Dataset, name: str) -> str:
    times = support["time"].values[support[name].values.any(axis=1)]
    return f"t = {times[0]:g} to {times[-1]:g}"


def _refuse_if_outside(support: xr.Dataset, masks: Tables) -> None:
    if any(mask.any() for mask in masks.values()):
        return
    ranges = [_span(support, field_names(support)[0])]
    for axis in "xy":
        ranges.append(f"{axis} = {np.nanmin(support[axis].values):g} to {np.nanmax(support[axis].values):g}")
    raise InputError(
        f"Every point is in a solid or outside what the run observed ({', '.join(ranges)}). "
        "Check the units, or add --extrapolate."
    )


def _warn_of_gaps(support: xr.Dataset, targets: xr.Dataset, masks: Tables) -> None:
    """One warning serves the fields whose gaps are alike."""
    alike = defaultdict(list)
    for name in field_names(support):
        present = np.broadcast_to(np.isfinite(targets["x"].values), masks[name].shape).sum()
        left_out = present - masks[name].sum()
        gas = "in the gas, " if name in support.attrs["liquid_only"] else ""
        if left_out:
            alike[left_out, present, gas, _span(support, name)].append(name)
    for (left_out, present, gas, span), names in alike.items():
        log.warning(
            "Left out %s (NaN) at %d of %d points: %sin solids or masks, or outside the observed region or "
            "times (%s). --extrapolate gives every point.",
            *(", ".join(names), left_out, present, gas, span),
        )


def _values(
    run: Run, coverage: Coverage, targets: xr.Dataset, names: list[str], bounded: list[str]
) -> Tables:
    """The named fields, and the ends of the intervals of those that are `bounded`."""
    from bubbletool.pinn.model.fields import Model, tabulated
    from bubbletool.pinn.model.uncertainty import ErrorModel, difficulty

    model = Model.restored(run.description["subnets"], run.weights)

    def at(points: np.ndarray) -> dict[str, np.ndarray]:
        values = model.at(points, names)
        for name, measures in difficulty(model, coverage, bounded, points).items():
            half = ErrorModel(**run.description["error_models"][name]).half_width(measures)
            values |= {f"{name}_{end}": values[name] + sign * half for end, sign in ENDS.items()}
        return values

    ends = [f"{name}_{end}" for name in bounded for end in ENDS]
    with progress.task("Predicting", targets.sizes["time"] * targets.sizes["node"]) as update:
        return tabulated(at, targets, names + ends, update)


def _blank_unobserved(values: Tables, masks: Tables, extrapolate: bool) -> None:
    for name, table in values.items():
        field, _, end = name.partition("_")
        # Nothing is known of an extrapolated value's error, so an interval is blanked in any case.
        if end or not extrapolate:
            known = masks[field] if field in masks else masks["u"] & masks["v"]
            table[~known] = np.nan


def predict_run(
    run: Run,
    like: xr.Dataset | None,
    settings: PredictSettings,
    *,
    hardware: Hardware | None = None,
    despite_verdict: bool = False,
    name: str = "The run",
) -> xr.Dataset:
    """The run's fields at the points of `like`, on a grid, or else on its training mesh.

    `like` is in the run's coordinates. The fields that the run's verdict is against are left out, unless
    `despite_verdict`; the result then carries the verdict on.
    """
    support = run.support if despite_verdict else trusted_support(run, name)
    names, targets = _names(run, support, settings), _targets(support, like, settings)
    coverage = Coverage(support)
    masks = coverage.masks(targets) if settings.error or not settings.extrapolate else {}
    if not settings.extrapolate:
        _refuse_if_outside(support, masks)

    cut_at_interface = [field for field in coverage.liquid_only if field in masks]
    needed = list(dict.fromkeys([*names, "phi"])) if cut_at_interface else names
    with running_on(start_tensorflow(hardware or Hardware())):
        values = _values(run, coverage, targets, needed, field_names(support) if settings.error else [])
    for field in cut_at_interface:
        masks[field] &= values["phi"] < 0.5
    if "phi" not in names:
        values.pop("phi", None)
    if not settings.extrapolate:
        _warn_of_gaps(support, targets, masks)
    _blank_unobserved(values, masks, settings.extrapolate)

    units = run.description["units"]
    derived, rate = _derived_units(units, run.description["settings"]["axisymmetric"])
    if settings.vorticity:
        values["vorticity"] *= rate
    for column, table in values.items():
        unit = (units | derived).get(column.partition("_")[0])
        targets[column] = (("time", "node"), table, {"units": unit} if unit else {})
    fields = with_domain(targets, domain_of(support)).assign_attrs(run.liquid_attrs)
    if like is None and settings.grid is None and "nodes_are" in support.attrs:
        fields = fields.assign_attrs(nodes_are=support.attrs["nodes_are"])
    if despite_verdict and not run.verdict.sound:
        return with_verdict(fields, run.verdict)
    return fields
