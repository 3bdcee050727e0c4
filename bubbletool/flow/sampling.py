"""Ways to choose nodes. Each returns their numbers in rising order."""

from collections.abc import Iterable

import numpy as np

from bubbletool.geometry.meshes import nearest

#: How many times closer together than elsewhere the interface method may put nodes.
MOST_CROWDING = 4.0
LEAST_BLOCK = 256  #: nodes
NEIGHBOURS = 6  #: among which phi's change round a node is taken


def _blocks(points: np.ndarray) -> np.ndarray:
    """(block, node) numbers of compact groups of one size; the last is filled up with repeats."""
    size = max(LEAST_BLOCK, int(len(points) ** 0.5))
    strip = size * max(1, round((len(points) / size) ** 0.5))
    order = np.argsort(points[:, 0], kind="stable")
    for start in range(0, len(order), strip):
        members = order[start : start + strip]
        members[:] = members[np.argsort(points[members, 1], kind="stable")]
    return np.pad(order, (0, -len(order) % size), mode="edge").reshape(-1, size)


def farthest_points(points: np.ndarray, count: int, density: np.ndarray | None = None) -> np.ndarray:
    """`count` of the distinct (node, 2) `points`, each the farthest from those before it (Gonzalez 1985).

    They cover the domain evenly, or in proportion to `density`. A pick updates only the blocks of nodes that
    it can come closer to.
    """
    blocks = _blocks(points)
    x, y = points[blocks, 0], points[blocks, 1]
    weight = np.ones(blocks.shape) if density is None else density[blocks]
    left, right, bottom, top, lightest = x.min(1), x.max(1), y.min(1), y.max(1), weight.min(1)
    gap = np.full(blocks.shape, np.inf)  # weighted square of the distance to the nearest pick
    widest = gap.max(axis=1)
    block, place = np.unravel_index((x + y).argmin(), blocks.shape)
    picks = np.empty(count, int)
    for index in range(count):
        picks[index], at_x, at_y = blocks[block, place], x[block, place], y[block, place]
        to_block = (np.minimum(np.maximum(at_x, left), right) - at_x) ** 2
        to_block += (np.minimum(np.maximum(at_y, bottom), top) - at_y) ** 2
        near = np.flatnonzero(to_block * lightest < widest)
        closer = np.minimum(gap[near], weight[near] * ((x[near] - at_x) ** 2 + (y[near] - at_y) ** 2))
        gap[near] = closer
        widest[near] = closer.max(axis=1)
        block = widest.argmax()
        place = gap[block].argmax()
    return np.unique(picks)


def interface_density(points: np.ndarray, area: np.ndarray, phases: Iterable[np.ndarray]) -> np.ndarray:
    """(node,) densities that put many of the nodes where phi changes, in any of the (node,) `phases`."""
    around = nearest(points, points, NEIGHBOURS + 1)[1].T
    change = np.zeros(len(points))
    for phi in phases:
        low, high = phi.copy(), phi.copy()
        for neighbours in around[1:]:
            value = phi[neighbours]
            np.fmin(low, value, out=low)
            np.fmax(high, value, out=high)
        change += np.nan_to_num(high - low)
    # The root keeps a place that the interface crosses once from losing out to one where it rests.
    change = np.sqrt(change)
    mean = np.average(change, weights=area)
    return np.minimum(1 + change / mean, MOST_CROWDING**2) if mean > 0 else np.ones(len(points))
