"""The measures of each bubble in one frame, in pixels."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bubbletool.foam.measures.contacts import at_edge, find_contacts, pixel_counts
from bubbletool.foam.measures.shapes import shape_columns, unit_shapes
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines, as_complex

SHARP_CORNER = 5.5  #: pixels: the radius that a perfectly sharp corner of 120 degrees seems to have
BEND_STEP = (
    3  #: pixels between the points that show a bend; the jitter between closer ones would pass for one
)
FEWEST_POINTS = 8  #: that a small outline keeps
TINY = 1e-9  #: added to a length that may be zero, before a division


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


def _thinned(outlines: Outlines) -> Outlines:
    """With only points that are about `BEND_STEP` apart."""
    points_a_pixel = outlines.counts / (outlines.perimeters() + TINY)
    stride = np.minimum(BEND_STEP * points_a_pixel, outlines.counts / FEWEST_POINTS)
    stride = np.maximum(stride, 1).round().astype(int)
    place = np.arange(len(outlines.points)) - outlines.starts[outlines.owner]
    keep = place % stride[outlines.owner] == 0
    return Outlines(outlines.points.compress(keep, axis=0), np.ceil(outlines.counts / stride).astype(int))


def border_radii(outlines: Outlines, radius: np.ndarray) -> np.ndarray:
    """The Plateau border radius r of GPRL's Eq. 6.

    An outline of flat sides joined by arcs of radius r has ∮κ ds = 2π and ∮κ² ds = 2π/r. `radius` is that of
    a circle of the same area, which r cannot exceed.
    """
    coarse = _thinned(outlines)
    points = as_complex(coarse.points)
    step = coarse.following(points) - points
    turn = np.angle(step * coarse.preceding(step).conj())
    length = (np.abs(step) + coarse.preceding(np.abs(step))) / 2 + TINY
    apparent = np.minimum(2 * np.pi / (coarse.total(turn**2 / length) + TINY), radius)
    # Smoothing spreads each corner into the flat sides, of which a circle has none.
    flat_share = 1 - apparent / radius
    corrected_squared = apparent**2 - SHARP_CORNER**2 * flat_share
    least = apparent / 3
    return np.sqrt(np.maximum(corrected_squared, least**2))


def _cell_areas(cells: np.ndarray, area: np.ndarray, found: Segmentation) -> np.ndarray:
    """Where bubbles overlap, `cells` are enlarged so that Σ area / Σ cell is the share that gas covers."""
    if not np.any(found.columns.get("hidden", False)):
        return cells
    covered = pixel_counts(found.labels, len(area))
    whole = cells + np.maximum(area - covered, 0)
    return whole * (cells.sum() / whole.sum()) * (area.sum() / covered.sum())


def of_one_kind(series: Sequence[Measured]) -> list[Measured]:
    """A series' frames, all taken for a foam or all for dispersed bubbles, as most of its bubbles are."""
    in_foams = sum(frame.count for frame in series if frame.packed)
    packed = in_foams > sum(frame.count for frame in series) / 2
    alike = []
    for frame in series:
        if frame.packed != packed and frame.other_cells is not None:
            frame = dataclasses.replace(frame, columns=frame.columns | {"cell_area": frame.other_cells})
        alike.append(frame)
    return alike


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
    outwards = np.bincount(second, contacts.curvature, count + 1)
    inwards = np.bincount(first, contacts.curvature, count + 1)
    bulge = (outwards - inwards)[1:]
    cut = at_edge(found.labels, count, mask)
    radius = np.sqrt(area / np.pi)
    # GPRL's Eq. 6: C = sqrt(A / π) times the mean curvature of the sides. A lone bubble is one round side.
    circularity = np.where(sides > 1, radius * bulge / np.maximum(sides, 1), 1.0)
    label = np.arange(1, count + 1)
    view_cells = _cell_areas(contacts.view_cells, area, found)
    foam_cells = _cell_areas(contacts.foam_cells, area, found)
    cells, other_cells = (foam_cells, view_cells) if contacts.packed else (view_cells, foam_cells)
    view_area = found.labels.size if mask is None else np.count_nonzero(mask)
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
        "cell_area": cells,
        "view_area": np.full(count, float(view_area)),
        **found.columns,
    }
    shapes = unit_shapes(found.outlines)
    return Measured(columns, contacts.pairs, shapes, found.unexplained, contacts.packed, other_cells)
