"""The walls of a flow, each a `Patch`: those of its file, and the sides that the user names."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Patch, domain_of, mesh_moves
from bubbletool.flow.domain.rows import grid_nodes
from bubbletool.flow.domain.sides import Side, Sides, find_sides, named_sides
from bubbletool.flow.fluids import SIDES, PlacedBoundaries
from bubbletool.geometry.lattice import levels
from bubbletool.geometry.meshes import nearest

#: A side that no patch describes has this many edges for a model, and for measuring at most this many.
MODEL_EDGES, MOST_EDGES = 64, 4000
#: An edge follows another if it starts within this share of that one's length of its end.
JOINED = 1e-3


def _places_on(sides: Sides, name: str, along: np.ndarray) -> np.ndarray:
    """(place, 2) on a side, at those coordinates along it."""
    side = sides[name]
    places = np.full((len(along), 2), side.position)
    places[:, 1 - side.axis] = along
    return places


def _as_wall(side: Side, edges: np.ndarray) -> Patch:
    return Patch("slip" if side.kind == "slip" else "wall", edges)


def _side_patch(sides: Sides, name: str, cuts: np.ndarray) -> Patch:
    """A side, cut into edges at those rising coordinates along it."""
    corners = _places_on(sides, name, cuts)
    if name in ("left", "top"):  # so that the fluid is on the left
        corners = corners[::-1]
    return _as_wall(sides[name], np.stack([corners[:-1], corners[1:]], axis=1))


def walls_of(fields: xr.Dataset, named: PlacedBoundaries) -> list[Patch]:
    """Those of kind `wall` or `slip`. A side that is named replaces what the patches say there."""
    patches = [] if mesh_moves(fields) else list(domain_of(fields).patches.values())
    if named.boundary:
        stated, sides = find_sides(fields), named_sides(fields, named)
        for name in named.sides():
            patches = [patch.select(~stated.edges_along(name, patch)) for patch in patches]
        for name, kind in named.sides().items():
            if kind != "open":
                low, high = sides.box[1 - sides[name].axis]
                patches.append(_side_patch(sides, name, np.linspace(low, high, MODEL_EDGES + 1)))
    walls = [patch.select(patch.lengths > 0) for patch in patches if patch.kind in ("wall", "slip")]
    return [wall for wall in walls if len(wall.edges)]


def blocked_directions(walls: Sequence[Patch]) -> tuple[np.ndarray, np.ndarray]:
    """(edge, 2 ends, 2) edges, and for each a unit vector along which the velocity is zero.

    An edge without slip is listed twice: across it and along it.
    """
    edges, directions = [], []
    for wall in walls:
        edges.append(wall.edges)
        directions.append(wall.normals)
        if wall.kind == "wall":
            edges.append(wall.edges)
            directions.append(wall.tangents)
    return np.concatenate(edges), np.concatenate(directions)


def _beside_nodes(fields: xr.Dataset, sides: Sides, name: str) -> Patch:
    """A side, with an edge for each node beside it."""
    nodes, along_axis = grid_nodes(fields), 1 - sides[name].axis
    low, high = sides.box[along_axis]
    places = _places_on(sides, name, np.linspace(low, high, MOST_EDGES))
    beside = levels(nodes[nearest(nodes, places)[1], along_axis])[0]
    return _side_patch(sides, name, np.concatenate([[low], (beside[1:] + beside[:-1]) / 2, [high]]))


def named_wall(fields: xr.Dataset, sides: Sides, text: str) -> Patch:
    """What `--force` names: a patch, or else a side, as `bottom` or with its position as `bottom=0`."""
    patches = domain_of(fields).patches
    in_lower_case = {name.lower(): patch for name, patch in patches.items()}
    patch = patches.get(text) or in_lower_case.get(text.lower())
    if patch is not None:
        patch = sides.within(patch)
        if not len(patch.edges):
            raise InputError(f"its nodes stop short of the patch {text!r}. Measure a flow that reaches it.")
        return patch
    name, _, position = text.lower().replace(" ", "").partition("=")
    if name not in SIDES:
        names = ", ".join(dict.fromkeys([*patches, *SIDES]))
        raise InputError(f"it has no patch {text!r}. Give --force one of {names}.")
    if position:
        try:
            place = float(position)
        except ValueError:
            raise InputError(
                f"--force is {text!r}. After the =, write a number in the file's unit."
            ) from None
        sides = sides.placed(name, place)
    elif sides[name].kind == "axis":
        raise InputError("its left side is the axis, and right is the outer radius. Give --force right.")
    along = [patch.edges[sides.edges_along(name, patch)] for patch in map(sides.within, patches.values())]
    if any(len(edges) for edges in along):
        return _as_wall(sides[name], np.concatenate(along))
    sides.say_where([name], "--force {side}=POSITION")
    return _beside_nodes(fields, sides, name)


def in_order(wall: Patch) -> tuple[Patch, int]:
    """A wall with its edges in order, and -1 if that order runs against each edge's own direction, else 1.

    An open wall runs towards greater x, or y if it is upright; a closed one starts from its leftmost point.
    """
    starts, ends = wall.edges[:, 0], wall.edges[:, 1]
    gaps, closest = nearest(starts, ends)
    following = {edge: int(closest[edge]) for edge in np.flatnonzero(gaps <= JOINED * wall.lengths).tolist()}
    follows_another = np.isin(np.arange(len(starts)), list(following.values()))
    order: dict[int, None] = {}
    for edge in np.lexsort((starts[:, 1], starts[:, 0], follows_another)).tolist():
        while edge is not None and edge not in order:
            order[edge] = None
            edge = following.get(edge)
    span = (ends - starts).sum(axis=0)
    if span[np.abs(span).argmax()] < -JOINED * wall.lengths.sum():
        return wall.select(np.array(list(order))[::-1]), -1
    return wall.select(np.array(list(order))), 1


def nearest_edges(boundary: Patch, places: np.ndarray) -> np.ndarray:
    """(place,) the number of the edge nearest to each place."""
    middles, lengths = boundary.middles, boundary.lengths
    tangents, normals = boundary.tangents, boundary.normals
    found = np.zeros(len(places), int)
    for index, place in enumerate(places):
        beside = ((place - middles) * normals).sum(axis=1)
        past_end = np.maximum(np.abs(((place - middles) * tangents).sum(axis=1)) - lengths / 2, 0)
        # Of two edges that end in the nearest corner, this picks the one that the place is squarely beside.
        found[index] = (beside**2 + 1.001 * past_end**2).argmin()
    return found
