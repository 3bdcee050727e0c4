"""Moving outlines onto the picture's own edges, and saying how sharp those are.

Nothing here knows what an edge should look like. Each outline's mean profile is its own template.
Rims are (rim, point) complex pixels.
"""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bubbletool.foam.segment.proposals import Proposals
from bubbletool.geometry.outlines import Outlines, evenly

SHIFTS, SAMPLES = 6, 10  #: steps each way that a point may move, and that the picture is read
#: How far the network's rim may be off: in pixels of the copy that it saw, plus a share of the radius.
OFF_PIXELS, OFF_SHARE = 2.0, 0.05
FARTHEST = 0.4  #: the share of its radius that a rim may move
FINE_STEP = 0.4  #: pixels
NEAR = 0.6  #: the standard deviation of a move, as a share of the farthest
RESOLVED = 5.0  #: the radius, in pixels, up to which a bubble is all blur, and has no edge to move to
STIFFNESS = 0.2  #: the weight, against a clear edge's 1, with which a point keeps to its neighbours' course
COURSE, COURSE_SHARE = 3.5, 0.04  #: that course is smooth over so many points, or this share of them
DETAIL = 1.2  #: points over which what is left is smoothed
STRONG = 0.75  #: the quantile of an outline's edge strengths at which a point has full weight
THIN_LINE = 5.0  #: pixels between the two slopes of a line that the blur may have widened
OTHER_SIDE = 0.35  #: the least steepness of a line's lesser slope, over that of its greater
#: A rim is at the border within so many pixels of the copy that saw it, plus this share of its radius.
SLACK_PIXELS, SLACK_SHARE = 0.75, 0.03
SPACING, FEWEST, MOST = 1.6, 16, 256  #: pixels between an outline's points, and the limits of their count
PROBES = 16  #: places round an outline at which its edge is rated
SUPPORTED = 0.25  #: the share of its outline's mean slope at which a place has an edge

_AT_ONCE = 30_000  #: outline points in hand; OpenCV's remap takes no more of these
_BLOCK = 3000  #: pixels across the part of a picture that is in hand


