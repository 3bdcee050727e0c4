"""Interpolation of fields by radial bases and splines: the baseline for a model."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import RBFInterpolator, make_interp_spline
from scipy.spatial import KDTree
from scipy.special import expit, logit

from bubbletool.flow.dataset import FIELDS, mesh_moves, positions
from bubbletool.flow.domain.observed import bracket

KERNELS = {"cubic": "cubic", "thin-plate": "thin_plate_spline"}
#: One system over all nodes costs their number cubed, so more nodes than this are taken in tiles.
MOST_IN_ONE = 1000
TILE = 200  #: nodes at most, before those round them are added
#: A tile's system has this many of the nearest nodes of each of its places, and this many from anywhere,
#: because after a stride the nearest may all lie on one line.
NEIGHBOURS, FAR_NODES = 50, 100
#: The slack that keeps a logit finite. A fraction from a volume-of-fluid solver does best with about this.
SLACK = 0.1
#: The slacks that the baseline tries; a smooth level set does best with the least.
SLACKS = (SLACK, 1e-2, 1e-4)
#: Where one interval is this many times the next, a cubic spline makes swings of the slightest noise.
UNEVEN = 4.5

Columns = dict[tuple[str, int], np.ndarray]


def softened_logit(fraction: np.ndarray, slack: float = SLACK) -> np.ndarray:
    return logit((fraction.clip(0, 1) + slack) / (1 + 2 * slack))


def softened_fraction(logits: np.ndarray, slack: float = SLACK) -> np.ndarray:
    """The inverse of `softened_logit`, within [0, 1]."""
    return (expit(logits) * (1 + 2 * slack) - slack).clip(0, 1)


def degree_in_time(times: np.ndarray) -> int:
    """Of the spline through values at these times: cubic, or linear where that would ring."""
    uneven = (np.abs(np.diff(np.log(np.diff(times)))) > np.log(UNEVEN)).any()
    return min(1 if uneven else 3, len(times) - 1)


def _tiles(nodes: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of compact groups of nodes, from halving the `members` across their longer side."""
    if len(members) <= TILE:
        yield members
        return
    along = nodes[members, np.ptp(nodes[members], axis=0).argmax()]
    for half in np.array_split(members[np.argsort(along, kind="stable")], 2):
        yield from _tiles(nodes, half)


def _solved(nodes: np.ndarray, data: np.ndarray, places: np.ndarray, kernel: str) -> np.ndarray | None:
    """(place, column) from (node, column) data, by one system; None if that is singular."""
    centre, size = nodes.mean(axis=0), np.ptp(nodes, axis=0).max()
    try:
        fit = RBFInterpolator((nodes - centre) / size, data, kernel=KERNELS[kernel])
    except np.linalg.LinAlgError:
        return None
    return fit((places - centre) / size)


def _interpolated(nodes: np.ndarray, data: np.ndarray, places: np.ndarray, kernel: str) -> np.ndarray | None:
    """As `_solved`, in time that grows as the nodes and places do. Far nodes hardly affect a place."""
    if len(nodes) <= MOST_IN_ONE:
        return _solved(nodes, data, places, kernel)
    tree = KDTree(nodes)
    tile_of_node = np.empty(len(nodes), int)
    for number, members in enumerate(_tiles(nodes, np.arange(len(nodes)))):
        tile_of_node[members] = number
    far = np.random.default_rng(0).choice(len(nodes), FAR_NODES, replace=False)
    closest = tree.query(places)[1]
    found = np.empty((len(places), data.shape[1]))
    for own in pd.Series(closest).groupby(tile_of_node[closest]).indices.values():
        # Places that share their nearest node have much the same neighbours.
        one_each = own[np.unique(closest[own], return_index=True)[1]]
        used = np.union1d(tree.query(places[one_each], NEIGHBOURS)[1], far)
        values = _solved(nodes[used], data[used], places[own], kernel)
        if values is None:
            return None
        found[own] = values
    return found


