"""The solver's grid: even cells wherever a bubble goes, and growing ones from there to the sides."""

import math
from collections.abc import Sequence

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.fluids import SIDES
from bubbletool.infer.film import Film
from bubbletool.infer.motion import Motion
from bubbletool.simulate.two_phase.grid import Grid, growing, opened

#: Even cells reach this far beyond the bubbles.
MARGIN_CELLS = 4
#: In the rest of the view each cell is this many times the last.
VIEW_GROWTH = 1.08
#: The cells that are needed, and those that are wanted: in the largest bubble's radius, in the smallest's,
#: and in the boundary layer.
RADIUS_CELLS, SMALL_CELLS, LAYER_CELLS = (14, 24), (4, 8), (2, 4)
#: Multiplications in a step, past which fewer cells than are wanted must do.
QUICK_STEP = 6e8
#: Multiplications in all, about an hour's, past which --resolution must be given.
SLOW = 1e14
#: Numbers in a step's matrix (1 GB), and cells times frames (0.8 GB).
MAX_NUMBERS, MAX_SAVED = 125_000_000, 200_000_000


def _edges(
    swept: np.ndarray, sides: np.ndarray, is_open: np.ndarray, cell: float, radius: float
) -> np.ndarray:
    """Along one direction. Both the bubbles' range and the sides are (low, high)."""
    outward = np.array([-1, 1])
    even = swept + outward * MARGIN_CELLS * cell
    gaps = (sides - even) * outward
    reached = ~is_open & (gaps < 4 * cell)
    even = np.where(reached, sides, even)
    edges = np.linspace(even[0], even[1], max(8, round(np.ptp(even) / cell)) + 1)
    gaps = np.where(is_open, np.maximum(gaps, radius / 2), gaps)
    low, high = (
        np.empty(0) if done else growing(cell, gap, VIEW_GROWTH)
        for done, gap in zip(reached, gaps, strict=True)
    )
    return opened(
        np.concatenate([even[0] - low[::-1], edges, even[1] + high]), is_open[0], is_open[1], radius
    )


def swept_box(motions: Sequence[Motion]) -> np.ndarray:
    """The left, right, bottom and top of all the places that the bubbles pass."""
    points = np.concatenate(
        [outline.points for motion in motions for outline in motion.track.outlines]
        + [motion.at(time).outline.points for motion in motions for time in (motion.start, motion.end)]
    )
    return np.array([points.real.min(), points.real.max(), points.imag.min(), points.imag.max()])


def make_grid(film: Film, swept: np.ndarray, cell: float, radius: float, about_axis: bool) -> Grid:
    bounds, is_open = film.bounds.copy(), film.open
    grip = [float(film.kinds[side] == "wall") for side in SIDES]
    if about_axis:
        bounds[0], is_open[0], grip[0] = 0, False, 0
    x_edges, y_edges = (_edges(swept[at], bounds[at], is_open[at], cell, radius) for at in ([0, 1], [2, 3]))
    return Grid(x_edges, y_edges, False, about_axis, tuple(grip))


def boundary_layer(motions: Sequence[Motion], diffusivity: float) -> float:
    """The thinnest one's thickness in m: √(ν radius / speed), or in creeping flow the radius."""
    return min(
        each.radius / math.sqrt(max(1, each.radius * each.top_speed() / diffusivity)) for each in motions
    )


def _cost(grid: Grid) -> tuple[float, float]:
    """The multiplications in a step, and the numbers in its matrix."""
    band = 2 * min(grid.rows, grid.columns)
    return grid.rows * grid.columns * band**2, grid.rows * grid.columns * band


def choose_grid(
    film: Film, motions: Sequence[Motion], layer: float, resolution: float | None, about_axis: bool
) -> tuple[Grid, float]:
    """The grid and the size of its even cells, for a boundary layer of that thickness in m."""
    swept, radii = swept_box(motions), [motion.radius for motion in motions]
    radius, needed = max(radii), math.ceil(LAYER_CELLS[0] * max(radii) / layer)
    finest, coarsest = (
        min(radius / RADIUS_CELLS[at], min(radii) / SMALL_CELLS[at], layer / LAYER_CELLS[at]) for at in (1, 0)
    )
    cells = [radius / resolution] if resolution else np.geomspace(finest, coarsest, 12)
    for cell in cells:
        grid = make_grid(film, swept, cell, radius, about_axis)
        if _cost(grid)[0] <= QUICK_STEP:
            break
    work, numbers = _cost(grid)
    fits = numbers <= MAX_NUMBERS and grid.rows * grid.columns * len(film.times) <= MAX_SAVED
    thin = f"The boundary layer is about {layer:.2g} m thick, 1/{radius / layer:.0f} of the bubble's radius"
    if resolution and resolution < 0.75 * needed:
        raise InputError(
            f"{thin}, and the grid cannot hold it. Raise --resolution to {needed}, or leave it out."
        )
    steps = len(film.times) + 3 * max(each.top_speed() * (each.end - each.start) for each in motions) / cell
    if fits and (resolution or work * steps <= SLOW):
        return grid, float(cell)
    size = f"{grid.columns:,} by {grid.rows:,} cells"
    cause = (
        f"{thin}, and a grid that holds it has {size}"
        if needed >= radius / cell
        else f"The grid needs {size}"
    )
    if fits:
        raise InputError(
            f"{cause}, which may take hours. To wait for that, add --resolution {math.ceil(radius / cell)}."
        )
    raise InputError(
        f"{cause}, which is past the limit. Check the fluids and the units, or take fewer frames, so that "
        "the bubbles cover less of the view."
    )
