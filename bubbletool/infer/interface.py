"""An observed interface as a condition on the stream function, and the force that it takes to meet it.

The fluid follows the interface if the stream function along it is the integral of the normal speed. That is
imposed at markers. No curvature enters, and the integral forgives a noisy outline.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from bubbletool.geometry.cell_shares import coverage
from bubbletool.infer.motion import Shape
from bubbletool.infer.outline import dot
from bubbletool.simulate.two_phase.grid import Grid, Vector

#: Cells between markers. Nearer ones ask for more than the grid can do, which makes their forces ring.
#: Chosen, like `march.STIFFNESS`, on the exact spheres.
SPACING = 1.5
#: The grid feels a rigid surface this many cells outside its markers. Chosen on Stokes's sphere.
RIGID_INSET = 0.2


@dataclasses.dataclass(frozen=True)
class Arc:
    """The part of an outline that is on the grid: all of it, or from a wall or the axis to another.

    The arrays have a value at each marker.
    """

    points: np.ndarray
    tangents: np.ndarray
    depth: np.ndarray  #: `Grid.depth`
    heights: np.ndarray  #: y, stretched by `swell`, so that the buoyancy on the arc is the whole bubble's
    stream: np.ndarray  #: what the stream function must be; on a closed arc, but for a constant
    sliding: np.ndarray  #: the velocity along the arc, if its surface moves with the bubble
    curvature: np.ndarray  #: the sum of both, about an axis
    spacing: float
    swell: float  #: the bubble's area over the arc's, which lies just within a rigid surface
    closed: bool
    free: bool  #: whether it touches no wall
    observed: bool

    @property
    def normals(self) -> np.ndarray:
        return -1j * self.tangents


def _runs(points: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """For each stretch of an outline within the grid, evenly spaced numbers of its points, not whole."""
    margin = np.minimum.reduce(
        [
            points.real - grid.x_edges[0],
            grid.x_edges[-1] - points.real,
            points.imag - grid.y_edges[0],
            grid.y_edges[-1] - points.imag,
        ]
    )
    if margin.min() > 0:
        return [np.arange(len(points) + 1.0)]
    outside = int(margin.argmin())
    margin = np.append(np.roll(margin, -outside), margin[outside])
    changes = np.flatnonzero(np.diff(margin > 0))
    ends = changes + margin[changes] / (margin[changes] - margin[changes + 1])
    return [outside + np.linspace(start, end, int(end - start) + 2) for start, end in ends.reshape(-1, 2)]


def _arc(dense: np.ndarray, closed: bool, observed: bool, grid: Grid, cell: float, inset: float) -> Arc:
    """From closely spaced points, with their normals, normal speeds and curvatures in the plane."""
    points, normals, speed, curvature = dense[0], dense[1], dense[2].real, dense[3].real
    along, depth = np.append(0, np.abs(np.diff(points)).cumsum()), grid.depth(points.real)
    # The gas is incompressible, so any change of its volume is taken out.
    speed = speed - np.trapezoid(depth * speed, along) / np.trapezoid(depth, along)
    stream = cumulative_trapezoid(depth * speed, along, initial=0)
    # The velocity of the gas's centre, by the divergence theorem.
    offsets = points - points.mean() + grid.axisymmetric * points.real.mean()
    volume = np.trapezoid(depth * dot(offsets, normals), along) / (2 + grid.axisymmetric)
    drift = np.trapezoid(depth * (offsets - grid.axisymmetric * offsets.real) * speed, along) / volume
    free = closed or (grid.axisymmetric and np.abs(points[[0, -1]].real).max() < cell / 2)

    count = round(along[-1] / (SPACING * cell))
    spline = CubicSpline(along, [points, normals, curvature, stream], axis=1)
    points, normals, curvature, stream = spline((np.arange(count) + 0.5) * along[-1] / count)
    tangents = 1j * normals / np.abs(normals)
    if grid.axisymmetric:
        curvature += normals.real / (points + inset * normals).real
    depth = grid.depth(points.real)
    swell = 1 + inset * float(np.average(curvature.real, weights=depth))
    heights = (points + inset * normals).imag
    return Arc(
        points=points,
        tangents=tangents,
        depth=depth,
        heights=heights + (swell - 1) * (heights - np.average(heights, weights=depth)),
        stream=stream.real,
        sliding=dot(drift, tangents),
        curvature=curvature.real,
        spacing=along[-1] / count,
        swell=swell,
        closed=closed,
        free=free,
        observed=observed,
    )


def arcs(shape: Shape, grid: Grid, cell: float, rigid: bool) -> list[Arc]:
    """The markers of a bubble."""
    outline, count, inset = shape.outline, len(shape.velocity), rigid * RIGID_INSET * cell
    points = outline.points - inset * outline.normals
    columns = np.column_stack([points, outline.normals, shape.normal_speed(), shape.curvature])
    # Cubic, because a stress is a third derivative of the stream function, and would show any kink.
    curve = CubicSpline(np.arange(count + 1), np.vstack([columns, columns[:1]]), bc_type="periodic")
    runs = [(curve(run).T, bool(np.ptp(run) == count)) for run in _runs(points, grid)]
    return [
        _arc(dense, closed, shape.observed, grid, cell, inset)
        for dense, closed in runs
        if np.abs(np.diff(dense[0])).sum() > 2.5 * SPACING * cell
    ]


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
    shares[[0, -1]] *= 2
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
    (columns, across, slope_x), (rows, up, slope_y) = map(_spline, in_cells(arc.points, grid))

    def on_corners(along_y: np.ndarray, along_x: np.ndarray) -> np.ndarray:
        return (along_y[:, :, None] * along_x[:, None, :]).reshape(-1, 9)

    values = on_corners(up, across)
    if grid.axisymmetric:  # so that a uniform flow, whose stream function goes as x², is met exactly
        radii = grid.x_edges[columns.clip(0, grid.columns)]
        values *= (arc.points.real**2 / (across * radii**2).sum(axis=1))[:, None]
    places = rows.repeat(3, axis=1), np.tile(columns, 3)
    found = [Conditions(*places, values, arc.stream, arc.closed)]
    if rigid:
        tangents = arc.tangents[:, None]
        slopes = tangents.real * on_corners(slope_y, across) - tangents.imag * on_corners(up, slope_x)
        found.append(Conditions(*places, slopes, arc.sliding * arc.depth * cell, False))
    return found


def spread(points: np.ndarray, forces: np.ndarray, grid: Grid) -> Vector:
    """N/m³ on the faces, from forces in N for a unit of depth at points: the transpose of their velocity."""
    x, y = in_cells(points, grid)
    result = []
    for along, normal, part, size in ((y, x, forces.real, grid.rows), (x, y, forces.imag, grid.columns)):
        nodes, weights, _ = _spline(normal)
        lower = np.floor(along - 0.5)
        field = np.zeros((size, grid.rows + grid.columns - size + 1))
        for place, share in ((lower, lower + 1.5 - along), (lower + 1, along - 0.5 - lower)):
            where = place.astype(int).clip(0, size - 1)[:, None], nodes.clip(0, field.shape[1] - 1)
            np.add.at(field, where, weights * (share * part)[:, None])
        result.append(field)
    return result[0][:, :-1] / np.outer(grid.dy, grid.gap_x), result[1].T / np.outer(grid.gap_y, grid.dx)
