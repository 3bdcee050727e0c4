"""Whether the outermost nodes of a grid lie on its sides, or are the centres of cells half a cell inside.

Nothing here looks at the coordinates' own values, so the origin and the unit do not matter.
"""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import all_nodes, at_time, is_axisymmetric, mesh_moves, positions
from bubbletool.geometry.lattice import levels, rounding
from bubbletool.geometry.meshes import nearest

VERTICES, CENTRES = "vertices", "centres"

MOST_GROWTH = 2.0  #: of one cell over the next, that is believed
#: A velocity comes to rest half a cell out if it is from this many to that many times what that would give.
LEAST, MOST = 0.75, 1.5
#: A component that is under this share of the speed may be the solver's rounding, and tells nothing.
NEGLIGIBLE = 1e-3


@dataclasses.dataclass(frozen=True)
class OuterRows:
    """The three outermost rows of nodes at one end of an axis."""

    axis: int
    places: np.ndarray  #: (3,) along the axis, the outermost first
    tolerance: float

    @property
    def step(self) -> float:
        return float(abs(self.places[1] - self.places[0]))

    @property
    def half_cell(self) -> float:
        """How far out the side is if the rows are the centres of cells, which may grow geometrically."""
        growth = abs(self.places[2] - self.places[1]) / self.step
        return float(self.step / (1 + np.clip(growth, 1 / MOST_GROWTH, MOST_GROWTH)))


def outer_rows(nodes: np.ndarray, axis: int) -> list[OuterRows | None]:
    """At the low and the high end; None where the (node, 2) `nodes` do not lie in rows."""
    tolerance = rounding(nodes[:, axis])
    places, row = levels(nodes[:, axis], tolerance)
    if len(places) < 3:
        return [None, None]
    sizes = np.bincount(row)
    found: list[OuterRows | None] = []
    for inward in ([0, 1, 2], [-1, -2, -3]):
        outermost, second, _ = sizes[inward]
        in_rows = second >= max(2, outermost / 2)
        found.append(OuterRows(axis, places[inward], tolerance) if in_rows else None)
    return found


def grid_nodes(fields: xr.Dataset) -> np.ndarray:
    """(node, 2) the nodes of the source, at the first time if they move."""
    if not mesh_moves(fields):
        return all_nodes(fields)
    points = positions(fields)
    return points[np.isfinite(points).all(axis=1)]


def _velocities(fields: xr.Dataset, rows: OuterRows) -> dict[str, np.ndarray]:
    """For each component, its (3 rows, sample) values at the same places along the rows, at all times."""
    points = positions(fields)
    across, along = points[:, rows.axis], points[:, [1 - rows.axis]]
    members = [np.flatnonzero(np.abs(across - place) <= rows.tolerance) for place in rows.places]
    if not all(len(row) for row in members):
        return {}
    beside = [row[nearest(along[row], along[members[0]])[1]] for row in members]
    found = {}
    for name in "uv":
        if name in fields:
            values = np.array([fields[name].values[:, row].ravel() for row in beside], float)
            values = values[:, np.isfinite(values).all(axis=0)]
            if values.shape[1] > 1:
                found[name] = values
    return found


def _outermost_share(values: np.ndarray) -> tuple[float, float]:
    """The outermost of (3 rows, sample) values over the second, and twice the standard error of that.

    Both are multiplied by the third row, whose noise is not theirs, so that noise does not bias the ratio.
    """
    outermost, second, third = values
    if second @ third <= 0:
        return np.nan, np.nan
    share = outermost @ third / (second @ third)
    error = np.linalg.norm((outermost - share * second) * third) / (second @ third)
    return float(share), float(2 * error)


def _shown_by_velocity(fields: xr.Dataset, rows: OuterRows) -> str | None:
    """Off a wall the velocity grows as the distance, or its part across the wall as the square."""
    velocities = _velocities(fields, rows)
    sizes = {name: np.abs(values[1:]).mean() for name, values in velocities.items()}
    linear = rows.half_cell / (rows.half_cell + rows.step)
    quadratic = linear**2
    shown = set()
    for name, values in velocities.items():
        if sizes[name] <= NEGLIGIBLE * max(sizes.values()):
            continue
        share, error = _outermost_share(values)
        crosses_side = name == "uv"[rows.axis]
        least_at_centres = LEAST * (quadratic if crosses_side else linear)
        if abs(share) < quadratic / 2 + error and abs(share) + error < least_at_centres:
            shown.add(VERTICES)
        elif error < share and LEAST * quadratic < share < MOST * linear:
            shown.add(CENTRES)
    if CENTRES in shown:  # the other component may grow more slowly still
        return CENTRES
    return VERTICES if shown else None


def _areas_reach_out(fields: xr.Dataset, nodes: np.ndarray, ends: list[list[OuterRows | None]]) -> bool:
    """Whether the file gives its nodes more area than lies between them, as the cells round them have."""
    if "area" not in fields.coords:
        return False
    extent = np.ptp(nodes, axis=0)
    margins = np.array([sum(rows.half_cell for rows in pair if rows) for pair in ends])
    return bool(margins.all() and np.nansum(at_time(fields["area"], 0)) > np.prod(extent + margins / 2))


def _shown_kinds(fields: xr.Dataset) -> list[str | None]:
    """Along x and along y, VERTICES or CENTRES if the velocity or the areas show it, and otherwise None."""
    nodes = grid_nodes(fields)
    ends = [outer_rows(nodes, axis) for axis in range(2)]
    if _areas_reach_out(fields, nodes, ends):
        return [CENTRES, CENTRES]
    if mesh_moves(fields):
        return [None, None]
    if is_axisymmetric(fields):
        ends[0][0] = None  # u is 0 on the axis, wherever the outer side is
    kinds: list[str | None] = []
    for pair in ends:
        shown = [_shown_by_velocity(fields, rows) for rows in pair if rows]
        kinds.append(next((kind for kind in (VERTICES, CENTRES) if kind in shown), None))
    along_x, along_y = kinds
    return [along_x or along_y, along_y or along_x]


def _assumed_kind(fields: xr.Dataset) -> str:
    """Grids mostly have an even number of cells, so nodes that are odd in number both ways are vertices."""
    nodes = grid_nodes(fields)
    if not all(rows for axis in range(2) for rows in outer_rows(nodes, axis)):
        return VERTICES  # an unstructured mesh
    columns, rows = (levels(coordinates)[0] for coordinates in nodes.T)
    odd_across = len(columns) % 2 == 1
    if is_axisymmetric(fields) and columns[0] < columns[1] - columns[0]:
        odd_across = abs(columns[0]) <= rounding(columns)  # counted with their mirror images
    return VERTICES if odd_across and len(rows) % 2 == 1 else CENTRES


def node_kinds(fields: xr.Dataset) -> tuple[list[str], bool]:
    """Along x and along y, VERTICES or CENTRES; and whether that is only assumed."""
    if "nodes_are" in fields.attrs:
        words = fields.attrs["nodes_are"].split()
        return words[:2], "assumed" in words
    along_x, along_y = _shown_kinds(fields)
    if along_x and along_y:
        return [along_x, along_y], False
    return [_assumed_kind(fields)] * 2, True


def node_kind_attrs(fields: xr.Dataset) -> dict[str, str]:
    """The attribute that keeps `node_kinds`, for fields that are about to lose nodes or their velocity."""
    kinds, assumed = node_kinds(fields)
    return {"nodes_are": " ".join([*kinds, "assumed"] if assumed else kinds)}
