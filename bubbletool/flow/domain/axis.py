"""Folding a picture of both sides of an axis into one half, where x is the radius."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from bubbletool.errors import InputError
from bubbletool.flow.dataset import (
    FIELDS,
    OPTIONAL,
    Domain,
    Patch,
    all_nodes,
    domain_of,
    make_fields,
    mesh_moves,
    positions,
    units_of,
    with_domain,
)
from bubbletool.flow.domain.rows import node_kind_attrs
from bubbletool.geometry.lattice import levels, rounding

#: The fields whose sign differs between the two sides of an axis.
ODD_FIELDS = ("u", "w", "uv")


def fold(fields: xr.Dataset, axis: float) -> xr.Dataset:
    """`fields` with x as the distance from the line x = `axis`, and u as the velocity away from it.

    Fixed nodes that are each other's mirror images become one, with the mean of what was observed. Data
    that lay on one side keeps its nodes, areas and cells; otherwise the areas and cells are dropped. The
    patches are those of the wider side.
    """
    nodes = all_nodes(fields)
    offsets, tolerance = nodes[:, 0] - axis, rounding(nodes)
    if np.abs(offsets).min() > np.ptp(nodes, axis=0).sum():
        raise InputError(
            f"--axis is {axis:g}, far from the data, whose x runs from {nodes[:, 0].min():g} to "
            f"{nodes[:, 0].max():g}. Give it in the file's unit."
        )
    folded = fields.drop_vars(set(fields.data_vars) - {*FIELDS, *OPTIONAL}).assign_attrs(
        node_kind_attrs(fields)
    )
    for name in ("x", "dropped_x"):
        if name in fields.coords:
            radius = np.abs(fields[name].values - axis)
            folded = folded.assign_coords({name: (fields[name].dims, radius, fields[name].attrs)})
    on_left = fields["x"].values - axis < -tolerance
    for name in ODD_FIELDS:
        if name in fields:
            values = fields[name].values
            folded[name] = folded[name].copy(data=np.where(on_left, -values, values))

    left_width, right_width = -offsets.min(), offsets.max()
    if min(left_width, right_width) > tolerance:
        folded = folded.drop_vars(["area", "cells"], errors="ignore")
        if not mesh_moves(fields):
            folded = _merge_mirror_images(folded, tolerance)
    wider_side = -1 if left_width > right_width + tolerance else 1
    return with_domain(folded, _folded_domain(domain_of(fields), axis, wider_side, tolerance))


def _folded_domain(domain: Domain, axis: float, side: int, tolerance: float) -> Domain:
    """The part of it that lies to the left (-1) or the right (1) of the axis."""
    patches = {}
    for name, patch in domain.patches.items():
        edges = (patch.edges - (axis, 0)) * (side, 1)
        if side < 0:
            edges = edges[:, ::-1]  # a mirror image has the fluid on its other hand
        edges = edges[edges[:, :, 0].max(axis=1) > tolerance]
        if len(edges):
            patches[name] = Patch(patch.kind, _cut_at_axis(edges))
    periodic = {"y": domain.periodic["y"]} if "y" in domain.periodic else {}
    return Domain(True, periodic, patches)


def _cut_at_axis(edges: np.ndarray) -> np.ndarray:
    """(edge, 2 ends, 2) edges that each have an end at x > 0, without their parts at x < 0."""
    edge, end = np.nonzero(edges[:, :, 0] < 0)
    beyond, within = edges[edge, end], edges[edge, 1 - end]
    share = within[:, :1] / (within[:, :1] - beyond[:, :1])
    cut = edges.copy()
    cut[edge, end] = within + share * (beyond - within)
    return cut


def _merge_mirror_images(fields: xr.Dataset, tolerance: float) -> xr.Dataset:
    nodes, count = all_nodes(fields), fields.sizes["node"]
    column, row = (levels(coordinates, tolerance)[1] for coordinates in nodes.T)
    places = row * len(nodes) + column
    _, first, merged = np.unique(places[:count], return_index=True, return_inverse=True)
    total = csr_array((np.ones(count, np.float32), (np.arange(count), merged)))
    means = {}
    for name, field in fields.data_vars.items():
        with np.errstate(invalid="ignore"):
            means[str(name)] = (np.nan_to_num(field.values) @ total) / (np.isfinite(field.values) @ total)
    x, y = positions(fields)[first].T
    result = make_fields(x, y, fields["time"].values, means, units=units_of(fields))

    distinct = np.unique(places, return_index=True)[1]
    dropped = nodes[distinct[distinct >= count]]
    if len(dropped):
        result.coords["dropped_x"] = ("dropped", dropped[:, 0], fields["x"].attrs)
        result.coords["dropped_y"] = ("dropped", dropped[:, 1], fields["y"].attrs)
    return result.assign_attrs(fields.attrs)
