"""Where the four sides of a flow lie, and what they are. Every command asks here."""

import dataclasses
import logging
from collections.abc import Iterable

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Patch, all_nodes, domain_of
from bubbletool.flow.domain.rows import CENTRES, grid_nodes, node_kinds, outer_rows
from bubbletool.flow.fluids import SIDES, PlacedBoundaries
from bubbletool.geometry.lattice import levels, rounding

log = logging.getLogger(__name__)

#: A position that is given for a side must be within this share of the domain of where the nodes put it.
NEAR = 0.25
#: An edge lies along a side if both its ends are within this share of the domain of it.
ALONG = 1e-4
#: Patches that end more than this many cells past the nodes are those of a larger flow, since cropped.
PATCH_REACH = 2
NEIGHBOURS = 4  #: of the outermost node, which show the size of its cell


@dataclasses.dataclass(frozen=True)
class Side:
    name: str  #: one of SIDES
    position: float  #: its x or its y
    kind: str | None = None  #: as a `Patch`'s, or "axis"; None if neither the file nor the user says
    #: "stated" by the file or the user, "shown" by the nodes and their values, or "assumed" if nothing showed
    #: whether it is on the outermost nodes or half a cell beyond.
    basis: str = "shown"

    @property
    def axis(self) -> int:
        """0 if its position is an x, and 1 if a y."""
        return SIDES.index(self.name) // 2

    @property
    def outward(self) -> int:
        """The sign of the direction out of the fluid."""
        return -1 if self.name in ("left", "bottom") else 1

    def distances(self, places: np.ndarray) -> np.ndarray:
        """How far inside it (..., 2) places are."""
        return self.outward * (self.position - places[..., self.axis])


@dataclasses.dataclass(frozen=True)
class Sides:
    """The box that the fluid fills."""

    by_name: dict[str, Side]  #: in the order of SIDES

    def __getitem__(self, name: str) -> Side:
        return self.by_name[name]

    @property
    def box(self) -> np.ndarray:
        """(x and y, low and high)"""
        return np.array([side.position for side in self.by_name.values()]).reshape(2, 2)

    def contain(self, places: np.ndarray) -> np.ndarray:
        """(place,) booleans."""
        slack = rounding(self.box.T)
        return np.all([side.distances(places) >= -slack for side in self.by_name.values()], axis=0)

    def edges_along(self, name: str, patch: Patch) -> np.ndarray:
        """(edge,) whether each edge of a patch lies along that side."""
        side = self[name]
        return (np.abs(side.distances(patch.edges)) <= ALONG * np.ptp(self.box[side.axis])).all(axis=1)

    def within(self, patch: Patch) -> Patch:
        """A patch without its edges beyond a side, which a part cut from a larger flow still lists."""
        slack = ALONG * np.ptp(self.box, axis=1)
        beyond = [
            (side.distances(patch.edges) < -slack[side.axis]).all(axis=1) for side in self.by_name.values()
        ]
        return patch.select(~np.any(beyond, axis=0))

    def holds_inside(self, patch: Patch) -> bool:
        """Whether a patch has an edge in the box and along none of its sides, as an obstacle has."""
        patch = self.within(patch)
        return not np.any([self.edges_along(name, patch) for name in SIDES], axis=0).all()

    def replaced(self, name: str, **changes: float | str) -> "Sides":
        return Sides(self.by_name | {name: dataclasses.replace(self[name], **changes)})  # type: ignore[arg-type]

    def placed(self, name: str, position: float) -> "Sides":
        """With a side where the user says that it is."""
        side = self[name]
        if not abs(position - side.position) < NEAR * np.ptp(self.box[side.axis]):
            raise InputError(
                f"the {name} is near {'xy'[side.axis]} = {side.position:g}, and not at {position:g}. "
                "Give a number near that, in the file's unit."
            )
        return self.replaced(name, position=position, basis="stated")

    def say_where(self, names: Iterable[str], example: str) -> None:
        """Of those of these sides whose place is not stated. `example` gives the option for a `{side}`."""
        sides = [self[name] for name in names if self[name].basis != "stated"]
        if not sides:
            return
        places = ", ".join(f"the {side.name} at {'xy'[side.axis]} = {side.position:.6g}" for side in sides)
        option = example.format(side=sides[0].name, kind=sides[0].kind)
        if any(side.basis == "assumed" for side in sides):
            cause = "Nothing shows whether the nodes are the centres of cells or their corners."
            log.warning("%s Assumed: %s. If not, give %s.", cause, places, option)
        else:
            log.info("The nodes put %s. If not, give %s.", places, option)


