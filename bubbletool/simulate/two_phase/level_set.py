"""The conservative level set phi, 1 in the gas: its motion and its curvature.

At rest, the logit ln(phi / (1 - phi)) is the distance into the gas over ε. Unlike phi it is nearly linear
across the interface, so normals are taken from it. The grid's cells are all of one size here.
"""

import math

import numpy as np

from bubbletool.jit import compiled
from bubbletool.simulate.two_phase.grid import Grid

#: Nearer than this to 0 or 1, phi is a pure phase.
PURE = 1e-12
#: On a ridge the logit has no slope and the normal no direction. The slope is at least this over ε.
LEAST_SLOPE = 0.01
#: Between cells whose logits differ by less than this, phi is taken to be uniform.
LEAST_JUMP = 1e-6


def _logit(phi: np.ndarray) -> np.ndarray:
    phi = np.clip(phi, PURE, 1 - PURE)
    phi /= 1 - phi
    return np.log(phi, out=phi)


@compiled(error_model="numpy", fastmath=True)
def _normals(logit: np.ndarray, dx: float, dy: float, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors into the gas, with the ghost cells of `logit` as if the ends were joined."""
    normal_x, normal_y = np.zeros_like(logit), np.zeros_like(logit)
    for j in range(1, logit.shape[0] - 1):
        low, here, high = logit[j - 1], logit[j], logit[j + 1]
        for i in range(logit.shape[1] - 2):
            slope_x, slope_y = (here[i + 2] - here[i]) / (2 * dx), (high[i + 1] - low[i + 1]) / (2 * dy)
            inverse = 1 / max(math.sqrt(slope_x**2 + slope_y**2), LEAST_SLOPE / width)
            normal_x[j, i + 1], normal_y[j, i + 1] = slope_x * inverse, slope_y * inverse
        normal_x[j, 0] = normal_x[j, -2]
    return normal_x, normal_y


@compiled(inline="always", error_model="numpy")
def _mixing(before: float, after: float, logit_jump: float) -> float:
    """phi (1 - phi) on the face between two cells, as the jump of phi over the jump of its logit.

    Diffusion and sharpening then cancel exactly for a flat interface at any angle to the grid.
    """
    before, after = min(max(before, PURE), 1 - PURE), min(max(after, PURE), 1 - PURE)
    if abs(logit_jump) > LEAST_JUMP:
        return (after - before) / logit_jump
    return before * (1 - after)


@compiled(error_model="numpy", fastmath=True)
def _euler_step(
    phi: np.ndarray,
    logit: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    dx: float,
    dy: float,
    depth: np.ndarray,
    face_depth: np.ndarray,
    width: float,
    rate: float,
    step: float,
) -> np.ndarray:
    """phi a `step` later, from the fluxes of Eq. 4 through the faces. `phi` and `logit` have ghost cells.

    `face_depth` is `Grid.depth` on the left faces and the right end, and 0 where they are walls.
    """
    rows, columns = u.shape
    normal_x, normal_y = _normals(logit, dx, dy, width)
    later, per_area = np.empty((rows, columns)), 1 / (dx * depth)
    sideways, below, above = np.empty(columns + 1), np.zeros(columns), np.empty(columns)
    for j in range(1, rows + 1):
        for i in range(columns):
            west, east = phi[j, i], phi[j, i + 1]
            normal = (normal_x[j, i] + normal_x[j, i + 1]) / 2
            sharpening = normal * _mixing(west, east, logit[j, i + 1] - logit[j, i])
            sideways[i] = u[j - 1, i] * (west + east) / 2 + rate * (sharpening - width * (east - west) / dx)
        sideways[columns] = sideways[0]
        sideways *= face_depth
        for i in range(columns):
            south, north = phi[j, i + 1], phi[j + 1, i + 1]
            normal = (normal_y[j, i + 1] + normal_y[j + 1, i + 1]) / 2
            sharpening = normal * _mixing(south, north, logit[j + 1, i + 1] - logit[j, i + 1])
            above[i] = v[j, i] * (south + north) / 2 + rate * (sharpening - width * (north - south) / dy)
        if j == rows:
            above[:] = 0
        for i in range(columns):
            outflow = (sideways[i + 1] - sideways[i]) * per_area[i] + (above[i] - below[i]) / dy
            later[j - 1, i] = phi[j, i + 1] - step * outflow
            below[i] = above[i]
    return later


def transport(
    phi: np.ndarray, u: np.ndarray, v: np.ndarray, step: float, grid: Grid, width: float, ratio: float
) -> np.ndarray:
    """phi after `step` seconds of BubbleNet's Eq. 4 in a divergence-free velocity.

    ε is `width` in m. γ is `ratio` times the greatest speed, or what keeps phi within [0, 1] if that is more.
    Heun's method takes substeps of two thirds of the longest that diffusion allows.
    """
    speed, dx, dy = max(np.abs(u).max(), np.abs(v).max()), grid.dx[0], grid.dy[0]
    bounding_ratio = 1 / (2 * width / max(dx, dy) - 1)
    rate = speed * max(ratio, bounding_ratio)
    substeps = math.ceil(step * 3 * rate * width * (dx**-2 + dy**-2))
    depth, face_depth = grid.depth(grid.x), grid.depth(grid.x_edges)
    if not grid.periodic:
        face_depth[[0, -1]] = 0

    def euler(phi: np.ndarray) -> np.ndarray:
        ring = grid.padded(phi)
        return _euler_step(ring, _logit(ring), u, v, dx, dy, depth, face_depth, width, rate, step / substeps)

    for _ in range(substeps):
        phi = (phi + euler(euler(phi))) / 2
    return phi


def curvature(phi: np.ndarray, grid: Grid) -> np.ndarray:
    """κ = -∇·n of BubbleNet's section 2.1 at the centres, in 1/m; 1 / radius on a bubble."""
    logit, dx, dy = grid.padded(_logit(phi)), grid.dx[0], grid.dy[0]
    slope_x = np.diff(logit[1:] + logit[:-1], axis=1) / dx
    slope_y = np.diff(logit[:, 1:] + logit[:, :-1], axis=0) / dy
    steepness = np.sqrt(slope_x**2 + slope_y**2) + 1e-9 / dy  # never 0, where phi is uniform
    normal_x, normal_y = slope_x / steepness * grid.depth(grid.x_edges), slope_y / steepness
    return -(
        np.diff(normal_x[1:] + normal_x[:-1], axis=1) / (2 * dx * grid.depth(grid.x))
        + np.diff(normal_y[:, 1:] + normal_y[:, :-1], axis=0) / (2 * dy)
    )
