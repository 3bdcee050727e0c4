"""Which bubbles touch, from their positions and areas alone."""

import dataclasses

import numpy as np
from scipy.spatial import ConvexHull, QhullError

#: A junction of three bubbles is open air if its tangents to them exceed this many of their mean radii.
OPEN_AIR = 1.8
UPRIGHT = 1e-9  #: a face of the hull whose normal points down by less than this is not of its lower side


@dataclasses.dataclass(frozen=True)
class PowerDiagram:
    pairs: np.ndarray  #: (films, 2) rows of the bubbles to the left and right of each film
    ends: np.ndarray  #: (films, 2) rows of the junctions where it starts and ends; -1 in open air
    junctions: np.ndarray  #: (junctions, 2) positions
    lengths: np.ndarray  #: (films,) length of each film; NaN where it ends in open air
    rim: np.ndarray  #: (bubbles,) whether the bubble touches open air
    cell_areas: np.ndarray  #: (bubbles,) area of its cell; NaN at the rim
    liquid_fraction: float  #: share of the interior that is not gas; NaN without an interior

    @property
    def sides(self) -> np.ndarray:
        """The open air counts as one side."""
        return np.bincount(self.pairs.ravel(), minlength=len(self.rim)) + self.rim


def _cell_areas(centre: np.ndarray, radius: np.ndarray, pairs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A cell is the sum of the triangles from its centre to its films."""
    first, second = pairs.T
    distance = np.hypot(*(centre[first] - centre[second]).T)
    to_film = (distance**2 + radius[first] ** 2 - radius[second] ** 2) / (2 * distance)
    of_first = np.bincount(first, lengths * to_film / 2, len(radius))
    of_second = np.bincount(second, lengths * (distance - to_film) / 2, len(radius))
    return of_first + of_second


def contacts(position: np.ndarray, area: np.ndarray) -> PowerDiagram:
    """The films of the power (Laguerre) diagram of discs at `position` (bubbles, 2) with those areas."""
    count = len(area)
    none = np.zeros((0, 2), int)
    alone = PowerDiagram(none, none, none, np.zeros(0), np.ones(count, bool), np.full(count, np.nan), np.nan)
    if count < 3:
        return alone
    unit = np.sqrt(area.mean() / np.pi)
    centre, radius = (position - position.mean(axis=0)) / unit, np.sqrt(area / np.pi) / unit

    # Lifted onto a paraboloid, three bubbles meet at a junction if they span a lower face of the hull.
    # A lid gives the hull a volume where the lifted points lie in one plane.
    height = (centre**2).sum(axis=1) - radius**2
    lid = [0.0, 0.0, 2 * np.abs(height).max() + 1]
    try:
        hull = ConvexHull(np.vstack([np.column_stack([centre, height]), lid]))
    except QhullError:  # all in one line
        return alone
    lower = (hull.equations[:, 2] < -UPRIGHT) & (hull.simplices < count).all(axis=1)
    corners = np.minimum(hull.simplices, count - 1)
    junction = -hull.equations[:, :2] / np.where(lower, 2 * hull.equations[:, 2], 1.0)[:, None]
    tangent_squared = ((junction - centre[corners[:, 0]]) ** 2).sum(axis=1) - radius[corners[:, 0]] ** 2
    closed = lower & (tangent_squared < (OPEN_AIR * radius[corners].mean(axis=1)) ** 2)

    # Each edge once, from the closed triangle on one side of it. `hull.neighbors` lies across from a corner.
    triangle, corner = np.nonzero(np.broadcast_to(closed[:, None], corners.shape))
    across = hull.neighbors[triangle, corner]
    once = ~closed[across] | (triangle < across)
    triangle, corner, across = triangle[once], corner[once], across[once]
    pairs = np.column_stack([corners[triangle, (corner + 1) % 3], corners[triangle, (corner + 2) % 3]])
    along = centre[pairs[:, 1]] - centre[pairs[:, 0]]
    aside = centre[corners[triangle, corner]] - centre[pairs[:, 0]]
    reversed_pair = along[:, 0] * aside[:, 1] > along[:, 1] * aside[:, 0]
    pairs = np.where(reversed_pair[:, None], pairs[:, ::-1], pairs)
    ends = np.column_stack([triangle, np.where(closed[across], across, -1)])
    lengths = np.where(closed[across], np.hypot(*(junction[triangle] - junction[across]).T), np.nan)
    rim = np.zeros(count, bool)
    rim[pairs[~closed[across]]] = True
    rim[np.setdiff1d(corners[lower], pairs)] = True

    cells = np.where(rim, np.nan, _cell_areas(centre, radius, pairs, lengths) * unit**2)
    interior = np.nansum(cells)
    liquid = 1 - area[~rim].sum() / interior if interior > 0 else np.nan
    junctions = junction * unit + position.mean(axis=0)
    return PowerDiagram(pairs, ends, junctions, lengths * unit, rim, cells, liquid)
