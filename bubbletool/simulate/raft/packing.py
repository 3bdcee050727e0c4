"""The raft as it is laid down: round bubbles, loosely packed inside a meniscus."""

import numpy as np
from scipy.spatial import KDTree

from bubbletool.geometry.outlines import Outlines, as_pairs, evenly
from bubbletool.simulate.raft.settings import RaftSettings

#: Length over width. The GPRL paper's elongated raft lies in a field of 16 by 6 mm.
ASPECT = {"elongated": 3.0, "circular": 1.0}
DENSITY = 0.82  #: just below that at which discs jam
START_SCALE = 0.9  #: bubbles start this much narrower, so that none overlap, and are then blown up
PUSHES, PUSH = 200, 0.4  #: how often two that overlap are pushed apart, and each by what share of it


def _from_spine(points: np.ndarray, half_length: float) -> np.ndarray:
    """Offsets from the nearest point of the raft's centre line."""
    return points - np.clip(points, [-half_length, 0], [half_length, 0])


def lay_down(settings: RaftSettings, spacing: float) -> tuple[Outlines, np.ndarray]:
    """Rings with points about `spacing` mm apart, and the areas (bubble,) that the bubbles are to have."""
    random = np.random.default_rng([settings.seed, list(ASPECT).index(settings.shape)])
    radii = np.exp(settings.polydispersity * random.normal(size=settings.bubbles).clip(-2.5, 2.5))
    radii *= settings.diameter / 2 / np.sqrt(np.mean(radii**2))
    areas = np.pi * radii**2

    # The outline is a rectangle with round ends, wide enough for the largest bubble.
    straight = ASPECT[settings.shape] - 1
    half_width = max(np.sqrt(areas.sum() / DENSITY / (np.pi + 4 * straight)), 1.05 * radii.max())
    half_length = straight * half_width
    centres = random.uniform(-1, 1, (4 * len(radii) + 100, 2)) * [half_length + half_width, half_width]
    centres = centres[np.hypot(*_from_spine(centres, half_length).T) < half_width][: len(radii)]
    for _ in range(PUSHES):
        first, second = KDTree(centres).query_pairs(2 * radii.max(), output_type="ndarray").T
        apart = centres[second] - centres[first]
        distance = np.hypot(*apart.T) + 1e-12
        overlap = np.maximum(radii[first] + radii[second] - distance, 0)
        push = apart * (PUSH * overlap / distance)[:, None]
        np.add.at(centres, second, push)
        np.add.at(centres, first, -push)
        outward = _from_spine(centres, half_length)
        share_outside = np.maximum(1 - (half_width - radii) / (np.hypot(*outward.T) + 1e-12), 0)
        centres -= outward * share_outside[:, None]
    room = np.min(distance / (radii[first] + radii[second]), initial=START_SCALE)

    around = 4 * half_length + 2 * np.pi * half_width
    counts = np.maximum(np.ceil(np.append(around, 2 * np.pi * radii) / spacing), 8).astype(int)
    turn = np.linspace(0, -2 * np.pi, 400)
    edge = half_width * np.exp(1j * turn) + half_length * np.sign(np.cos(turn))
    outlines = [evenly(edge[None, :-1], counts[0])[0]]
    for (x, y), radius, count in zip(centres, room * radii, counts[1:], strict=True):
        outlines.append(x + 1j * y + radius * np.exp(2j * np.pi * np.arange(count) / count))
    return Outlines(as_pairs(np.concatenate(outlines)), counts), areas