def _across(image: np.ndarray, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(rim, point, offset) brightness, at (rim, offset) distances out from the `points`."""
    margin = float(offsets.max()) + 3
    top = int(np.clip(points.imag.min() - margin, 0, image.shape[0] - 1))
    left = int(np.clip(points.real.min() - margin, 0, image.shape[1] - 1))
    window = image[top : int(points.imag.max() + margin) + 1, left : int(points.real.max() + margin) + 1]
    places = normals.astype(np.complex64)[..., None] * offsets.astype(np.float32)[:, None]
    places += (points - complex(left, top)).astype(np.complex64)[..., None]
    grid = places.view(np.float32).reshape(-1, offsets.shape[1], 2)
    values = cv2.remap(
        window.astype(np.float32, copy=False), grid, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return values.reshape(places.shape)


def _round(values: np.ndarray, width: float) -> np.ndarray:
    """Smoothed round each rim."""
    return gaussian_filter1d(values, width, axis=1, mode="wrap", truncate=3)


def _normals(rims: np.ndarray) -> np.ndarray:
    along = _round(np.roll(rims, -1, axis=1) - np.roll(rims, 1, axis=1), 1)
    return -1j * along / (np.abs(along) + 1e-9)


def _window(steps: int, width: float) -> np.ndarray:
    """A Gaussian over so many `steps` each way, whose standard deviation is the share `width` of them."""
    return np.exp(-0.5 * np.linspace(-1 / width, 1 / width, 2 * steps + 1, dtype=np.float32) ** 2)


def _slopes(
    image: np.ndarray, rims: np.ndarray, normals: np.ndarray, step: np.ndarray, free: np.ndarray
) -> np.ndarray:
    offsets = step[:, None] * np.arange(-SAMPLES - 0.5, SAMPLES + 1)
    return np.diff(_across(image, rims, normals, offsets), axis=2) * free[..., None]


def _peak(values: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis, the likeliest peak's place from the middle, and its height; 0 if there is none."""
    before, here, after = values[..., :-2], values[..., 1:-1], values[..., 2:]
    heights = np.where((here >= before) & (here > after), np.maximum(here, 0), 0)
    best = (heights * prior[1:-1]).argmax(axis=-1)[..., None]
    before, height, after = (np.take_along_axis(part, best, -1)[..., 0] for part in (before, heights, after))
    to_parabola_top = 0.5 * (before - after) / np.minimum(before + after - 2 * height, -1e-20)
    place = best[..., 0] + 1 - values.shape[-1] // 2 + to_parabola_top
    return np.where(height > 0, place, 0), height


def _to_template(image: np.ndarray, rims: np.ndarray, step: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Each point's move to where the picture is most like the template, as far as that is clear.

    Where it is not, as where a film is faint or the bubble is hidden, it goes with its neighbours.
    """
    normals = _normals(rims)
    slopes = _slopes(image, rims, normals, step, free)
    template = np.pad(slopes.mean(axis=1) * _window(SAMPLES, 0.5), ((0, 0), (SHIFTS, SHIFTS)))
    at_each_shift = template[:, np.arange(2 * SAMPLES + 1)[:, None] + np.arange(2 * SHIFTS, -1, -1)]
    slopes = _round(slopes, 1)
    shift, match = _peak(slopes @ at_each_shift, _window(SHIFTS, NEAR))

    best_possible = (slopes**2 @ _window(SAMPLES, NEAR)) * (template**2).sum(axis=1, keepdims=True)
    likeness = np.minimum(match**2 / (best_possible + 1e-30), 1)
    strength = np.minimum(match / (np.quantile(match, STRONG, axis=1, keepdims=True) + 1e-20), 1)
    weight = free * (strength * likeness) ** 2

    wide = max(COURSE, COURSE_SHARE * rims.shape[1])
    course = _round(weight * shift, wide) / (_round(weight, wide) + STIFFNESS / 2)
    detail = _round(weight * (shift - course), DETAIL) / (_round(weight, DETAIL) + STIFFNESS)
    return normals * (course + detail) * free * step[:, None]


def _to_slope(image: np.ndarray, rims: np.ndarray, step: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Each point's move, when the whole rim goes to the nearest steep slope of its mean profile.

    A line thinner than the blur has its slopes outside its true edges. Its rim need only lie between them.
    """
    normals = _normals(rims)
    slope = _slopes(image, rims, normals, step, free).mean(axis=1)
    prior = _window(SAMPLES, NEAR * SHIFTS / SAMPLES)
    places, heights = _peak(np.stack([slope, -slope]), prior)  # the rise, and the fall
    likelier = (heights * np.interp(places, np.arange(-SAMPLES, SAMPLES + 1), prior)).argmax(axis=0)
    to_slope = np.choose(likelier, places).clip(-SHIFTS, SHIFTS)
    into_line = np.clip(0, places.min(axis=0), places.max(axis=0))
    has_two_sides = heights.min(axis=0) > OTHER_SIDE * heights.max(axis=0)
    is_line = has_two_sides & (np.ptp(places, axis=0) * step < THIN_LINE)
    return normals * (np.where(is_line, into_line, to_slope) * step)[:, None] * free


def _border_gap(rims: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    sideways = np.minimum(rims.real, shape[1] - 1 - rims.real)
    upright = np.minimum(rims.imag, shape[0] - 1 - rims.imag)
    return 0.5 + np.minimum(sideways, upright)


def _onto_border(positions: np.ndarray, side: int, cut: np.ndarray, slack: np.ndarray) -> np.ndarray:
    low, high = -0.5, side - 0.5
    positions = np.where(cut & (positions > high - slack), high, positions)
    positions = np.where(cut & (positions < low + slack), low, positions)
    return positions.clip(low, high)


def _refined(image: np.ndarray, found: Proposals, count: int) -> np.ndarray:
    """(rim, point, x and y)"""
    rims, radius = evenly(found.rims, count), found.radius
    # A rim that runs along the border, for longer than a circle that touches it would, is cut by it.
    slack = (SLACK_PIXELS / found.zoom + SLACK_SHARE * radius)[:, None]
    near = _border_gap(rims, image.shape) < slack
    touching_share = np.sqrt(2 * slack / radius[:, None]) / np.pi
    cut = near & (near.mean(axis=1, keepdims=True) > touching_share)

    resolved = np.clip(radius / RESOLVED - 1, 0, 1)[:, None]
    step = np.minimum(OFF_PIXELS / found.zoom + OFF_SHARE * radius, FARTHEST * radius + 0.5) / SHIFTS
    fine = np.clip(FINE_STEP, step / 2, step)
    rims = rims + resolved * _to_template(image, rims, step, ~cut)
    rims = rims + resolved * _to_slope(image, rims, fine, ~cut)
    height, width = image.shape
    return np.dstack(
        [_onto_border(rims.real, width, cut, slack), _onto_border(rims.imag, height, cut, slack)]
    )


def _batches(places: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Outlines of one count of points that lie near enough together, and are few enough, for `_across`."""
    keys = np.column_stack([counts, places.real / _BLOCK, places.imag / _BLOCK]).astype(int)
    kinds = np.unique(keys, axis=0, return_inverse=True)[1]
    batches = []
    for kind in np.unique(kinds):
        alike = np.flatnonzero(kinds == kind)
        most = _AT_ONCE // counts[alike[0]]
        batches += np.array_split(alike, len(alike) // most + 1)
    return batches


def refine(image: np.ndarray, found: Proposals) -> Outlines:
    """The outlines of `found`, with a point every pixel or two. `image` is float32."""
    length = np.abs(found.rims - np.roll(found.rims, 1, axis=1)).sum(axis=1)
    counts = 2 ** np.log2(np.clip(length / SPACING, FEWEST, MOST)).round().astype(int)
    polygons = [np.empty((0, 2))] * len(found)
    for some in _batches(found.rims[:, 0], counts):
        for index, polygon in zip(some, _refined(image, found[some], counts[some[0]]), strict=True):
            polygons[index] = polygon
    return Outlines.of(polygons).smoothed(1)


def _rating_offsets(perimeters: np.ndarray) -> np.ndarray:
    """(rim, 10) distances across an edge: a pixel apart at the edge, out to about a third of the radius."""
    steps = np.arange(-4.5, 5)
    widening = np.sign(steps) * (np.maximum(np.abs(steps) - 1.5, 0) / 3) ** 2  # 0 for the middle four
    reach = np.clip(perimeters / 20, steps[-1], 50)
    return steps + (reach[:, None] - steps[-1]) * widening


def rate_edges(image: np.ndarray, outlines: Outlines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each outline its edge's contrast and sharpness, and the share of it that has an edge like the rest.

    The contrast is the whole change of brightness across it, and sharpness the steepest slope over that.
    """
    contrast, sharpness, support = np.zeros((3, len(outlines)))
    points = outlines.points[:, 0] + 1j * outlines.points[:, 1]
    along = outlines.following(points) - outlines.preceding(points)
    chosen = outlines.starts[:, None] + np.arange(PROBES) * outlines.counts[:, None] // PROBES
    rims, normals = points[chosen], -1j * along[chosen] / (np.abs(along[chosen]) + 1e-9)
    offsets = _rating_offsets(outlines.perimeters())
    for some in _batches(rims[:, 0], np.full(len(rims), PROBES)):
        free = _border_gap(rims[some], image.shape) > 0.6
        seen = _across(image, rims[some], normals[some], offsets[some]) * free[..., None]
        slopes = np.diff(seen, axis=2) / np.diff(offsets[some])[:, None]
        usual = slopes.mean(axis=1, keepdims=True)
        contrast[some] = np.ptp(seen.mean(axis=1), axis=1)
        sharpness[some] = np.abs(usual[:, 0, 2:-2]).max(axis=1) / (contrast[some] + 1e-20)
        like = (slopes * usual).sum(axis=2) > SUPPORTED * (usual**2).sum(axis=2)
        support[some] = like.sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    return contrast, sharpness, support
