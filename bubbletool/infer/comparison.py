"""The inferred flow against the flow that its source also had, beside two classical flows."""

import collections
import dataclasses
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from bubbletool.flow.dataset import positions
from bubbletool.infer.canvas import Canvas
from bubbletool.infer.march import hold, shapes_at
from bubbletool.infer.observation import Observation
from bubbletool.simulate.two_phase.grid import Grid
from bubbletool.simulate.two_phase.stokes import Stokes

#: Less gas than this is liquid.
LIQUID = 0.01
#: The classical flows are solved at this many of the times.
BASELINE_TIMES = 8

Frame = Callable[[int], Mapping[str, np.ndarray]]


def tested_times(count: int) -> np.ndarray:
    """All but the first two and the last two, at which an outline's speed is one-sided."""
    return np.arange(2, count - 2) if count > 4 else np.arange(count)


def _pairs(
    reference: xr.Dataset,
    index: int,
    found: Mapping[str, np.ndarray],
    view: Grid,
    axis: float | None,
    weight: float,
) -> dict[str, np.ndarray]:
    """For each field, the (found or true, node) values in the liquid; the velocity's are complex."""
    (x, y), liquid = positions(reference, index).T, ~(reference["phi"].values[index] >= LIQUID)
    side, x = (np.ones_like(x), x) if axis is None else (np.sign(x - axis), np.abs(x - axis))
    at, pairs = liquid & np.isfinite(x), {}
    for name in (name for name in found if name in reference):
        field = RegularGridInterpolator(
            (view.y, view.x), found[name].astype(float), bounds_error=False, fill_value=None
        )
        pairs[name] = np.stack(
            [field((y[at], x[at])) * (side[at] if name == "u" else 1), reference[name].values[index, at]]
        )
    if "p" in pairs:
        pairs["p"] += weight * y[at]
    if "u" in pairs and "v" in pairs:
        pairs = {"velocity": pairs["u"] + 1j * pairs["v"]} | pairs
    return {name: pair[:, np.isfinite(pair).all(axis=0)] for name, pair in pairs.items()}


def errors(
    reference: xr.Dataset, frame: Frame, indices: np.ndarray, view: Grid, axis: float | None, weight: float
) -> dict[str, float]:
    """Relative L2 errors in the liquid, of the (y, x) fields that `frame` gives for a time's index.

    That of p is without each time's mean and the liquid's `weight`, in Pa/m, which would hide it. `median`
    is the velocity's with each time's median error in place of every node's, so PIV's wild vectors drop out.
    """
    sums: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))
    for index in indices:
        for name, pair in _pairs(reference, index, frame(index), view, axis, weight).items():
            if pair.size:
                found, true = pair - (name == "p") * pair.mean(axis=1, keepdims=True)
                squares = np.abs([found - true, true]) ** 2
                sums[name] += squares.sum(axis=1)
                if name == "velocity":
                    sums["median"] += np.median(squares[0]) * len(true), squares[1].sum()
    return {name: float(np.sqrt(error / size)) for name, (error, size) in sums.items() if size}


def baselines(reference: xr.Dataset, seen: Observation, canvas: Canvas) -> dict[str, dict[str, float]]:
    """The errors of the flows without viscosity and without inertia round the same moving outlines."""
    grid, times = canvas.setup.grid, seen.film.times
    tested = tested_times(len(times))
    middles = (np.arange(BASELINE_TIMES) + 0.5) * len(tested) / BASELINE_TIMES
    rest = np.zeros((grid.rows, grid.columns)), np.zeros((grid.rows + 1, grid.columns))

    def frame(index: int, viscous: bool) -> dict[str, np.ndarray]:
        shapes, setup = shapes_at(seen.motions, times[index]), canvas.setup
        problem, density = setup.problem(shapes, 0.0, rest)
        if not viscous:
            setup, problem = dataclasses.replace(setup, rigid=False), Stokes(grid, density, rest[0], rest)
        u, v = canvas.velocity(hold(setup, shapes, problem)[0])
        return {"u": u, "v": v}

    indices = np.unique(tested[middles.astype(int)])
    return {
        name: errors(reference, partial(frame, viscous=viscous), indices, canvas.view, seen.axis, 0.0)
        for name, viscous in (("potential_flow", False), ("creeping_flow", True))
    }
