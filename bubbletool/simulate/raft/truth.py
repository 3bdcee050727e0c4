"""The true bubbles table of a simulated raft."""

import cv2
import numpy as np
import pandas as pd

from bubbletool.simulate.raft.camera import View
from bubbletool.simulate.raft.coarsening import FILM_TENSION, Snapshot

#: Sides are found on a grid with this many cells along the square root of the mean area.
CELLS = 40


def side_pairs(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """Rings that meet once the liquid is shared out to the nearest gas: each pair both ways round, sorted."""
    rings, size = snapshot.rings, len(snapshot.area)
    cell = float(np.sqrt(snapshot.area[1:].mean())) / CELLS
    gas = View.of([rings.points], cell, margin=3 * cell).paint(rings, np.arange(1, size + 1))
    liquid = gas == 0
    _, nearest = cv2.distanceTransformWithLabels(
        liquid.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    gas[liquid] = gas[~liquid][nearest[liquid] - 1]
    codes = []
    for one, other in ((gas[1:], gas[:-1]), (gas[:, 1:], gas[:, :-1])):
        differ = one != other
        first, second = one[differ].astype(np.int64) - 1, other[differ].astype(np.int64) - 1
        codes += [first * size + second, second * size + first]
    return np.divmod(np.unique(np.concatenate(codes)), size)


def measure(snapshot: Snapshot, frame: int, corner: np.ndarray) -> pd.DataFrame:
    """The rows of one frame, with positions from `corner`.

    `circularity` and `border_radius_mm` are C and r of GPRL's Eq. 6, from the pressures by Laplace's law.
    """
    own, other = side_pairs(snapshot)
    size, pressure = len(snapshot.area), snapshot.pressure
    sides = np.bincount(own, minlength=size)
    beyond = np.bincount(own, pressure[other], size) / np.maximum(sides, 1)
    _, x, y = snapshot.rings.moments()
    tracks = np.split(snapshot.track[other], np.cumsum(sides)[:-1])
    columns = {
        "frame": frame,
        "time_s": snapshot.time,
        "track": snapshot.track,
        "x_mm": x - corner[0],
        "y_mm": y - corner[1],
        "area_mm2": snapshot.area,
        "perimeter_mm": snapshot.rings.perimeters(),
        "sides": sides,
        "rim": np.bincount(own[other == 0], minlength=size) > 0,
        "border": False,
        "neighbours": [" ".join(map(str, filter(None, numbers.tolist()))) for numbers in tracks],
        "circularity": np.sqrt(snapshot.area / np.pi) * (pressure - beyond) / FILM_TENSION,
        "border_radius_mm": 2 / (pressure + beyond),
    }
    return pd.DataFrame(columns).iloc[1:]
