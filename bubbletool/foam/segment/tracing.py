"""Tracing the best closed rim round each seed, and rating it. Compiled by Numba.

A rim is a radius on each of `RAYS` rays. Its smooth shape is a Fourier series, to the third
harmonic, of the logarithm of that radius. `slopes` is the image's gradient, (rows, columns, 2),
in units of the local contrast; the gas is bright.
"""

import numba
import numpy as np

RAYS = 48
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)
_WAVES = np.stack([np.ones(RAYS), *(f(n * _ANGLES) for n in (1, 2, 3) for f in (np.cos, np.sin))], axis=1)
_WAVE_SLOPES = np.stack(
    [0 * _COS, *(s for n in (1, 2, 3) for s in (-n * np.sin(n * _ANGLES), n * np.cos(n * _ANGLES)))], axis=1
)
_STIFFNESS = np.array([0, 0.001, 0.001, 0.03, 0.03, 0.4, 0.4])
#: Each pass searches round the last one's smooth shape: how many steps, of what size in log radius.
_PASSES = ((31, 0.04), (17, 0.035), (13, 0.025))
_BEND = 0.03  #: the cost of a squared step between neighbouring rays
_HOPELESS = 0.04  #: a search ends when the mean squared evidence is below this
_UNSEEN = 0.25  #: the evidence of a point outside the image

compiled = numba.njit(cache=True, fastmath=True, nogil=True)


@compiled
def _seen(slopes: np.ndarray, x: float, y: float) -> bool:
    return 0 <= x < slopes.shape[1] - 1 and 0 <= y < slopes.shape[0] - 1


