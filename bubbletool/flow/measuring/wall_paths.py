"""The edges of a patch or a side, in order, and which places are on the fluid's side of them."""

import dataclasses
import logging

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, positions
from bubbletool.flow.domain.sides import SAME_LEVEL, side_positions
from bubbletool.flow.fluids import SIDES
from bubbletool.flow.mesh import nearest

log = logging.getLogger(__name__)

MOST_EDGES = 4000  #: of a side that no patch describes


@dataclasses.dataclass(frozen=True)
class Wall:
    edges: np.ndarray  #: (edge, 2 ends, x and y) in order along it, with the fluid on the left
    forward: float = 1.0  #: -1 where that order runs against the edges' own direction
    slip: bool = False

    @property
    def middles(self) -> np.ndarray:
        return self.edges.mean(axis=1)

    @property
    def lengths(self) -> np.ndarray:
        return np.hypot(*(self.edges[:, 1] - self.edges[:, 0]).T)

    @property
    def tangents(self) -> np.ndarray:
        return self.forward * (self.edges[:, 1] - self.edges[:, 0]) / self.lengths[:, None]

    @property
    def normals(self) -> np.ndarray:
        """Out of the fluid."""
        return self.forward * self.tangents[:, ::-1] * (1, -1)

    def depths(self, places: np.ndarray) -> np.ndarray:
        """How far into the fluid each place is from its own edge."""
        return ((self.middles - places) * self.normals).sum(axis=1)


def _in_order(edges: np.ndarray, slip: bool = False) -> Wall:
    """An open wall runs towards greater x, or y if it is upright; a closed one from its leftmost point."""
    gap, following = nearest(edges[:, 0], edges[:, 1])
    following[gap > 1e-3 * Wall(edges).lengths] = -1
    order, seen, ahead = [], np.zeros(len(edges) + 1, bool), following.tolist()
    seen[-1] = True
    for edge in np.lexsort((edges[:, 0, 1], edges[:, 0, 0], np.isin(np.arange(len(edges)), following))):
        while not seen[edge]:
            seen[edge] = True
            order.append(edge)
            edge = ahead[edge]
    along = (edges[:, 1] - edges[:, 0]).sum(axis=0)
    backward = along[np.abs(along).argmax()] < -1e-3 * Wall(edges).lengths.sum()
    return Wall(edges[order[::-1]], -1.0, slip) if backward else Wall(edges[order], 1.0, slip)


def _side_edges(fields: xr.Dataset, box: np.ndarray, axis: int, end: int) -> np.ndarray:
    """An edge for each node beside a side of the box."""
    points = positions(fields)
    points, along = points[np.isfinite(points).all(axis=1)], box[1 - axis]

    def places(coordinates: np.ndarray) -> np.ndarray:
        return np.column_stack([np.full(len(coordinates), box[axis, end]), coordinates][:: 1 - 2 * axis])

    beside = np.unique(
        points[nearest(points, places(np.linspace(along[0], along[1], MOST_EDGES)))[1], 1 - axis]
    )
    ends = places(np.concatenate([along[:1], (beside[1:] + beside[:-1]) / 2, along[1:]]))
    return np.stack([ends[:-1], ends[1:]][:: 1 if axis != end else -1], axis=1)


def find_wall(fields: xr.Dataset, text: str) -> Wall:
    """The patch of that name, or else the side: `bottom`, or with its position, `bottom=0`."""
    domain, (side, _, position) = domain_of(fields), text.lower().replace(" ", "").partition("=")
    if patch := domain.patches.get(text) or {k.lower(): v for k, v in domain.patches.items()}.get(
        text.lower()
    ):
        return _in_order(patch.edges, patch.kind == "slip")
    if side not in SIDES:
        names = ", ".join(dict.fromkeys([*domain.patches, *SIDES]))
        raise InputError(f"it has no patch {text!r}. Give --force one of {names}.")
    (axis, end), box = divmod(SIDES.index(side), 2), side_positions(fields)
    size = np.ptp(box[axis])
    if position:
        try:
            wanted = float(position)
        except ValueError:
            wanted = np.nan
        if not abs(wanted - box[axis, end]) < size / 4:
            raise InputError(
                f"its {side} is near {'xy'[axis]} = {box[axis, end]:g}. Give a number near that, not {text}."
            )
        box[axis, end] = wanted
    if domain.axisymmetric and side == "left" and not box[0, 0]:
        raise InputError("its left side is the axis, and right is the outer radius. Give --force right.")
    edges = np.concatenate([np.empty((0, 2, 2)), *(patch.edges for patch in domain.patches.values())])
    edges = edges[(np.abs(edges[..., axis] - box[axis, end]) <= SAME_LEVEL * size).all(axis=1)]
    if not len(edges):
        edges = _side_edges(fields, box, axis, end)
        if not position:
            log.info(
                "The %s is at %s = %.6g. If not, give --force %s=POSITION.",
                side,
                "xy"[axis],
                box[axis, end],
                side,
            )
    return _in_order(edges)


def nearest_edges(edges: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Wall]:
    """The number of the edge nearest to each place, and those edges."""
    wall, found = Wall(edges), np.zeros(len(places), int)
    middles, lengths, tangents, normals = wall.middles, wall.lengths, wall.tangents, wall.normals
    for index, place in enumerate(places):
        out = ((place - middles) * normals).sum(axis=1)
        past = np.maximum(np.abs(((place - middles) * tangents).sum(axis=1)) - lengths / 2, 0)
        # Of two edges that end in the nearest corner, that one which the place is most squarely beside.
        found[index] = (out**2 + 1.001 * past**2).argmin()
    return found, Wall(edges[found])
