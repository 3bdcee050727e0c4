"""A bubble's volume and length, from its silhouette. Tables here have no units in their names."""

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.intervals import quotient
from bubbletool.foam.table.fates import is_cut

#: A bubble whose minor axis is this share of its major is as long one way as another.
ROUND = 0.95
#: A volume is wrong if its logarithm is `LEAP` from the median of the `COURSE` sightings on each side.
LEAP, COURSE = 0.1, 20
BATCH = 50_000  #: rows whose courses are in memory at once


def _axes(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The major and minor axes, or where they are not known the diameter."""
    diameter = 2 * np.sqrt(rows["area"].to_numpy() / np.pi)
    if "major" not in rows or "minor" not in rows:
        return diameter, diameter
    major, minor = rows["major"].to_numpy(), rows["minor"].to_numpy()
    known = (major > 0) & (minor > 0)
    return np.where(known, major, diameter), np.where(known, minor, diameter)


def _tip_to_tip(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The outline's extents along its major and minor axes.

    Where the table lacks them, the outline is taken for two half ellipses with a straight piece between. The
    longer that piece, the less the outline fills the ellipse that has its second moments.
    """
    major, minor = _axes(rows)
    if "major_extent" in rows and "minor_extent" in rows:
        long, short = rows["major_extent"].to_numpy(), rows["minor_extent"].to_numpy()
        return np.where(long > 0, long, major), np.where(short > 0, short, minor)
    # Such outlines in a square of side 2, from the square itself to its circle.
    straight = np.linspace(1, 0, 101)
    cap = 1 - straight
    area = 4 * straight + np.pi * cap
    lengthwise = (
        4 / 3 * straight**3 + np.pi * cap * straight**2 + 8 / 3 * cap**2 * straight + np.pi / 4 * cap**3
    )
    crosswise = 4 / 3 * straight + np.pi / 4 * cap
    majors, minors = 4 * np.sqrt(lengthwise / area), 4 * np.sqrt(crosswise / area)
    fills = area / (np.pi / 4 * majors * minors)
    fill = rows["area"].to_numpy() / (np.pi / 4 * major * minor)
    return major * np.interp(fill, fills, 2 / majors), minor * np.interp(fill, fills, 2 / minors)


def _alignment(rows: pd.DataFrame, way: np.ndarray) -> np.ndarray:
    """cos² of the angle between each major axis and its `way`, (rows, 2). NaN if either is unknown."""
    if "angle" not in rows:
        return np.full(len(rows), np.nan)
    angle = np.radians(rows["angle"].to_numpy())
    return (np.cos(angle) * way[:, 0] + np.sin(angle) * way[:, 1]) ** 2


def lengths(rows: pd.DataFrame, way: np.ndarray) -> np.ndarray:
    """From tip to tip along each bubble's `way`. NaN for one that is not round, and lies no known way."""
    long, short = _tip_to_tip(rows)
    alignment = _alignment(rows, way)
    alignment[np.isnan(alignment) & (short > ROUND * long)] = 0.5
    return np.sqrt(long**2 * alignment + short**2 * (1 - alignment))


def _pancakes(area: np.ndarray, perimeter: np.ndarray, depth: float) -> np.ndarray:
    """The volume of a bubble between two plates, with a rim that is a half circle, by Steiner's formula."""
    radius = depth / 2
    flat_area = area - perimeter * radius + np.pi * radius**2
    flat_perimeter = perimeter - 2 * np.pi * radius
    return flat_area * depth + flat_perimeter * np.pi * radius**2 / 2 + 4 / 3 * np.pi * radius**3


def volumes(rows: pd.DataFrame, way: np.ndarray, depth: float | None) -> np.ndarray:
    """Of each silhouette turned about its `way`, or where that is NaN about its minor axis.

    By Pappus's theorem, an ellipse of area A and width w across the axis sweeps ⅔ A w. With the width that
    its second moments give, that holds for a half ellipse too, and within 2% for a slug of any length.
    A bubble that would be thicker than `depth` is flattened to it.
    """
    area, (major, minor) = rows["area"].to_numpy(), _axes(rows)
    alignment = np.nan_to_num(_alignment(rows, way))
    width = np.sqrt(minor**2 * alignment + major**2 * (1 - alignment))
    if depth is None:
        return 2 / 3 * area * width
    squeezed = 2 / 3 * area * np.minimum(width, depth)
    # Ramanujan's perimeter of an ellipse. A measured one is lengthened by the pixels' steps.
    perimeter = np.pi / 2 * (3 * (major + minor) - np.sqrt((3 * major + minor) * (major + 3 * minor)))
    has_flat_faces = _tip_to_tip(rows)[1] > depth
    return np.where(has_flat_faces, np.maximum(_pancakes(area, perimeter, depth), squeezed), squeezed)


def _without_leaps(values: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Of values in order of track and time: each that is far from its running median is that median.

    It is of as many sightings before as after, so steady growth and the step of a merger stay as they are.
    """
    tracks = pd.Series(values).groupby(track)
    room = np.minimum(tracks.cumcount(), tracks.cumcount(ascending=False)).to_numpy()
    unusual = np.flatnonzero(np.abs(values - tracks.transform("median")) > LEAP)
    offsets, steady = np.arange(-COURSE, COURSE + 1), values.copy()
    padding = np.copysign(np.inf, offsets)  # as much of it is below the median as above
    for rows in np.array_split(unusual, len(unusual) // BATCH + 1):
        near = values.take(rows[:, None] + offsets, mode="clip")
        course = np.median(np.where(np.abs(offsets) <= room[rows, None], near, padding), axis=1)
        steady[rows] = np.where(np.abs(values[rows] - course) > LEAP, course, values[rows])
    return steady


def steadied(rows: pd.DataFrame, volume: np.ndarray) -> np.ndarray:
    """The volumes of a film whose bubbles overlap, and so are sometimes outlined as one."""
    whole = np.flatnonzero(~is_cut(rows))
    order = whole[np.argsort(rows["track"].to_numpy()[whole], kind="stable")]
    steady = volume.copy()
    steady[order] = np.exp(_without_leaps(np.log(volume[order]), rows["track"].to_numpy()[order]))
    return steady


def aspect_ratios(rows: pd.DataFrame) -> np.ndarray:
    return quotient(rows["minor"].to_numpy(), rows["major"].to_numpy())
