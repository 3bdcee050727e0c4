"""Where the sides of a flow lie, and which of them are periodic, when its file does not say."""

import itertools

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import domain_of, mesh_moves, positions
from bubbletool.flow.mesh import nearest

#: Nodes nearer than this share of the domain's size are on one level. Single precision is good to 1e-7.
SAME_LEVEL = 1e-6
#: A row of nodes is on a wall if the velocity there is under this share of the next row's. At the centres of
#: even cells it is a third along a wall, and a ninth or less across it.
AT_REST = 0.005
#: Ends are periodic if phi differs between them by under `ALIKE` of what it does between an end and the
#: inside, and over `APART` of the gas at an end does not reach right across, as a free surface's does.
ALIKE, APART = 0.4, 0.5
#: Nor may there be under this share of the gas that is three rows further in at both: one bubble has no neck
#: there, but two that face each other have.
NECK = 0.95
ACROSS = 200  #: places along an end at which phi is compared


def _rows(points: np.ndarray, axis: int, end: int) -> list[np.ndarray]:
    """The nodes of each of the three outermost levels along an axis, at its low (0) or high (1) end."""
    depth = points[:, axis] * (1 - 2 * end)
    tolerance, level = SAME_LEVEL * np.nanmax(np.abs(points)), -np.inf
    rows: list[np.ndarray] = []
    while len(rows) < 3 and (depth > level + tolerance).any():
        level = depth[depth > level + tolerance].min()
        rows.append(np.flatnonzero(np.abs(depth - level) <= tolerance))
    return rows


def _half_cell(points: np.ndarray, rows: list[np.ndarray], axis: int) -> float:
    """How far a side is beyond these rows if they are the centres of cells, which may grow geometrically."""
    if len(rows) < 3 or len(rows[1]) < max(2, len(rows[0]) / 2):  # no lattice
        return 0.0
    first, second = np.abs(np.diff([points[row[0], axis] for row in rows]))
    return float(first / (1 + np.clip(second / first, 0.5, 2)))


def _places(values: np.ndarray, tolerance: float) -> int:
    """The fewest decimal places that come so near to these coordinates."""
    return next(n for n in itertools.count(-20) if np.allclose(values, values.round(n), 0, tolerance))


def _speed_shares(fields: xr.Dataset, rows: list[np.ndarray]) -> list[float]:
    """For each component that the second of these rows has, the outermost row's size over that."""
    shares = []
    for name in (name for name in "uv" if name in fields and not mesh_moves(fields)):
        outer, inner = (np.abs(fields[name].values[:, row]) for row in rows[:2])
        if np.isfinite(outer).any() and np.nansum(inner) > 0:
            shares.append(float(np.nanmean(outer) / np.nanmean(inner)))
    return shares


def side_positions(fields: xr.Dataset) -> np.ndarray:
    """(x and y, low and high) the box that the fluid fills.

    Patches, periods and an axis give it. Otherwise it ends at the outermost nodes, or half a cell beyond if
    they are the centres of cells: if the fluid is not at rest on them, and either comes to rest at that
    distance or the box then has rounder numbers.
    """
    domain, points = domain_of(fields), positions(fields)
    box = np.column_stack([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])
    for axis in range(2) if not domain.patches else ():
        rows = [_rows(points, axis, end) for end in (0, 1)]
        gaps = [_half_cell(points, one, axis) for one in rows]
        if not all(gaps):
            continue
        shares = [np.array(_speed_shares(fields, one)) for one in rows]
        steps = [abs(points[one[1][0], axis] - points[one[0][0], axis]) for one in rows]
        expected = np.concatenate([s * (g + h) / g for s, g, h in zip(shares, gaps, steps, strict=True)])
        grown, tolerance = box[axis] + (-gaps[0], gaps[1]), min(gaps) / 20
        rounder = _places(grown, tolerance) < _places(box[axis], tolerance)
        on_nodes = any(len(one) and (one < AT_REST).all() for one in shares) or 0 in box[axis]
        if (rounder or (np.abs(expected - 1) < 0.25).any()) and not on_nodes:
            box[axis] = grown
    for patch in domain.patches.values():
        ends = np.vstack([box.T, patch.edges.reshape(-1, 2)])
        box = np.column_stack([ends.min(axis=0), ends.max(axis=0)])
    for name, period in domain.periodic.items():
        box["xy".index(name)] = period
    if domain.axisymmetric and box[0, 0] < 2 * _half_cell(points, _rows(points, 0, 0), 0):
        box[0, 0] = 0.0
    return box


def _phi_along(fields: xr.Dataset, axis: int, levels: list[float]) -> np.ndarray:
    """(level, time, place) phi at the nodes nearest to some lines across an axis."""
    phi, found = fields["phi"].values, []
    for index in range(len(phi)):
        if index == 0 or mesh_moves(fields):
            points = positions(fields, index)
            present = np.flatnonzero(np.isfinite(points).all(axis=1))
            along = np.linspace(points[present, 1 - axis].min(), points[present, 1 - axis].max(), ACROSS)
            places = np.stack(np.meshgrid(levels, along, indexing="ij")[:: 1 - 2 * axis], axis=-1)
            nodes = present[nearest(points[present], places)[1]]
        found.append(phi[index, nodes])
    return np.stack(found, axis=1)


def periodic_ends(fields: xr.Dataset, axis: int, known: bool) -> tuple[float, float] | None:
    """Where an axis's period starts and ends, if it is `known` to have one, or if the gas that leaves one end
    is seen to enter the other. A last row of nodes may repeat the first, or lie a cell short of it.
    """
    points = positions(fields)
    rows = [_rows(points, axis, end) for end in (0, 1)]
    low, high, second = (float(points[row[0], axis]) for row in (rows[0][0], rows[1][0], rows[0][1]))
    deep = 3 * (second - low)
    levels = [low, high, second, low + deep, high - deep, *np.linspace(low, high, 7)[1:-1]]
    first, last, next_row, after, before, *inside = _phi_along(fields, axis, levels)
    ends, step, *across = (np.nansum(np.abs(first - other)) for other in (last, next_row, *inside))
    apart = np.count_nonzero((first > 0.5) & (np.min(inside, axis=0) < 0.5))
    crossing = (
        ends < ALIKE * np.mean(across)
        and apart > APART * np.count_nonzero(first > 0.5)
        and np.nansum(first + last) > 2 * NECK * min(np.nansum(after), np.nansum(before))
    )
    if not (known or crossing):
        return None
    if ends <= step / 4:
        return low, high
    return low - _half_cell(points, rows[0], axis), high + _half_cell(points, rows[1], axis)
