"""The part of the flow that no stream function within the grid can give: a stream, and the gas's sources."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from bubbletool.errors import InputError
from bubbletool.infer.film import Film
from bubbletool.infer.interface import gas_fraction
from bubbletool.infer.motion import Shape
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.one_fluid import potential

#: The outermost cells on each side.
OUTERMOST: dict[str, Any] = {"left": np.s_[:, 0], "right": np.s_[:, -1], "bottom": np.s_[0], "top": np.s_[-1]}


@dataclasses.dataclass(frozen=True)
class Stream:
    """Liquid that passes through the view."""

    speed: float = 0.0  #: in m/s; between walls, the mean
    direction: complex = 1j
    developed: bool = False  #: whether no-slip walls give it Poiseuille's profile
    slip_length: float = 0.0  #: of those walls

    @classmethod
    def through(cls, film: Film, slip_length: float) -> "Stream":
        """The way that a stream would take through a film's view, with no speed yet."""
        left, right, bottom, top = film.closed
        if not bottom and not top:
            direction, banks = 1j, {film.kinds["left"], film.kinds["right"]}
        elif bottom and top and not left and not right and not film.about_axis:
            direction, banks = 1 + 0j, {film.kinds["bottom"], film.kinds["top"]}
        else:
            raise InputError(
                "A stream needs a way through: an open bottom and top, or in a planar flow open left and "
                "right ends between walls at the bottom and top. Check --boundary, or leave out --stream."
            )
        if "wall" in banks and not banks <= {"wall", "slip"}:
            raise InputError(
                "A stream along a single wall has a boundary layer that the film does not show. Name both "
                "walls of the channel with --boundary, or make this one slip."
            )
        return cls(0.0, direction, "wall" in banks, slip_length)

    @property
    def velocity(self) -> complex:
        return self.speed * self.direction

    @property
    def downstream(self) -> str:
        ends = ("left", "right") if self.direction == 1 else ("bottom", "top")
        return ends[1] if self.speed > 0 else ends[0]

    def _profile(self, edges: np.ndarray, grips: Sequence[float], areas: np.ndarray) -> np.ndarray:
        """The speed in each cell across the stream. An axis or a slip wall halves a wider stream."""
        if not self.developed:
            return np.full(len(areas), self.speed)
        if not grips[0]:
            middle = edges[0]
        elif not grips[1]:
            middle = edges[-1]
        else:
            middle = (edges[0] + edges[-1]) / 2
        half_width = np.abs(edges - middle).max()
        centres = (edges[1:] + edges[:-1]) / 2
        parabola = half_width * (half_width + 2 * self.slip_length) - (centres - middle) ** 2
        return self.speed * parabola / np.average(parabola, weights=areas)

    def flow(self, grid: Grid) -> Vector:
        u, v = grid.at_rest()
        if self.direction == 1:
            u += self._profile(grid.y_edges, grid.grip[2:], grid.dy)[:, None]
        else:
            v += self._profile(grid.x_edges, grid.grip[:2], grid.dx * grid.depth(grid.x))
        return u, v


@dataclasses.dataclass(frozen=True)
class ImposedFlow:
    flow: Vector
    outflow: np.ndarray  #: `Grid.outflow` of that flow in each cell
    outflow_rate: np.ndarray  #: its derivative in time

    def force(self, viscosity: np.ndarray, grid: Grid) -> np.ndarray:
        """N/m³ along x that `Stokes` leaves out of the hoop stress, by taking the divergence to be 0."""
        if not grid.axisymmetric:
            return np.zeros_like(viscosity)
        *_, inverse_radius = grid.metric
        return -grid.on_faces(2 * viscosity * self.outflow / grid.volumes)[0] * inverse_radius


def _source_shares(shape: Shape, grid: Grid) -> np.ndarray:
    """Each cell's share of a bubble's source: uniform, but for the cell or so next to the surface.

    The flow is then smooth at the markers, and the source's errors fall in the light gas.
    """
    gas = gas_fraction([shape], grid)
    # Across a flat surface this mean of 3 by 3 cells goes from 2/3 to 1 between 0.5 and 1.5 cells inside.
    inner = np.clip(3 * ndimage.uniform_filter(gas, 3, mode="nearest") - 2, 0, 1)
    shares = (inner if inner.any() else gas) * grid.volumes
    return shares / shares.sum() if shares.any() else shares


def _sink_shares(outlets: Sequence[str], grid: Grid) -> np.ndarray:
    """Each cell's share of the liquid that the gas displaces. It leaves equally by all the outlets."""
    shares = np.zeros_like(grid.volumes)
    for side in outlets:
        volumes = grid.volumes[OUTERMOST[side]]
        shares[OUTERMOST[side]] += volumes / volumes.sum() / len(outlets)
    return shares


def imposed_flow(
    grid: Grid, stream: Stream, outlets: Sequence[str], shapes: Sequence[Shape]
) -> ImposedFlow | None:
    """None in still liquid round bubbles of constant volume."""
    growing = [shape for shape in shapes if shape.swelling.source or shape.swelling.source_rate]
    if not stream.speed and not growing:
        return None
    u, v = stream.flow(grid)
    outflow, outflow_rate = np.zeros_like(u), np.zeros_like(u)
    if growing:
        # What comes from upstream is the stream itself, so the gas can displace liquid only downstream.
        sinks = _sink_shares([stream.downstream] if stream.speed else outlets, grid)
        for shape in growing:
            sources = _source_shares(shape, grid)
            balanced = sources - sources.sum() * sinks
            outflow += shape.swelling.source * balanced
            outflow_rate += shape.swelling.source_rate * balanced
        source_u, source_v = grid.gradient(potential(grid, outflow))
        u, v = u + source_u, v + source_v
    return ImposedFlow((u, v), outflow, outflow_rate)
