"""The connected regions of gas on a mesh, and the closed lines phi = 0.5 round them."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from bubbletool.foam.phase.mesh import PhaseMesh
from bubbletool.geometry.outlines import Outlines

LEVEL = 0.5
#: Gas this many nodes beyond the interface still belongs to its bubble: a solver smears it over two or three.
FRINGE = 4
TRACE = 1e-4  #: a lower phi is no gas
FEWEST_POINTS = 64  #: a regular polygon of so many has a roundness of 0.9996


def gas_regions(mesh: PhaseMesh, phi: np.ndarray) -> np.ndarray:
    """(point,) a number for each region where phi > 0.5, with the fringe of gas round it; -1 elsewhere."""
    start, end = mesh.edges
    gassy, gas = phi > TRACE, phi > LEVEL
    start, end = start[kept := gassy[start] & gassy[end]], end[kept]
    inner = gas[start] & gas[end]
    graph = coo_array((np.ones(inner.sum(), bool), (start[inner], end[inner])), (len(phi), len(phi)))
    region = np.full(len(phi), -1)
    region[gas] = np.unique(csgraph.connected_components(graph, False)[1][gas], return_inverse=True)[1]
    start, end = np.append(start[~inner], end[~inner]), np.append(end[~inner], start[~inner])
    order = np.argsort(phi[start])  # between two bubbles, the richer neighbour is assigned last
    start, end = start[order], end[order]
    for _ in range(FRINGE):
        spreads = (region[start] >= 0) & (region[end] < 0)
        region[end[spreads]] = region[start[spreads]]
    return region


def _steps(mesh: PhaseMesh, gas: np.ndarray) -> np.ndarray:
    """(2, step) the places between which the outlines run, with the gas on their left (marching triangles).

    A place is `inner * points + outer`, on the edge between those points. Along the boundary they are one.
    """
    count, inside = len(gas), gas[mesh.corners]
    crossed = (inside[:, 0] != inside[:, 1]) | (inside[:, 0] != inside[:, 2])
    here = mesh.corners[crossed].astype(np.int64)
    there = np.roll(here, -1, axis=1)
    across = [(a * count + b)[gas[a] & ~gas[b]] for a, b in ((here, there), (there, here))]
    first, second = (ends.astype(np.int64) for ends in mesh.boundary)
    wet = gas[first] | gas[second]
    along = [(np.where(gas[a], a, b) * count + a)[wet] for a, b in ((first, second), (second, first))]
    return np.concatenate([across, along], axis=1)


def _loops(following: list[int]) -> list[list[int]]:
    loops, seen = [], bytearray(len(following))
    for step in range(len(following)):
        loop = []
        while not seen[step]:
            seen[step] = True
            loop.append(step)
            step = following[step]
        if loop:
            loops.append(loop)
    return loops


def trace(mesh: PhaseMesh, phi: np.ndarray) -> tuple[Outlines, np.ndarray]:
    """Evenly spaced outlines, anticlockwise round gas and clockwise round a drop, and a gas point of each.

    An outline is in one piece across periodic ends. A line that runs right round a period is left out.
    """
    starts, ends = _steps(mesh, phi > LEVEL)
    following = np.empty(len(starts), int)
    following[np.argsort(ends)] = np.argsort(starts)
    inner, outer = np.divmod(starts, len(phi))
    share = (phi[inner] - LEVEL) / np.where(inner == outer, np.inf, phi[inner] - phi[outer])
    places = mesh.points[inner] + share[:, None] * mesh.shortest(mesh.points[outer] - mesh.points[inner])
    moves = mesh.shortest(places[following] - places)
    polygons, owners = [], []
    for loop in _loops(following.tolist()):
        path = places[loop[0]] + np.cumsum(np.vstack([[0, 0], moves[loop]]), axis=0)
        if (np.abs(path[-1] - path[0]) > mesh.period / 2)[mesh.period > 0].any():
            continue
        distance = np.append(0, np.cumsum(np.hypot(*moves[loop].T)))
        even = np.linspace(0, distance[-1], max(len(loop), FEWEST_POINTS), endpoint=False)
        polygons.append(np.column_stack([np.interp(even, distance, axis) for axis in path.T]))
        owners.append(inner[loop[0]])
    return Outlines.of(polygons), np.array(owners, int)
