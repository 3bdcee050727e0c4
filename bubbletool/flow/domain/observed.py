"""Where and when a field was observed, which is where a model of it can be trusted."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.flow.dataset import mesh_moves, positions
from bubbletool.geometry.meshes import delaunay, nearest, side_lengths

#: The margin round a node, in local node spacings. It takes in the nodes that coarsening dropped.
MARGIN = 1.4
NEIGHBOURS = 8
#: A field is not bridged across more than this many times in a row that lack it.
LONGEST_GAP = 4
BATCH = 100_000
#: A node's disc is as wide as this quantile of the spacings round it.
SPACING_QUANTILE = 0.7
BEYOND_DROPPED = 1.05  #: a disc reaches this many times as far as the furthest node that it stands for
#: Five significant digits move a coordinate by up to this share of the greatest, and six a time.
COORDINATE_ROUNDING, TIME_ROUNDING = 1e-4, 1e-5
#: Times are one if they differ by the first share of a step, and two if by the second.
SAME_TIME, OTHER_TIME = 1e-4, 0.05
#: A point is a node only if it is within this share of its distance from the next node.
FAR_NEARER = 0.1


def _spacings(points: np.ndarray) -> np.ndarray:
    """(point,) the median longest side of each one's triangles, so that the few across a hole do not count.

    A point that is in no triangle has the distance to its nearest neighbour.
    """
    spacing = nearest(points, points, 2)[0].reshape(len(points), -1).max(axis=1)
    corners = delaunay(points)
    longest, owner = side_lengths(points, corners).max(axis=1).repeat(3), corners.ravel()
    by_owner_and_length = longest[np.lexsort((longest, owner))]
    count = np.bincount(owner, minlength=len(points))
    middle = np.cumsum(count) - count + (count - 1) // 2
    spacing[count > 0] = by_owner_and_length[middle[count > 0]]
    return spacing


class ObservedRegion:
    """The union of discs round the observed nodes, each as wide as the gaps between nodes there.

    `reach` is the least radius of each disc.
    """

    def __init__(self, points: np.ndarray, reach: np.ndarray | float = 0.0) -> None:
        self.tree = KDTree(points)
        near = nearest(points, points, NEIGHBOURS)[1].reshape(len(points), -1)
        spacing = np.quantile(_spacings(points)[near], SPACING_QUANTILE, axis=1)
        self.radius = np.maximum(MARGIN * spacing, reach)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(point,) booleans; False for a point that is NaN."""
        inside = np.zeros(len(points), bool)
        for start in range(0, len(points), BATCH):
            undecided = start + np.flatnonzero(np.isfinite(points[start : start + BATCH]).all(axis=1))
            # The nearest node settles most points, and is much the quickest to find.
            for count in (1, min(NEIGHBOURS, self.tree.n)):
                distance, node = self.tree.query(points[undecided], np.arange(count) + 1)
                inside[undecided] = (distance <= self.radius[node]).any(axis=1)
                undecided = undecided[~inside[undecided]]
        return inside


def reach_of_nodes(fields: xr.Dataset) -> np.ndarray:
    """(node,) a little over the distance to the farthest node that `coarsen` dropped in favour of each."""
    reach = np.zeros(fields.sizes["node"])
    if "dropped_x" in fields.coords and not mesh_moves(fields):
        dropped = np.column_stack([fields["dropped_x"].values, fields["dropped_y"].values])
        distance, owner = nearest(positions(fields), dropped)
        np.maximum.at(reach, owner, BEYOND_DROPPED * distance)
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
    tolerance = TIME_ROUNDING * np.abs(times).max()
    if len(times) > 1:
        step = np.diff(times).min()
        tolerance = np.clip(tolerance, SAME_TIME * step, OTHER_TIME * step)
    return np.where(distance <= tolerance, index, -1)


def nearest_time(times: np.ndarray, wanted: float, unit: str | None) -> int:
    """The index of the one in sorted `times` that `--time` means, which may be half a step beyond them."""
    slack = np.diff(times).max() / 2 if len(times) > 1 else TIME_ROUNDING * abs(times[0])
    if not times[0] - slack <= wanted <= times[-1] + slack:
        span = f"{times[0]:g} to {times[-1]:g} {unit or ''}".strip()
        raise InputError(f"its times are {span}, not {wanted:g}. Choose a --time there.")
    return int(np.abs(times - wanted).argmin())


def match_nodes(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted point, the index of the one in `points` that equals it up to rounding, or -1."""
    found = np.full(len(wanted), -1)
    have, ask = (np.flatnonzero(np.isfinite(item).all(axis=1)) for item in (points, wanted))
    if np.array_equal(points, wanted, equal_nan=True):
        found[ask] = ask
    elif len(have) and len(ask):
        distance, index = KDTree(points[have]).query(wanted[ask], [1, 2])
        rounding = COORDINATE_ROUNDING * np.abs(points[have]).max()
        same = (distance[:, 0] <= rounding) & (distance[:, 0] <= FAR_NEARER * distance[:, 1])
        found[ask[same]] = have[index[same, 0]]
    return found
