"""Where and when a field was observed, which is where a model of it can be trusted."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from bubbletool.flow.dataset import mesh_moves, positions
from bubbletool.flow.mesh import delaunay, nearest, side_lengths

#: The margin round a node, in local node spacings. It takes in the nodes that coarsening dropped.
MARGIN = 1.4
NEIGHBOURS = 8
#: A field is not bridged across more than this many times in a row that lack it.
LONGEST_GAP = 4
BATCH = 100_000


class ObservedRegion:
    """The union of discs round the observed nodes, each as wide as the gaps between nodes there.

    `reach` is the least radius of each disc.
    """

    def __init__(self, points: np.ndarray, reach: np.ndarray | float = 0.0) -> None:
        self.tree = KDTree(points)
        corners = delaunay(points) if len(points) > 2 else np.empty((0, 3), int)
        distance, near = (a.reshape(len(points), -1) for a in nearest(points, points, NEIGHBOURS))
        # A node's spacing is the median longest side of its triangles: the few across a hole do not count.
        longest, owner = side_lengths(points, corners).max(axis=1).repeat(3), corners.ravel()
        count = np.bincount(owner, minlength=len(points))
        middle = np.cumsum(count) - count + (count - 1) // 2
        spacing = distance[:, :2].max(axis=1)
        spacing[count > 0] = longest[np.lexsort((longest, owner))][middle[count > 0]]
        self.radius = np.maximum(MARGIN * np.quantile(spacing[near], 0.7, axis=1), reach)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(point,) booleans; False for a point that is NaN."""
        inside = np.zeros(len(points), bool)
        for start in range(0, len(points), BATCH):
            open_ = start + np.flatnonzero(np.isfinite(points[start : start + BATCH]).all(axis=1))
            for count in (1, min(NEIGHBOURS, self.tree.n)):
                distance, node = self.tree.query(points[open_], np.arange(count) + 1)
                inside[open_] = (distance <= self.radius[node]).any(axis=1)
                open_ = open_[~inside[open_]]
        return inside


def reach_of_nodes(fields: xr.Dataset) -> np.ndarray:
    """(node,) a little over the distance to the farthest node that `coarsen` dropped in favour of each."""
    reach = np.zeros(fields.sizes["node"])
    if "dropped_x" in fields.coords and not mesh_moves(fields):
        dropped = np.column_stack([fields["dropped_x"].values, fields["dropped_y"].values])
        distance, owner = nearest(positions(fields), dropped)
        np.maximum.at(reach, owner, 1.05 * distance)
    return reach


def bracket(times: np.ndarray, observed: np.ndarray, time: float) -> tuple[int, ...]:
    """Indices of the observed times at or on each side of `time`; none if it is outside them or in a gap.

    `times` is sorted and `observed` says which of them have the field.
    """
    known = np.flatnonzero(observed)
    same = match_times(times[known], np.array([time]))[0]
    if same >= 0:
        return (int(known[same]),)
    after = np.searchsorted(times[known], time)
    if after in (0, len(known)):
        return ()
    gap = known[after] - known[after - 1] - 1
    # A field that was saved less often than the others has regular gaps, and those are bridged.
    usual = np.median(np.diff(known)) - 1 if len(known) > 2 else 0
    return (int(known[after - 1]), int(known[after])) if gap <= max(LONGEST_GAP, 2 * usual) else ()


def match_times(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted time, the index of the one in sorted `times` that equals it up to rounding, or -1."""
    if not len(times):
        return np.full(len(wanted), -1)
    distance, index = nearest(times[:, None], wanted[:, None])
    step = np.diff(times).min(initial=np.inf)
    tolerance = min(max(1e-5 * np.abs(times).max(), 1e-4 * step if len(times) > 1 else 0), 0.05 * step)
    return np.where(distance <= tolerance, index, -1)


def match_nodes(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted point, the index of the one in `points` that equals it up to rounding, or -1."""
    found = np.full(len(wanted), -1)
    have, ask = (np.flatnonzero(np.isfinite(item).all(axis=1)) for item in (points, wanted))
    if np.array_equal(points, wanted, equal_nan=True):
        found[ask] = ask
    elif len(have) and len(ask):
        distance, index = KDTree(points[have]).query(wanted[ask], [1, 2])
        # Five significant digits move a point this far; it must also be far nearer than the next node.
        rounding = 1e-4 * np.abs(points[have]).max()
        same = (distance[:, 0] <= rounding) & (distance[:, 0] <= 0.1 * distance[:, 1])
        found[ask[same]] = have[index[same, 0]]
    return found
