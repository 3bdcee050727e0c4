"""The term (u·∇)u of BubbleNet's Eq. 1."""

import numpy as np

from bubbletool.simulate.two_phase.grid import Grid


def _upwind(speed: np.ndarray, values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """`speed` times the third-order upwind derivative along axis 0; `values` has two ghosts at each end."""
    far_back, back, here, ahead, far_ahead = (values[k : k + len(speed)] for k in range(5))
    central = 8 * (ahead - back) + far_back - far_ahead
    damping = 6 * here - 4 * (ahead + back) + far_back + far_ahead
    return (speed * central + np.abs(speed) * damping) / (12 * spacing[:, None])


def convection(u: np.ndarray, v: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The acceleration in m/s², on the faces."""
    u_centres, v_centres = grid.at_centres(u, v)
    v_at_u, u_at_v = grid.on_faces(v_centres)[0], grid.on_faces(u_centres)[1]
    # Beyond a wall that grips, the velocity along it is reversed.
    left, right, bottom, top = (-1 if grip else 1 for grip in grid.grip)
    if grid.periodic:
        wide_u, wide_v = (np.hstack([part[:, -2:], part, part[:, :2]]) for part in (u, v))
    else:
        wide_u = np.hstack([-u[:, [2, 1]], u, -u[:, [0, -1]]])
        wide_v = np.hstack([left * v[:, [1, 0]], v, right * v[:, [-1, -2]]])
    tall_u = np.vstack([bottom * u[[1, 0]], u, top * u[[-1, -2]]])
    tall_v = np.vstack([bottom * -v[[2, 1]], v, top * -v[[-2, -3]]])
    return (
        _upwind(u.T, wide_u.T, grid.gap_x).T + _upwind(v_at_u, tall_u, grid.dy),
        _upwind(u_at_v.T, wide_v.T, grid.dx).T + _upwind(v, tall_v, grid.gap_y),
    )
