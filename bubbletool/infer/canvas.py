"""The regular grid of the result, and the solver's fields on it."""

import dataclasses
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline

from bubbletool import progress
from bubbletool.flow.dataset import FIELDS
from bubbletool.geometry.meshes import nearest
from bubbletool.geometry.outlines import as_pairs
from bubbletool.infer.interface import gas_fraction
from bubbletool.infer.march import State, Stress, shapes_at
from bubbletool.infer.pressure import pressure
from bubbletool.infer.solution import Solution
from bubbletool.infer.tension import laplace_jump
from bubbletool.simulate.two_phase.grid import Grid, Vector

#: Nodes times frames. The four fields then fill 480 MB; past it, the film's cells are merged.
MAX_VALUES = 30_000_000


def _interpolation(have: np.ndarray, want: np.ndarray) -> np.ndarray:
    """(want, have) linear weights."""
    return make_interp_spline(have, np.eye(len(have)), k=1)(want)


@dataclasses.dataclass(frozen=True)
class Canvas:
    solution: Solution
    tension: float | None  #: the surface tension, which the pressure in the gas needs

    @cached_property
    def view(self) -> Grid:
        """Cells whose centres are the film's own nodes, or about an axis have their spacing."""
        film = self.solution.seen.film
        (dx, dy), columns, rows = film.pixel, len(film.x), len(film.y)
        left, bottom = film.x[0] - dx / 2, film.y[0] - dy / 2
        if film.about_axis:
            left, columns = 0.0, round(film.bounds[1] / dx)
        merged = max(1.0, np.sqrt(columns * rows * len(film.times) / MAX_VALUES))
        x_edges = np.linspace(left, left + columns * dx, max(2, int(columns / merged)) + 1)
        y_edges = np.linspace(bottom, bottom + rows * dy, max(2, int(rows / merged)) + 1)
        return Grid(x_edges, y_edges, axisymmetric=film.about_axis)

    @cached_property
    def _from_centres(self) -> Vector:
        grid = self.solution.setup.grid
        return _interpolation(grid.x, self.view.x), _interpolation(grid.y, self.view.y)

    @cached_property
    def _from_edges(self) -> Vector:
        grid = self.solution.setup.grid
        return _interpolation(grid.x_edges, self.view.x), _interpolation(grid.y_edges, self.view.y)

    def velocity(self, flow: Vector) -> Vector:
        (u, v), (x, y), (x_edges, y_edges) = flow, self._from_centres, self._from_edges
        return y @ u @ x_edges[:, :-1].T, y_edges @ v @ x.T

    def _jumps(self, stresses: list[Stress], inside: np.ndarray) -> np.ndarray | float:
        """For each cell `inside` the gas, the Laplace pressure of the nearest bubble."""
        if self.tension is None or not stresses:
            return np.nan
        jumps = [laplace_jump(each, self.solution.weight, self.tension) for each in stresses]
        at_markers = np.repeat(jumps, [len(each.normal) for each in stresses])
        markers = as_pairs(np.concatenate([each.arc.points for each in stresses]))
        rows, columns = np.nonzero(inside)
        return at_markers[nearest(markers, np.column_stack([self.view.x[columns], self.view.y[rows]]))[1]]

    def _fields(self, state: State) -> dict[str, np.ndarray]:
        solution, view, (x, y) = self.solution, self.view, self._from_centres
        setup, gravity, gain = solution.setup, solution.gravity, solution.gain
        shapes = shapes_at(solution.seen.motions, state.time)
        imposed = setup.imposed(shapes)
        flow = setup.flow(state.stream_function.astype(float), imposed)
        stresses = [solution.mended(each).centred() for each in state.stresses]
        parts = pressure(setup, shapes, flow, imposed, [each.times(1 / gain) for each in stresses])
        liquid, gas = (gain * y @ part @ x.T for part in parts)
        phi, heights = gas_fraction(shapes, view), view.y[:, None]
        inside = phi > 0.5
        liquid -= setup.fluids.liquid_density * gravity * heights
        gas -= setup.fluids.gas_density * gravity * heights
        gas[inside] += self._jumps(stresses, inside)
        top_row = np.average(liquid[-1], weights=view.volumes[-1])
        at_top = top_row - setup.fluids.liquid_density * gravity * view.dy[-1] / 2
        u, v = self.velocity(flow)
        return {"u": u, "v": v, "p": np.where(inside, gas, liquid) - at_top, "phi": phi}

    def draw(self) -> dict[str, np.ndarray]:
        """u, v, p and phi on (time, y, x). p is 0 on average along the top."""
        states = self.solution.states
        shape = len(states), self.view.rows, self.view.columns
        saved = {name: np.empty(shape, np.float32) for name in FIELDS}
        with progress.task("Pressure", len(states)) as update:
            for index, state in enumerate(states):
                for name, values in self._fields(state).items():
                    saved[name][index] = values
                update(index + 1, "")
        return saved
