"""The grid of a simulated flow: the view that is saved, and what lies beyond its open sides."""

import dataclasses
import math

import numpy as np

from bubbletool.errors import InputError
from bubbletool.simulate.two_phase.grid import Grid, opened, wall_grip
from bubbletool.simulate.two_phase.settings import FlowSettings

LEAST_COLUMNS = 8
MAX_NODES = 4_000_000
#: Nodes times saved times; the four fields then fill 4 GB.
MAX_SAVED = 250_000_000
#: Uneven columns, as an axis or an open side makes, are solved with a square matrix of this side at most.
MAX_UNEVEN_COLUMNS = 4096
#: Gas is followed this many radii beyond the open side that it rises to, so that it is lost out of view,
EXIT_RADII = 3.0
#: and this many cells beyond any other.
MARGIN_CELLS = 4

Window = tuple[slice, slice]


@dataclasses.dataclass(frozen=True)
class Tank:
    grid: Grid
    view: Window
    even: Window  #: the cells of one size, on which the level set lives


def _columns(settings: FlowSettings) -> int:
    """Cells as nearly square as the length allows."""
    rows = settings.resolution
    columns = rows * settings.length / settings.height
    shape = f"--length {settings.length:g} m by --height {settings.height:g} m at --resolution {rows}"
    if columns < LEAST_COLUMNS:
        raise InputError(
            f"{shape} is under {LEAST_COLUMNS} cells long. Check that both are in metres, or raise "
            "--resolution."
        )
    if rows * columns > MAX_NODES:
        raise InputError(
            f"{shape} is {rows * columns:.3g} nodes, and the limit is {MAX_NODES:,}. "
            "Check that both are in metres, or lower --resolution."
        )
    columns = round(columns)
    if rows * columns * settings.times > MAX_SAVED:
        raise InputError(
            f"{rows * columns:,} nodes at {settings.times:,} times pass the limit of {MAX_SAVED:,} points. "
            "Lower --times or --resolution."
        )
    if columns > MAX_UNEVEN_COLUMNS and (settings.axisymmetric or "open" in settings.kinds.values()):
        raise InputError(
            f"{shape} is {columns:,} cells long, and the limit with an axis or an open side is "
            f"{MAX_UNEVEN_COLUMNS:,}. Lower --length or --resolution."
        )
    return columns


def _line(
    start: float, size: float, count: int, margins: list[int], radius: float
) -> tuple[np.ndarray, slice, slice]:
    """The edges along one direction, and which of its cells are in view and which are even."""
    before, after = margins
    even = start + np.arange(-before, count + after + 1) * (size / count)
    edges = opened(even, before > 0, after > 0, radius)
    first = int(np.searchsorted(edges, even[0]))
    return edges, slice(first + before, first + before + count), slice(first, first + len(even) - 1)


def make_tank(settings: FlowSettings) -> Tank:
    columns, kinds, dy = _columns(settings), settings.kinds, settings.height / settings.resolution
    radius = min(settings.radius, settings.height)
    way_out = "top" if settings.gravity > 0 else "bottom"
    margins = []  # of even cells beyond each side
    for side, kind in kinds.items():
        if kind != "open":
            margins.append(0)
        elif side == way_out:
            margins.append(MARGIN_CELLS + math.ceil(EXIT_RADII * radius / dy))
        else:
            margins.append(MARGIN_CELLS)
    x_edges, view_x, even_x = _line(settings.left, settings.length, columns, margins[:2], radius)
    y_edges, view_y, even_y = _line(0, settings.height, settings.resolution, margins[2:], radius)
    grip = tuple(wall_grip(dy, settings.slip_length) if kind == "wall" else 0.0 for kind in kinds.values())
    grid = Grid(x_edges, y_edges, settings.ends == "periodic", settings.axisymmetric, grip)
    return Tank(grid, (view_y, view_x), (even_y, even_x))
