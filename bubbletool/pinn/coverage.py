"""Where and when each field was observed, which is where a model of it can be trusted."""

import functools
import math

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from bubbletool.flow.dataset import FIELDS, all_nodes, mesh_moves, positions
from bubbletool.flow.domain.observed import ObservedRegion, bracket
from bubbletool.flow.domain.solids import Solids

#: Fewer scattered points than this at a time leave gaps by chance, so the times round it are pooled.
POOLED = 500
#: A missing node is in a mask, not a gap, if this many nearest nodes are missing with it: 3 by 3 of a grid.
MASK_NODES = 9
#: The neighbours that measure how far apart a field's points are, and the most points that they come from.
NEIGHBOURS, MOST_SPACED = 16, 200_000
#: Those points are as many as this many times have, so that a fixed mesh's nodes are nearly all among them.
SPACED_TIMES = 4
#: A mask reaches this many rings of missing nodes beyond its core.
MASK_RINGS = 2
#: How many regions are remembered.
REMEMBERED = 8


class Coverage:
    """`support` has each field true where it was observed, and the `reach` of each node.

    A field named in its attribute `liquid_only` counts as observed where its coordinate `gas` is true too,
    so that it reaches the interface. It is for the caller to cut it there.
    """

    def __init__(self, support: xr.Dataset) -> None:
        self.support, self.times = support, support["time"].values
        self.observed = {name: support[name].values for name in FIELDS if name in support}
        self.has = {name: np.asarray(mask.any(axis=1)) for name, mask in self.observed.items()}
        self.liquid_only = support.attrs.get("liquid_only", [])
        self._region = functools.lru_cache(REMEMBERED)(self._make_region)
        self._holes = functools.lru_cache(REMEMBERED)(self._make_holes)
        self._filled = functools.cache(self._fill)
        self._spacers = functools.cache(self._make_spacer)

    @functools.cached_property
    def solids(self) -> Solids:
        return Solids.of(self.support)

    @functools.cached_property
    def _mesh(self) -> tuple[KDTree, np.ndarray]:
        """The tree of the nodes, and (node, MASK_NODES) the nearest of each, itself included."""
        tree = KDTree(positions(self.support))
        return tree, tree.query(tree.data, min(MASK_NODES, tree.n))[1]

    def _points(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        shape = (len(self.times), self.support.sizes["node"])
        x, y = (np.broadcast_to(self.support[axis].values, shape)[rows, nodes] for axis in "xy")
        return np.column_stack([x, y, self.times[rows]])

    def _fill(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Where the field counts as observed; and if that is most of a fixed mesh, the nodes that have it."""
        seen = self.observed[name]
        if name in self.liquid_only:
            seen = seen | (self.support["gas"].values & self.has[name][:, None])
        if mesh_moves(self.support):
            return seen, None
        fullest = seen[seen.sum(axis=1).argmax()]
        neighbours = self._mesh[1][fullest]
        if fullest[neighbours].mean() > 0.5:
            return seen, np.asarray(seen.any(axis=0))
        return seen, None

    def _make_region(self, points: bytes, reach: bytes) -> ObservedRegion:
        return ObservedRegion(np.frombuffer(points).reshape(-1, 2), np.frombuffer(reach))

    def _make_holes(self, points: bytes) -> Solids:
        return Solids.between(np.frombuffer(points).reshape(-1, 2))

    def _pooled(self, name: str, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct places of a scattered field at the times round that one, and their nodes' numbers."""
        seen, known = self._filled(name)[0], np.flatnonzero(self.has[name])
        count = math.ceil(POOLED * len(known) / seen.sum())
        # Times are pooled in fixed groups, so that a group's region is made once.
        group_start = np.searchsorted(known, index) // count * count
        first = min(group_start, max(len(known) - count, 0))
        pooled = known[first : first + count]
        rows, nodes = np.nonzero(seen[pooled])
        points, kept = np.unique(self._points(pooled[rows], nodes)[:, :2], axis=0, return_index=True)
        return points, nodes[kept]

    def _in_mask(self, missing: np.ndarray, places: np.ndarray, memory: dict) -> np.ndarray:
        """Which places are nearest to a node in a patch of `missing` ones."""
        tree, near = self._mesh
        in_patch = missing[near].all(axis=1)
        if not in_patch.any():
            return np.zeros(len(places), bool)
        for _ in range(MASK_RINGS):
            in_patch = missing & in_patch[near].any(axis=1)
        if "nearest" not in memory:
            memory["nearest"] = tree.query(np.nan_to_num(places))[1]
        return in_patch[memory["nearest"]]

    def _test(self, name: str, index: int, places: np.ndarray, memory: dict) -> tuple[np.ndarray, np.ndarray]:
        """Which places are near the field's points at that time, and which are in a mask or a hole.

        `memory` keeps what has been found for these very places.
        """
        seen, ever = self._filled(name)
        if ever is not None:
            nodes = np.flatnonzero(ever)
            points, masked = self._mesh[0].data[nodes], self._in_mask(~seen[index], places, memory)
        else:
            points, nodes = self._pooled(name, index)
            masked = np.zeros(len(places), bool)
            if mesh_moves(self.support):
                masked = self._holes(points.tobytes()).contain(places)
        key = points.tobytes(), self.support["reach"].values[nodes].tobytes()
        if key not in memory:
            memory[key] = self._region(*key).contains(places) & ~self.solids.contain(places)
        return memory[key], masked

    def masks(self, like: xr.Dataset) -> dict[str, np.ndarray]:
        """For each field, a (time, node) mask of the points of `like`.

        Between two times, the region is that of either, less the holes of both.
        """
        masks = {name: np.zeros((like.sizes["time"], like.sizes["node"]), bool) for name in self.observed}
        memory: dict = {}
        for row, time in enumerate(like["time"].values):
            places = positions(like, row)
            if mesh_moves(like) or len(memory) > REMEMBERED:
                memory = {}
            for name, mask in masks.items():
                indices = bracket(self.times, self.has[name], time)
                if indices:
                    tests = [self._test(name, index, places, memory) for index in indices]
                    near, masked = np.any(tests, axis=0)
                    mask[row] = near & ~masked
        return masks

    def _make_spacer(self, name: str) -> tuple[KDTree, float]:
        """Some of the field's points from all times, and the factor from their spacing to one time's."""
        rows, nodes = np.nonzero(self.observed[name])
        each = len(rows) / self.has[name].sum()
        count = int(min(max(SPACED_TIMES * each, NEIGHBOURS), len(rows), MOST_SPACED))
        chosen = np.random.default_rng(0).choice(len(rows), count, replace=False)
        factor = np.sqrt(np.pi * count / (min(NEIGHBOURS, count) * each))
        return KDTree(self._points(rows[chosen], nodes[chosen])[:, :2]), factor

    def spacing(self, name: str, places: np.ndarray) -> np.ndarray:
        """(point,) about how far apart the field's points of one time are, near those places."""
        tree, factor = self._spacers(name)
        return factor * tree.query(places, [min(NEIGHBOURS, tree.n)])[0][:, 0]

    def distance(self, places: np.ndarray, held: np.ndarray | None = None) -> np.ndarray:
        """(point,) to the nearest node that is not `held` out; infinite on a moving mesh."""
        if mesh_moves(self.support):
            return np.full(len(places), np.inf)
        tree = self._mesh[0]
        if held is not None:
            tree = KDTree(tree.data[~held])
        return tree.query(places)[0]

    def scattered(self, name: str, count: int, seed: int, shares: np.ndarray) -> np.ndarray:
        """Up to `count` random (point, 3) places and times in the field's region, as dense as its data.

        Each time is one of those `shares` of an interval away from a saved one.
        """
        random, known = np.random.default_rng([seed, 7]), np.flatnonzero(self.has[name])
        rows, nodes = np.nonzero(self.observed[name])
        chosen = np.sort(random.integers(len(rows), size=count))
        rows, points = rows[chosen], self._points(rows[chosen], nodes[chosen])
        points[:, :2] += random.normal(0, 0.5, (count, 2)) * self.spacing(name, points[:, :2])[:, None]
        # What falls beyond the data's box or its times is mirrored back, so that the edges get their share.
        box = all_nodes(self.support)
        points[:, :2] = _mirrored(points[:, :2], box.min(axis=0), box.max(axis=0))
        steps = np.searchsorted(known, rows) + random.choice([-1, 1], count) * random.choice(shares, count)
        points[:, 2] = np.interp(
            _mirrored(steps, 0, len(known) - 1), np.arange(len(known)), self.times[known]
        )
        indices, starts = np.unique(rows, return_index=True)
        parts = np.split(points[:, :2], starts[1:])
        tests = [self._test(name, index, part, {}) for index, part in zip(indices, parts, strict=True)]
        return points[np.concatenate([near & ~masked for near, masked in tests])]


def _mirrored(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    above_low = np.abs(values - low)
    below_high = np.abs(high - low - above_low)
    return np.clip(high - below_high, low, high)
