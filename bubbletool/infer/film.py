"""The phase field of any fields file as pictures on a regular grid, with the sides of its view."""

import dataclasses
import logging

import cv2
import numpy as np
import xarray as xr
from scipy import ndimage
from skimage.measure import find_contours

from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, mesh_moves, positions
from bubbletool.flow.fluids import SIDES
from bubbletool.flow.interpolation import grid_points, grid_shape, linear_weights
from bubbletool.infer.outline import Outline

log = logging.getLogger(__name__)

#: Another mesh is drawn on this many pixels for each node, up to a limit.
PIXELS_A_NODE, MAX_PIXELS = 4, 250_000
#: The width of the Gaussian, in pixels, that takes the grid's steps out of an outline.
BLUR = 1.0
#: An outline is traced this many pixels past the picture's edge, and not trusted as near to an open side.
RIM = 2


@dataclasses.dataclass(frozen=True)
class Film:
    """In m and s."""

    times: np.ndarray
    x: np.ndarray
    y: np.ndarray
    phi: np.ndarray  #: (time, y, x); NaN throughout at a time that was not observed
    bounds: np.ndarray  #: of the left, right, bottom and top sides
    kinds: dict[str, str]  #: of those sides

    @property
    def pixel(self) -> np.ndarray:
        return np.array([np.ptp(self.x) / (len(self.x) - 1), np.ptp(self.y) / (len(self.y) - 1)])

    def margins(self, points: np.ndarray) -> np.ndarray:
        """(side, point) distances inside each side."""
        places = np.stack([points.real, points.real, points.imag, points.imag])
        return (places - self.bounds[:, None]) * np.array([[1], [-1], [1], [-1]])

    @property
    def open(self) -> np.ndarray:
        return np.array([self.kinds[side] == "open" for side in SIDES])

    def outlines(self, index: int) -> list[Outline]:
        """The contours phi = 0.5 round gas. Blurring twice over cancels the shrinking of blurring once."""
        phi = self.phi[index].astype(np.float32)
        if not (phi > 0.5).any():
            return []
        once = cv2.GaussianBlur(phi, (0, 0), BLUR, borderType=cv2.BORDER_REFLECT)
        smooth = 2 * once - cv2.GaussianBlur(once, (0, 0), BLUR, borderType=cv2.BORDER_REFLECT)
        found = []
        for contour in find_contours(np.pad(np.pad(smooth, RIM, "edge"), 1), 0.5, positive_orientation="low"):
            x, y = ((contour[1:, ::-1] - RIM - 1) * self.pixel + (self.x[0], self.y[0])).T
            margin = self.margins(x + 1j * y)[self.open].min(axis=0, initial=np.inf)
            found.append(Outline(x + 1j * y, margin > RIM * self.pixel.max() if margin.min() < 0 else None))
        return [outline for outline in found if outline.area > 0]


