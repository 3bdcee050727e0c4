"""From a phase field and the fluids to a fields dataset, with a report of its checks."""

import dataclasses
import logging
from typing import Any

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, make_fields, units_of
from bubbletool.flow.units import in_si, in_units
from bubbletool.outputs import to_json
from bubbletool.simulate.inverse import comparison, tension
from bubbletool.simulate.inverse.canvas import Canvas, make_view
from bubbletool.simulate.inverse.history import affected_times
from bubbletool.simulate.inverse.layout import choose_grid
from bubbletool.simulate.inverse.march import Setup, State, march, shapes_at
from bubbletool.simulate.inverse.observation import Observation, observe
from bubbletool.simulate.inverse.settings import InferSettings
from bubbletool.simulate.two_phase.grid import box_domain
from bubbletool.simulate.two_phase.momentum import Mixture
from bubbletool.units import factor

log = logging.getLogger(__name__)

#: The net force, the misfit of the normal stress and the change of volume that bring a warning.
MAX_IMBALANCE, MAX_MISFIT, MAX_VOLUME_CHANGE = 0.2, 0.3, 0.05


def _solve(seen: Observation, setup: Setup) -> list[State]:
    states = []
    with progress.task("Flow", len(seen.film.times)) as update:
        for state in march(setup, seen.motions, seen.film.times.tolist()):
            states.append(dataclasses.replace(state, stream=state.stream.astype(np.float32)))
            update(len(states), f"t = {state.time:.4g} s")
    return states


def _stress_report(
    seen: Observation, setup: Setup, states: list[State], settings: InferSettings, estimating: bool
) -> tuple[dict[str, Any], float | None, bool]:
    """The report's part on forces, the surface tension to use, and whether the forces balance."""
    weight = (setup.fluids.liquid_density - setup.fluids.gas_density) * settings.gravity
    stresses = [stress for state in states for stress in state.stresses]
    imbalance, notes, constants = tension.imbalance(stresses, weight), [], {}
    found = tension.estimate(stresses, weight, seen.film.pixel.max(), setup.cell)
    in_balance, used = (imbalance or 0) <= MAX_IMBALANCE, settings.surface_tension
    shown = found is not None and found.shown and in_balance
    if not in_balance:
        suspects = [
            "--gravity" if settings.gravity else "--gravity (it is 0)",
            "the fluids",
            "the scale",
            "--surface",
            "--boundary",
        ]
        suspects += ["--axisymmetric"] * (seen.axis is None)
        notes.append(
            f"The forces on the bubbles are {imbalance:.0%} out of balance, so this flow would not move them "
            f"as observed, and it gives no surface tension. Check {', '.join(suspects)}."
        )
    elif estimating and not shown:
        notes.append(
            "The bubbles are too round, or too little seen, to show the surface tension."
            + (" Give --surface-tension for the pressure in the gas." if used is None else "")
        )
    if found and shown:
        low, high = found.value * (1 - found.margin), found.value * (1 + found.margin)
        if estimating:
            used = found.value
            constants["surface_tension"] = {"value": used, "low": low, "high": high, "unit": "N/m"}
        elif used is not None and not low <= used <= high:
            notes.append(
                f"The outlines suggest a surface tension of {low:.3g} to {high:.3g} N/m, not {used:g}."
            )
    misfit = found.fit.misfit(found.value if used is None else used) if found else None
    if shown and misfit and misfit > MAX_MISFIT:
        notes.append(
            f"The normal stress is {misfit:.0%} off σκ. Check the outlines, the fluids and --surface."
        )
    checks = {"normal_stress_misfit": misfit, "force_imbalance": imbalance}
    return {"constants": constants, "checks": checks, "notes": notes}, used, in_balance


def _motion_report(seen: Observation, setup: Setup, layer: float, report: dict[str, Any]) -> None:
    film, fluids = seen.film, setup.fluids
    report["checks"] |= {
        "volume_change": seen.volume_change,
        "axis_offset": seen.stray,
        "outline_noise": np.median(np.concatenate([each.misfit for each in seen.motions])) / film.pixel.max(),
        "boundary_layer_cells": layer / setup.cell,
    }
    if seen.volume_change > MAX_VOLUME_CHANGE:
        report["notes"].append(
            f"The gas's volume changes by {seen.volume_change:.0%}, which the flow leaves out. "
            "Check the outlines" + ("." if seen.axis is not None else "; a real bubble needs --axisymmetric.")
        )
    causes = affected_times(seen.motions, film.times, fluids.liquid_viscosity / fluids.liquid_density)
    report["affected_times"] = {
        cause: film.times[np.flatnonzero(np.diff(at, prepend=False, append=False)).reshape(-1, 2) - (0, 1)]
        for cause, at in causes.items()
        if at.any()
    }


