"""The pressure at one time, from one Poisson equation.

The acceleration has no divergence, so the equation weighted by 1 / density needs no derivative in time.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bubbletool.infer.banded import Banded
from bubbletool.infer.interface import gas_fraction, spread
from bubbletool.infer.march import Setup, Stress
from bubbletool.infer.motion import Shape
from bubbletool.simulate.two_phase.convection import convection
from bubbletool.simulate.two_phase.stokes import velocity


def _solve(
    setup: Setup, shapes: Sequence[Shape], stream: np.ndarray, stresses: Sequence[Stress]
) -> np.ndarray:
    grid = setup.grid
    carried = convection(*velocity(stream, grid.metric), grid)
    problem, density = setup.problem(shapes, 0.0, (-carried[0], -carried[1]))
    along_x, along_y = problem.unbalanced(stream)
    for stress in stresses:
        arc = stress.arc
        pushed = spread(
            arc.points, (stress.shear * arc.tangents - stress.normal * arc.normals) * arc.spacing, grid
        )
        along_x, along_y = along_x + pushed[0], along_y + pushed[1]

    def inflow(p: np.ndarray) -> np.ndarray:
        slope = grid.gradient(p)
        return -grid.outflow(slope[0] / density[0], slope[1] / density[1])

    matrix = Banded(inflow, (grid.rows, grid.columns), reach=1)
    matrix.band[0, -1] *= 2  # holds one corner at 0
    return matrix.solve(matrix.flat(-grid.outflow(along_x / density[0], along_y / density[1])))[
        matrix.numbers
    ]


def _continued(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values`, continued in a straight line from the nearest cell where they are `known`."""
    if not known.any():
        return values
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    beyond = (2 * nearest - np.indices(known.shape)).clip(0, np.array(known.shape)[:, None, None] - 1)
    near, far = values[tuple(nearest)], values[tuple(beyond)]
    return np.where(known[tuple(beyond)], 2 * near - far, near)


def pressure(
    setup: Setup, shapes: Sequence[Shape], stream: np.ndarray, stresses: Sequence[Stress]
) -> tuple[np.ndarray, np.ndarray]:
    """The liquid's pressure and the gas's, without their weights. Each is continued across the interface."""
    p, phi = _solve(setup, shapes, stream, stresses), gas_fraction(shapes, setup.grid)
    near = ndimage.uniform_filter(phi, 3, mode="nearest")
    return _continued(p, near < 0.02), _continued(p, near > 0.98)
