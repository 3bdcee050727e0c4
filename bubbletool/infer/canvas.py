"""The regular grid of the result, and the solver's fields on it."""

import dataclasses
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline

from bubbletool.flow.mesh import nearest
from bubbletool.infer.film import Film
from bubbletool.infer.forces import Forces
from bubbletool.infer.interface import gas_fraction
from bubbletool.infer.march import Setup, State
from bubbletool.infer.motion import Shape
from bubbletool.infer.outline import as_pairs
from bubbletool.infer.pressure import pressure
from bubbletool.infer.tension import laplace_jump
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.stokes import velocity

#: Nodes times frames. The four fields then fill 480 MB; past it, the film's cells are merged.
MAX_VALUES = 30_000_000


def make_view(film: Film, about_axis: bool) -> Grid:
    """Cells whose centres are the film's own nodes, or about an axis have their spacing."""
    (dx, dy), columns, rows = film.pixel, len(film.x), len(film.y)
    left, bottom = film.x[0] - dx / 2, film.y[0] - dy / 2
    if about_axis:
        left, columns = 0.0, round(film.bounds[1] / dx)
    merged = max(1.0, np.sqrt(columns * rows * len(film.times) / MAX_VALUES))
    x_edges, y_edges = (
        np.linspace(start, start + count * size, max(2, int(count / merged)) + 1)
        for start, count, size in ((left, columns, dx), (bottom, rows, dy))
    )
    return Grid(x_edges, y_edges, axisymmetric=about_axis)


@dataclasses.dataclass(frozen=True)
class Canvas:
    setup: Setup
    view: Grid

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        """Of linear interpolation: along x from the centres and from the edges, then the same along y."""
        grid, view = self.setup.grid, self.view
        pairs = ((grid.x, view.x), (grid.x_edges, view.x), (grid.y, view.y), (grid.y_edges, view.y))
        return [make_interp_spline(have, np.eye(len(have)), k=1)(want) for have, want in pairs]

    def velocity(self, stream: np.ndarray) -> Vector:
        u, v = velocity(stream, self.setup.grid.metric)
        x, x_edges, y, y_edges = self._weights
        return y @ u @ x_edges[:, :-1].T, y_edges @ v @ x.T

    def fields(self, state: State, shapes: list[Shape], forces: Forces) -> dict[str, np.ndarray]:
        """u, v, p and phi. p is 0 on average at the top, and unknown in the gas if the surface tension is."""
        fluids, view, (x, _, y, _) = self.setup.fluids, self.view, self._weights
        gravity, weight, tension = forces.gravity, forces.weight, forces.tension
        stream, stresses = state.stream.astype(float), [forces.mended(each) for each in state.stresses]
        stresses = [dataclasses.replace(each, normal=each.normal - each.normal.mean()) for each in stresses]
        parts = pressure(self.setup, shapes, stream, [each.times(1 / forces.gain) for each in stresses])
        liquid, gas = (forces.gain * y @ part @ x.T for part in parts)
        phi, heights = gas_fraction(shapes, view), view.y[:, None]
        liquid -= fluids.liquid_density * gravity * heights
        gas -= fluids.gas_density * gravity * heights
        inside = phi > 0.5
        if tension is None or not stresses:
            gas[:] = np.nan
        else:
            markers = np.concatenate([each.arc.points for each in stresses])
            jumps = np.concatenate(
                [np.full(len(each.normal), laplace_jump(each, weight, tension)) for each in stresses]
            )
            rows, columns = np.nonzero(inside)
            gas[inside] += jumps[
                nearest(as_pairs(markers), np.column_stack([view.x[columns], view.y[rows]]))[1]
            ]
        level = (
            np.average(liquid[-1], weights=view.volumes[-1])
            - fluids.liquid_density * gravity * view.dy[-1] / 2
        )
        u, v = self.velocity(stream)
        return {"u": u, "v": v, "p": np.where(inside, gas, liquid) - level, "phi": phi}
