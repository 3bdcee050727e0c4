"""Maps of bubbles: one frame with its outlines, and the tracks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import BoundaryNorm

from bubbletool.foam.statistics.view import extents
from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.table.outlines import TableOutlines
from bubbletool.plots.charts import COLOURS
from bubbletool.plots.sheet import Box
from bubbletool.subsets import even_subset

BY_SIDES = ScalarMappable(BoundaryNorm(np.arange(2.5, 10), 256, extend="both"), "RdBu_r")
CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40) / 2
FREE_COLOUR, CUT_COLOUR, STILL_COLOUR = (0.62, 0.79, 0.92, 0.85), (0.8, 0.8, 0.8, 1.0), "0.45"
ROOM = 0.62  #: a map reaches this share of a bubble's width from its centre
MOST_VECTORS = 5000  #: more shapes than this are an image in a PDF
#: The outlines of up to so many bubbles are drawn along their tracks, at so many times.
FEW_TRACKS, POSES = 3, 5


def box_round(rows: pd.DataFrame, shape: tuple[int, ...] | None = None) -> Box:
    """With the proportions of a picture of that `shape`, if one is given."""
    centre, room = rows[["x", "y"]].to_numpy(), ROOM * extents(rows)
    low, high = (centre - room).min(axis=0), (centre + room).max(axis=0)
    size = high - low
    if shape:
        proportions = np.array([shape[1], shape[0]])
        size = (size / proportions).max() * proportions
    (left, bottom), (right, top) = (low + high - size) / 2, (low + high + size) / 2
    return left, right, bottom, top


def outlines(rows: pd.DataFrame, drawings: TableOutlines | None) -> list[np.ndarray]:
    """Those of one frame's bubbles as they were measured; failing that their ellipses, or else discs."""
    measured = drawings.polygons(rows) if drawings and "track" in rows else None
    if measured:
        return measured
    major = minor = 2 * np.sqrt(rows[["area"]].to_numpy() / np.pi)
    angle = np.zeros_like(major)
    if {"major", "minor", "angle"} <= set(rows) and rows[["major", "minor", "angle"]].notna().all(axis=None):
        major, minor, angle = (rows[[name]].to_numpy() for name in ("major", "minor", "angle"))
    points = (major * CIRCLE.real + 1j * minor * CIRCLE.imag) * np.exp(1j * np.radians(angle))
    return list(np.stack([points.real, points.imag], axis=2) + rows[["x", "y"]].to_numpy()[:, None])


def draw_bubbles(axes: Axes, rows: pd.DataFrame, drawings: TableOutlines | None, by_sides: bool) -> None:
    """One frame. Bubbles that the border cuts are grey."""
    rows = rows.sort_values("area", ascending=False)
    inner = BY_SIDES.to_rgba(rows["sides"].to_numpy()) if by_sides else np.array(FREE_COLOUR)
    shapes = PolyCollection(
        outlines(rows, drawings),
        facecolors=np.where(is_cut(rows)[:, None], CUT_COLOUR, inner),
        edgecolors="0.25" if by_sides else COLOURS[0],
        linewidths=min(0.5, 10 / np.sqrt(len(rows))),
        rasterized=len(rows) > MOST_VECTORS,
    )
    axes.add_collection(shapes, autolim=False)


def draw_still(axes: Axes, rows: pd.DataFrame, drawings: TableOutlines | None) -> None:
    """The bubbles of one frame that stand still, in dotted outline."""
    shapes = PolyCollection(
        outlines(rows, drawings), facecolors="none", edgecolors=STILL_COLOUR, lw=0.7, ls=":"
    )
    axes.add_collection(shapes, autolim=False)


def draw_tracks(
    axes: Axes, rows: pd.DataFrame, drawings: TableOutlines | None, by_time: ScalarMappable
) -> None:
    """`rows` have a `time` in the unit of `by_time`."""
    earlier, position = earlier_rows(rows), rows[["x", "y"]].to_numpy()
    steps = np.stack([position[earlier], position], axis=1)
    drawn = earlier >= 0
    if "vx" in rows and "vy" in rows:  # a long step against the bubble's motion crosses a periodic end
        move, velocity = steps[:, 1] - steps[:, 0], rows[["vx", "vy"]].to_numpy()
        long = np.abs(move) > np.ptp(position, axis=0) / 2
        drawn &= ~(long & (move * velocity < 0)).any(axis=1)
    colours = by_time.to_rgba(rows["time"].to_numpy()[drawn])
    lines = LineCollection(
        list(steps[drawn]), colors=colours, lw=0.9, capstyle="round", rasterized=drawn.sum() > MOST_VECTORS
    )
    axes.add_collection(lines, autolim=False)
    if drawings and rows.groupby("time").size().max() <= FEW_TRACKS:
        times = rows["time"].unique()
        for time in np.unique(times[even_subset(len(times), POSES)]):
            poses = outlines(rows[rows["time"] == time], drawings)
            axes.add_collection(
                PolyCollection(poses, facecolors="none", edgecolors=[by_time.to_rgba(time)], lw=0.7), False
            )
