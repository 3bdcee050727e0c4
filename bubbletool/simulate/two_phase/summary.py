"""The figures by which a simulated flow is checked."""

import json

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bubbletool.flow.mesh import volume_weights


def bubble_areas(fields: xr.Dataset, index: int) -> np.ndarray:
    """(bubble,) areas, or volumes about an axis, of the regions where phi > 0.5 at the time of that index."""
    settings = json.loads(fields.attrs["simulation"])
    labels, count = ndimage.label(fields["phi"].values[index].reshape(settings["resolution"], -1) > 0.5)
    cut = (labels[:, 0] > 0) & (labels[:, -1] > 0) & (settings["ends"] == "periodic")
    joins = coo_array((np.ones(cut.sum()), (labels[cut, 0], labels[cut, -1])), shape=(count + 1, count + 1))
    _, bubble = connected_components(joins, directed=False)
    return np.bincount(bubble[labels].ravel(), volume_weights(fields))[1:]


def gas_mean(fields: xr.Dataset, name: str) -> np.ndarray:
    """(time,) mean of a variable over the gas: for y the centre of mass, and for v the rise speed."""
    phi, volumes = fields["phi"].values, volume_weights(fields)
    values = np.broadcast_to(fields[name].values, phi.shape)
    with np.errstate(invalid="ignore"):
        return np.einsum("tn,tn,n->t", phi, values, volumes) / np.einsum("tn,n->t", phi, volumes)
