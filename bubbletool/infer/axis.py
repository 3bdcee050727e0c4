"""The axis of a film, and its outlines about that axis."""

import dataclasses

import numpy as np
from scipy.interpolate import make_interp_spline

from bubbletool.errors import InputError
from bubbletool.infer.film import Film
from bubbletool.infer.outline import Outline

#: A bubble whose centre strays this share of its radius from the axis is not on it.
MAX_STRAY = 0.25
#: A mesh's first nodes may be this share of its width from the axis.
NEAR = 0.05


def _cut_sides(film: Film) -> np.ndarray:
    """Whether the gas lies along the left and along the right, in most of the frames that have gas."""
    frames = (film.phi > 0.5).any(axis=(1, 2)).sum()
    return (film.phi[:, :, [0, -1]] > 0.5).any(axis=1).sum(axis=0) > frames / 2


def find_axis(film: Film) -> float:
    """The side that halves the bubbles, or else the median of the gas's centre."""
    left, right = _cut_sides(film)
    if left != right:
        side = film.bounds[int(right)]
        return 0.0 if abs(side) < NEAR * np.ptp(film.bounds[:2]) else float(side)
    gas = np.nan_to_num(film.phi.sum(axis=1, dtype=float))
    amount = gas.sum(axis=1)
    full = amount > amount.max() / 2
    return float(np.median(gas[full] @ film.x / amount[full]))


def about_axis(film: Film, axis: float, right_given: bool) -> tuple[Film, bool]:
    """The film with the axis at x = 0, and whether its wider side was mirrored because the other is cut."""
    if abs(axis - film.bounds[:2].mean()) > (0.5 + NEAR) * np.ptp(film.bounds[:2]):
        raise InputError("The axis is outside the view. Give --axis in the file's unit, or leave it out.")
    widths = (film.bounds[:2] - axis) * (-1, 1)
    wider = int(widths[1] > widths[0] - film.pixel[0])
    kind = film.kinds["right" if wider or right_given else "left"]
    radius, x, phi = widths[wider], film.x - axis, film.phi
    if mirrored := bool(_cut_sides(film)[1 - wider] and widths.min() < radius / 2):
        half = (np.arange(round(radius / film.pixel[0])) + 0.5) * film.pixel[0]
        places = (half if wider else -half).clip(x[0], x[-1])
        weights = make_interp_spline(x, np.eye(len(x)), k=1)(places).astype(np.float32)
        x, phi = np.append(-half[::-1], half), phi @ np.vstack([weights[::-1], weights]).T
    elif kind != "open" and widths.min() > radius / 2:
        radius = widths.mean()
    bounds = np.array([-radius, radius, *film.bounds[2:]])
    return dataclasses.replace(
        film, x=x, phi=phi, bounds=bounds, kinds=film.kinds | {"left": kind, "right": kind}
    ), mirrored


def stray(frames: list[list[Outline]], times: np.ndarray) -> float:
    """The furthest that a whole bubble's centre gets from the axis, in radii; an error if that is too far."""
    found = [
        (abs(outline.centre.real) / outline.radius, time)
        for time, outlines in zip(times, frames, strict=True)
        for outline in outlines
        if outline.seen is None
    ]
    offset, time = max(found, default=(0.0, 0.0))
    if offset > MAX_STRAY:
        raise InputError(
            f"At {time:.4g} s a bubble is {offset:.2g} radii off the axis, so the flow is not axisymmetric: "
            "the bubble spirals or zigzags, there are bubbles side by side, or the camera is tilted. Use the "
            "frames in which the bubbles rise straight, and check --axis if you gave it."
        )
    return offset
