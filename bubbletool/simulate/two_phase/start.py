"""Where the bubbles are at the start."""

import logging

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from bubbletool.errors import InputError
from bubbletool.simulate.two_phase.grid import Grid
from bubbletool.simulate.two_phase.settings import FlowSettings

log = logging.getLogger(__name__)

#: Random bubbles keep this many radii of liquid between them, and half as many from a wall.
GAP = 1.0
#: Random places tried for one bubble before the domain counts as full.
ATTEMPTS = 2000
#: Bubbles in which phi stays below this are too small for their interface.
LEAST_PEAK = 0.9
#: The contour is drawn in or out by at most this many widths of the interface.
MAX_SHIFT = 50


def _distances(points: np.ndarray, centre: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """(point,) distances to a centre, the short way round where the ends are joined."""
    along, across = np.abs(points - centre).T
    if settings.ends == "periodic":
        along = np.minimum(along, settings.length - along)
    return np.hypot(along, across)


def _bounds(settings: FlowSettings, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest (x, y) that are `margin` from every wall."""
    margins = np.array([0.0 if settings.ends == "periodic" else margin, margin])
    origin = np.array([settings.left, 0])
    low, high = origin + margins, origin + (settings.length, settings.height) - margins
    if settings.axisymmetric:
        low[0], high[0] = 0, min(0, high[0])
    return low, high


def _given_centres(settings: FlowSettings) -> np.ndarray:
    if len(settings.centre_x) != len(settings.centre_y):
        raise InputError(
            f"There are {len(settings.centre_x)} of --centre-x and {len(settings.centre_y)} of --centre-y. "
            "Give both for each bubble."
        )
    if settings.bubbles == 0:
        return np.empty((0, 2))
    centres = np.column_stack([settings.centre_x, settings.centre_y])
    if settings.bubbles is not None and settings.bubbles < len(centres):
        raise InputError(f"--bubbles is {settings.bubbles}, with {len(centres)} centres. Leave it out.")
    radius = settings.radius * (1 - 1e-9)  # touching is allowed, whatever the rounding
    low, high = _bounds(settings, radius)
    for index, centre in enumerate(centres):
        name = f"The bubble of radius {settings.radius:g} m at ({centre[0]:g}, {centre[1]:g}) m"
        remedy = "Change --centre-x, --centre-y or --radius, which are in metres."
        if np.any((centre < low) | (centre > high)):
            raise InputError(f"{name} does not fit in {settings.length:g} by {settings.height:g} m. {remedy}")
        if np.any(_distances(centres[:index], centre, settings) < 2 * radius):
            raise InputError(f"{name} overlaps another. {remedy}")
    return centres


def place_bubbles(settings: FlowSettings) -> np.ndarray:
    """(bubble, 2) centres in m: the given ones, then random ones. They do not depend on the resolution."""
    centres = _given_centres(settings)
    random = np.random.default_rng(settings.seed)
    clearance = (1 + GAP / 2) * settings.radius
    low, high = _bounds(settings, clearance)
    failures = 0
    while len(centres) < (settings.bubbles or 0):
        if failures == ATTEMPTS or np.any(high < low):
            raise InputError(
                f"Only {len(centres)} of {settings.bubbles} bubbles of radius {settings.radius:g} m fit at "
                "random. Lower --bubbles or --radius, or give --centre-x and --centre-y."
            )
        centre = random.uniform(low, high)
        if np.all(_distances(centres, centre, settings) >= 2 * clearance):
            centres, failures = np.vstack([centres, centre]), 0
        else:
            failures += 1
    return centres


def initial_phase(settings: FlowSettings, grid: Grid, width: float) -> np.ndarray:
    """(rows, columns) phi at rest under BubbleNet's Eq. 4, for an interface `width` ε in m.

    A smooth profile round a circle holds more gas than the circle, so the contour phi = 0.5 is drawn in
    until the gas has exactly the circles' area, or the spheres' volume.
    """
    centres = place_bubbles(settings)
    if not len(centres):
        return np.zeros((grid.rows, grid.columns))
    if 2 * settings.radius > settings.length and not grid.axisymmetric:
        raise InputError(f"A bubble is wider than the --length of {settings.length:g} m. Lower --radius.")
    if settings.radius < grid.dy[0]:
        raise InputError(
            f"A bubble's radius is {settings.radius / grid.dy[0]:.2g} cells. Raise --resolution or --radius."
        )
    points = grid.centres()
    nearest = np.full(len(points), np.inf)
    for centre in centres:
        np.minimum(nearest, _distances(points, centre, settings), out=nearest)
    depth = (settings.radius - nearest) / width
    # For a radian about an axis, as the cells' volumes are.
    bubble_volume = 2 / 3 * settings.radius**3 if grid.axisymmetric else np.pi * settings.radius**2
    volumes = grid.volumes.ravel()

    def excess_bubbles(shift: float) -> float:
        return float((expit(depth + shift) * volumes).sum() / bubble_volume - len(centres))

    shift = brentq(excess_bubbles, -MAX_SHIFT, MAX_SHIFT)
    phi = expit(depth + shift).reshape(grid.rows, grid.columns)
    if phi.max() < LEAST_PEAK:
        log.warning(
            "The bubbles are hardly wider than their interface: phi reaches only %.2f. "
            "Raise --resolution or lower --interface-width.",
            phi.max(),
        )
    return phi
