"""The phase field of any fields file as pictures on a regular grid, with the sides of its view."""

import dataclasses

import cv2
import numpy as np
import xarray as xr
from scipy import ndimage
from skimage.measure import find_contours

from bubbletool.errors import InputError
from bubbletool.flow.dataset import check_phi, domain_of, mesh_moves, positions
from bubbletool.flow.domain.periods import with_periods
from bubbletool.flow.domain.sides import named_sides
from bubbletool.flow.fluids import SIDES, PlacedBoundaries
from bubbletool.flow.units import in_si
from bubbletool.geometry.lattice import find_lattice, grid_points, grid_shape
from bubbletool.geometry.locating import locate_or_reach
from bubbletool.infer.outline import Outline
from bubbletool.units import factor

#: Another mesh is drawn on this many pixels for each node, up to a limit.
PIXELS_A_NODE, MAX_PIXELS = 4, 250_000
#: A picture has at least this many pixels each way.
LEAST_PIXELS = 4
#: The width of the Gaussian, in pixels, that takes the grid's steps out of an outline.
BLUR = 1.0
#: An outline is traced this many pixels past the picture's edge, and not trusted as near to an open side.
RIM = 2
#: Beyond joined ends the bubbles are repeated for this share of the view's lesser size, or half a period.
#: In a channel, a bubble that is further away changes the flow by under 5% of what a near one does.
REPEATS = 0.75
#: Gas along more than these shares of the bottom and top, and of the left and right, is all round the view.
ALL_ROUND = (0.75, 0.5)
ENDS = {"x": ("left", "right"), "y": ("bottom", "top")}


