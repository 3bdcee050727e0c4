"""Fewer nodes and times: the coarsening of Zhai, Zhou and Hu, and three other choices of nodes."""

import functools
import logging
import math
from collections.abc import Iterable

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.coarsen_settings import SPACE_STRIDE, CoarsenSettings
from bubbletool.flow.dataset import make_fields
from bubbletool.flow.domain.rows import node_kind_attrs
from bubbletool.flow.mesh import volumes, weighted_mean
from bubbletool.flow.readers.snapshots import Mesh
from bubbletool.flow.readers.stack import Stack
from bubbletool.flow.sampling import farthest_points, interface_density
from bubbletool.geometry import meshes
from bubbletool.geometry.lattice import levels
from bubbletool.subsets import even_subset

log = logging.getLogger(__name__)

MAX_DROPPED = 100_000  #: how many of the dropped nodes a coarsened file records
#: A triangle between kept nodes is in the fluid if one of the NEARBY nodes of the source is within this share
#: of its own triangles' longest side from the triangle's centre.
WITHIN, NEARBY = 0.6, 6
SIDE_TIMES = 4  #: whose velocity tells where the source's sides are


def _count(total: int, settings: CoarsenSettings) -> int:
    return min(total, settings.nodes or math.ceil(total / (settings.space_stride or SPACE_STRIDE)))


def _choose(
    points: np.ndarray, area: np.ndarray, phases: Iterable[np.ndarray], settings: CoarsenSettings
) -> np.ndarray:
    total, method = len(points), settings.chosen_method
    count = _count(total, settings)
    if count == total or (method == "stride" and settings.nodes):
        return np.arange(count) * total // count
    if method == "stride":
        return np.arange(0, total, settings.space_stride or SPACE_STRIDE)
    if method == "random":
        return np.sort(np.random.default_rng(settings.seed).choice(total, count, replace=False))
    density = interface_density(points, area, phases) if method == "interface" else None
    return farthest_points(points, count, density)


def _cells_within(kept: np.ndarray, points: np.ndarray, corners: np.ndarray) -> np.ndarray | None:
    """Triangles between the `kept` positions, less those in the holes of the source's triangles."""
    if not len(corners):
        return None
    reach = np.zeros(len(points))
    longest = meshes.side_lengths(points, corners).max(axis=1)
    for corner in corners.T:
        np.maximum.at(reach, corner, longest)
    cells = meshes.delaunay(kept)
    distance, closest = meshes.nearest(points, kept[cells].mean(axis=1), NEARBY)
    cells = cells[(distance <= WITHIN * reach[closest]).any(axis=1)]
    return cells if len(cells) else None


class _Selection:
    """The nodes kept of one mesh. Each takes over the area of the dropped nodes that are nearest to it."""

    def __init__(
        self, mesh: Mesh, phases: Iterable[np.ndarray], settings: CoarsenSettings, connect: bool
    ) -> None:
        points, cells = mesh.points, mesh.cells
        if (connect or mesh.area is None) and (cells is not None or len(points) <= meshes.AREA_SAMPLE):
            cells = meshes.triangulate(points, cells)
        self.source = mesh
        self.area = meshes.node_areas(points, cells) if mesh.area is None else mesh.area
        shape = meshes.standardised(points)
        self.kept = _choose(shape, self.area, phases, settings)
        if len(self.kept) == len(points):
            self.mesh = Mesh(points, self.area, mesh.cells)
            return
        area = np.bincount(meshes.nearest(shape[self.kept], shape)[1], self.area, len(self.kept))
        kept_cells = _cells_within(shape[self.kept], shape, cells) if connect and cells is not None else None
        self.mesh = Mesh(points[self.kept], area, kept_cells)


