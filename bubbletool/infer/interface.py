"""An observed interface as a condition on the stream function, and the force that it takes to meet it.

The fluid follows the interface if the stream function along it is the integral of the normal speed. That is
imposed at markers. No curvature enters, and the integral forgives a noisy outline.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from bubbletool.flow.fluids import SIDES
from bubbletool.geometry.cell_shares import coverage
from bubbletool.infer.motion import Shape
from bubbletool.infer.outline import dot
from bubbletool.simulate.two_phase.grid import Grid, Vector

#: Cells between markers. Nearer ones ask for more than the grid can do, which makes their forces ring.
#: Chosen, like `march.STIFFNESS`, on the exact spheres.
SPACING = 1.5
#: The grid feels a rigid surface this many cells outside its markers. Chosen on Stokes's sphere.
RIGID_INSET = 0.2
#: A stretch of an outline that is shorter than this many spacings gets no markers.
SHORTEST_ARC = 2.5


@dataclasses.dataclass(frozen=True)
class Arc:
    """The part of an outline that is on the grid: all of it, or from a wall or the axis to another.

    The arrays have a value at each marker.
    """

    points: np.ndarray
    tangents: np.ndarray
    depth: np.ndarray  #: `Grid.depth`
    heights: np.ndarray  #: y, stretched by `swell`, so that the buoyancy on the arc is the whole bubble's
    stream_function: np.ndarray  #: what it must be; on a closed arc, but for a constant
    sliding: np.ndarray  #: the velocity along the arc that it must give, if the surface moves with the bubble
    curvature: np.ndarray  #: the sum of both, about an axis
    spacing: float
    swell: float  #: the bubble's area over the arc's, which lies just within a rigid surface
    closed: bool
    free: bool  #: whether it touches no wall
    observed: bool
    #: If it reaches from one side to the opposite one, the speed at which it outruns the imposed flow.
    lead: float | None

    @property
    def normals(self) -> np.ndarray:
        return -1j * self.tangents

    @property
    def radius(self) -> float:
        """Of the circle, or if it is not closed of the half circle, that is as long."""
        angle = 2 * np.pi if self.closed else np.pi
        return len(self.points) * self.spacing / angle

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the surface."""
        return self.depth @ values / self.depth.sum()


