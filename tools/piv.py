"""Makes data-samples/piv: `python -m tools.piv FOLDER`.

It is what OpenPIV would export of Taylor and Green's vortices in water, which a stream carries along a floor
that the water slips on. The flow is an exact solution, so its pressure is known.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

PIXEL, PULSES, INTERVAL = 5e-5, 2e-3, 0.02  #: in m, s and s
COLUMNS, ROWS, TIMES = 24, 16, 8
SPACING = 16  #: pixels between vectors. The windows are twice as wide, so they overlap by half
NOISE, WILD_SHARE = 0.05, 0.01  #: in pixels, and as a share of the vectors
DENSITY, VISCOSITY = 998.2, 1.002e-3
STREAM, SPEED, WAVE_NUMBER = 0.03, 0.08, np.pi / 0.012


def exact(x, y, t):
    """u, v and p without the water's weight, in SI."""
    size = SPEED * np.exp(-2 * VISCOSITY / DENSITY * WAVE_NUMBER**2 * t)
    along, up = WAVE_NUMBER * (x - STREAM * t), WAVE_NUMBER * y
    u, v = STREAM + size * np.sin(along) * np.cos(up), -size * np.cos(along) * np.sin(up)
    return u, v, DENSITY * size**2 / 4 * (np.cos(2 * along) + np.cos(2 * up))


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    x, y = np.meshgrid(SPACING * np.arange(COLUMNS), SPACING * np.arange(ROWS))
    for index in range(TIMES):
        shifts = np.stack(exact(PIXEL * x, PIXEL * y, index * INTERVAL)[:2]) * PULSES / PIXEL
        shifts += 2 * NOISE * ndimage.uniform_filter(random.normal(size=shifts.shape), (1, 2, 2), mode="wrap")
        wild = random.random(x.shape) < WILD_SHARE
        shifts[:, wild] = random.uniform(-4, 4, (2, wild.sum()))
        table = np.column_stack([own.ravel() for own in (x, y, *shifts)])
        np.savetxt(
            folder / f"pair_{index}.txt", table, ["%d", "%d", "%.3f", "%.3f"], "\t", header="x\ty\tu\tv"
        )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