def _regular(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Evenly spaced places, and which of them each value is; None if there are no such places."""
    ordered, size = np.unique(values), np.ptp(values)
    count = 1 + np.count_nonzero(np.diff(ordered) > 1e-5 * size)
    numbers = (values - ordered[0]) / size * (count - 1)
    if np.abs(numbers - numbers.round()).max() > 0.02:
        return None
    return np.linspace(ordered[0], ordered[-1], count), numbers.round().astype(int)


def _pictures(fields: xr.Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """x, y and (time, y, x) phi, and whether those are the nodes themselves."""
    phi, points = fields["phi"].values, positions(fields)
    across, up = (None, None) if mesh_moves(fields) else map(_regular, points.T)
    if across and up and len(across[0]) * len(up[0]) == len(points):
        places = up[1] * len(across[0]) + across[1]
        ordered = phi if (np.diff(places) > 0).all() else phi[:, np.argsort(places)]
        return across[0], up[0], ordered.reshape(len(phi), len(up[0]), -1), True
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    columns, rows = grid_shape(high - low, min(PIXELS_A_NODE * len(points), MAX_PIXELS))
    targets, drawn = grid_points(low, high, columns, rows), np.empty((len(phi), rows * columns), np.float32)
    for index, values in enumerate(phi):
        if index == 0 or mesh_moves(fields):
            present = np.isfinite(points := positions(fields, index)).all(axis=1)
            weights = linear_weights(points[present], targets)
        drawn[index] = weights @ values[present]
    return targets[:columns, 0], targets[::columns, 1], drawn.reshape(-1, rows, columns), False


def _filled(phi: np.ndarray) -> np.ndarray:
    """Gaps in a picture take the nearest value."""
    partial = [index for index, picture in enumerate(phi) if 0 < np.isnan(picture).sum() < picture.size]
    phi = phi.copy() if partial else phi
    for index in partial:
        nearest = ndimage.distance_transform_edt(np.isnan(phi[index]), return_indices=True)[1]
        phi[index] = phi[index][tuple(nearest)]
    return phi


def _ends(places: np.ndarray, are_nodes: bool) -> np.ndarray:
    """Nodes at whole multiples of their spacing reach the sides; others are the centres of cells."""
    spacing = places[1] - places[0]
    centred = are_nodes and abs(places[0] / spacing - round(places[0] / spacing)) > 0.02
    return places[[0, -1]] + centred * spacing / 2 * np.array([-1, 1])


def _patched_sides(fields: xr.Dataset, bounds: np.ndarray, name: str) -> dict[str, tuple[str, float]]:
    """The kind and the place of each side along which the file has a patch."""
    found: dict[str, tuple[str, float]] = {}
    reach = 2 * np.sqrt(np.ptp(bounds[:2]) * np.ptp(bounds[2:]) / fields.sizes["node"])
    for label, patch in domain_of(fields).patches.items():
        places = patch.edges[:, :, [0, 0, 1, 1]]
        inside = (places.mean(axis=1) - bounds) * (1, -1, 1, -1)
        if (inside.min(axis=1) > reach).any():
            raise InputError(f"{name} has the boundary {label} within its view, and infer needs a plain box.")
        along = (np.abs(inside) < reach) & (np.ptp(places, axis=1) < 1e-3 * reach)
        for side in np.flatnonzero(along.any(axis=0)):
            found[SIDES[side]] = patch.kind, float(places[along[:, side], 0, side].mean())
    return found


def read_film(fields: xr.Dataset, given: dict[str, str], name: str) -> Film:
    """`fields` are in SI. A side is as `given`, or else as the file's patches say, or else open."""
    x, y, phi, are_nodes = _pictures(fields)
    if min(len(x), len(y)) < 4:
        raise InputError(f"{name} has a grid of {len(x)} by {len(y)} nodes, too few to show a bubble.")
    low, high = np.fmin.reduce(phi, axis=None), np.fmax.reduce(phi, axis=None)
    if not -0.2 < low < 0.5 < high < 1.2:
        raise InputError(
            f"{name} has phi from {low:.3g} to {high:.3g}. To show a bubble it must go from 0 in the liquid "
            "to 1 in the gas."
        )
    if np.mean(phi[:, [0, -1]] > 0.5) > 0.75 and np.mean(phi[:, :, [0, -1]] > 0.5) > 0.5:
        raise InputError(
            f"{name} has gas all round its view. If phi is 1 in the liquid, add --field phi=1-phi."
        )
    bounds = np.concatenate([_ends(x, are_nodes), _ends(y, are_nodes)])
    kinds = dict.fromkeys(SIDES, "open")
    for side, (kind, place) in _patched_sides(fields, bounds, name).items():
        kinds[side], bounds[SIDES.index(side)] = kind, place
    kinds |= given
    if odd := [side for side, kind in kinds.items() if kind in ("periodic", "moving")]:
        advice = " ".join(
            f"--boundary {side}={'open' if kinds[side] == 'periodic' else 'wall'}" for side in odd
        )
        raise InputError(
            f"{name} has joined ends or a moving wall, and infer finds only the flow that bubbles cause in "
            f"still liquid. If nothing else drives this one, add {advice}."
        )
    return Film(fields["time"].values, x, y, _filled(phi), bounds, kinds)
