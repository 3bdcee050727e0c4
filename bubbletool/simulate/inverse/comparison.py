"""The inferred flow against the flow that its source also had, beside two classical flows."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from bubbletool.flow.dataset import positions
from bubbletool.simulate.inverse.canvas import Canvas
from bubbletool.simulate.inverse.march import hold, shapes_at
from bubbletool.simulate.inverse.observation import Observation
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


def errors(
    reference: xr.Dataset, frame: Frame, indices: np.ndarray, view: Grid, axis: float | None, weight: float
) -> dict[str, float]:
    """Relative L2 errors in the liquid, of the (y, x) fields that `frame` gives for a time's index.

    That of p is without each time's mean and the liquid's `weight`, in Pa/m, which would hide it.
    """
    sums: dict[str, np.ndarray] = {}
    for index in indices:
        (x, y), liquid = positions(reference, index).T, ~(reference["phi"].values[index] >= LIQUID)
        side, x = (np.ones_like(x), x) if axis is None else (np.sign(x - axis), np.abs(x - axis))
        for name, values in frame(index).items():
            if name not in reference or name == "phi":
                continue
            true = reference[name].values[index]
            at = liquid & np.isfinite(true + x)
            field = RegularGridInterpolator(
                (view.y, view.x), values.astype(float), bounds_error=False, fill_value=None
            )
            pair = np.stack([field((y[at], x[at])) * (side[at] if name == "u" else 1), true[at]])
            if name == "p":
                known = np.isfinite(pair[0])
                pair = (pair + weight * y[at])[:, known]
                pair -= pair.sum(axis=1, keepdims=True) / max(known.sum(), 1)
            for key in (name, "velocity") if name != "p" else (name,):
                sums[key] = sums.get(key, 0) + np.square([pair[0] - pair[1], pair[1]]).sum(axis=1)
    return {
        key: float(np.sqrt(sums[key][0] / sums[key][1]))
        for key in sorted(sums, key=["velocity", "u", "v", "p"].index)
        if sums[key][1]
    }


def baselines(reference: xr.Dataset, seen: Observation, canvas: Canvas) -> dict[str, dict[str, float]]:
    """The errors of the flows without viscosity and without inertia round the same moving outlines."""
    setup, times = canvas.setup, seen.film.times
    tested = tested_times(len(times))
    indices = np.unique(
        tested[((np.arange(BASELINE_TIMES) + 0.5) * len(tested) / BASELINE_TIMES).astype(int)]
    )
    rest = (
        np.zeros((setup.grid.rows, setup.grid.columns)),
        np.zeros((setup.grid.rows + 1, setup.grid.columns)),
    )

    def solved(viscous: bool) -> Frame:
        def frame(index: int) -> dict[str, np.ndarray]:
            shapes = shapes_at(seen.motions, times[index])
            problem, density = setup.problem(shapes, 0.0, rest)
            if viscous:
                return dict(zip("uv", canvas.velocity(hold(setup, shapes, problem)[0]), strict=True))
            problem = Stokes(setup.grid, density, rest[0], rest)
            return dict(
                zip(
                    "uv",
                    canvas.velocity(hold(dataclasses.replace(setup, rigid=False), shapes, problem)[0]),
                    strict=True,
                )
            )

        return frame

    return {
        name: errors(reference, solved(viscous), indices, canvas.view, seen.axis, 0.0)
        for name, viscous in (("potential_flow", False), ("creeping_flow", True))
    }
