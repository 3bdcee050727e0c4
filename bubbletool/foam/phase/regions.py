"""The connected regions of gas on a mesh, and the closed lines phi = 0.5 round them."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from bubbletool.foam.phase.phase_mesh import PhaseMesh
from bubbletool.geometry.meshes import triangle_edges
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
    kept = gassy[start] & gassy[end]
    start, end = start[kept], end[kept]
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


def _steps(mesh: PhaseMesh, gas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each step of the outlines starts and ends, with the gas on its left (marching triangles).

    A place lies on the edge from a point in the gas to one outside it, and is numbered `inner * points +
    outer`. On the boundary it may be a point in the gas itself, which is then both.
    """

    def place(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
        return inner.astype(np.int64) * len(gas) + outer

    in_gas = gas[mesh.corners]
    crossed = (in_gas[:, 0] != in_gas[:, 1]) | (in_gas[:, 0] != in_gas[:, 2])
    tail, head = triangle_edges(mesh.corners[crossed]).T
    leaving = place(tail, head)[gas[tail] & ~gas[head]]
    entering = place(head, tail)[gas[head] & ~gas[tail]]

    wetted = mesh.boundary[:, gas[mesh.boundary].any(axis=0)]
    first, second = wetted[0], wetted[1]
    along_from = place(np.where(gas[first], first, second), first)
    along_to = place(np.where(gas[second], second, first), second)
    return np.append(leaving, along_from), np.append(entering, along_to)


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
    plane = mesh.plane
    places = mesh.points[inner] + share[:, None] * plane.shortest(mesh.points[outer] - mesh.points[inner])
    moves = plane.shortest(places[following] - places)
    polygons, owners = [], []
    for loop in _loops(following.tolist()):
        path = places[loop[0]] + np.cumsum(np.vstack([[0, 0], moves[loop]]), axis=0)
        runs_round = (np.abs(path[-1] - path[0]) > plane.period / 2)[plane.repeats].any()
        if not runs_round:
            polygons.append(path[:-1])
            owners.append(inner[loop[0]])
    traced = Outlines.of(polygons)
    if not polygons:
        return traced, np.empty(0, int)
    counts = np.maximum(traced.counts, FEWEST_POINTS)
    return Outlines(traced.resampled(counts), counts), np.array(owners, int)
