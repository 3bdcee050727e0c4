"""Folding a picture of both sides of an axis into one half, where x is the radius."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, make_fields, mesh_moves, units_of

#: Mirror images nearer than this share of the data's size are one node. Single precision is good to 1e-7.
SAME_PLACE = 1e-6


def fold(fields: xr.Dataset, axis: float) -> xr.Dataset:
    """`fields` with x as the distance from the line x = `axis`, and u as the velocity away from it.

    Fixed nodes that are each other's mirror images become one, with the mean of what was observed. Data
    that lay on one side keeps its nodes, areas and cells; otherwise the areas and cells are dropped.
    """
    offset = fields["x"] - axis
    size = sum(float(fields[name].max() - fields[name].min()) for name in "xy")
    if float(abs(offset).min()) > size:
        raise InputError(
            f"--axis is {axis:g}, far from the data, whose x runs from {float(fields['x'].min()):g} to "
            f"{float(fields['x'].max()):g}. Give it in the file's unit."
        )
    left = offset < -SAME_PLACE * size
    folded = fields.drop_vars(set(fields.data_vars) - set(FIELDS))
    folded = folded.assign_coords(x=(offset.dims, np.abs(offset.values), fields["x"].attrs))
    if "u" in fields:
        folded["u"] = folded["u"].copy(data=np.where(left.values, -fields["u"].values, fields["u"].values))
    if left.any() and (offset > SAME_PLACE * size).any():
        folded = folded.drop_vars(["area", "cells"], errors="ignore")
        if not mesh_moves(fields):
            folded = _merge_mirror_images(folded, SAME_PLACE * size)
    return folded.assign_attrs(axisymmetric=1)


def _ranks(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Each value's place among the distinct ones."""
    ordered = np.unique(values)
    return np.searchsorted(ordered[np.diff(ordered, prepend=-np.inf) > tolerance], values, side="right")


def _merge_mirror_images(fields: xr.Dataset, tolerance: float) -> xr.Dataset:
    x, y = fields["x"].values, fields["y"].values
    places = _ranks(y, tolerance) * (len(x) + 1) + _ranks(x, tolerance)
    _, first, merged = np.unique(places, return_index=True, return_inverse=True)
    total = csr_array((np.ones(len(x), np.float32), (np.arange(len(x)), merged)))
    with np.errstate(invalid="ignore"):
        means = {
            str(name): (np.nan_to_num(item.values) @ total) / (np.isfinite(item.values) @ total)
            for name, item in fields.data_vars.items()
        }
    result = make_fields(x[first], y[first], fields["time"].values, means, units=units_of(fields))
    return result.assign_attrs(fields.attrs)
