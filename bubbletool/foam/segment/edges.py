"""Moving outlines onto the picture's own edges, and saying how sharp those are.

Nothing here knows what an edge should look like. Each outline's mean profile is its own template.
"""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bubbletool.foam.segment.proposals import Proposals
from bubbletool.geometry.outlines import Outlines, evenly

SHIFTS, SAMPLES = 6, 10  #: steps each way that a point may move, and that the picture is read
AT_ONCE = 30_000  #: outline points in hand; OpenCV's remap takes no more of these
BLOCK = 3000  #: pixels across the part of a picture that is in hand
#: How far the network's rim may be off: in pixels of the copy that it saw, and as a share of the radius.
#: These and the rest were chosen for the overlap of outlines with the truth, on drawings and on photographs.
OFF_PIXELS, OFF_SHARE = 2.0, 0.05
THIN_LINE = 5.0  #: pixels between the two slopes of a line that the blur may have widened
RESOLVED = 5.0  #: the radius, in pixels, up to which a bubble is all blur, and has no edge to move to
STIFFNESS = 0.2  #: the weight, against a clear edge's 1, with which a point keeps to its neighbours' course


def _across(image: np.ndarray, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(rim, point, offset) brightness, at (rim, offset) distances out from (rim, point) complex places."""
    margin = float(offsets.max()) + 3
    top, left = (
        int(np.clip(part.min() - margin, 0, side - 1))
        for part, side in zip((points.imag, points.real), image.shape, strict=True)
    )
    window = image[top : int(points.imag.max() + margin) + 1, left : int(points.real.max() + margin) + 1]
    places = normals.astype(np.complex64)[..., None] * offsets.astype(np.float32)[:, None]
    places += (points - complex(left, top)).astype(np.complex64)[..., None]
    grid = places.view(np.float32).reshape(-1, offsets.shape[1], 2)
    values = cv2.remap(
        window.astype(np.float32, copy=False), grid, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return values.reshape(places.shape)


def _round(values: np.ndarray, width: float) -> np.ndarray:
    return gaussian_filter1d(values, width, axis=1, mode="wrap", truncate=3)


def _normals(rims: np.ndarray) -> np.ndarray:
    along = _round(np.roll(rims, -1, axis=1) - np.roll(rims, 1, axis=1), 1)
    return -1j * along / (np.abs(along) + 1e-9)


def _bell(steps: int, width: float) -> np.ndarray:
    return np.exp(-0.5 * np.linspace(-1 / width, 1 / width, 2 * steps + 1, dtype=np.float32) ** 2)


def _slopes(
    image: np.ndarray, rims: np.ndarray, normals: np.ndarray, step: np.ndarray, free: np.ndarray
) -> np.ndarray:
    offsets = step[:, None] * np.arange(-SAMPLES - 0.5, SAMPLES + 1)
    return np.diff(_across(image, rims, normals, offsets), axis=2) * free[..., None]


def _peak(values: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis, the likeliest peak's place from the middle, and its height; 0 if there is none."""
    before, here, after = values[..., :-2], values[..., 1:-1], values[..., 2:]
    heights = np.maximum(here, 0) * ((here >= before) & (here > after))
    best = (heights * prior[1:-1]).argmax(axis=-1)[..., None]
    before, height, after = (np.take_along_axis(part, best, -1)[..., 0] for part in (before, heights, after))
    part = 0.5 * (before - after) / np.minimum(before + after - 2 * height, -1e-20)
    return np.where(height > 0, best[..., 0] + 1 - values.shape[-1] // 2 + part, 0), height


def _aligned(image: np.ndarray, rims: np.ndarray, step: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Each point moves to where the picture is most like the template, as far as that is clear.

    Where it is not, as where a film is faint or the bubble is hidden, it goes with its neighbours.
    """
    normals = _normals(rims)
    slopes = _slopes(image, rims, normals, step, free)
    template = np.pad(slopes.mean(axis=1) * _bell(SAMPLES, 0.5), ((0, 0), (SHIFTS, SHIFTS)))
    shifted = template[:, np.arange(2 * SAMPLES + 1)[:, None] + np.arange(2 * SHIFTS, -1, -1)]
    slopes = _round(slopes, 1)
    shift, match = _peak(slopes @ shifted, _bell(SHIFTS, 0.6))
    likeness = match**2 / (
        (slopes**2 @ _bell(SAMPLES, 0.6)) * (template**2).sum(axis=1, keepdims=True) + 1e-30
    )
    strength = match / (np.quantile(match, 0.75, axis=1, keepdims=True) + 1e-20)
    likeness = np.minimum(likeness, 1)
    weight = free * np.minimum(strength, 1) ** 2 * likeness**2
    wide = max(3.5, rims.shape[1] / 25)
    trend = _round(weight * shift, wide) / (_round(weight, wide) + STIFFNESS / 2)
    weight = weight / (1 + ((shift - trend) / 2) ** 2)
    detail = _round(weight * (shift - trend), 1.2) / (_round(weight, 1.2) + STIFFNESS)
    # Along a noisy or soft edge, detail is noise.
    shift = trend + detail * np.clip(2.5 * np.quantile(likeness, 0.4, axis=1, keepdims=True) - 1, 0, 1)
    return rims + normals * shift * free * step[:, None]


def _on_the_edge(image: np.ndarray, rims: np.ndarray, step: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The whole rim moves to the nearest steep slope of its mean profile.

    A line thinner than the blur has its slopes outside its true edges. Its rim need only lie between them.
    """
    normals = _normals(rims)
    slope = _slopes(image, rims, normals, step, free).mean(axis=1)
    prior = _bell(SAMPLES, 0.6 * SHIFTS / SAMPLES)
    places, heights = np.array([_peak(way * slope, prior) for way in (1, -1)]).transpose(1, 0, 2)
    likelier = (heights * np.interp(places, np.arange(-SAMPLES, SAMPLES + 1), prior)).argmax(axis=0)
    shift = np.choose(likelier, places)
    line = (heights.min(axis=0) > 0.35 * heights.max(axis=0)) & (np.ptp(places, axis=0) * step < THIN_LINE)
    shift = np.where(line, np.clip(0, places.min(axis=0), places.max(axis=0)), shift.clip(-SHIFTS, SHIFTS))
    radius = np.abs(rims - rims.mean(axis=1, keepdims=True)).mean(axis=1)
    shift *= np.clip(radius / RESOLVED - 1, 0, 1)
    return rims + normals * (shift * step)[:, None] * free


def _border_gap(rims: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return 0.5 + np.minimum(
        np.minimum(rims.real, shape[1] - 1 - rims.real), np.minimum(rims.imag, shape[0] - 1 - rims.imag)
    )


def _refined(image: np.ndarray, found: Proposals, count: int) -> np.ndarray:
    rims, radius = evenly(found.rims, count), found.radius
    # A rim that runs along the border, for longer than a whole bubble's could, is cut by it.
    slack = (0.75 / found.zoom + 0.03 * radius)[:, None]
    near = _border_gap(rims, image.shape) < slack
    cut = near & (near.mean(axis=1, keepdims=True) > 0.3 * np.sqrt(2 * slack / radius[:, None]))
    step = np.minimum(OFF_PIXELS / found.zoom + OFF_SHARE * radius, 0.4 * radius + 0.5) / SHIFTS
    fine = np.minimum(step, np.maximum(0.4, step / 2))
    for size in (step, fine):
        rims = _aligned(image, rims, size, ~cut)
    rims = _on_the_edge(image, rims, fine, ~cut)
    x, y = (
        np.where(
            cut & (part < slack - 0.5), -0.5, np.where(cut & (part > side - 0.5 - slack), side - 0.5, part)
        ).clip(-0.5, side - 0.5)
        for part, side in zip((rims.real, rims.imag), image.shape[::-1], strict=True)
    )
    return np.dstack([x, y])


def _batches(places: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Outlines of one count of points that lie near enough together, and are few enough, for `_across`."""
    block = places / BLOCK
    kinds = np.unique(
        np.column_stack([counts, block.real, block.imag]).astype(int), axis=0, return_inverse=True
    )[1]
    alike = (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))
    return [
        part for some in alike for part in np.array_split(some, len(some) // (AT_ONCE // counts[some[0]]) + 1)
    ]


def refine(image: np.ndarray, found: Proposals) -> Outlines:
    """The outlines of `found`, with a point every pixel or two. `image` is float32."""
    length = np.abs(found.rims - np.roll(found.rims, 1, axis=1)).sum(axis=1)
    counts = 2 ** np.log2(length / 1.6 + 1e-9).round().clip(4, 8).astype(int)
    polygons = [np.empty((0, 2))] * len(found)
    for some in _batches(found.rims[:, 0], counts):
        for index, polygon in zip(some, _refined(image, found[some], counts[some[0]]), strict=True):
            polygons[index] = polygon
    return Outlines.of(polygons).smoothed(1)


def rate_edges(image: np.ndarray, outlines: Outlines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each outline its edge's contrast and sharpness, and the share of it that has an edge like the rest.

    The contrast is the whole change of brightness across it, and sharpness the steepest slope over that.
    """
    contrast, sharpness, support = np.zeros((3, len(outlines)))
    points = outlines.points[:, 0] + 1j * outlines.points[:, 1]
    along = outlines.following(points) - outlines.preceding(points)
    chosen = outlines.starts[:, None] + np.arange(16) * outlines.counts[:, None] // 16
    rims, normals = points[chosen], -1j * along[chosen] / (np.abs(along[chosen]) + 1e-9)
    reach = np.clip(outlines.perimeters() / 20, 3, 50)
    for some in _batches(rims[:, 0], np.full(len(rims), 16)):
        # A pixel apart at the edge, and wider apart far from it.
        steps = np.arange(-4.5, 5)
        offsets = (
            steps
            + np.maximum(reach[some, None] - 4.5, 0)
            * np.sign(steps)
            * (np.maximum(np.abs(steps) - 1.5, 0) / 3) ** 2
        )
        free = _border_gap(rims[some], image.shape) > 0.6
        seen = _across(image, rims[some], normals[some], offsets) * free[..., None]
        mean, slopes = seen.mean(axis=1), np.diff(seen, axis=2) / np.diff(offsets)[:, None]
        usual = slopes.mean(axis=1)[:, None]
        contrast[some] = np.ptp(mean, axis=1)
        sharpness[some] = np.abs(usual[:, 0, 2:-2]).max(axis=1) / (contrast[some] + 1e-20)
        like = (slopes * usual).sum(axis=2) > 0.25 * (usual**2).sum(axis=2)
        support[some] = like.sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    return contrast, sharpness, support
