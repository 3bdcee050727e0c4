"""From settings to a fields dataset, and the figures by which it is checked."""

import dataclasses
import json

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bubbletool import progress
from bubbletool.flow.dataset import FIELDS, Domain, make_fields
from bubbletool.flow.mesh import volume_weights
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
    return fields.assign_attrs(
        simulation=json.dumps(record, default=lambda number: number.item()),
        liquid_density=flow.fluids.liquid_density,
        gravity=settings.gravity,
    )


def bubble_areas(fields: xr.Dataset, index: int) -> np.ndarray:
    """(bubble,) areas, or volumes about an axis, of the regions where phi > 0.5 at the time of that index."""
    settings = json.loads(fields.attrs["simulation"])
    labels, count = ndimage.label(fields["phi"].values[index].reshape(settings["resolution"], -1) > 0.5)
    if settings["ends"] == "periodic":
        cut = (labels[:, 0] > 0) & (labels[:, -1] > 0)
        pairs = labels[cut, 0], labels[cut, -1]
        joins = coo_array((np.ones(cut.sum()), pairs), shape=(count + 1, count + 1))
        labels = connected_components(joins, directed=False)[1][labels]
    return np.bincount(labels.ravel(), volume_weights(fields))[1:]


def gas_mean(fields: xr.Dataset, name: str) -> np.ndarray:
    """(time,) mean of a variable over the gas: for y the centre of mass, and for v the rise speed."""
    phi, volumes = fields["phi"].values, volume_weights(fields)
    values = np.broadcast_to(fields[name].values, phi.shape)
    with np.errstate(invalid="ignore"):
        return np.einsum("tn,tn,n->t", phi, values, volumes) / np.einsum("tn,n->t", phi, volumes)
