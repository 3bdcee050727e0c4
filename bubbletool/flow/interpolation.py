"""Interpolation of fields by radial bases and splines: the baseline for a model."""

from collections import defaultdict
from functools import partial

import numpy as np
import xarray as xr
from scipy.interpolate import RBFInterpolator, make_interp_spline
from scipy.special import expit, logit

from bubbletool.flow.dataset import FIELDS, mesh_moves, positions
from bubbletool.flow.domain.observed import bracket
from bubbletool.geometry.lattice import grid_points  # noqa: F401

KERNELS = {"cubic": "cubic", "thin-plate": "thin_plate_spline"}
#: One system over all nodes costs their number cubed. Past this much work, each point uses its neighbours.
GLOBAL_WORK = 5000**3
NEIGHBOURS = 50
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


def _in_space(
    source: xr.Dataset, indices: np.ndarray, points: np.ndarray, kernel: str, local: bool
) -> Columns:
    """Each field of `source` at `points`, for each time index. Columns on the same nodes share a solve."""
    groups = defaultdict(list)
    for name in map(str, source):
        values = source[name].values
        for index in indices:
            groups[np.isfinite(values[index]).tobytes(), index if mesh_moves(source) else 0].append(
                (name, index)
            )
    local = local or sum(int(np.frombuffer(mask, bool).sum()) ** 3 for mask, _ in groups) > GLOBAL_WORK
    columns: Columns = {}
    for (mask, index), members in groups.items():
        seen = np.frombuffer(mask, bool)
        if seen.sum() < 3:
            continue
        nodes = positions(source, index)[seen]
        centre, size = nodes.mean(axis=0), np.ptp(nodes)
        data = np.column_stack([source[name].values[at, seen] for name, at in members]).astype(float)
        # Neighbours that all lie on one line, as after a stride, leave a local system singular.
        for neighbours in (NEIGHBOURS, 8 * NEIGHBOURS) if local else (None,):
            try:
                fit = RBFInterpolator((nodes - centre) / size, data, neighbours, kernel=KERNELS[kernel])
                columns.update(zip(members, fit((points - centre) / size).T, strict=True))
                break
            except np.linalg.LinAlgError:
                continue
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


def _radial_basis(source: xr.Dataset, like: xr.Dataset, kernel: str) -> dict[str, np.ndarray]:
    """The fields of `source` at the nodes and times of `like`, each (time, node).

    A radial basis interpolates in space and a spline in time. Outside a field's times it is NaN.
    """
    times, wanted = source["time"].values, like["time"].values
    result = {name: np.full((len(wanted), like.sizes["node"]), np.nan) for name in map(str, source)}
    every = np.arange(len(times))
    if not mesh_moves(like):
        parts = [(np.arange(len(wanted)), every)]
    else:
        # Each time has its own points, so it takes only the times next to it.
        parts = [
            (np.array([row]), every[times == t] if t in times else np.sort(np.abs(times - t).argsort()[:4]))
            for row, t in enumerate(wanted)
        ]
    for rows, indices in parts:
        points = positions(like, rows[0])
        present = np.flatnonzero(np.isfinite(points).all(axis=1))
        local = len(parts) * source.sizes["node"] ** 3 > GLOBAL_WORK
        columns = _in_space(source, indices, points[present], kernel, local) if len(present) else {}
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
