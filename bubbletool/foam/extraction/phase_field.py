"""The outlines of a film as a phase field, for `extract --fields`."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import make_fields, with_verdict
from bubbletool.foam.extraction.linked import LinkedSeries
from bubbletool.geometry.cell_shares import coverage
from bubbletool.geometry.outlines import Outlines
from bubbletool.verdict import Verdict

log = logging.getLogger(__name__)

#: Pixels are merged until the typical bubble's radius is about this many cells. `infer` gains nothing
#: from more, since a cell's share of gas still places the outline to a fraction of a pixel.
RADIUS_CELLS = 32
#: Or until there are at most this many values over all frames, which fill 256 MB.
MAX_VALUES = 64_000_000
#: An outline this many pixels from the picture's edge is cut by it, and its gas reaches the edge.
AT_EDGE = 1.01
#: The view round chosen tracks reaches this many of their largest diameters beyond them, if the picture does.
MARGIN = 3

Window = tuple[slice, slice]


def _pixels_a_cell(outlines: Sequence[Outlines], pixels: float) -> float:
    areas = np.concatenate([each.moments()[0] for each in outlines])
    radius = np.sqrt(np.median(areas) / np.pi) if len(areas) else 0
    return max(1, radius // RADIUS_CELLS, np.sqrt(pixels * len(outlines) / MAX_VALUES))


def phase_fields(
    outlines: Sequence[Outlines],
    times: np.ndarray,
    shape: tuple[int, int],
    window: Window,
    pixel_size: float,
) -> xr.Dataset:
    """phi, the share of each cell that is inside an outline, over the `window` of frames of that `shape`.

    The outlines are in pixels of the whole frame, and `times` in s. The result is in mm from the frame's
    bottom left corner, with y up.
    """
    rows, columns = window
    top, bottom = rows.start or 0, rows.stop or shape[0]
    left, right = columns.start or 0, columns.stop or shape[1]
    size = np.array([right - left, bottom - top])
    counts = np.maximum(np.round(size / _pixels_a_cell(outlines, size.prod())), 2).astype(int)
    order = np.argsort(times, kind="stable")
    phi = np.empty((len(outlines), counts.prod()), np.float32)
    for row, frame in zip(phi, (outlines[index] for index in order), strict=True):
        points = (frame.points + 0.5 - (left, bottom)) * (1, -1)
        points = np.where(points < AT_EDGE, 0, points)
        points = np.where(points > size - AT_EDGE, size, points)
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


def _whole_at(film: LinkedSeries, tracks: Sequence[int]) -> list[int]:
    """The places of the frames that show some of the tracks, and none of them cut or unseen."""
    table = film.tables.bubbles
    numbers = np.array([frame.number for frame in film.frames])
    shown, spoilt = np.zeros(len(numbers), bool), np.zeros(len(numbers), bool)
    for track in tracks:
        rows = table[table["track"] == track]
        if rows.empty:
            raise InputError(
                f"There is no track {track}; the numbers go up to {table['track'].max()}. "
                "To see them, leave out --track and add --overlay review.mp4."
            )
        alive = (numbers >= rows["frame"].min()) & (numbers <= rows["frame"].max())
        whole = np.isin(numbers, rows.loc[~rows["border"], "frame"])
        shown |= whole
        spoilt |= alive & ~whole
    if not (shown & ~spoilt).any():
        raise InputError("No frame shows the tracks of --track whole. Choose others, or widen --crop.")
    if spoilt.any():
        log.info("The fields leave out %d frames in which a chosen track is cut or unseen.", spoilt.sum())
    return np.flatnonzero(shown & ~spoilt).tolist()


def _view_round(outlines: Sequence[Outlines], window: Window) -> Window:
    points = np.concatenate([each.points for each in outlines])
    largest_area = max(each.moments()[0].max() for each in outlines)
    margin = MARGIN * 2 * np.sqrt(largest_area / np.pi)
    rows, columns = window
    low, high = points.min(axis=0), points.max(axis=0) + 1
    start = np.maximum(low - margin, (columns.start, rows.start))
    stop = np.minimum(high + margin, (columns.stop, rows.stop))
    # The window of a turned film leaves out its corners, and must not cut a bubble that is whole there.
    left, top = np.floor(np.minimum(start, low - AT_EDGE)).astype(int).tolist()
    right, bottom = np.ceil(np.maximum(stop, high + AT_EDGE)).astype(int).tolist()
    return np.s_[top:bottom, left:right]


def _verdict_on(verdict: Verdict, numbers: Sequence[int]) -> Verdict:
    """The doubts that bear on the frames of these `numbers`, which now count by their place among them."""
    place_of = {number: place for place, number in enumerate(numbers)}
    doubts = []
    for doubt in verdict.doubts:
        places = tuple(place_of[number] for number in doubt.frames if number in place_of)
        if places or doubt.is_against_whole:
            doubts.append(dataclasses.replace(doubt, frames=places))
    return Verdict(tuple(doubts), len(numbers))


def film_fields(film: LinkedSeries, tracks: Sequence[int] = ()) -> xr.Dataset:
    """The gas of all bubbles, or only of some `tracks`, with the verdict on its times."""
    footage, levelling = film.series.footage, film.levelling()
    assert footage.times is not None and footage.pixel_size is not None
    places = _whole_at(film, tracks) if tracks else range(len(film.frames))
    outlines = []
    for place in places:
        own = film.series.result(place).outlines
        if tracks:
            own = own.select(np.isin(film.tracks[place], tracks))
        outlines.append(levelling.outlines(own))
    view = levelling.window(film.series.windows[levelling.shape])
    if tracks:
        view = _view_round(outlines, view)
    fields = phase_fields(
        outlines, footage.times[list(places)], levelling.level_shape, view, footage.pixel_size
    )
    verdict = _verdict_on(film.tables.verdict, [film.frames[place].number for place in places])
    return with_verdict(fields.assign_attrs(photographed=1), verdict)
