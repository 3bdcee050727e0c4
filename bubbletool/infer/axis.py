"""The axis of a film, and its outlines about that axis."""

import numpy as np
from scipy.interpolate import make_interp_spline

from bubbletool.errors import InputError
from bubbletool.infer.film import Film
from bubbletool.infer.outline import Outline
from bubbletool.subsets import even_subset

#: A bubble whose centre strays this share of its radius from the axis is not on it.
MAX_STRAY = 0.25
#: The axis may be this share of the view's width outside it.
NEAR = 0.05
#: A refusal names a span in which the bubbles rise straight, from this many tries at its start.
SPANS_TRIED = 200


def _cut_sides(film: Film) -> np.ndarray:
    """Whether the gas lies along the left and along the right, in most of the frames that have gas."""
    frames = (film.phi > 0.5).any(axis=(1, 2)).sum()
    return (film.phi[:, :, [0, -1]] > 0.5).any(axis=1).sum(axis=0) > frames / 2


def find_axis(film: Film) -> float:
    """The side that halves the bubbles, or else the median of the gas's centre."""
    left, right = _cut_sides(film)
    if left != right:
        return float(film.bounds[0] if left else film.bounds[1])
    gas = np.nan_to_num(film.phi.sum(axis=1, dtype=float))
    amount = gas.sum(axis=1)
    full = amount > amount.max() / 2
    return float(np.median(gas[full] @ film.x / amount[full]))


def _mirrored(film: Film, axis: float, radius: float, outward: int) -> tuple[np.ndarray, np.ndarray]:
    """x and phi on both sides of the axis, from the side in the direction `outward`."""
    x, step = film.x - axis, film.pixel[0]
    half = (np.arange(round(radius / step)) + 0.5) * step
    places = (outward * half).clip(x[0], x[-1])
    weights = make_interp_spline(x, np.eye(len(x)), k=1)(places).astype(np.float32)
    return np.append(-half[::-1], half), film.phi @ np.vstack([weights[::-1], weights]).T


def about_axis(film: Film, axis: float, right_given: bool) -> tuple[Film, bool]:
    """The film with the axis at x = 0, and whether its wider side was mirrored because the other is cut."""
    left, right, bottom, top = film.bounds
    if abs(axis - (left + right) / 2) > (0.5 + NEAR) * (right - left):
        raise InputError("The axis is outside the view. Give --axis in the file's unit, or leave it out.")
    widths = {"left": axis - left, "right": right - axis}
    cut = dict(zip(widths, _cut_sides(film), strict=True))
    if widths["right"] > widths["left"] - film.pixel[0]:
        wider, narrower, outward = "right", "left", 1
    else:
        wider, narrower, outward = "left", "right", -1
    kind = film.kinds["right" if right_given else wider]
    if kind == "periodic":
        raise InputError(
            "About an axis x is the radius, so its ends cannot be joined. Give --boundary right=slip."
        )
    radius, x, phi = widths[wider], film.x - axis, film.phi
    mirrored = bool(cut[narrower] and widths[narrower] < radius / 2)
    if mirrored:
        x, phi = _mirrored(film, axis, radius, outward)
    elif kind != "open" and widths[narrower] > radius / 2:  # both walls of a tube are in view
        radius = (right - left) / 2
    kinds = film.kinds | {"left": kind, "right": kind}
    bounds = np.array([-radius, radius, bottom, top])
    return Film(film.times, x, film.y, phi, bounds, kinds, about_axis=True), mirrored


def _straightest(times: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> tuple[float, float]:
    """The longest span of the times in which some line is within half of `MAX_STRAY` of every centre."""
    lows, highs = centres - MAX_STRAY / 2 * radii, centres + MAX_STRAY / 2 * radii
    spans = []
    for first in even_subset(len(times), SPANS_TRIED):
        possible = np.maximum.accumulate(lows[first:]) <= np.minimum.accumulate(highs[first:])
        spans.append((times[first], times[first + possible.sum() - 1]))
    return max(spans, key=lambda span: span[1] - span[0])


def stray(frames: list[list[Outline]], frame_times: np.ndarray) -> float:
    """The furthest that a whole bubble's centre gets from the axis, in radii; an error if that is too far."""
    found = [
        (time, outline.centre.real, outline.radius)
        for time, outlines in zip(frame_times, frames, strict=True)
        for outline in outlines
        if outline.whole
    ]
    if not found:
        return 0.0
    times, centres, radii = np.array(found).T
    offsets = np.abs(centres) / radii
    if offsets.max() <= MAX_STRAY:
        return float(offsets.max())
    first, last = _straightest(times, centres, radii)
    straight = f" They do from {first:.4g} to {last:.4g} s." if last > first else ""
    raise InputError(
        f"At {times[offsets.argmax()]:.4g} s a bubble is {offsets.max():.2g} radii off the axis, so the flow "
        "is not axisymmetric: the bubble spirals or zigzags, there are bubbles side by side (extract --track "
        "keeps one), or the camera is tilted (extract --rotate). Check --axis if you gave it, or use the "
        f"frames in which the bubbles rise straight.{straight}"
    )
