"""Fewer nodes and times: the coarsening of Zhai, Zhou and Hu, and three other choices of nodes."""

import functools
import logging
import math
from collections.abc import Iterable

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow import mesh as geometry
from bubbletool.flow.coarsen_settings import SPACE_STRIDE, CoarsenSettings
from bubbletool.flow.readers.snapshots import Mesh
from bubbletool.flow.readers.stack import Stack
from bubbletool.flow.sampling import farthest_points, interface_density

log = logging.getLogger(__name__)

MAX_DROPPED = 100_000  #: how many of the dropped nodes a coarsened file records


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
    return farthest_points(
        points, count, interface_density(points, area, phases) if method == "interface" else None
    )


def _cells_within(kept: np.ndarray, points: np.ndarray, corners: np.ndarray) -> np.ndarray | None:
    """Triangles between the `kept` positions, less those in the holes of the source's triangles."""
    if not len(corners):
        return None
    reach = np.zeros(len(points))
    longest = geometry.side_lengths(points, corners).max(axis=1)
    for corner in corners.T:
        np.maximum.at(reach, corner, longest)
    cells = geometry.delaunay(kept)
    distance, closest = geometry.nearest(points, kept[cells].mean(axis=1), 6)
    cells = cells[(distance <= 0.6 * reach[closest]).any(axis=1)]
    return cells if len(cells) else None


class _Selection:
    """The nodes kept of one mesh. Each takes over the area of the dropped nodes that are nearest to it."""

    def __init__(
        self, mesh: Mesh, phases: Iterable[np.ndarray], settings: CoarsenSettings, connect: bool
    ) -> None:
        points, cells = mesh.points, mesh.cells
        if (connect or mesh.area is None) and (cells is not None or len(points) <= geometry.AREA_SAMPLE):
            cells = geometry.triangulate(points, cells)
        self.source = mesh
        self.area = geometry.node_areas(points, cells) if mesh.area is None else mesh.area
        self.kept = _choose(points, self.area, phases, settings)
        if len(self.kept) == len(points):
            self.mesh = Mesh(points, self.area, mesh.cells)
            return
        kept = points[self.kept]
        area = np.bincount(geometry.nearest(kept, points)[1], self.area, len(kept))
        self.mesh = Mesh(
            kept, area, _cells_within(kept, points, cells) if connect and cells is not None else None
        )


def _warn_of_stripes(selection: _Selection) -> None:
    """A stride that shares a factor with the length of a grid's rows keeps the same few columns."""
    points, kept = selection.source.points, selection.mesh.points
    scale = 1e-6 * np.ptp(points, axis=0).max() or 1.0
    lines = [[len(np.unique(np.round(each[:, axis] / scale))) for each in (points, kept)] for axis in (0, 1)]
    for (before, after), name in zip(lines, ("columns", "rows"), strict=True):
        gridded = lines[0][0] * lines[1][0] <= 2 * len(points)
        if gridded and after < 0.5 * before * math.sqrt(len(kept) / len(points)):
            log.warning(
                "The stride keeps only %d of the mesh's %d %s. --method spread covers it evenly.",
                after,
                before,
                name,
            )


def coarsen_stack(stack: Stack, settings: CoarsenSettings) -> xr.Dataset:
    """The chosen nodes at the times of `stack`, with a record of the source. docs/reading.md describes it."""
    if settings.chosen_method == "interface" and "phi" not in stack.names:
        raise InputError(f"{stack.path} has no phi, which --method interface needs. Use --method spread.")
    steps = range(len(stack.times))
    fractions, sizes = np.full(len(steps), np.nan), np.zeros(len(steps), int)

    def phases(indices: Iterable[int]) -> Iterable[np.ndarray]:
        return (values["phi"] for index in indices if "phi" in (values := stack.load(index)[1]))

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
                volumes = geometry.volumes(selection.source.points, selection.area, about_axis)
                fractions[index] = 1 - geometry.weighted_mean(values["phi"], volumes)
            update(index + 1, "")
            return selection.mesh, {name: array[selection.kept] for name, array in values.items()}

        fields = stack.dataset(load)

    dropped = np.delete(first.source.points, first.kept, axis=0)
    if len(dropped) > MAX_DROPPED:
        dropped = dropped[np.sort(np.random.default_rng(0).choice(len(dropped), MAX_DROPPED, replace=False))]
    for axis, name in enumerate("xy" if len(dropped) else ""):
        fields.coords[f"dropped_{name}"] = ("dropped", dropped[:, axis], fields[name].attrs)
    if "phi" in fields:
        fields.coords["source_liquid_fraction"] = ("time", fractions)
    return fields.assign_attrs(
        coarsening=settings.chosen_method,
        source_nodes=int(sizes.max()),
        source_times=len(stack.source_times),
        source_last_time=float(stack.source_times[-1]),
    )
