"""A drawn film of bubbles that grow on an electrode, depart and rise.

`python -m tools.electrode VIDEO` writes it.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bubbletool.foam.media.video import write_video
from bubbletool.geometry.cell_shares import coverage
from tools.film import RIM, photograph

PIXEL, INTERVAL, FRAMES = 0.025, 0.002, 80  #: mm, s, and how many
ROWS, COLUMNS, WALL_ROW = 176, 208, 144
NOISE = 1.5  #: grey levels. More would make the video large
#: Each site's x and radius of departure in mm, its period in s, and the share of that gone by at the start.
SITES = ((0.8, 0.30, 0.034, 0.55), (2.0, 0.40, 0.047, 0.75), (3.3, 0.26, 0.029, 0.2), (4.4, 0.35, 0.041, 0.4))
RISE = 240.0  #: the final speed in mm/s, for each mm of radius
RESPONSE = 0.003  #: s that a bubble takes to near that speed
WAIT = 0.15  #: the share of its period for which a site is bare
SMALLEST = 0.06  #: mm: the radius at which a bubble comes out of its pit


def bubbles(time: float) -> Iterator[tuple[float, float, float]]:
    """x, y and the radius of each, in mm. The radius grows as the root of the age."""
    for x, departure_radius, period, phase in SITES:
        for cycles_ago in range(3):
            age, life = period * ((time / period + phase) % 1 + cycles_ago - WAIT), period * (1 - WAIT)
            radius = departure_radius * np.sqrt(np.clip(age / life, 0, 1))
            free = max(age - life, 0)
            risen = RISE * radius * (free + RESPONSE * np.expm1(-free / RESPONSE))
            if radius > SMALLEST:
                yield x, WALL_ROW * PIXEL - radius - risen, radius


def pictures() -> Iterator[np.ndarray]:
    random, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 90, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for frame in range(FRAMES):
        # Each bubble has a photograph of its own, so that a small one has a bright middle too.
        picture = photograph(np.zeros((ROWS, COLUMNS)), random, noise=0)
        for x, y, radius in bubbles(frame * INTERVAL):
            if y + radius > 0:
                gas = coverage([((x, y) + radius * circle) / PIXEL], (ROWS, COLUMNS))
                picture = np.minimum(picture, photograph(gas, random, noise=0))
        picture[WALL_ROW:] = RIM
        noisy = (picture + random.normal(0, NOISE, picture.shape)).round().astype(np.uint8)
        yield np.dstack([noisy] * 3)


if __name__ == "__main__":
    write_video(pictures(), Path(sys.argv[1]), 25)
