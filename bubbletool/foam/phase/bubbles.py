"""The measures of each bubble of a phase field, by the code that measures those of a photograph."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np
import xarray as xr

from bubbletool.flow.dataset import is_axisymmetric, mesh_moves
from bubbletool.flow.mesh import volumes
from bubbletool.foam.measures.measure import Measured, measure
from bubbletool.foam.measures.shapes import shape_columns, unit_shapes
from bubbletool.foam.phase.phase_mesh import PhaseMesh, copy_shifts, phase_mesh
from bubbletool.foam.phase.regions import LEVEL, gas_regions, trace
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

#: An interface thicker than this many cells is a smooth profile about the line phi = 0.5, as a phase field's
#: or a level set's is. A thinner one holds volume fractions. `_thickness` gives 0.7 for exact ones, up to
#: 1.2 for interFoam's, and 2 for tanh(distance / cell).
DIFFUSE = 1.5
#: Passes that take the cells' steps out of an outline. Chosen on exact volume fractions of ellipses.
SMOOTHING = 30
#: Neighbours are found on a picture with this many pixels across the median bubble, up to so many a side.
PIXELS_ACROSS, MOST_PIXELS = 24, 1000
OBSERVED = 0.9  #: the share of a bubble's gas whose velocity must be known for a mean to be the bubble's
LEAST_CELL = 1e-9  #: in pixels: the cell of a bubble too small to show in the picture


def _signed_areas(outlines: Outlines) -> np.ndarray:
    (x, y), (next_x, next_y) = outlines.points.T, outlines.following(outlines.points).T
    return outlines.total(x * next_y - next_x * y) / 2


def _ring_volumes(outlines: Outlines) -> np.ndarray:
    """The volume that the part of each outline with x > 0 sweeps about the axis: π∮x² dy."""
    x, y = np.maximum(outlines.points[:, 0], 0), outlines.points[:, 1]
    next_x = outlines.following(x)
    return np.pi * outlines.total((x * x + x * next_x + next_x * next_x) * (outlines.following(y) - y)) / 3


def _thickness(mesh: PhaseMesh, phi: np.ndarray) -> float:
    """∫4φ(1 − φ) across the interface, in cells; infinite where there is none."""
    length = trace(mesh, phi)[0].perimeters().sum()
    return float(4 * phi * (1 - phi) @ np.sqrt(mesh.area) / length) if length else np.inf


def _contacts(mesh: PhaseMesh, outlines: Outlines, diameter: np.ndarray) -> Measured:
    """Sides, rim and the rest, from a picture of the outlines. It repeats beyond periodic ends."""
    plane = mesh.plane
    margin = np.minimum(2 * np.median(diameter), plane.period / 2)
    low = np.where(plane.repeats, plane.start, mesh.points.min(axis=0)) - margin
    extent = np.where(plane.repeats, plane.period, np.ptp(mesh.points, axis=0)) + 2 * margin
    pixel = max(np.median(diameter) / PIXELS_ACROSS, extent.max() / MOST_PIXELS)
    drawn = outlines.moved((outlines.points - low) / pixel - 0.5)
    width, height = np.ceil(extent / pixel).astype(int)
    labels = np.zeros((height, width), np.int32)
    polygons, shifts = drawn.polygons(), copy_shifts(plane) / pixel
    for number in np.argsort(-diameter):
        for shift in shifts:
            cv2.fillPoly(labels, [np.round(polygons[number] + shift).astype(np.int32)], (int(number) + 1,))
    found = measure(Segmentation(drawn, labels))
    found.columns["border_radius"] *= pixel
    found.columns.pop("view_area", None)
    if plane.repeats.any():  # a side and its copy lie on no one curve
        found.columns["circularity"][:] = np.nan
    return found


@dataclasses.dataclass(frozen=True)
class _Gas:
    """The gas of each bubble, at the points of a mesh."""

    region: np.ndarray  #: (point,) as `gas_regions` gives it
    bubbles: np.ndarray  #: (bubble,) the region of each
    amount: np.ndarray  #: (point,) phi times the point's area or, about an axis, its volume

    def total(self, values: np.ndarray) -> np.ndarray:
        """(bubble,) the sum of (point,) values over each."""
        inside = self.region >= 0
        return np.bincount(self.region[inside], values[inside])[self.bubbles]

    def centres(self, mesh: PhaseMesh, near: np.ndarray) -> np.ndarray:
        """(bubble, 2) centres of mass, given a place `near` each, from which periodic offsets are taken."""
        origins = np.zeros((self.region.max() + 1, 2))
        origins[self.bubbles] = near
        offsets = mesh.plane.shortest(mesh.points - origins[self.region])
        moments = np.column_stack([self.total(self.amount * offset) for offset in offsets.T])
        return mesh.plane.wrapped(near + moments / self.total(self.amount)[:, None])

    def velocities(self, u: np.ndarray, v: np.ndarray) -> list[np.ndarray]:
        """The mean u and v of each; NaN where too little of its gas has them."""
        known = self.amount * np.isfinite(u + v)
        seen = self.total(known)
        seen[seen <= OBSERVED * self.total(self.amount)] = np.nan
        return [self.total(known * np.nan_to_num(component)) / seen for component in (u, v)]


def _measure(mesh: PhaseMesh, values: dict[str, np.ndarray], about_axis: bool, diffuse: bool) -> Measured:
    phi = values["phi"]
    region = gas_regions(mesh, phi)
    loops, gas_points = trace(mesh, phi)
    owner, signed, swept = region[gas_points], _signed_areas(loops), _ring_volumes(loops)

    # A bubble's outline is the largest loop round its gas. The others go round drops inside it.
    largest = np.zeros(region.max() + 1)
    np.maximum.at(largest, owner, signed)
    outer = (signed == largest[owner]) & (signed > 0)
    if about_axis:
        outer &= swept > 0  # a ring's mirror image is no second bubble
    if not outer.any():
        return Measured({}, np.empty((0, 2), int))
    gas = _Gas(region, owner[outer], phi * volumes(mesh.points, mesh.area, about_axis))
    outlines = loops.select(outer).smoothed(SMOOTHING)
    is_ring = np.minimum.reduceat(outlines.points[:, 0], outlines.starts) > 0
    enclosed = np.bincount(owner, signed)[gas.bubbles]
    area = enclosed if diffuse else gas.total(phi * mesh.area)
    outlines = outlines.stretched_to(signed[outer] * area / enclosed)

    columns = shape_columns(outlines)
    columns["x"], columns["y"] = gas.centres(mesh, np.column_stack([columns["x"], columns["y"]])).T
    columns["area"], columns["diameter"] = area, 2 * np.sqrt(area / np.pi)
    columns["vx"], columns["vy"] = gas.velocities(values["u"], values["v"])
    if about_axis:
        for name in ("x", "vx"):
            columns[name] = np.where(is_ring, columns[name], 0.0)
        if diffuse:
            columns["volume"] = np.bincount(owner, swept)[gas.bubbles]
        else:  # a bubble on the axis was summed on both sides of it
            columns["volume"] = gas.total(gas.amount) / np.where(is_ring, 1, 2)
    else:
        columns["planar"] = np.ones(len(area), bool)
    columns["border"] = np.isin(gas.bubbles, region[mesh.outermost & (phi > LEVEL)])

    found = _contacts(mesh, outlines, columns["diameter"])
    # The domain is shared out so that the table's gas fraction is the flow's: by volume, about an axis.
    gas_fraction = columns.get("volume", area).sum() / mesh.size
    cells = np.maximum(found.columns["cell_area"], LEAST_CELL)
    columns["cell_area"] = cells * area.sum() / (gas_fraction * cells.sum())
    columns["confidence"] = np.ones(len(area))
    return Measured(found.columns | columns, found.pairs, unit_shapes(outlines))


def measure_fields(fields: xr.Dataset, pixel: float, name: str) -> Iterator[Measured]:
    """The bubbles at each time, in steps of `pixel`, a length well below a cell's. Every time must have phi.

    About an axis, a bubble is its whole section, both sides of the axis; a ring is its section on one side.
    """
    phi, count = fields["phi"].values, fields.sizes["time"]
    last_mesh: dict[bytes | int, PhaseMesh] = {}

    def mesh_and_phi(index: int) -> tuple[PhaseMesh, np.ndarray]:
        key = index if mesh_moves(fields) else np.isfinite(phi[index]).tobytes()
        if key not in last_mesh:
            last_mesh.clear()
            last_mesh[key] = phase_mesh(fields, index, pixel, name)
        mesh = last_mesh[key]
        return mesh, phi[index, mesh.nodes].astype(float).clip(0, 1)

    thinnest = min(_thickness(*mesh_and_phi(index)) for index in {0, count // 2, count - 1})
    diffuse = DIFFUSE < thinnest < np.inf
    for index in range(count):
        mesh, gas = mesh_and_phi(index)
        values = {"phi": gas, "u": np.full(len(gas), np.nan), "v": np.full(len(gas), np.nan)}
        for component in "uv":
            if component in fields:
                values[component] = fields[component].values[index, mesh.nodes] / pixel
        yield _measure(mesh, values, is_axisymmetric(fields), diffuse)
