"""From settings to a fields dataset."""

import dataclasses
import json

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.flow.dataset import FIELDS, Domain, make_fields
from bubbletool.simulate.two_phase.grid import box_domain
from bubbletool.simulate.two_phase.settings import FlowSettings
from bubbletool.simulate.two_phase.stepping import Simulation
from bubbletool.simulate.two_phase.tank import make_tank

#: The length unit, the time unit, and how many of each make a metre or a second.
UNITS = {"micro": ("µm", "µs", 1e6), "si": ("m", "s", 1.0)}


def _domain(settings: FlowSettings) -> Domain:
    bounds = np.array([settings.left, settings.left + settings.length, 0, settings.height])
    kinds = {
        side: "moving" if kind == "wall" and settings.slip_length else kind
        for side, kind in settings.kinds.items()
    }
    return box_domain(bounds, kinds, settings.axisymmetric)


def run_flow(settings: FlowSettings) -> xr.Dataset:
    """The fields at the cells' centres, row by row from the bottom left, in single precision."""
    tank = make_tank(settings)
    flow, grid = Simulation(settings, tank), tank.grid.part(tank.view)
    length_unit, time_unit, scale = UNITS[settings.units]
    # Rounded, so that a time such as 2000 µs can be selected by its value.
    times = [float(f"{time:.12g}") for time in np.linspace(0, settings.duration * scale, settings.times)]
    saved = {name: np.empty((len(times), grid.rows * grid.columns), np.float32) for name in FIELDS}
    with progress.task("Simulating", len(times)) as update:
        for index, time in enumerate(times):
            while flow.time < time / scale:
                flow.step_towards(time / scale)
                update(index, f"t = {flow.time * scale:.4g} {time_unit}, step {flow.steps}")
            for name, values in flow.fields().items():
                saved[name][index] = values.ravel()
        update(len(times), f"{flow.steps} steps")
    x, y = grid.centres().T * scale
    units = {"x": length_unit, "y": length_unit, "area": f"{length_unit}^2", "time": time_unit}
    fields = make_fields(
        x,
        y,
        times,
        saved,
        units=units | {"u": "m/s", "v": "m/s", "p": "Pa"},
        area=np.full(len(x), grid.dx[0] * grid.dy[0] * scale**2),
        cells=grid.quadrilaterals(),
        domain=_domain(settings).scaled(scale),
    )
    record = dataclasses.asdict(settings) | {"steps": flow.steps, "iterations": flow.iterations}
    return fields.assign_attrs(simulation=json.dumps(record, default=lambda number: number.item()))
