"""A backlit film of an axisymmetric flow, as a camera would take it.

`python -m tools.film FIELDS FOLDER MM_A_PIXEL` writes its frames as JPEG files.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import xarray as xr
from scipy.interpolate import RectBivariateSpline
from skimage.measure import find_contours

from bubbletool import read_fields
from bubbletool.flow.units import in_si
from bubbletool.foam.media.images import write_image
from bubbletool.geometry.cell_shares import coverage

#: Grey levels: of the light, of a bubble's rim, and the noise's standard deviation.
LIGHT, RIM, NOISE = 215, 35, 4.0
#: The lens's blur, in pixels.
BLUR = 0.8
VIGNETTING = 0.06  #: the share of the light that is lost at the middle of each edge
#: Light starts to pass at this share of the greatest depth in the gas, and rises so steeply to the most.
RIM_DEPTH, RIM_STEEPNESS, MOST_PASSED = 0.45, 4.0, 0.8
FINER = 4  #: outlines are traced on a grid so many times as fine as the flow's


def photograph(gas: np.ndarray, random: np.random.Generator, noise: float = NOISE) -> np.ndarray:
    """An 8-bit picture from each pixel's share of gas. A bubble is dark, and passes light in its middle."""
    depth = cv2.distanceTransform((gas > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    passed = np.clip(RIM_STEEPNESS * (depth / max(depth.max(), 1) - RIM_DEPTH), 0, MOST_PASSED)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in gas.shape)
    light = LIGHT * (1 - VIGNETTING * np.add.outer(rows**2, columns**2))
    sharp = light + (RIM - light) * gas.astype(np.float32) * (1 - passed)
    grain = noise * random.standard_normal(gas.shape, np.float32)
    return (cv2.GaussianBlur(sharp, (0, 0), BLUR) + grain).round().clip(0, 255).astype(np.uint8)


def _outlines(phi: np.ndarray, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Of φ on a grid from the axis, and of its mirror image."""
    across, up = np.linspace(-x[-1], x[-1], 2 * FINER * len(x)), np.linspace(y[0], y[-1], FINER * len(y))
    both_sides = RectBivariateSpline(y, np.append(-x[::-1], x), np.hstack([phi[:, ::-1], phi]))
    found = []
    for contour in find_contours(np.pad(both_sides(up, across), 1), 0.5):
        row, column = contour.T - 1
        places = np.interp(column, np.arange(len(across)), across), np.interp(row, np.arange(len(up)), up)
        found.append(np.column_stack(places))
    return found


def frames(flow: xr.Dataset, pixel: float, seed: int = 0) -> Iterator[np.ndarray]:
    """Both sides of a flow on a grid from the axis, with pixels of that size in m."""
    flow, random = in_si(flow, "The flow"), np.random.default_rng(seed)
    x, y = np.unique(flow["x"]), np.unique(flow["y"])
    half_width, cell_height = x[0] + x[-1], y[1] - y[0]
    corner = np.array([-half_width, y[0] - cell_height / 2])
    columns, rows = round(2 * half_width / pixel), round((np.ptp(y) + cell_height) / pixel)
    for phi in flow["phi"].values.reshape(-1, len(y), len(x)):
        outlines = [(outline - corner) / pixel for outline in _outlines(phi, x, y)]
        yield photograph(coverage(outlines, (rows, columns))[::-1], random)


def write_film(flow: xr.Dataset, folder: Path, pixel: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(frames(flow, pixel)):
        write_image(picture, folder / f"frame_{number:04d}.jpg", quality=85)


if __name__ == "__main__":
    write_film(read_fields(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]) / 1000)
