"""Where and when each field was observed, which is where a model of it can be trusted."""

import functools

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from bubbletool.flow.dataset import FIELDS, mesh_moves, positions
from bubbletool.flow.domain.observed import ObservedRegion, bracket
from bubbletool.flow.domain.solids import Solids, all_nodes

#: Fewer scattered points than this at a time leave gaps by chance, so the times round it are pooled.
POOLED = 500
#: A missing node is in a mask, not a gap, if this many nearest nodes are missing with it: 3 by 3 of a grid.
MASK_NODES = 9
#: The neighbours that measure how far apart a field's points are, and the most points that they come from.
NEIGHBOURS, MOST_SPACED = 16, 200_000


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
        self._region = functools.lru_cache(8)(self._make_region)
        self._holes = functools.lru_cache(8)(self._make_holes)
        self._filled = functools.cache(self._fill)
        self._spacers = functools.cache(self._make_spacer)

    @functools.cached_property
    def solids(self) -> Solids:
        return Solids.of(self.support)

    @functools.cached_property
    def _mesh(self) -> tuple[KDTree, np.ndarray]:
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
        return seen, np.asarray(seen.any(axis=0)) if fullest[self._mesh[1][fullest]].mean() > 0.5 else None

    def _make_region(self, points: bytes, reach: bytes) -> ObservedRegion:
        return ObservedRegion(np.frombuffer(points).reshape(-1, 2), np.frombuffer(reach))

    def _make_holes(self, points: bytes) -> Solids:
        return Solids.between(np.frombuffer(points).reshape(-1, 2))

    def _test(self, name: str, index: int, places: np.ndarray, memory: dict) -> tuple[np.ndarray, np.ndarray]:
        """Which places are near the field's points at that time, and which are in a mask or a hole."""
        seen, ever = self._filled(name)
        masked = np.zeros(len(places), bool)
        if ever is None:
            known = np.flatnonzero(self.has[name])
            count = -(-POOLED * len(known) // seen.sum())
            first = min(np.searchsorted(known, index) // count * count, max(len(known) - count, 0))
            rows, nodes = np.nonzero(seen[pooled := known[first : first + count]])
            points, kept = np.unique(self._points(pooled[rows], nodes)[:, :2], axis=0, return_index=True)
            nodes = nodes[kept]
            masked = self._holes(points.tobytes()).contain(places) if mesh_moves(self.support) else masked
        else:
            nodes, (tree, near) = np.flatnonzero(ever), self._mesh
            points, missing = tree.data[nodes], ~seen[index]
            if (deep := missing[near].all(axis=1)).any():
                if "nearest" not in memory:
                    memory["nearest"] = tree.query(np.nan_to_num(places))[1]
                for _ in range(2):
                    deep = missing & deep[near].any(axis=1)
                masked = deep[memory["nearest"]]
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
            memory = {} if mesh_moves(like) or len(memory) > 8 else memory
            for name, mask in masks.items():
                if indices := bracket(self.times, self.has[name], time):
                    near, masked = np.any(
                        [self._test(name, index, places, memory) for index in indices], axis=0
                    )
                    mask[row] = near & ~masked
        return masks

    def _make_spacer(self, name: str) -> tuple[KDTree, float]:
        """Some of the field's points from all times, and the factor from their spacing to one time's."""
        rows, nodes = np.nonzero(self.observed[name])
        each = len(rows) / self.has[name].sum()
        count = int(min(max(4 * each, NEIGHBOURS), len(rows), MOST_SPACED))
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
        return (tree if held is None else KDTree(tree.data[~held])).query(places)[0]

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
    return np.clip(high - np.abs(high - low - np.abs(values - low)), low, high)
