"""The fields dataset: u, v, p and phi on (time, node). docs/formats.md describes it."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bubbletool.errors import InputError
from bubbletool.verdict import Doubt, Verdict

FORMAT_VERSION = 1
UNITS_FILE = "units.json"  #: the ending of the side file of a table

FIELDS = ("u", "v", "p", "phi")
#: What `predict` can add.
DERIVED = ("psi", "vorticity")
STRESSES = ("uu", "vv", "uv")  #: Reynolds's, over the density
#: What PIV may give besides: the velocity across the plane, and the stresses.
OPTIONAL = ("w", *STRESSES)

#: How far a gas fraction may pass 0 and 1: a solver's does by hundredths, and a network's by tenths. A phase
#: from -1 to 1 passes them by more.
PHI_OVERSHOOT = 0.75

#: The attributes that hold a `Domain`.
DOMAIN_ATTRS = ("axisymmetric", "periodic_x", "periodic_y", "patches")


@dataclasses.dataclass(frozen=True, eq=False)
class Patch:
    """A named part of the boundary.

    A `wall` is at rest with no slip, `slip` is also a plane of symmetry, `moving` is any other wall, and
    fluid may cross an `open` patch.
    """

    kind: Literal["wall", "slip", "moving", "open", "periodic"]
    edges: np.ndarray  #: (edge, 2 ends, x and y), in no order, with the fluid on the left of each

    @property
    def middles(self) -> np.ndarray:
        return self.edges.mean(axis=1)

    @property
    def lengths(self) -> np.ndarray:
        return np.hypot(*(self.edges[:, 1] - self.edges[:, 0]).T)

    @property
    def tangents(self) -> np.ndarray:
        return (self.edges[:, 1] - self.edges[:, 0]) / self.lengths[:, None]

    @property
    def normals(self) -> np.ndarray:
        """Out of the fluid."""
        along_x, along_y = self.tangents.T
        return np.column_stack([along_y, -along_x])

    def depths(self, places: np.ndarray) -> np.ndarray:
        """How far into the fluid each of (edge, 2) places is from its own edge."""
        return ((self.middles - places) * self.normals).sum(axis=1)

    def select(self, edges: np.ndarray) -> "Patch":
        """Some of its edges, given by their numbers or a mask."""
        return Patch(self.kind, self.edges[edges])


@dataclasses.dataclass(frozen=True)
class Domain:
    """What the nodes alone do not tell of the region. Lengths are in the unit of x."""

    axisymmetric: bool = False  #: x is the radius, and the axis is x = 0
    periodic: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)  #: ends of x or y
    patches: Mapping[str, Patch] = dataclasses.field(default_factory=dict)

    def attrs(self) -> dict[str, Any]:
        """As a dataset's attributes, which JSON can hold too. The plain domain has none."""
        attrs: dict[str, Any] = {"axisymmetric": 1} if self.axisymmetric else {}
        attrs |= {f"periodic_{axis}": list(map(float, ends)) for axis, ends in self.periodic.items()}
        patches = {name: {"kind": p.kind, "edges": p.edges.tolist()} for name, p in self.patches.items()}
        if patches:
            attrs["patches"] = json.dumps(patches)
        return attrs

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> "Domain":
        ends = {axis: attrs[f"periodic_{axis}"] for axis in "xy" if f"periodic_{axis}" in attrs}
        return cls(
            bool(attrs.get("axisymmetric")),
            {axis: (float(low), float(high)) for axis, (low, high) in ends.items()},
            {
                name: Patch(patch["kind"], np.array(patch["edges"], float).reshape(-1, 2, 2))
                for name, patch in json.loads(attrs.get("patches", "{}")).items()
            },
        )

    def scaled(self, scale: float) -> "Domain":
        return Domain(
            self.axisymmetric,
            {axis: (low * scale, high * scale) for axis, (low, high) in self.periodic.items()},
            {name: Patch(patch.kind, patch.edges * scale) for name, patch in self.patches.items()},
        )