def _reference(fields: xr.Dataset, density: float, name: str) -> xr.Dataset | None:
    """The source's own flow in SI, if it has one."""
    flow = [each for each in "uvp" if each in fields]
    unitless = [each for each in flow if each not in units_of(fields)]
    if unitless:
        log.warning(
            "%s states no unit for %s, so it is no test. Add --unit, as in velocity=m/s.",
            name,
            ", ".join(unitless),
        )
    usable = [each for each in flow if each not in unitless]
    return in_si(fields[["phi", *usable]], name, density) if usable else None


def infer_flow(fields: xr.Dataset, settings: InferSettings, estimating: bool, name: str) -> xr.Dataset:
    """The flow, with the report as JSON in its attribute `inference`."""
    if "phi" not in fields:
        raise InputError(
            f"{name} has no phase field. Name it with --field phi=NAME, or use extract --fields."
        )
    if fields.sizes["time"] < 2:
        raise InputError(f"{name} has one time, and the flow follows from how the interface moves.")
    fluids, phase = Mixture.of(settings), in_si(fields[["phi"]], name)
    metres, reference = factor(fields["x"].units, "m") or 1.0, _reference(fields, fluids.liquid_density, name)
    seen = observe(phase, settings, metres, name)
    film, about_axis, diffusivity = (
        seen.film,
        seen.axis is not None,
        fluids.liquid_viscosity / fluids.liquid_density,
    )
    speeds = np.array([motion.top_speed() for motion in seen.motions])
    radii = np.array([motion.radius for motion in seen.motions])
    layer = float(np.min(radii / np.sqrt(np.maximum(speeds * radii / diffusivity, 1))))
    setup = Setup(
        *choose_grid(film, seen.motions, layer, settings.resolution, about_axis),
        fluids,
        settings.surface == "rigid",
    )

    states = _solve(seen, setup)
    report, surface_tension, in_balance = _stress_report(seen, setup, states, settings, estimating)
    _motion_report(seen, setup, layer, report)
    canvas = Canvas(setup, view := make_view(film, about_axis))
    saved = {each: np.empty((len(states), view.rows, view.columns), np.float32) for each in FIELDS}
    with progress.task("Pressure", len(states)) as update:
        for index, state in enumerate(states):
            shapes = shapes_at(seen.motions, state.time)
            for each, values in canvas.fields(
                state, shapes, settings.gravity, surface_tension, in_balance
            ).items():
                saved[each][index] = values
            update(index + 1, "")
    if reference is not None:
        tested, weight = comparison.tested_times(len(states)), fluids.liquid_density * settings.gravity
        report["errors"] = comparison.errors(
            reference,
            lambda index: {each: saved[each][index] for each in "uvp"},
            tested,
            view,
            seen.axis,
            weight,
        )
        report["baseline"] = comparison.baselines(reference, seen, canvas)

    kinds = {side: kind for side, kind in film.kinds.items() if not (about_axis and side == "left")}
    report |= {
        "reynolds": np.max(2 * radii * speeds) / diffusivity,
        "axis": None if seen.axis is None else seen.axis / metres,
        "sides": kinds,
        "grid": {
            "columns": setup.grid.columns,
            "rows": setup.grid.rows,
            "resolution": radii.max() / setup.cell,
        },
        "settings": dataclasses.asdict(settings),
    }
    for note in report["notes"]:
        log.warning("%s", note)
    flow = make_fields(
        *view.centres().T,
        film.times,
        {each: values.reshape(len(states), -1) for each, values in saved.items()},
        units={"x": "m", "y": "m", "area": "m^2", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"},
        area=np.full(view.rows * view.columns, view.dx[0] * view.dy[0]),
        cells=view.quadrilaterals(),
        domain=box_domain(film.bounds, kinds, about_axis),
    )
    unit = "m" if metres >= 1 else "mm"
    return in_units(flow, {"x": unit, "y": unit}, name).assign_attrs(inference=to_json(report))
