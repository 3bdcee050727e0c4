"""The measures of each bubble in one frame, in pixels."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bubbletool.foam.measures.contacts import at_edge, find_contacts, pixel_counts
from bubbletool.foam.measures.shapes import shape_columns, unit_shapes
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines

SHARP_CORNER = 5.5  #: pixels: the radius that a perfectly sharp corner of 120 degrees seems to have


@dataclasses.dataclass(frozen=True)
class Measured:
    columns: dict[str, np.ndarray]  #: a value for each bubble; empty if there is none
    pairs: np.ndarray  #: (sides, 2) labels of neighbours; 0 is the open air
    shapes: Outlines = Outlines.of([])  #: from `unit_shapes`, for figures
    unexplained: float = 0.0  #: the share of what looks like bubbles that no outline holds
    packed: bool = False  #: whether the bubbles are a foam, whose `cell_area` leaves out the open liquid
    other_cells: np.ndarray | None = None  #: what `cell_area` would be if `packed` were the opposite

    @property
    def count(self) -> int:
        return len(self.columns.get("label", ()))


def border_radii(outlines: Outlines, radius: np.ndarray) -> np.ndarray:
    """The Plateau border radius r of GPRL's Eq. 6.

    An outline of flat sides joined by arcs of radius r has ∮κ ds = 2π and ∮κ² ds = 2π/r. `radius` is that of
    a circle of the same area, which r cannot exceed.
    """
    # Every third point: the jitter between closer ones would pass for curvature.
    place = np.arange(len(outlines.points)) - np.repeat(outlines.starts, outlines.counts)
    stride = np.clip(
        np.minimum(3 * outlines.counts / (outlines.perimeters() + 1e-9), outlines.counts / 8), 1, None
    )
    stride = stride.round().astype(int)
    keep = place % np.repeat(stride, outlines.counts) == 0
    coarse = Outlines(outlines.points.compress(keep, axis=0), -(-outlines.counts // stride))
    points = coarse.points[:, 0] + 1j * coarse.points[:, 1]
    step = coarse.following(points) - points
    turn = np.angle(step * coarse.preceding(step).conj())
    length = (np.abs(step) + coarse.preceding(np.abs(step))) / 2 + 1e-9
    seen = np.minimum(2 * np.pi / (coarse.total(turn**2 / length) + 1e-9), radius)
    # Smoothing spreads each corner into the flat sides, of which a circle has none.
    return np.sqrt(np.maximum(seen**2 - SHARP_CORNER**2 * (1 - seen / radius), (seen / 3) ** 2))


def _cell_areas(cells: np.ndarray, area: np.ndarray, found: Segmentation) -> np.ndarray:
    """Where bubbles overlap, `cells` are enlarged so that Σ area / Σ cell is the share that gas covers."""
    if not np.any(found.columns.get("hidden", False)):
        return cells
    covered = pixel_counts(found.labels, len(area))
    whole = cells + np.maximum(area - covered, 0)
    return whole * (cells.sum() / whole.sum()) * (area.sum() / covered.sum())


def of_one_kind(series: Sequence[Measured]) -> list[Measured]:
    """A series' frames, all taken for a foam or all for dispersed bubbles, as most of its bubbles are."""
    packed = 2 * sum(one.count for one in series if one.packed) > sum(one.count for one in series)
    return [
        one
        if one.packed == packed or one.other_cells is None
        else dataclasses.replace(one, columns=one.columns | {"cell_area": one.other_cells})
        for one in series
    ]


def measure(found: Segmentation, mask: np.ndarray | None = None) -> Measured:
    """Positions are from the picture's top left corner, so the first pixel's centre is (0.5, 0.5)."""
    count = len(found.outlines)
    if not count:
        return Measured({}, np.empty((0, 2), int), unexplained=found.unexplained)
    shape = shape_columns(found.outlines)
    area, x, y = shape["area"], shape["x"], shape["y"]
    contacts = find_contacts(found, area, np.column_stack([x, y]), mask)
    first, second = contacts.pairs.T
    sides = np.bincount(contacts.pairs.ravel(), minlength=count + 1)[1:]
    bulge = np.bincount(second, contacts.curvature, count + 1) - np.bincount(
        first, contacts.curvature, count + 1
    )
    cut = at_edge(found.labels, count, mask)
    radius = np.sqrt(area / np.pi)
    # GPRL's Eq. 6: C = sqrt(A / π) times the mean curvature of the sides. A lone bubble is one round side.
    circularity = np.where(sides > 1, radius * bulge[1:] / np.maximum(sides, 1), 1.0)
    label = np.arange(1, count + 1)
    cells = [_cell_areas(one, area, found) for one in (contacts.view_cells, contacts.foam_cells)]
    columns = {
        **shape,
        "x": x + 0.5,
        "y": y + 0.5,
        "sides": sides,
        "rim": np.isin(label, second[first == 0]),
        "border": cut,
        "circularity": np.where(cut, np.nan, circularity),
        "border_radius": np.where(cut, np.nan, border_radii(found.outlines, radius)),
        "label": label,
        "cell_area": cells[contacts.packed],
        **found.columns,
    }
    shapes, other_cells = unit_shapes(found.outlines), cells[not contacts.packed]
    return Measured(columns, contacts.pairs, shapes, found.unexplained, contacts.packed, other_cells)