def _sides_of_nodes(fields: xr.Dataset) -> Sides:
    """On the outermost nodes, or half a cell beyond them if they are the centres of cells."""
    every, nodes = all_nodes(fields), grid_nodes(fields)
    extremes = np.column_stack([every.min(axis=0), every.max(axis=0)])
    kinds, assumed = node_kinds(fields)
    rows = [*outer_rows(nodes, 0), *outer_rows(nodes, 1)]
    found = {}
    for name, position, own_rows in zip(SIDES, extremes.ravel().tolist(), rows, strict=True):
        side = Side(name, position)
        if own_rows is not None:
            if kinds[side.axis] == CENTRES:
                position += side.outward * own_rows.half_cell
            if abs(position) < own_rows.tolerance:
                position = 0.0  # and not 1e-18, in a message
            side = Side(name, position, basis="assumed" if assumed else "shown")
        found[name] = side
    return Sides(found)


def _spacing_at(side: Side, nodes: np.ndarray) -> float:
    """A generous size for the cells along a side."""
    outermost = nodes[side.distances(nodes).argmin()]
    distances = np.hypot(*(nodes - outermost).T)
    count = min(NEIGHBOURS, len(nodes) - 1)
    rows = levels(side.distances(nodes))[0]
    mean_spacing = np.sqrt(np.ptp(nodes, axis=0).prod() / len(nodes))
    return max(np.partition(distances, count)[count], np.ptp(rows[:2]), mean_spacing)


def _with_patches(sides: Sides, patches: list[Patch], nodes: np.ndarray) -> Sides:
    """A side where the patches end lies there, and has the kind of the longest patch along it."""
    corners = np.concatenate([patch.edges.reshape(-1, 2) for patch in patches])
    tolerance = rounding(nodes)
    for name, side in sides.by_name.items():
        furthest = corners[side.distances(corners).argmin()]
        past_nodes = side.distances(nodes).min() - side.distances(furthest)
        if -tolerance <= past_nodes <= PATCH_REACH * _spacing_at(side, nodes):
            sides = sides.replaced(name, position=float(furthest[side.axis]), basis="stated")
    for name in SIDES:
        lengths = [patch.lengths[sides.edges_along(name, patch)].sum() for patch in patches]
        if max(lengths) > 0:
            sides = sides.replaced(name, kind=patches[np.argmax(lengths)].kind)
    return sides


def find_sides(fields: xr.Dataset) -> Sides:
    """As the file's patches, periods and axis say, and otherwise as its nodes and velocity show."""
    domain, nodes = domain_of(fields), all_nodes(fields)
    sides = _sides_of_nodes(fields)
    patches = [patch for patch in domain.patches.values() if len(patch.edges)]
    if patches:
        sides = _with_patches(sides, patches, nodes)
    for axis, names in (("x", ("left", "right")), ("y", ("bottom", "top"))):
        for name, position in zip(names, domain.periodic.get(axis, ()), strict=False):
            sides = sides.replaced(name, position=position, basis="stated")
    if domain.axisymmetric:
        rows = outer_rows(grid_nodes(fields), 0)[0]
        first_cell = 2 * rows.half_cell if rows else 0.0
        reaches_axis = min(nodes[:, 0].min() - first_cell, sides["left"].position) < rounding(nodes)
        if reaches_axis and nodes[:, 0].min() > -rounding(nodes):
            sides = sides.replaced("left", position=0.0, kind="axis", basis="stated")
    return sides


def named_sides(fields: xr.Dataset, named: PlacedBoundaries) -> Sides:
    """`find_sides` with what `--boundary` says. It says where it puts the walls that are named."""
    sides, kinds = find_sides(fields), named.sides()
    for name, kind in kinds.items():
        sides = sides.replaced(name, kind=kind)
    for name, position in named.positions().items():
        sides = sides.placed(name, position)
    walls = [name for name, kind in kinds.items() if kind != "open"]
    sides.say_where(walls, "--boundary {side}={kind}@POSITION")
    return sides
