"""Which ends of a flow are joined, when its file does not say."""

import dataclasses
import logging

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, mesh_moves, positions, with_domain
from bubbletool.flow.domain.rows import grid_nodes, outer_rows
from bubbletool.geometry.lattice import levels
from bubbletool.geometry.meshes import nearest

log = logging.getLogger(__name__)

#: Ends are joined if phi differs between them by under this share of its difference from the inside,
ALIKE = 0.4
#: if over this share of the gas at an end does not reach right across, as a free surface's does,
APART = 0.5
#: and if the ends have this share of the gas that is NECK_ROWS further in. One bubble across the ends has no
#: neck there, but two that face each other have.
NECK, NECK_ROWS = 0.95, 3
#: The last row repeats the first if they differ by under this share of what the first and the second do.
REPEATED = 0.25
PLACES = 200  #: along each line on which phi is compared
INNER_LINES = 5


def _phi_along(fields: xr.Dataset, axis: int, lines: list[float]) -> np.ndarray:
    """(line, time, place) phi at the nodes nearest to some lines across an axis."""
    found = []
    for index, phi in enumerate(fields["phi"].values):
        if index == 0 or mesh_moves(fields):
            points = positions(fields, index)
            present = np.flatnonzero(np.isfinite(points).all(axis=1))
            along = points[present, 1 - axis]
            places = np.empty((len(lines), PLACES, 2))
            places[..., axis] = np.array(lines)[:, None]
            places[..., 1 - axis] = np.linspace(along.min(), along.max(), PLACES)
            nodes = present[nearest(points[present], places)[1]]
        found.append(phi[nodes])
    return np.stack(found, axis=1)


def _difference(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.nansum(np.abs(one - other)))


def _periodic_ends(fields: xr.Dataset, axis: int, known: bool) -> tuple[float, float] | None:
    """Where an axis's period starts and ends, if it is `known` to have one, or if the gas that leaves one end
    is seen to enter the other. A last row of nodes may repeat the first, or lie a cell short of it.
    """
    nodes = grid_nodes(fields)
    rows = levels(nodes[:, axis])[0]
    if len(rows) < 2:
        return None
    low, next_row, high = rows[[0, 1, -1]].tolist()
    neck = NECK_ROWS * (next_row - low)
    inner_lines = np.linspace(low, high, INNER_LINES + 2)[1:-1]
    lines = [low, high, next_row, low + neck, high - neck, *inner_lines]
    first, last, second, after_first, before_last, *inside = _phi_along(fields, axis, lines)

    between_ends = _difference(first, last)
    alike = between_ends < ALIKE * np.mean([_difference(first, line) for line in inside])
    gas = first > 0.5
    apart = np.count_nonzero(gas & (np.min(inside, axis=0) < 0.5)) > APART * np.count_nonzero(gas)
    no_neck = np.nansum(first + last) / 2 > NECK * min(np.nansum(after_first), np.nansum(before_last))
    if not (known or (alike and apart and no_neck)):
        return None
    if between_ends <= REPEATED * _difference(first, second):
        return low, high
    below, above = (end.half_cell if end else 0.0 for end in outer_rows(nodes, axis))
    return low - below, high + above


def with_periods(fields: xr.Dataset, asked: str | None) -> xr.Dataset:
    """With the periods that `--periodic` asks for; by default the file's, or those that phi shows."""
    domain = domain_of(fields)
    if asked is None and (domain.periodic or domain.patches):
        return fields
    possible = "y" if domain.axisymmetric else "xy"
    axes = asked or possible
    if asked == "none":
        axes = ""
    if domain.axisymmetric and "x" in axes:
        raise InputError("About an axis x is the radius, which does not repeat. Give --periodic y.")
    periodic = {}
    for axis in axes:
        ends = domain.periodic.get(axis) or _periodic_ends(fields, "xy".index(axis), asked is not None)
        if ends:
            periodic[axis] = ends
            if asked is None:
                log.info("Gas leaves one end in %s and enters the other, so they are joined.", axis)
    return with_domain(fields, dataclasses.replace(domain, periodic=periodic))