def make_fields(
    x: ArrayLike,
    y: ArrayLike,
    time: ArrayLike,
    values: Mapping[str, np.ndarray],
    *,
    units: Mapping[str, str] | None = None,
    area: np.ndarray | None = None,
    cells: np.ndarray | None = None,
    domain: Domain | None = None,
) -> xr.Dataset:
    """Assemble a fields dataset.

    `values` are (time, node), NaN where not observed. `x`, `y` and `area` are (node,), or (time, node)
    where the mesh moves, with NaN positions for the nodes that a time lacks. `cells` is (cell, corner):
    node numbers round each cell, padded with -1. `units` maps variable names to their units.
    """
    coords: dict[str, tuple[tuple[str, ...], np.ndarray]] = {"time": (("time",), np.asarray(time, float))}
    for name, array in (("x", x), ("y", y), ("area", area)):
        if array is not None:
            dimensions: tuple[str, ...] = ("time", "node") if np.ndim(array) == 2 else ("node",)
            coords[name] = (dimensions, np.asarray(array, float))
    if cells is not None:
        coords["cells"] = (("cell", "corner"), np.asarray(cells, np.int32))
    fields = xr.Dataset({name: (("time", "node"), array) for name, array in values.items()}, coords)
    for name, unit in (units or {}).items():
        if unit and name in fields.variables:
            fields[name].attrs["units"] = unit
    return with_domain(fields, domain) if domain else fields


def domain_of(fields: xr.Dataset) -> Domain:
    return Domain.from_attrs(fields.attrs)


def with_domain(fields: xr.Dataset, domain: Domain) -> xr.Dataset:
    fields = fields.copy()
    fields.attrs = {k: v for k, v in fields.attrs.items() if k not in DOMAIN_ATTRS} | domain.attrs()
    return fields


def verdict_of(fields: xr.Dataset) -> Verdict:
    return Verdict.restored(json.loads(fields.attrs.get("verdict", "{}")))


def doubts_in_force(fields: xr.Dataset) -> tuple[Doubt, ...]:
    """Those of its verdict that are against the whole, or against a field that it still has."""
    return tuple(
        doubt
        for doubt in verdict_of(fields).doubts
        if doubt.is_against_whole or any(name in fields for name in doubt.fields)
    )


def with_verdict(fields: xr.Dataset, verdict: Verdict) -> xr.Dataset:
    return fields.assign_attrs(verdict=json.dumps(verdict.stored()))


def is_axisymmetric(fields: xr.Dataset) -> bool:
    return bool(fields.attrs.get("axisymmetric"))


def field_names(fields: xr.Dataset) -> list[str]:
    return [name for name in FIELDS + DERIVED if name in fields]


def units_of(fields: xr.Dataset) -> dict[str, str]:
    return {
        str(name): item.attrs["units"] for name, item in fields.variables.items() if "units" in item.attrs
    }


def mesh_moves(fields: xr.Dataset) -> bool:
    return "time" in fields["x"].dims


def at_time(coordinate: xr.DataArray, index: int) -> np.ndarray:
    """(node,) values of a coordinate at the time of that index, whether or not the mesh moves."""
    return coordinate.values[index] if "time" in coordinate.dims else coordinate.values


def positions(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(node, 2) positions at the time of that index."""
    return np.column_stack([at_time(fields["x"], index), at_time(fields["y"], index)])


def all_nodes(fields: xr.Dataset) -> np.ndarray:
    """(node, 2) the positions at every time, and then those of the nodes that `coarsen` dropped."""
    nodes = np.column_stack([fields["x"].values.ravel(), fields["y"].values.ravel()])
    if "dropped_x" in fields.coords:
        nodes = np.vstack([nodes, np.column_stack([fields["dropped_x"].values, fields["dropped_y"].values])])
    return nodes[np.isfinite(nodes).all(axis=1)]


def is_fraction(low: float, high: float) -> bool:
    """Whether values from `low` to `high` can be those of phi."""
    return low >= -PHI_OVERSHOOT and high <= 1 + PHI_OVERSHOOT


def check_phi(fields: xr.Dataset, name: str, remedy: str = "") -> None:
    """Refuses a phi that is no gas fraction. `remedy` is a further sentence for the message."""
    phi = fields["phi"].values
    low, high = np.fmin.reduce(phi, axis=None), np.fmax.reduce(phi, axis=None)
    if np.isfinite(phi).any() and not is_fraction(low, high):
        raise InputError(
            f"{name} has phi from {low:.3g} to {high:.3g}, so it is not a gas fraction. Export one that runs "
            f"from 0 in the liquid to 1 in the gas. {remedy}".rstrip()
        )