@dataclasses.dataclass(frozen=True)
class Film:
    """In m and s."""

    times: np.ndarray
    x: np.ndarray
    y: np.ndarray
    phi: np.ndarray  #: (time, y, x); NaN throughout at a time that was not observed
    bounds: np.ndarray  #: of the left, right, bottom and top sides
    kinds: dict[str, str]  #: of those sides: wall, slip, open or periodic
    about_axis: bool = False  #: then the axis is x = 0, and the picture shows both sides of it

    @property
    def pixel(self) -> np.ndarray:
        return np.array([np.ptp(self.x) / (len(self.x) - 1), np.ptp(self.y) / (len(self.y) - 1)])

    def _of_kind(self, *kinds: str) -> np.ndarray:
        return np.array([self.kinds[side] in kinds for side in SIDES])

    @property
    def open(self) -> np.ndarray:
        return self._of_kind("open")

    @property
    def closed(self) -> np.ndarray:
        return self._of_kind("wall", "slip")

    @property
    def joined(self) -> np.ndarray:
        return self._of_kind("periodic")

    @property
    def sides(self) -> dict[str, str]:
        """The kinds of the flow's sides. About an axis it has no left one."""
        return {side: kind for side, kind in self.kinds.items() if not (self.about_axis and side == "left")}

    @property
    def outlets(self) -> list[str]:
        """The sides by which liquid can make way for gas that grows."""
        return [side for side, kind in self.sides.items() if kind == "open"]

    def margins(self, points: np.ndarray) -> np.ndarray:
        """(side, point) distances inside each side."""
        places = np.stack([points.real, points.real, points.imag, points.imag])
        return (places - self.bounds[:, None]) * np.array([[1], [-1], [1], [-1]])

    def volume(self, outline: Outline) -> float:
        """Of the part of an outline that is within the walls."""
        left, right, bottom, top = np.where(self.closed, self.bounds, [-np.inf, np.inf, -np.inf, np.inf])
        within = outline.points.real.clip(left, right) + 1j * outline.points.imag.clip(bottom, top)
        return Outline(within).volume(self.about_axis)

    def _repeated(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The picture, continued beyond joined ends, and the x and y of its first pixel."""
        origin = np.array([self.x[0], self.y[0]])
        for axis in np.flatnonzero(self.joined[::2]):
            period = round(np.ptp(self.bounds[2 * axis : 2 * axis + 2]) / self.pixel[axis])
            added = 3 * period // 2  # a bubble may be half a period away, and a period long
            numbers = np.arange(-added, period + added) % period
            picture = picture.take(numbers, axis=1 - axis, mode="clip")
            origin[axis] -= added * self.pixel[axis]
        return picture, origin

    def outlines(self, index: int) -> list[Outline]:
        """The contours phi = 0.5 round gas. Blurring twice over cancels the shrinking of blurring once."""
        if not (self.phi[index] > 0.5).any():
            return []
        phi, origin = self._repeated(self.phi[index].astype(np.float32).clip(0, 1))
        once = cv2.GaussianBlur(phi, (0, 0), BLUR, borderType=cv2.BORDER_REFLECT)
        smooth = 2 * once - cv2.GaussianBlur(once, (0, 0), BLUR, borderType=cv2.BORDER_REFLECT)
        in_liquid = np.pad(np.pad(smooth, RIM, "edge"), 1)  # so that every contour is closed
        sizes = np.diff(self.bounds)[::2]
        reach = np.minimum(REPEATS * sizes.min(), sizes / 2).repeat(2)
        found = []
        for contour in find_contours(in_liquid, 0.5, positive_orientation="low"):
            x, y = ((contour[1:, ::-1] - RIM - 1) * self.pixel + origin).T
            outline = Outline(x + 1j * y)
            margins = self.margins(outline.points)
            too_far = self.joined & (margins.max(axis=1) < -reach)
            if outline.volume(about_axis=False) <= 0 or too_far.any():
                continue
            to_open_side = margins[self.open].min(axis=0, initial=np.inf)
            seen = to_open_side > RIM * self.pixel.max() if to_open_side.min() < 0 else None
            repeated = (self.margins(np.array([outline.centre]))[self.joined] < 0).any()
            found.append(Outline(outline.points, seen, bool(repeated)))
        return found


def _pictures(fields: xr.Dataset, box: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and (time, y, x) phi: on the nodes if they are an even grid, or else on pixels over the box."""
    phi, points = fields["phi"].values, positions(fields)
    lattice = None if mesh_moves(fields) else find_lattice(points)
    if lattice is not None and lattice.is_even:
        x, y = (np.linspace(each[0], each[-1], len(each)) for each in (lattice.x, lattice.y))
        numbers = lattice.numbers.ravel()
        in_order = (np.diff(numbers) > 0).all()  # a long film is then not copied
        return x, y, (phi if in_order else phi[:, numbers]).reshape(len(phi), len(y), len(x))
    low, high = box.T
    columns, rows = grid_shape(high - low, min(PIXELS_A_NODE * len(points), MAX_PIXELS))
    half_pixel = (high - low) / (columns, rows) / 2
    pixels = grid_points(low + half_pixel, high - half_pixel, columns, rows)
    drawn = np.empty((len(phi), rows * columns), np.float32)
    for index, values in enumerate(phi):
        if index == 0 or mesh_moves(fields):
            points = positions(fields, index)
            present = np.isfinite(points).all(axis=1)
            located = locate_or_reach(points[present], pixels)
        drawn[index] = located.interpolate(values[present])
    return pixels[:columns, 0], pixels[::columns, 1], drawn.reshape(-1, rows, columns)


def _filled(phi: np.ndarray) -> np.ndarray:
    """Gaps in a picture take the nearest value."""
    partial = [index for index, picture in enumerate(phi) if 0 < np.isnan(picture).sum() < picture.size]
    if partial:
        phi = phi.copy()
    for index in partial:
        nearest = ndimage.distance_transform_edt(np.isnan(phi[index]), return_indices=True)[1]
        phi[index] = phi[index][tuple(nearest)]
    return phi


def _check_pictures(phi: np.ndarray, name: str) -> None:
    _, rows, columns = phi.shape
    if min(columns, rows) < LEAST_PIXELS:
        raise InputError(f"{name} has a grid of {columns} by {rows} nodes, too few to show a bubble.")
    low, high = np.fmin.reduce(phi, axis=None), np.fmax.reduce(phi, axis=None)
    if not low < 0.5 < high:
        raise InputError(
            f"{name} has phi from {low:.3g} to {high:.3g}. To show a bubble it must go from 0 in the liquid "
            "to 1 in the gas."
        )
    if np.mean(phi[:, [0, -1]] > 0.5) > ALL_ROUND[0] and np.mean(phi[:, :, [0, -1]] > 0.5) > ALL_ROUND[1]:
        raise InputError(
            f"{name} has gas all round its view. If phi is 1 in the liquid, add --field phi=1-phi."
        )


def _box_and_kinds(
    fields: xr.Dataset, boundaries: PlacedBoundaries, walls_slip: bool, name: str
) -> tuple[np.ndarray, dict[str, str]]:
    """In the file's unit. A side is as the user says, or else as the file does, or else open."""
    fields = with_periods(fields, None)
    sides, domain = named_sides(fields, boundaries), domain_of(fields)
    for label, patch in domain.patches.items():
        if sides.holds_inside(patch):
            raise InputError(f"{name} has the boundary {label} within its view, and infer needs a plain box.")
    kinds = {}
    for side in sides.by_name.values():
        if side.kind == "moving" and not walls_slip:
            raise InputError(
                f"The {side.name} of {name} moves or lets the liquid slip. If it is at rest, give "
                f"--slip-length, or --boundary {side.name}=wall."
            )
        kinds[side.name] = {"wall": "wall", "moving": "wall", "slip": "slip"}.get(side.kind or "", "open")
    for axis in domain.periodic:
        if all(kinds[end] == "open" for end in ENDS[axis]):
            kinds |= dict.fromkeys(ENDS[axis], "periodic")
    return sides.box, kinds


def metres_in_unit(fields: xr.Dataset) -> float:
    """The size of the unit of x and y."""
    return factor(fields["x"].units, "m") or 1.0


def read_film(fields: xr.Dataset, boundaries: PlacedBoundaries, walls_slip: bool, name: str) -> Film:
    check_phi(fields, name)
    phase = in_si(fields[["phi"]], name)
    metres = metres_in_unit(fields)
    box, kinds = _box_and_kinds(fields, boundaries, walls_slip, name)
    x, y, phi = _pictures(phase, box * metres)
    _check_pictures(phi, name)
    return Film(phase["time"].values, x, y, _filled(phi), box.ravel() * metres, kinds)
