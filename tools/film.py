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


def photograph(gas: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An 8-bit picture from each pixel's share of gas. A bubble is dark, and passes light in its middle."""
    depth = cv2.distanceTransform((gas > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    middle = np.clip(4 * depth / max(depth.max(), 1) - 1.8, 0, 0.8)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in gas.shape)
    light = LIGHT * (1 - 0.06 * np.add.outer(rows**2, columns**2))
    sharp = light + (RIM - light) * gas.astype(np.float32) * (1 - middle)
    noise = NOISE * random.standard_normal(gas.shape, np.float32)
    return (cv2.GaussianBlur(sharp, (0, 0), BLUR) + noise).round().clip(0, 255).astype(np.uint8)


def frames(flow: xr.Dataset, pixel: float, seed: int = 0) -> Iterator[np.ndarray]:
    """Both sides of a flow on a grid from the axis, with pixels of that size in m."""
    flow, random = in_si(flow, "The flow"), np.random.default_rng(seed)
    x, y = np.unique(flow["x"]), np.unique(flow["y"])
    size = np.array([2 * (x[0] + x[-1]), np.ptp(y) + y[1] - y[0]])
    columns, rows = np.round(size / pixel).astype(int)
    across, up = (
        np.linspace(*ends, 4 * count) for ends, count in (((-x[-1], x[-1]), 2 * len(x)), (y[[0, -1]], len(y)))
    )
    for phi in flow["phi"].values.reshape(-1, len(y), len(x)):
        fine = RectBivariateSpline(y, np.append(-x[::-1], x), np.hstack([phi[:, ::-1], phi]))(up, across)
        outlines = [
            np.column_stack(
                [
                    np.interp(column, np.arange(len(across)), across) + size[0] / 2,
                    np.interp(row, np.arange(len(up)), up) - y[0] + (y[1] - y[0]) / 2,
                ]
            )
            for row, column in (each.T - 1 for each in find_contours(np.pad(fine, 1), 0.5))
        ]
        yield photograph(coverage([each / pixel for each in outlines], (rows, columns))[::-1], random)


def write_film(flow: xr.Dataset, folder: Path, pixel: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(frames(flow, pixel)):
        write_image(picture, folder / f"frame_{number:04d}.jpg", quality=85)


if __name__ == "__main__":
    write_film(read_fields(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]) / 1000)
