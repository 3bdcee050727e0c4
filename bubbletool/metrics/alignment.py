"""Putting predicted fields on the nodes and times of their reference."""

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, is_axisymmetric, mesh_moves, positions
from bubbletool.flow.domain.observed import match_nodes, match_times
from bubbletool.flow.mesh import triangles
from bubbletool.geometry.locating import Located, locate_or_reach

#: Fewer shared nodes than this share of the smaller mesh are a coincidence, not an overlap.
LEAST_OVERLAP = 0.1


def _span(values: np.ndarray) -> str:
    return f"{np.nanmin(values):g} to {np.nanmax(values):g}"


def _transfer(fields: xr.Dataset, index: int, wanted: np.ndarray, interpolate: bool) -> Located:
    """From the nodes of one time to the `wanted` places."""
    points = positions(fields, index)
    match = match_nodes(points, wanted)
    transfer = Located(np.maximum(match, 0)[:, None].repeat(3, axis=1), np.zeros((len(wanted), 3)))
    transfer.weights[:, 0] = np.where(match >= 0, 1, np.nan)
    between = match < 0
    if interpolate and between.any():
        located = locate_or_reach(points, wanted[between], triangles(fields, index))
        transfer.corners[between], transfer.weights[between] = located.corners, located.weights
    return transfer


def _same_times(prediction: xr.Dataset, reference: xr.Dataset) -> np.ndarray:
    """For each time of the reference, the index of the prediction's, or -1."""
    single = prediction.sizes["time"] == reference.sizes["time"] == 1
    if single and "timeless" in prediction.attrs | reference.attrs:
        return np.zeros(1, int)
    return match_times(prediction["time"].values, reference["time"].values)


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
    source = _same_times(prediction, reference)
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
            found += transfer.found.sum()
            possible += min(np.isfinite(points[:, 0]).sum(), np.isfinite(wanted[:, 0]).sum())
        for name in names:
            values[name][row] = transfer.interpolate(prediction[name].values[index])
    if not found or (not interpolate and found < LEAST_OVERLAP * possible):
        raise InputError(
            f"only {found} of their nodes coincide (x is {_span(prediction['x'].values)} against "
            f"{_span(reference['x'].values)}). Predict with --like the reference, or add --interpolate."
        )
    return reference.copy(data=values), reference
