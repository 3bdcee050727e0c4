"""The outlines of a film as a phase field, for `extract --fields`."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import make_fields
from bubbletool.geometry.cell_shares import coverage
from bubbletool.geometry.outlines import Outlines

#: Pixels are merged until the typical bubble's radius is about this many cells. `infer` gains nothing
#: from more, since a cell's share of gas still places the outline to a fraction of a pixel.
RADIUS_CELLS = 32
#: Or until there are at most this many values over all frames, which fill 256 MB.
MAX_VALUES = 64_000_000
#: An outline this many pixels from the picture's edge is cut by it, and its gas reaches the edge.
AT_EDGE = 1.01


def _pixels_a_cell(outlines: Sequence[Outlines], pixels: float) -> float:
    areas = np.concatenate([each.moments()[0] for each in outlines])
    radius = np.sqrt(np.median(areas) / np.pi) if len(areas) else 0
    return max(1, radius // RADIUS_CELLS, np.sqrt(pixels * len(outlines) / MAX_VALUES))


def phase_fields(
    outlines: Sequence[Outlines],
    times: np.ndarray,
    shape: tuple[int, int],
    window: tuple[slice, slice],
    pixel_size: float,
) -> xr.Dataset:
    """phi, the share of each cell that is inside an outline, over the `window` of frames of that `shape`.

    The outlines are in pixels of the whole frame, and `times` in s. The result is in mm from the frame's
    bottom left corner, with y up.
    """
    (top, bottom, _), (left, right, _) = (
        part.indices(size) for part, size in zip(window, shape, strict=True)
    )
    size = np.array([right - left, bottom - top])
    counts = np.maximum(np.round(size / _pixels_a_cell(outlines, size.prod())), 2).astype(int)
    order = np.argsort(times, kind="stable")
    phi = np.empty((len(outlines), counts.prod()), np.float32)
    for row, frame in zip(phi, (outlines[index] for index in order), strict=True):
        points = (frame.points + 0.5 - (left, bottom)) * (1, -1)
        points = np.where(points < AT_EDGE, 0, np.where(points > size - AT_EDGE, size, points))
        row[:] = coverage(frame.moved(points * counts / size).polygons(), (counts[1], counts[0])).ravel()
    cell = size / counts * pixel_size
    x, y = np.meshgrid(*((np.arange(count) + 0.5) * side for count, side in zip(counts, cell, strict=True)))
    return make_fields(
        x.ravel() + left * pixel_size,
        y.ravel() + (shape[0] - bottom) * pixel_size,
        np.asarray(times)[order],
        {"phi": phi},
        units={"x": "mm", "y": "mm", "area": "mm^2", "time": "s"},
        area=np.full(x.size, cell.prod()),
    )