def _in_space(source: xr.Dataset, indices: np.ndarray, places: np.ndarray, kernel: str) -> Columns:
    """Each field of `source` at the places, for each time index. Columns on the same nodes share a solve."""
    tables = {str(name): field.values for name, field in source.items()}
    groups = defaultdict(list)
    for name, table in tables.items():
        for index in indices:
            mesh = index if mesh_moves(source) else 0
            groups[mesh, np.isfinite(table[index]).tobytes()].append((name, index))
    columns: Columns = {}
    for (mesh, mask), members in groups.items():
        seen = np.frombuffer(mask, bool)
        if seen.sum() < 3:
            continue
        data = np.column_stack([tables[name][index, seen] for name, index in members]).astype(float)
        found = _interpolated(positions(source, mesh)[seen], data, places, kernel)
        if found is not None:
            columns.update(zip(members, found.T, strict=True))
    return columns


def _in_time(columns: Columns, times: np.ndarray, wanted: np.ndarray) -> dict[str, np.ndarray]:
    result = {}
    for name in {name for name, _ in columns}:
        known = sorted(index for field, index in columns if field == name)
        series = np.stack([columns[name, index] for index in known])
        values = make_interp_spline(times[known], series, degree_in_time(times[known]))(wanted)
        observed = np.isin(np.arange(len(times)), known)
        values[[not bracket(times, observed, time) for time in wanted]] = np.nan
        result[name] = values
    return result


def _times_round(times: np.ndarray, time: float) -> np.ndarray:
    """The index of that time, or else those of the four nearest, which a cubic needs."""
    if time in times:
        return np.flatnonzero(times == time)
    return np.sort(np.abs(times - time).argsort()[:4])


def _radial_basis(source: xr.Dataset, like: xr.Dataset, kernel: str) -> dict[str, np.ndarray]:
    """The fields of `source` at the nodes and times of `like`, each (time, node).

    A radial basis interpolates in space and a spline in time. Outside a field's times it is NaN.
    """
    times, wanted = source["time"].values, like["time"].values
    result = {name: np.full((len(wanted), like.sizes["node"]), np.nan) for name in map(str, source)}
    if mesh_moves(like):  # each time has its own points, so it takes only the times next to it
        parts = [(np.array([row]), _times_round(times, time)) for row, time in enumerate(wanted)]
    else:
        parts = [(np.arange(len(wanted)), np.arange(len(times)))]
    for rows, indices in parts:
        points = positions(like, rows[0])
        present = np.flatnonzero(np.isfinite(points).all(axis=1))
        columns = _in_space(source, indices, points[present], kernel) if len(present) else {}
        for name, values in _in_time(columns, times, wanted[rows]).items():
            result[name][np.ix_(rows, present)] = values
    return result


def mean_error(values: np.ndarray, reference: np.ndarray) -> float:
    """The mean absolute difference where both are known; NaN if that is nowhere."""
    errors = np.abs(values - reference)
    return float(np.nanmean(errors)) if np.isfinite(errors).any() else np.nan


def best_radial_basis(source: xr.Dataset, reference: xr.Dataset) -> dict[str, tuple[str, np.ndarray]]:
    """For each field, the method that comes nearest to `reference`, and its (time, node) values.

    The methods are the kernels, and for phi also each kernel on its logit, in which an interface is smooth.
    """
    names = [name for name in FIELDS if name in source and name in reference]
    logits = {f"logit {slack}": slack for slack in SLACKS if "phi" in names}
    source = source[names].assign(
        {key: (source["phi"].dims, softened_logit(source["phi"].values, s)) for key, s in logits.items()}
    )
    tried: dict[str, list[tuple[str, np.ndarray]]] = {name: [] for name in names}
    for kernel in KERNELS:
        for key, values in _radial_basis(source, reference, kernel).items():
            if key in logits:
                tried["phi"].append((f"{kernel}, of the logit", softened_fraction(values, logits[key])))
            else:
                tried[key].append((kernel, values.clip(0, 1) if key == "phi" else values))

    def error(name: str, candidate: tuple[str, np.ndarray]) -> float:
        return np.nan_to_num(mean_error(candidate[1], reference[name].values), nan=np.inf)

    return {name: min(candidates, key=partial(error, name)) for name, candidates in tried.items()}
