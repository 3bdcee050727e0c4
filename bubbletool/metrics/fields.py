"""Errors of predicted fields, at points matched by their coordinates and time."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import csr_array, eye_array

from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, mesh_moves, positions, units_of
from bubbletool.flow.domain.observed import match_nodes, match_times
from bubbletool.flow.interpolation import best_radial_basis
from bubbletool.flow.mesh import volume_weights
from bubbletool.geometry.lattice import find_lattice, grid_points, grid_shape
from bubbletool.geometry.locating import locate_or_reach
from bubbletool.metrics.alignment import align
from bubbletool.metrics.ssim import field_ssim_map

#: SSIM of scattered nodes is taken on a grid of about a pixel a node, and at most this many.
MOST_PIXELS = 256 * 256


def _raster(points: np.ndarray, usable: np.ndarray) -> tuple[csr_array, tuple[int, int]] | None:
    """A matrix from node values to an image, and the image's shape. Nodes on a grid are its pixels."""
    numbers = np.flatnonzero(usable)
    points = points[numbers]
    if len(points) < 4 or not np.ptp(points, axis=0).all():
        return None
    pick = eye_array(len(usable), format="csr")[numbers]
    lattice = find_lattice(points)
    if lattice is not None:
        return pick[lattice.numbers.ravel()], (len(lattice.y), len(lattice.x))
    columns, rows = grid_shape(np.ptp(points, axis=0), min(len(points), MOST_PIXELS))
    pixels = grid_points(points.min(axis=0), points.max(axis=0), columns, rows)
    order = np.lexsort(points.T)  # so that ties between triangulations do not depend on the order of rows
    return locate_or_reach(points[order], pixels).matrix(len(points)) @ pick[order], (rows, columns)


def _ssim(predicted: xr.Dataset, reference: xr.Dataset, name: str) -> np.ndarray:
    """(time,)"""
    result, last = np.full(reference.sizes["time"], np.nan), None
    for index, pair in enumerate(zip(predicted[name].values, reference[name].values, strict=True)):
        usable = np.isfinite(pair[0] + pair[1])
        if mesh_moves(reference) or last is None or not np.array_equal(usable, last):
            raster, last = _raster(positions(reference, index), usable), usable
        if raster is None:
            continue
        to_pixels, shape = raster
        image, true_image = ((to_pixels @ values).reshape(shape) for values in pair)
        if np.isfinite(true_image).any():
            result[index] = np.nanmean(field_ssim_map(image, true_image))
    return result


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def _with_total(per_time: np.ndarray) -> np.ndarray:
    return np.append(per_time, per_time.sum())


def _errors(predicted: np.ndarray, reference: np.ndarray) -> dict[str, np.ndarray]:
    """Each measure for each time, and last for all times together."""
    known = np.isfinite(predicted) & np.isfinite(reference)
    error = np.where(known, np.abs(predicted - reference), 0)
    count, squares = _with_total(known.sum(axis=1)), _with_total((error**2).sum(axis=1))
    size = _with_total((np.where(known, reference, 0).astype(float) ** 2).sum(axis=1))
    return {
        "mae": _ratio(_with_total(error.sum(axis=1)), count),
        "rmse": np.sqrt(_ratio(squares, count)),
        "relative_l2": np.sqrt(_ratio(squares, size)),
        "max_error": np.where(count > 0, np.append(error.max(axis=1), error.max()), np.nan),
        "points": count,
    }


def _overlap(predicted: xr.Dataset, reference: xr.Dataset) -> np.ndarray:
    """Intersection over union of the volumes where phi exceeds a half: per time, and last overall."""
    ours, theirs = predicted["phi"].values, reference["phi"].values
    meshes = range(len(ours)) if mesh_moves(reference) else [0]
    area = np.stack([volume_weights(reference, index) for index in meshes]) * np.isfinite(ours + theirs)
    both = np.where((ours > 0.5) & (theirs > 0.5), area, 0)
    either = np.where((ours > 0.5) | (theirs > 0.5), area, 0)
    return _ratio(_with_total(both.sum(axis=1)), _with_total(either.sum(axis=1)))


def _unseen(reference: xr.Dataset, training: xr.Dataset) -> tuple[np.ndarray, str]:
    """(time, node) points of the reference to score, and what they are."""
    same_time = match_times(training["time"].values, reference["time"].values)
    seen = np.zeros((len(same_time), reference.sizes["node"]), bool)
    if not mesh_moves(training) and not mesh_moves(reference):
        nodes = match_nodes(positions(training), positions(reference)) >= 0
        if not nodes.all():
            return ~(seen | nodes), "nodes that training did not see"
    for row in np.flatnonzero(same_time >= 0).tolist():
        seen[row] = match_nodes(positions(training, same_time[row]), positions(reference, row)) >= 0
    if seen.all():
        raise InputError("every point of the reference was trained on. Leave out --trained-on.")
    return ~seen, "points that training did not see"


def score_fields(
    prediction: xr.Dataset,
    reference: xr.Dataset,
    *,
    interpolate: bool = False,
    training: xr.Dataset | None = None,
) -> dict[str, Any]:
    """MAE, RMSE, relative L2, maximum error and SSIM per field, and the bubble's intersection over union.

    With `training`, only the points that it lacks count (SSIM still takes the whole picture), and the
    result holds the error of radial-basis interpolation of `training` at the same points.
    """
    available = {name: int(np.isfinite(reference[name].values).sum()) for name in field_names(reference)}
    predicted, reference = align(prediction, reference, interpolate)
    ssim = {name: _ssim(predicted, reference, name) for name in field_names(reference)}
    scope = "all matched points"
    if training is not None:
        unseen, scope = _unseen(reference, training)
        predicted = predicted.copy(
            data={name: np.where(unseen, predicted[name].values, np.nan) for name in ssim}
        )
    measures = {name: _errors(predicted[name].values, reference[name].values) for name in ssim}
    measures = {name: errors for name, errors in measures.items() if errors["points"][-1]}
    if not measures:
        raise InputError("no point has a value in both. Check their times and regions.")
    for name, errors in measures.items():
        overall = np.nanmean(ssim[name]) if np.isfinite(ssim[name]).any() else np.nan
        errors["ssim"] = np.append(ssim[name], overall)
    overlap = _overlap(predicted, reference) if "phi" in measures else None

    def at(index: int) -> dict[str, Any]:
        keys = ("mae", "rmse", "relative_l2", "max_error", "ssim", "points")
        scores: dict[str, Any] = {
            key: {name: measures[name][key][index].item() for name in measures} for key in keys
        }
        return scores if overlap is None else scores | {"iou": {"phi": overlap[index].item()}}

    result = {
        "kind": "fields",
        **at(-1),
        "scope": scope,
        "reference_points": available,
        "units": units_of(reference),
    }
    if training is not None:
        scored = reference.copy(
            data={name: np.where(np.isfinite(predicted[name]), reference[name], np.nan) for name in ssim}
        )
        best = best_radial_basis(training, scored)
        result["baseline"] = {
            "kernel": {name: kernel for name, (kernel, _) in best.items()},
            "mae": {name: _errors(best[name][1], scored[name].values)["mae"][-1].item() for name in best},
        }
    rows = [(float(time), at(index)) for index, time in enumerate(reference["time"].values)]
    return result | {"per_time": [{"time": time, **row} for time, row in rows if any(row["points"].values())]}
