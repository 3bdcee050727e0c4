"""Putting predicted fields on the nodes and times of their reference."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array
from scipy.spatial import ConvexHull

from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, is_axisymmetric, mesh_moves, positions
from bubbletool.flow.domain.observed import match_nodes, match_times
from bubbletool.flow.interpolation import linear_weights
from bubbletool.flow.mesh import triangle_areas, triangles

#: Fewer shared nodes than this share of the smaller mesh are a coincidence, not an overlap.
LEAST_OVERLAP = 0.1


def _span(values: np.ndarray) -> str:
    return f"{np.nanmin(values):g} to {np.nanmax(values):g}"


def _is_convex(fields: xr.Dataset, index: int) -> bool:
    points = positions(fields, index)
    hull = ConvexHull(points[np.isfinite(points).all(axis=1)])
    return bool(triangle_areas(points, triangles(fields, index)).sum() > (1 - 1e-9) * hull.volume)


def _in_holes(
    fields: xr.Dataset, index: int, wanted: np.ndarray, weights: np.ndarray, corners: np.ndarray
) -> np.ndarray:
    """(point,) whether each lies between its three `corners` (point, 3, 2), yet in a hole of the mesh."""
    from bubbletool.flow.triangulation import triangulation

    inside = weights.min(axis=1) >= -1e-9
    if not inside.any() or _is_convex(fields, index) or (mesh := triangulation(fields, index)) is None:
        return np.zeros(len(wanted), bool)
    # A point on the outer edge of the mesh is moved off it, where rounding would decide.
    nudged = wanted[inside] + 1e-4 * (corners[inside].mean(axis=1) - wanted[inside])
    inside[inside] = np.less(mesh.get_trifinder()(*nudged.T), 0)
    return inside


def _transfer(fields: xr.Dataset, index: int, wanted: np.ndarray, interpolate: bool) -> csr_array:
    """A matrix from values at the nodes of one time to values at `wanted`; it gives NaN where it has none."""
    points = positions(fields, index)
    match = match_nodes(points, wanted)
    weights, columns = np.zeros((len(wanted), 3)), np.maximum(match, 0)[:, None].repeat(3, axis=1)
    weights[:, 0] = np.where(match >= 0, 1, np.nan)
    between = (match < 0) & np.isfinite(wanted).all(axis=1)
    if interpolate and between.any():
        present = np.flatnonzero(np.isfinite(points).all(axis=1))
        linear = linear_weights(points[present], wanted[between])
        shares, corners = linear.data.reshape(-1, 3), present[linear.indices].reshape(-1, 3)
        shares[_in_holes(fields, index, wanted[between], shares, points[corners])] = np.nan
        weights[between], columns[between] = shares, corners
    return csr_array(
        (weights.ravel(), columns.ravel(), np.arange(len(wanted) + 1) * 3), (len(wanted), len(points))
    )


def align(
    prediction: xr.Dataset, reference: xr.Dataset, interpolate: bool = False
) -> tuple[xr.Dataset, xr.Dataset]:
    """The prediction on the reference's nodes at their common times, and the reference at those times.

    A node that the prediction lacks is NaN, unless `interpolate` fills it linearly from those round it,
    which it never does across a hole. The reference is axisymmetric if either is.
    """
    names = [name for name in field_names(reference) if name in prediction]
    if not names:
        raise InputError(
            f"they share no field ({', '.join(field_names(prediction))} against "
            f"{', '.join(field_names(reference))}). Map the names with --field."
        )
    source = match_times(prediction["time"].values, reference["time"].values)
    if (
        all(len(f["time"]) == 1 for f in (prediction, reference))
        and "timeless" in prediction.attrs | reference.attrs
    ):
        source[:] = 0
    if not (source >= 0).any():
        raise InputError(
            f"they share no time ({_span(prediction['time'].values)} against "
            f"{_span(reference['time'].values)}). Predict with --like the reference."
        )
    # Selecting the shared fields by name would drop the cells, and with them the holes.
    reference = reference.drop_vars(set(reference) - set(names)).isel(time=source >= 0)
    if is_axisymmetric(prediction) and not is_axisymmetric(reference):
        reference = reference.assign_attrs(axisymmetric=1)
    values = {name: np.empty(reference[name].shape) for name in names}
    found = possible = 0
    for row, index in enumerate(source[source >= 0]):
        if row == 0 or mesh_moves(prediction) or mesh_moves(reference):
            points, wanted = positions(prediction, index), positions(reference, row)
            transfer = _transfer(prediction, index, wanted, interpolate)
            found += np.isfinite(transfer.sum(axis=1)).sum()
            possible += min(np.isfinite(points[:, 0]).sum(), np.isfinite(wanted[:, 0]).sum())
        for name in names:
            values[name][row] = transfer @ prediction[name].values[index]
    if not found or (not interpolate and found < LEAST_OVERLAP * possible):
        raise InputError(
            f"only {found} of their nodes coincide (x is {_span(prediction['x'].values)} against "
            f"{_span(reference['x'].values)}). Predict with --like the reference, or add --interpolate."
        )
    return reference.copy(data=values), reference
