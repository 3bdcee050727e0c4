"""The walls of a flow, from its patches and from the sides that the user names."""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import domain_of, mesh_moves
from bubbletool.flow.domain.solids import all_nodes

#: For each side, the axis across it and the direction out of the fluid.
OUTWARD = {"left": (0, -1), "right": (0, 1), "bottom": (1, -1), "top": (1, 1)}
#: Edges along a named side.
SIDE_EDGES = 64
#: Beside a wall the velocity grows in proportion to the distance. So the outermost line of a grid has a
#: third of the next line's if it holds cell centres, and none if it lies on the wall. This is between.
ON_WALL = 1 / 6
#: Coordinates that differ by less than this share of the domain are on one line.
SAME_LINE = 1e-5


@dataclasses.dataclass(frozen=True)
class Walls:
    """Along each edge the velocity is zero in one direction. An edge without slip is listed twice."""

    edges: np.ndarray  #: (edge, 2 ends, x and y)
    directions: np.ndarray  #: (edge, 2) unit vectors


def _position(fields: xr.Dataset, nodes: np.ndarray, side: str, kind: str) -> float:
    """A side's coordinate: on the outermost nodes, or half a cell beyond a grid of cell centres."""
    axis, sign = OUTWARD[side]
    depth, tolerance = (sign * nodes[:, axis]).max() - sign * nodes[:, axis], SAME_LINE * np.ptp(nodes)
    outermost, cell = nodes[depth.argmin(), axis], depth[depth > tolerance].min()
    if mesh_moves(fields) or (depth <= tolerance).sum() < 3:
        return outermost

    def size(line: float) -> float:
        on_line = np.abs(np.abs(fields["xy"[axis]].values - outermost) - line) <= tolerance
        speeds = np.stack(
            [fields[name].values[:, on_line] for name in ("uv" if kind == "wall" else "uv"[axis])]
        )
        # Noise drops out of the product of two times.
        squares = speeds[:, 1:] * speeds[:, :-1] if speeds.shape[1] > 1 else speeds**2
        return np.sqrt(max(np.nansum(squares), 0) / max(np.isfinite(squares).sum(), 1))

    on_wall = size(0) < ON_WALL * size(cell) or size(0) == 0
    return outermost + (0 if on_wall else sign * cell / 2)


def find_walls(fields: xr.Dataset, sides: dict[str, str]) -> Walls | None:
    """`sides` gives the kinds of sides of the data's box. They replace what patches say there."""
    if not {"u", "v"} <= set(fields):
        return None
    nodes = all_nodes(fields)
    box = np.array([nodes.min(axis=0), nodes.max(axis=0)])
    parts: list[tuple[str, np.ndarray]] = [(p.kind, p.edges) for p in domain_of(fields).patches.values()]
    parts = [] if mesh_moves(fields) else parts
    for side in sides:
        axis, sign = OUTWARD[side]
        limit = sign * box[int(sign > 0), axis] - SAME_LINE * np.ptp(nodes)
        parts = [(kind, edges[(sign * edges[:, :, axis] < limit).any(axis=1)]) for kind, edges in parts]
    for side, kind in sides.items():
        corners = np.linspace(box[0], box[1], SIDE_EDGES + 1)
        corners[:, OUTWARD[side][0]] = _position(fields, nodes, side, kind)
        parts.append((kind, np.stack([corners[:-1], corners[1:]], axis=1)))
    found = []
    for kind, edges in parts:
        edges = edges[(edges[:, 0] != edges[:, 1]).any(axis=1)]
        along = (edges[:, 1] - edges[:, 0]) / np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1, keepdims=True)
        across = along[:, ::-1] * [1, -1]
        found += [
            (edges, own) for own in {"wall": [across, along], "slip": [across]}.get(kind, []) if len(own)
        ]
    return Walls(*map(np.concatenate, zip(*found, strict=True))) if found else None
