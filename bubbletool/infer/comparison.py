"""The inferred flow against the flow that its source also had, beside two classical flows."""

import collections
import dataclasses
import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from bubbletool.flow.dataset import positions, units_of
from bubbletool.flow.units import in_si
from bubbletool.infer.canvas import Canvas
from bubbletool.infer.march import hold, shapes_at
from bubbletool.infer.motion import EDGE_FRAMES
from bubbletool.simulate.two_phase.stokes import Stokes

log = logging.getLogger(__name__)

#: Less gas than this is liquid.
LIQUID = 0.01
#: The classical flows are solved at this many of the times.
BASELINE_TIMES = 8

#: The (y, x) fields at the time of an index.
FieldsAt = Callable[[int], Mapping[str, np.ndarray]]


def own_flow(fields: xr.Dataset, density: float | None, name: str) -> xr.Dataset | None:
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


def _tested_times(reference: xr.Dataset) -> np.ndarray:
    """Those with a flow, but for the first and last few, at which an outline's speed is one-sided."""
    known = np.any([reference[name].notnull().any("node") for name in "uvp" if name in reference], axis=0)
    if len(known) > 2 * EDGE_FRAMES:
        known[:EDGE_FRAMES] = known[-EDGE_FRAMES:] = False
    return np.flatnonzero(known)


def _pairs(
    reference: xr.Dataset, index: int, found: Mapping[str, np.ndarray], canvas: Canvas
) -> dict[str, np.ndarray]:
    """For each field, the (found or true, node) values in the liquid; the velocity's are complex."""
    solution, view = canvas.solution, canvas.view
    x, y = positions(reference, index).T
    in_liquid = np.isfinite(x) & ~(reference["phi"].values[index] >= LIQUID)  # also where phi is missing
    x, y = x[in_liquid], y[in_liquid]
    outward = np.ones_like(x)
    if solution.seen.axis is not None:
        outward, x = np.sign(x - solution.seen.axis), np.abs(x - solution.seen.axis)
    pairs = {}
    for name, values in found.items():
        if name in reference:
            field = RegularGridInterpolator(
                (view.y, view.x), values.astype(float), bounds_error=False, fill_value=None
            )
            pairs[name] = np.stack([field((y, x)), reference[name].values[index, in_liquid]])
    if "u" in pairs:
        pairs["u"][0] *= outward
    if "p" in pairs:
        pairs["p"] += solution.setup.fluids.liquid_density * solution.gravity * y
    if "u" in pairs and "v" in pairs:
        pairs = {"velocity": pairs["u"] + 1j * pairs["v"]} | pairs
    return {name: pair[:, np.isfinite(pair).all(axis=0)] for name, pair in pairs.items()}


def _errors(
    reference: xr.Dataset, fields_at: FieldsAt, indices: np.ndarray, canvas: Canvas
) -> dict[str, float]:
    """Relative L2 errors in the liquid.

    That of p is without each time's mean and the liquid's weight, which would hide it. `median` is the
    velocity's with each time's median error in place of every node's, so PIV's wild vectors drop out.
    """
    sums: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))
    for index in indices:
        for name, pair in _pairs(reference, index, fields_at(index), canvas).items():
            if not pair.size:
                continue
            if name == "p":
                pair -= pair.mean(axis=1, keepdims=True)
            found, true = pair
            squared_errors, size = np.abs(found - true) ** 2, np.sum(np.abs(true) ** 2)
            sums[name] += squared_errors.sum(), size
            if name == "velocity":
                sums["median"] += np.median(squared_errors) * len(true), size
    return {name: float(np.sqrt(error / size)) for name, (error, size) in sums.items() if size}


def _classical_flow(index: int, canvas: Canvas, viscous: bool) -> dict[str, np.ndarray]:
    """The flow without inertia, or else without viscosity, round the same moving outlines."""
    setup, seen = canvas.solution.setup, canvas.solution.seen
    shapes, rest = shapes_at(seen.motions, seen.film.times[index]), setup.grid.at_rest()
    problem, density = setup.problem(shapes, 0.0, rest)
    if not viscous:
        setup = dataclasses.replace(setup, rigid=False)
        problem = Stokes(setup.grid, density, np.zeros_like(problem.viscosity), rest)
    imposed = setup.imposed(shapes)
    u, v = canvas.velocity(setup.flow(hold(setup, shapes, problem, imposed)[0], imposed))
    return {"u": u, "v": v}


def compared(reference: xr.Dataset, saved: Mapping[str, np.ndarray], canvas: Canvas) -> dict[str, Any]:
    """The report's `errors` of the `saved` fields, and its `baseline`."""
    tested = _tested_times(reference)
    if not len(tested):
        return {}
    middles = (np.arange(BASELINE_TIMES) + 0.5) * len(tested) / BASELINE_TIMES
    few = np.unique(tested[middles.astype(int)])
    return {
        "errors": _errors(reference, lambda at: {name: saved[name][at] for name in "uvp"}, tested, canvas),
        "baseline": {
            name: _errors(reference, partial(_classical_flow, canvas=canvas, viscous=viscous), few, canvas)
            for name, viscous in (("potential_flow", False), ("creeping_flow", True))
        },
    }