@dataclasses.dataclass(frozen=True)
class Stretch:
    """Closely spaced points along an arc."""

    points: np.ndarray
    normals: np.ndarray
    speed: np.ndarray  #: along the normals
    curvature: np.ndarray  #: in the plane
    closed: bool

    @cached_property
    def along(self) -> np.ndarray:
        return np.append(0, np.abs(np.diff(self.points)).cumsum())

    def integral(self, values: np.ndarray, grid: Grid) -> Any:
        """Over the surface."""
        return np.trapezoid(grid.depth(self.points.real) * values, self.along)

    def less_mean(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        return values - self.integral(values, grid) / self.integral(np.ones(len(values)), grid)


def _margins(points: np.ndarray, grid: Grid) -> np.ndarray:
    """(side, point) distances inside the left, right, bottom and top."""
    x, y = points.real, points.imag
    return np.array([x - grid.x_edges[0], grid.x_edges[-1] - x, y - grid.y_edges[0], grid.y_edges[-1] - y])


def _runs(points: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """For each stretch of an outline within the grid, evenly spaced numbers of its points, not whole."""
    margin = _margins(points, grid).min(axis=0)
    if margin.min() > 0:
        return [np.arange(len(points) + 1.0)]
    outside = int(margin.argmin())
    margin = np.append(np.roll(margin, -outside), margin[outside])  # once round, from a point outside
    changes = np.flatnonzero(np.diff(margin > 0))
    ends = changes + margin[changes] / (margin[changes] - margin[changes + 1])
    return [outside + np.linspace(start, end, int(end - start) + 2) for start, end in ends.reshape(-1, 2)]


def _centre_velocity(stretch: Stretch, grid: Grid) -> complex:
    """Of the gas, by the divergence theorem. About an axis it is along y."""
    offsets = stretch.points - stretch.points.mean()
    if grid.axisymmetric:
        arms = 1j * offsets.imag
        volume = stretch.integral(dot(stretch.points.real + arms, stretch.normals), grid) / 3
    else:
        arms = offsets
        volume = stretch.integral(dot(offsets, stretch.normals), grid) / 2
    return complex(stretch.integral(arms * stretch.less_mean(stretch.speed, grid), grid) / volume)


def _lead(stretch: Stretch, speed: np.ndarray, grid: Grid) -> float | None:
    """`Arc.lead`, from the normal speed that the imposed flow does not give."""
    if stretch.closed:
        return None
    sides = {SIDES[at] for at in _margins(stretch.points[[0, -1]], grid).argmin(axis=0)}
    if sides == {"left", "right"}:
        facing = stretch.normals.imag
    elif sides == {"bottom", "top"}:
        facing = stretch.normals.real
    else:
        return None
    return float(stretch.integral(speed, grid) / stretch.integral(facing, grid))


def _arc(stretch: Stretch, observed: bool, grid: Grid, cell: float, inset: float, flow: Vector | None) -> Arc:
    speed, along = stretch.speed, stretch.along
    if flow is not None:
        speed = speed - dot(sample(stretch.points, flow, grid), stretch.normals)
    # The imposed flow has all of any change in volume. What is left of one is the outline's noise.
    flux = grid.depth(stretch.points.real) * stretch.less_mean(speed, grid)
    stream_function = cumulative_trapezoid(flux, along, initial=0)

    count = round(along[-1] / (SPACING * cell))
    spline = CubicSpline(along, [stretch.points, stretch.normals, stretch.curvature, stream_function], axis=1)
    points, normals, curvature, stream_function = spline((np.arange(count) + 0.5) * along[-1] / count)
    tangents, surface = 1j * normals / np.abs(normals), points + inset * normals
    if grid.axisymmetric:
        curvature += normals.real / surface.real
    depth = grid.depth(points.real)
    swell = 1 + inset * float(np.average(curvature.real, weights=depth))
    sliding = dot(_centre_velocity(stretch, grid), tangents)
    if flow is not None:
        sliding -= dot(sample(points, flow, grid), tangents)
    ends_on_axis = grid.axisymmetric and np.abs(stretch.points[[0, -1]].real).max() < cell / 2
    return Arc(
        points=points,
        tangents=tangents,
        depth=depth,
        heights=surface.imag + (swell - 1) * (surface.imag - np.average(surface.imag, weights=depth)),
        stream_function=stream_function.real,
        sliding=sliding,
        curvature=curvature.real,
        spacing=along[-1] / count,
        swell=swell,
        closed=stretch.closed,
        free=bool(stretch.closed or ends_on_axis),
        observed=observed,
        lead=_lead(stretch, speed, grid),
    )


def arcs(shape: Shape, grid: Grid, cell: float, rigid: bool, flow: Vector | None) -> list[Arc]:
    """The markers of a bubble. The stream function must add to the imposed `flow`, if there is one."""
    outline, count = shape.outline, len(shape.velocity)
    inset = RIGID_INSET * cell if rigid else 0.0
    inner = outline.points - inset * outline.normals
    columns = np.column_stack([inner, outline.normals, shape.normal_speed(), shape.curvature])
    # Cubic, because a stress is a third derivative of the stream function, and would show any kink.
    curve = CubicSpline(np.arange(count + 1), np.vstack([columns, columns[:1]]), bc_type="periodic")
    found = []
    for run in _runs(inner, grid):
        points, normals, speed, curvature = curve(run).T
        stretch = Stretch(points, normals, speed.real, curvature.real, closed=bool(np.ptp(run) == count))
        if stretch.along[-1] > SHORTEST_ARC * SPACING * cell:
            found.append(_arc(stretch, shape.observed, grid, cell, inset, flow))
    return found


def in_cells(points: np.ndarray, grid: Grid) -> Vector:
    """x and y as numbers of the cells' edges. Bubbles lie where the cells are even, or beyond a wall."""
    return (
        np.interp(points.real, grid.x_edges, np.arange(grid.columns + 1)),
        np.interp(points.imag, grid.y_edges, np.arange(grid.rows + 1)),
    )


def gas_fraction(shapes: Sequence[Shape], grid: Grid, corners: bool = False) -> np.ndarray:
    """The share of gas in each cell, or in a cell's area round each corner."""
    polygons = [np.column_stack(in_cells(shape.outline.points, grid)) for shape in shapes]
    if not corners:
        return coverage(polygons, (grid.rows, grid.columns))
    shares = coverage([polygon + 0.5 for polygon in polygons], (grid.rows + 1, grid.columns))
    shares[[0, -1]] *= 2  # half of the area round these corners is beyond the grid
    return shares


def _spline(places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(place, 3) the nearest whole numbers, and their quadratic B-splines' values and slopes there."""
    nearest = np.round(places)
    off = (places - nearest)[:, None]
    values = np.hstack([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2])
    return nearest.astype(int)[:, None] + (-1, 0, 1), values, np.hstack([off - 0.5, -2 * off, off + 0.5])


@dataclasses.dataclass(frozen=True, eq=False)
class Conditions:
    """Sums of the stream function on 3 by 3 corners, and what they must be."""

    rows: np.ndarray  #: (condition, 9)
    columns: np.ndarray
    weights: np.ndarray
    targets: np.ndarray  #: (condition,)
    floating: bool  #: whether the targets hold only up to a constant


def conditions(arc: Arc, grid: Grid, cell: float, rigid: bool) -> list[Conditions]:
    """For the flow across the arc and, if it is rigid, for that along it."""
    x, y = in_cells(arc.points, grid)
    columns, across, slope_x = _spline(x)
    rows, up, slope_y = _spline(y)

    def on_corners(along_y: np.ndarray, along_x: np.ndarray) -> np.ndarray:
        return (along_y[:, :, None] * along_x[:, None, :]).reshape(-1, 9)

    values = on_corners(up, across)
    if grid.axisymmetric:  # so that a uniform flow, whose stream function goes as x², is met exactly
        radii = grid.x_edges[columns.clip(0, grid.columns)]
        values *= (arc.points.real**2 / (across * radii**2).sum(axis=1))[:, None]
    places = rows.repeat(3, axis=1), np.tile(columns, 3)
    found = [Conditions(*places, values, arc.stream_function, arc.closed)]
    if rigid:
        tangents = arc.tangents[:, None]
        slopes = tangents.real * on_corners(slope_y, across) - tangents.imag * on_corners(up, slope_x)
        found.append(Conditions(*places, slopes, arc.sliding * arc.depth * cell, False))
    return found


def _faces_round(across: np.ndarray, along: np.ndarray, shape: tuple[int, ...]) -> tuple[Vector, np.ndarray]:
    """(point, 2, 3) indices into an array of faces of that `shape`, and the faces' weights at the points.

    The array's second axis is `across` the faces. The weights are those of the curl of `_spline`'s splines.
    """
    faces, face_weights, _ = _spline(across)
    lower = np.floor(along - 0.5)
    upper_share = along - 0.5 - lower
    cells = lower.astype(int)[:, None] + (0, 1)
    cell_weights = np.column_stack([1 - upper_share, upper_share])
    indices = cells.clip(0, shape[0] - 1)[:, :, None], faces.clip(0, shape[1] - 1)[:, None, :]
    return indices, cell_weights[:, :, None] * face_weights[:, None, :]


def sample(points: np.ndarray, flow: Vector, grid: Grid) -> np.ndarray:
    """u + iv at points."""

    def part(values: np.ndarray, across: np.ndarray, along: np.ndarray) -> np.ndarray:
        indices, weights = _faces_round(across, along, values.shape)
        return (values[indices] * weights).sum(axis=(1, 2))

    (x, y), (u, v) = in_cells(points, grid), flow
    return part(np.hstack([u, u[:, :1]]), x, y) + 1j * part(v.T, y, x)


def spread(points: np.ndarray, forces: np.ndarray, grid: Grid) -> Vector:
    """N/m³ on the faces, from forces in N for a unit of depth at points: the transpose of `sample`."""

    def part(values: np.ndarray, across: np.ndarray, along: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        field = np.zeros(shape)
        indices, weights = _faces_round(across, along, shape)
        np.add.at(field, indices, weights * values[:, None, None])
        return field

    x, y = in_cells(points, grid)
    along_x = part(forces.real, x, y, (grid.rows, grid.columns + 1))[:, :-1]
    along_y = part(forces.imag, y, x, (grid.columns, grid.rows + 1)).T
    return along_x / np.outer(grid.dy, grid.gap_x), along_y / np.outer(grid.gap_y, grid.dx)