def _warn_of_stripes(selection: _Selection) -> None:
    """A stride that shares a factor with the length of a grid's rows keeps the same few columns."""
    points, kept = selection.source.points, selection.mesh.points
    lines_before = [len(levels(coordinates)[0]) for coordinates in points.T]
    if math.prod(lines_before) > 2 * len(points):  # no grid
        return
    for name, before, coordinates in zip(("columns", "rows"), lines_before, kept.T, strict=True):
        after = len(levels(coordinates)[0])
        if_even = before * math.sqrt(len(kept) / len(points))
        if after < if_even / 2:
            log.warning(
                "The stride keeps only %d of the mesh's %d %s. --method spread covers it evenly.",
                after,
                before,
                name,
            )


def _node_kinds_of_source(stack: Stack) -> dict[str, str]:
    """The nodes that are kept could not show where the sides are."""
    indices = [0] if stack.moves else even_subset(len(stack.times), SIDE_TIMES)
    velocities: dict[str, list[np.ndarray]] = {"u": [], "v": []}
    for index in indices:
        mesh, values = stack.load(index)
        for name, rows in velocities.items():
            rows.append(values.get(name, np.full(len(mesh.points), np.nan, np.float32)))
    tables = {name: np.array(rows) for name, rows in velocities.items()}
    x, y = mesh.points.T
    return node_kind_attrs(make_fields(x, y, indices, tables, area=mesh.area).assign_attrs(stack.attrs))


def coarsen_stack(stack: Stack, settings: CoarsenSettings) -> xr.Dataset:
    """The chosen nodes at the times of `stack`, with a record of the source. docs/reading.md describes it."""
    if settings.chosen_method == "interface" and "phi" not in stack.names:
        raise InputError(f"{stack.path} has no phi, which --method interface needs. Use --method spread.")
    steps = range(len(stack.times))
    fractions, sizes = np.full(len(steps), np.nan), np.zeros(len(steps), int)

    def phases(indices: Iterable[int]) -> Iterable[np.ndarray]:
        for index in indices:
            _, values = stack.load(index)
            if "phi" in values:
                yield values["phi"]

    @functools.lru_cache(1)
    def select(index: int) -> _Selection:
        mesh = stack.load(index)[0]
        stack.check_fits(_count(len(mesh.points), settings), len(stack.names))
        return _Selection(mesh, phases([index] if stack.moves else steps), settings, connect=not stack.moves)

    first = select(0)
    if len(first.kept) < min(3, len(first.area)):
        raise InputError(
            f"{stack.path} has {len(first.area)} nodes, and this keeps {len(first.kept)}. "
            "Give --nodes, and no --space-stride."
        )
    if settings.chosen_method == "stride":
        _warn_of_stripes(first)

    with progress.task("Coarsening", len(steps)) as update:

        def load(index: int) -> tuple[Mesh, dict[str, np.ndarray]]:
            selection, values = select(index if stack.moves else 0), stack.load(index)[1]
            sizes[index] = len(selection.area)
            if "phi" in values:
                about_axis = bool(stack.attrs.get("axisymmetric"))
                weights = volumes(selection.source.points, selection.area, about_axis)
                fractions[index] = 1 - weighted_mean(values["phi"], weights)
            update(index + 1, "")
            return selection.mesh, {name: array[selection.kept] for name, array in values.items()}

        fields = stack.dataset(load)

    dropped = np.delete(first.source.points, first.kept, axis=0)
    if len(dropped) > MAX_DROPPED:
        dropped = dropped[np.sort(np.random.default_rng(0).choice(len(dropped), MAX_DROPPED, replace=False))]
    if len(dropped):
        fields.coords["dropped_x"] = ("dropped", dropped[:, 0], fields["x"].attrs)
        fields.coords["dropped_y"] = ("dropped", dropped[:, 1], fields["y"].attrs)
    if "phi" in fields:
        fields.coords["source_liquid_fraction"] = ("time", fractions)
    return fields.assign_attrs(
        _node_kinds_of_source(stack),
        coarsening=settings.chosen_method,
        source_nodes=int(sizes.max()),
        source_times=len(stack.source_times),
        source_last_time=float(stack.source_times[-1]),
    )
