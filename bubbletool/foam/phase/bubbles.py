"""The measures of each bubble of a phase field, by the code that measures those of a photograph."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np
import xarray as xr

from bubbletool.flow.dataset import is_axisymmetric, mesh_moves
from bubbletool.flow.mesh import volumes
from bubbletool.foam.measures.measure import Measured, measure
from bubbletool.foam.measures.shapes import shape_columns, unit_shapes
from bubbletool.foam.phase.mesh import PhaseMesh, phase_mesh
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
    margin = np.where(mesh.period > 0, np.minimum(2 * np.median(diameter), mesh.period / 2), 0)
    low = np.where(mesh.period > 0, mesh.start, mesh.points.min(axis=0)) - margin
    extent = np.where(mesh.period > 0, mesh.period, np.ptp(mesh.points, axis=0)) + 2 * margin
    pixel = max(np.median(diameter) / PIXELS_ACROSS, extent.max() / MOST_PIXELS)
    drawn = outlines.moved((outlines.points - low) / pixel - 0.5)
    labels = np.zeros(np.ceil(extent / pixel).astype(int)[::-1], np.int32)
    shifts = mesh.period / pixel * list(itertools.product(*([-1, 0, 1] if p else [0] for p in mesh.period)))
    polygons = drawn.polygons()
    for number in np.argsort(-diameter):
        for shift in shifts:
            cv2.fillPoly(labels, [np.round(polygons[number] + shift).astype(np.int32)], (int(number) + 1,))
    found = measure(Segmentation(drawn, labels))
    found.columns["border_radius"] *= pixel
    if mesh.period.any():  # a side and its copy lie on no one curve
        found.columns["circularity"][:] = np.nan
    return found


def _measure(mesh: PhaseMesh, values: dict[str, np.ndarray], about_axis: bool, diffuse: bool) -> Measured:
    phi = values["phi"]
    region, (loops, owner) = gas_regions(mesh, phi), trace(mesh, phi)
    count, owner, signed = region.max() + 1, region[owner], _signed_areas(loops)
    swept, gas = _ring_volumes(loops), np.flatnonzero(region >= 0)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(region[gas], weights[gas], count)

    # A bubble's outline is the largest loop round its gas. A ring's mirror image is no second bubble.
    largest = np.zeros(count)
    np.maximum.at(largest, owner, signed)
    keep = (signed == largest[owner]) & (signed > 0) & ((swept > 0) | (not about_axis))
    if not keep.any():
        return Measured({}, np.empty((0, 2), int))
    bubbles, outlines = owner[keep], loops.select(keep).smoothed(SMOOTHING)
    ring = np.minimum.reduceat(outlines.points[:, 0], outlines.starts) > 0
    weight = volumes(mesh.points, mesh.area, about_axis)
    enclosed = np.bincount(owner, signed, count)[bubbles]
    area = enclosed if diffuse else total(phi * mesh.area)[bubbles]
    outlines = outlines.stretched_to(signed[keep] * area / enclosed)
    columns = shape_columns(outlines)

    centre, mass = np.zeros((count, 2)), total(phi * weight)[bubbles]
    centre[bubbles] = np.column_stack([columns["x"], columns["y"]])
    offsets = mesh.shortest(mesh.points - centre[region]).T
    centre = centre[bubbles] + np.column_stack([total(phi * weight * one)[bubbles] / mass for one in offsets])
    diameter = 2 * np.sqrt(area / np.pi)
    columns |= dict(zip("xy", mesh.wrapped(centre).T, strict=True)) | {"area": area, "diameter": diameter}
    known = phi * weight * np.isfinite(values["u"] + values["v"])
    seen = total(known)[bubbles]
    for name, speed in (("vx", values["u"]), ("vy", values["v"])):
        mean = total(known * np.nan_to_num(speed))[bubbles]
        columns[name] = mean / np.where(seen > OBSERVED * mass, seen, np.nan)
    if about_axis:
        columns["x"], columns["vx"] = (np.where(ring, columns[name], 0.0) for name in ("x", "vx"))
        columns["volume"] = np.bincount(owner, swept, count)[bubbles] if diffuse else mass / (2 - ring)

    columns["border"] = np.isin(bubbles, region[mesh.outermost & (phi > LEVEL)])
    found = _contacts(mesh, outlines, diameter)
    # The domain is shared out so that the table's gas fraction is the flow's: by volume, about an axis.
    fraction = columns.get("volume", area).sum() / mesh.size
    cells = np.maximum(found.columns["cell_area"], 1e-9)
    columns |= {"cell_area": cells * area.sum() / (fraction * cells.sum()), "confidence": np.ones(len(area))}
    return Measured(found.columns | columns, found.pairs, unit_shapes(outlines))


def measure_fields(fields: xr.Dataset, pixel: float) -> Iterator[Measured]:
    """The bubbles at each time, in steps of `pixel`, a length well below a cell's. Every time must have phi.

    About an axis, a bubble is its whole section, both sides of the axis; a ring is its section on one side.
    """
    phi, count = fields["phi"].values, fields.sizes["time"]
    meshes: dict[bytes | int, PhaseMesh] = {}

    def at(index: int) -> tuple[PhaseMesh, np.ndarray]:
        key = index if mesh_moves(fields) else np.isfinite(phi[index]).tobytes()
        if key not in meshes:
            meshes.clear()
            meshes[key] = phase_mesh(fields, index, pixel)
        return meshes[key], phi[index, meshes[key].nodes].astype(float).clip(0, 1)

    diffuse = DIFFUSE < min(_thickness(*at(index)) for index in {0, count // 2, count - 1}) < np.inf
    for index in range(count):
        mesh, gas = at(index)
        values = {name: fields[name].values[index, mesh.nodes] / pixel for name in "uv" if name in fields}
        unknown = dict.fromkeys("uv", np.full(len(gas), np.nan))
        yield _measure(mesh, unknown | values | {"phi": gas}, is_axisymmetric(fields), diffuse)
