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
from bubbletool.infer import comparison
from bubbletool.infer.canvas import Canvas, make_view
from bubbletool.infer.forces import Forces
from bubbletool.infer.history import affected_times
from bubbletool.infer.layout import boundary_layer, choose_grid
from bubbletool.infer.march import Setup, State, march, shapes_at
from bubbletool.infer.observation import Observation, observe
from bubbletool.infer.settings import InferSettings
from bubbletool.outputs import to_json
from bubbletool.simulate.two_phase.grid import box_domain
from bubbletool.simulate.two_phase.momentum import Mixture
from bubbletool.units import factor

log = logging.getLogger(__name__)

#: A change of the gas's volume by this share brings a warning.
VOLUME_WARNING = 0.05


def _solve(seen: Observation, setup: Setup) -> list[State]:
    states = []
    with progress.task("Flow", len(seen.film.times)) as update:
        for state in march(setup, seen.motions, seen.film.times.tolist()):
            states.append(dataclasses.replace(state, stream=state.stream.astype(np.float32)))
            update(len(states), f"t = {state.time:.4g} s")
    return states


def _report(seen: Observation, setup: Setup, forces: Forces, metres: float) -> dict[str, Any]:
    film, motions, about_axis = seen.film, seen.motions, seen.axis is not None
    diffusivity, notes = setup.fluids.liquid_diffusivity, forces.notes(about_axis)
    if seen.volume_change > VOLUME_WARNING:
        notes.append(
            f"The gas's volume changes by {seen.volume_change:.0%}, which the flow leaves out. "
            f"Check the outlines{'' if about_axis else '; a real bubble needs --axisymmetric'}."
        )
    causes = affected_times(motions, film.times, diffusivity)
    return {
        "constants": forces.constants(),
        "checks": {
            "normal_stress_misfit": forces.misfit,
            "force_imbalance": forces.imbalance,
            "volume_change": seen.volume_change,
            "axis_offset": seen.stray,
            "outline_noise": np.median(np.concatenate([each.misfit for each in motions])) / film.pixel.max(),
            "boundary_layer_cells": boundary_layer(motions, diffusivity) / setup.cell,
        },
        "affected_times": {
            cause: film.times[
                np.flatnonzero(np.diff(at, prepend=False, append=False)).reshape(-1, 2) - (0, 1)
            ]
            for cause, at in causes.items()
            if at.any()
        },
        "notes": notes,
        "reynolds": max(2 * each.radius * each.top_speed() for each in motions) / diffusivity,
        "axis": None if seen.axis is None else seen.axis / metres,
        "sides": {side: kind for side, kind in film.kinds.items() if not (about_axis and side == "left")},
        "grid": {
            "columns": setup.grid.columns,
            "rows": setup.grid.rows,
            "resolution": max(each.radius for each in motions) / setup.cell,
        },
    }


def _draw(seen: Observation, states: list[State], canvas: Canvas, forces: Forces) -> dict[str, np.ndarray]:
    """Each field on (time, y, x)."""
    saved = {
        name: np.empty((len(states), canvas.view.rows, canvas.view.columns), np.float32) for name in FIELDS
    }
    with progress.task("Pressure", len(states)) as update:
        for index, state in enumerate(states):
            for name, values in canvas.fields(state, shapes_at(seen.motions, state.time), forces).items():
                saved[name][index] = values
            update(index + 1, "")
    return saved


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
    film, about_axis = seen.film, seen.axis is not None
    layer = boundary_layer(seen.motions, fluids.liquid_diffusivity)
    grid, cell = choose_grid(film, seen.motions, layer, settings.resolution, about_axis)
    setup = Setup(grid, cell, fluids, settings.surface == "rigid")

    states = _solve(seen, setup)
    stresses = [stress for state in states for stress in state.stresses]
    forces = Forces.of(stresses, setup, film.pixel.max(), settings, estimating)
    canvas = Canvas(setup, view := make_view(film, about_axis))
    saved = _draw(seen, states, canvas, forces)

    report = _report(seen, setup, forces, metres) | {"settings": dataclasses.asdict(settings)}
    if reference is not None:
        tested, weight = comparison.tested_times(len(states)), fluids.liquid_density * settings.gravity
        report["errors"] = comparison.errors(
            reference, lambda at: {each: saved[each][at] for each in "uvp"}, tested, view, seen.axis, weight
        )
        report["baseline"] = comparison.baselines(reference, seen, canvas)
    for note in report["notes"]:
        log.warning("%s", note)
    x, y = view.centres().T
    flow = make_fields(
        x,
        y,
        film.times,
        {each: values.reshape(len(states), -1) for each, values in saved.items()},
        units={"x": "m", "y": "m", "area": "m^2", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"},
        area=np.full(view.rows * view.columns, view.dx[0] * view.dy[0]),
        cells=view.quadrilaterals(),
        domain=box_domain(film.bounds, film.kinds, about_axis),
    )
    unit = "m" if metres >= 1 else "mm"
    return in_units(flow, {"x": unit, "y": unit}, name).assign_attrs(inference=to_json(report))
