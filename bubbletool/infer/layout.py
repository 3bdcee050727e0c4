"""The solver's grid: even cells wherever a bubble goes, and growing ones from there to the sides."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.fluids import SIDES
from bubbletool.infer.film import Film
from bubbletool.infer.imposed import Stream
from bubbletool.infer.motion import Motion
from bubbletool.simulate.two_phase.grid import Grid, growing, opened, wall_grip

#: Even cells reach this far beyond the bubbles, and on to a wall that is less than as far again.
MARGIN_CELLS = 4
LEAST_EVEN_CELLS = 8
#: In a stream they also reach this many radii downstream, for the wake.
WAKE = 1.0
#: In the rest of the view each cell is this many times the last.
VIEW_GROWTH = 1.08


class Fineness(NamedTuple):
    """The cells in the largest bubble's radius, in the smallest's, and in the boundary layer."""

    largest: float
    smallest: float
    layer: float

    def cell(self, motions: Sequence[Motion], layer: float) -> float:
        return min(
            max(motion.radius for motion in motions) / self.largest,
            min(motion.least_radius for motion in motions) / self.smallest,
            layer / self.layer,
        )


WANTED, NEEDED, ROUGH = Fineness(24, 8, 4), Fineness(14, 4, 2), Fineness(10, 3, 1.5)
#: So many sizes of cell are tried, from the one that is wanted to the one that is needed.
SIZES = 12
#: About so many steps are taken while a bubble crosses a cell.
STEPS_A_CELL = 3
#: Multiplications in a step, past which fewer cells than are wanted must do.
QUICK_STEP = 6e8
#: Multiplications in all, about an hour's, past which --resolution must be given.
SLOW = 1e14
#: Numbers in a step's matrix (1 GB), and cells times frames (0.8 GB).
MAX_NUMBERS, MAX_SAVED = 125_000_000, 200_000_000


def _edges(
    swept: np.ndarray, sides: np.ndarray, closed: np.ndarray, cell: float, radius: float
) -> np.ndarray:
    """Along one direction. The arrays are (low, high): the bubbles' range, the sides, and which are walls."""
    ends, beyond = [], []
    for outward, reach, side, is_closed in zip((-1, 1), swept, sides, closed, strict=True):
        end = reach + outward * MARGIN_CELLS * cell
        gap = outward * (side - end)
        if is_closed and gap < MARGIN_CELLS * cell:
            ends.append(side)
            beyond.append(np.empty(0))
        else:
            ends.append(end)
            gap = gap if is_closed else max(gap, radius / 2)
            beyond.append(end + outward * growing(cell, gap, VIEW_GROWTH))
    low, high = ends
    even = np.linspace(low, high, max(LEAST_EVEN_CELLS, round((high - low) / cell)) + 1)
    return opened(np.concatenate([beyond[0][::-1], even, beyond[1]]), not closed[0], not closed[1], radius)


def swept_box(motions: Sequence[Motion]) -> np.ndarray:
    """The left, right, bottom and top of all the places that the bubbles pass."""
    points = np.concatenate(
        [outline.points for motion in motions for outline in motion.track.outlines]
        + [motion.at(time).outline.points for motion in motions for time in (motion.start, motion.end)]
    )
    return np.array([points.real.min(), points.real.max(), points.imag.min(), points.imag.max()])


def make_grid(film: Film, swept: np.ndarray, cell: float, radius: float, slip_length: float) -> Grid:
    bounds, closed = film.bounds.copy(), film.closed
    if film.about_axis:
        bounds[0], closed[0] = 0, True
    x_edges = _edges(swept[:2], bounds[:2], closed[:2], cell, radius)
    y_edges = _edges(swept[2:], bounds[2:], closed[2:], cell, radius)
    outermost_cells = np.concatenate([np.diff(edges)[[0, -1]] for edges in (x_edges, y_edges)])
    grip = tuple(
        wall_grip(width, slip_length) if film.sides.get(side) == "wall" else 0.0
        for side, width in zip(SIDES, outermost_cells, strict=True)
    )
    return Grid(x_edges, y_edges, False, film.about_axis, grip)


def boundary_layer(motions: Sequence[Motion], diffusivity: float) -> float:
    """The thinnest one's thickness in m: √(ν radius / speed), or in creeping flow the radius."""
    thicknesses = []
    for motion in motions:
        reynolds = motion.radius * motion.top_speed() / diffusivity
        thicknesses.append(motion.radius / math.sqrt(max(1, reynolds)))
    return min(thicknesses)


def _cost(grid: Grid) -> tuple[float, float]:
    """The multiplications in a step, and the numbers in its matrix."""
    band = 2 * min(grid.rows, grid.columns)
    return grid.rows * grid.columns * band**2, grid.rows * grid.columns * band


def choose_grid(
    film: Film, motions: Sequence[Motion], layer: float, stream: Stream, resolution: float | None, rough: bool
) -> tuple[Grid, float]:
    """The grid and the size of its even cells, for a boundary layer of that thickness in m."""
    swept, radius = swept_box(motions), max(motion.radius for motion in motions)
    if stream.speed and not stream.developed:
        swept[SIDES.index(stream.downstream)] += np.sign(stream.speed) * WAKE * radius
    if rough:
        cells = [max(ROUGH.cell(motions, layer), radius / (resolution or np.inf))]
    elif resolution:
        cells = [radius / resolution]
    else:
        cells = np.geomspace(WANTED.cell(motions, layer), NEEDED.cell(motions, layer), SIZES).tolist()
    for cell in cells:
        grid = make_grid(film, swept, cell, radius, stream.slip_length)
        work, numbers = _cost(grid)
        if work <= QUICK_STEP:
            break

    fits = numbers <= MAX_NUMBERS and grid.rows * grid.columns * len(film.times) <= MAX_SAVED
    needed = math.ceil(NEEDED.layer * radius / layer)
    thin = f"The boundary layer is about {layer:.2g} m thick, 1/{radius / layer:.0f} of the bubble's radius"
    if resolution and not rough and layer < ROUGH.layer * cell:
        raise InputError(
            f"{thin}, and the grid cannot hold it. Raise --resolution to {needed}, or leave it out."
        )
    longest_way = max((each.top_speed() + abs(stream.speed)) * (each.end - each.start) for each in motions)
    steps = len(film.times) + STEPS_A_CELL * longest_way / cell
    if fits and (resolution or work * steps <= SLOW):
        return grid, float(cell)
    size = f"{grid.columns:,} by {grid.rows:,} cells"
    cause = f"The grid needs {size}"
    if needed >= radius / cell:
        cause = f"{thin}, and a grid that holds it has {size}"
    if fits:
        raise InputError(
            f"{cause}, which may take hours. To wait for that, add --resolution {math.ceil(radius / cell)}."
        )
    raise InputError(
        f"{cause}, which is past the limit. Check the fluids and the units, or take fewer frames, so that "
        "the bubbles cover less of the view."
    )