@compiled
def _edge(slopes: np.ndarray, x: float, y: float, normal_x: float, normal_y: float) -> tuple[float, float]:
    """Evidence (0 to 1) that brightness falls along a normal, and the squared cosine between the two."""
    if not _seen(slopes, x, y):
        return _UNSEEN, 0.0
    i, j = int(y), int(x)
    down, right = y - i, x - j
    a, b, c, d = (1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right
    along_x = (
        a * slopes[i, j, 0] + b * slopes[i, j + 1, 0] + c * slopes[i + 1, j, 0] + d * slopes[i + 1, j + 1, 0]
    )
    along_y = (
        a * slopes[i, j, 1] + b * slopes[i, j + 1, 1] + c * slopes[i + 1, j, 1] + d * slopes[i + 1, j + 1, 1]
    )
    fall = -(along_x * normal_x + along_y * normal_y)
    if fall <= 1e-6:
        return 0.0, 0.0
    aligned = fall * fall / (along_x * along_x + along_y * along_y)
    return fall / (fall + 0.5) * aligned * aligned, aligned


@compiled
def _on_ray(shape: np.ndarray, ray: int) -> tuple[float, float, float]:
    """The smooth shape's log radius and outward normal."""
    level = turn = 0.0
    for wave in range(len(shape)):
        level += _WAVES[ray, wave] * shape[wave]
        turn += _WAVE_SLOPES[ray, wave] * shape[wave]
    unit = 1 / np.sqrt(1 + turn * turn)
    return level, (_COS[ray] + turn * _SIN[ray]) * unit, (_SIN[ray] - turn * _COS[ray]) * unit


@compiled
def _best_path(evidence: np.ndarray) -> np.ndarray:
    """A step on each ray, by dynamic programming. It goes round one and a half times, so that it closes."""
    steps, turns = evidence.shape[1], RAYS + RAYS // 2
    came_from = np.empty((turns, steps), np.int32)
    totals, updated = np.zeros(steps), np.zeros(steps)
    for turn in range(turns):
        for step in range(steps):
            best, source = -1e9, step
            for other in range(max(0, step - 2), min(steps, step + 3)):
                total = totals[other] - _BEND * (other - step) ** 2
                if total > best:
                    best, source = total, other
            updated[step], came_from[turn, step] = best + evidence[turn % RAYS, step], source
        totals, updated = updated, totals
    path, last = np.empty(RAYS, np.int64), int(np.argmax(totals))
    for turn in range(turns - 1, RAYS // 4 - 1, -1):
        path[turn % RAYS] = last
        last = came_from[turn, last]
    return path


@compiled
def _smooth_shape(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least squares, by elimination: Numba's own solver would load all of SciPy's LAPACK."""
    size = len(_STIFFNESS)
    system = np.zeros((size, size + 1))
    for i in range(size):
        for ray in range(RAYS):
            system[i, i] += weights[ray] * _STIFFNESS[i]
            system[i, size] += weights[ray] * _WAVES[ray, i] * levels[ray]
            for j in range(size):
                system[i, j] += weights[ray] * _WAVES[ray, i] * _WAVES[ray, j]
    for i in range(size):
        for other in range(size):
            ratio = system[other, i] / system[i, i] if other != i else 0.0
            for j in range(size + 1):
                system[other, j] -= ratio * system[i, j]
    return np.array([system[i, size] / system[i, i] for i in range(size)])


@compiled
def _search(
    slopes: np.ndarray, x: float, y: float, shape: np.ndarray, steps: int, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log radius of the best rim near `shape` on each ray, and the weight that it deserves."""
    samples = max(1, int(np.exp(shape[0]) * size / 1.2 + 0.5))
    growth = np.exp(size / samples)
    evidence, where = np.empty((RAYS, steps)), np.empty((RAYS, steps))
    for ray in range(RAYS):
        level, normal_x, normal_y = _on_ray(shape, ray)
        radius = np.exp(level - size * steps / 2 + size / samples / 2)
        for step in range(steps):
            evidence[ray, step] = -1
            for _ in range(samples):
                found = _edge(slopes, x + radius * _COS[ray], y + radius * _SIN[ray], normal_x, normal_y)[0]
                if found > evidence[ray, step]:
                    evidence[ray, step], where[ray, step] = found, radius
                radius *= growth
    levels, weights = np.empty(RAYS), np.empty(RAYS)
    for ray, step in enumerate(_best_path(evidence)):
        radius = where[ray, step]
        seen = _seen(slopes, x + radius * _COS[ray], y + radius * _SIN[ray])
        levels[ray], weights[ray] = np.log(radius), seen * evidence[ray, step] ** 2 + 1e-4
    return levels, weights


@compiled
def _rating(slopes: np.ndarray, x: float, y: float, shape: np.ndarray, levels: np.ndarray) -> float:
    """How much like a bubble's a rim is: roughly the log of the odds.

    It is read halfway between rays, where the search had no say, so a path through clutter gains nothing.
    """
    supports = np.empty(RAYS)
    seen, aligned, far_side = 0, 0.0, 0.0
    for ray in range(RAYS):
        on = (ray + 1) % RAYS
        _, first_x, first_y = _on_ray(shape, ray)
        _, next_x, next_y = _on_ray(shape, on)
        length = np.hypot(first_x + next_x, first_y + next_y)
        normal_x, normal_y = (first_x + next_x) / length, (first_y + next_y) / length
        half = np.exp((levels[ray] + levels[on]) / 2) / (2 * np.cos(np.pi / RAYS))
        at_x, at_y = x + half * (_COS[ray] + _COS[on]), y + half * (_SIN[ray] + _SIN[on])
        if not _seen(slopes, at_x, at_y):
            continue
        best, rise, slack = (0.0, 0.0), 0.0, min(half / 30, 2.0)
        for shift in (-slack, 0.0, slack):
            found = _edge(slopes, at_x + shift * normal_x, at_y + shift * normal_y, normal_x, normal_y)
            if found[0] > best[0]:
                best = found
        for out in range(1, 7):
            rise = max(
                rise, _edge(slopes, at_x + out * normal_x, at_y + out * normal_y, -normal_x, -normal_y)[0]
            )
        supports[seen] = best[0]
        seen, aligned, far_side = seen + 1, aligned + best[1] ** 4, far_side + rise
    if seen < RAYS // 5:
        return -99.0
    support = supports[:seen].mean()
    weak = 0.0
    for value in supports[:seen]:
        weak += min(value, support / 2)
    elongation = np.hypot(shape[3], shape[4])
    smallness = 1 / np.sqrt(np.exp(shape[0]) * seen / RAYS)
    return (
        7 * support + (14 * weak + 7 * aligned + 14 * far_side) / seen - 14 * elongation - 11 * smallness - 9
    )


@compiled
def trace(slopes: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `seeds` of (x, y, radius): rims, (seeds, RAYS, 2), and their ratings."""
    rims, ratings = np.empty((len(seeds), RAYS, 2)), np.empty(len(seeds))
    for index in range(len(seeds)):
        x, y = seeds[index, 0], seeds[index, 1]
        shape = np.zeros(len(_STIFFNESS))
        shape[0] = np.log(1.15 * seeds[index, 2])
        for steps, size in _PASSES:
            # The first harmonic is an offset of the centre.
            right, down = min(0.5, max(-0.5, shape[1])), min(0.5, max(-0.5, shape[2]))
            x, y = x + np.exp(shape[0]) * right, y + np.exp(shape[0]) * down
            shape[0] += (right**2 + down**2) / 4
            shape[1] = shape[2] = 0.0
            levels, weights = _search(slopes, x, y, shape, steps, size)
            shape = _smooth_shape(levels, weights)
            if weights.mean() < _HOPELESS * np.mean(weights > 1e-4) + 1e-3:
                break
        for ray in range(RAYS):  # across a gap, the rim follows the smooth shape
            level = _on_ray(shape, ray)[0]
            radius = np.exp(level + (levels[ray] - level) * weights[ray] / (weights[ray] + 0.03))
            rims[index, ray, 0], rims[index, ray, 1] = x + radius * _COS[ray], y + radius * _SIN[ray]
        ratings[index] = _rating(slopes, x, y, shape, levels)
    return rims, ratings
