"""The pressure at one time, from one Poisson equation.

The acceleration's divergence is known: it is 0 but for the gas's sources. So the equation weighted by
1 / density needs no derivative of the velocity in time.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bubbletool.infer.banded import Banded
from bubbletool.infer.imposed import ImposedFlow
from bubbletool.infer.interface import gas_fraction, spread
from bubbletool.infer.march import Setup, Stress
from bubbletool.infer.motion import Shape
from bubbletool.simulate.two_phase.grid import Vector
from bubbletool.simulate.two_phase.momentum import convection

#: A cell is clear of the interface if the 3 by 3 cells round it hold less than this share of the other fluid.
CLEAR = 0.02


def _solve(
    setup: Setup,
    shapes: Sequence[Shape],
    flow: Vector,
    imposed: ImposedFlow | None,
    stresses: Sequence[Stress],
) -> np.ndarray:
    grid = setup.grid
    carried = convection(*flow, grid)
    problem, density = setup.problem(shapes, 0.0, (-carried[0], -carried[1]))
    resistance = problem.resistance(flow)
    along_x, along_y = problem.force[0] - resistance[0], problem.force[1] - resistance[1]
    if imposed:
        along_x += imposed.force(problem.viscosity, grid)
    for stress in stresses:
        pushed = spread(stress.arc.points, stress.traction() * stress.arc.spacing, grid)
        along_x, along_y = along_x + pushed[0], along_y + pushed[1]

    def inflow(p: np.ndarray) -> np.ndarray:
        slope = grid.gradient(p)
        return -grid.outflow(slope[0] / density[0], slope[1] / density[1])

    matrix = Banded(inflow, (grid.rows, grid.columns), reach=1)
    matrix.band[0, -1] *= 2  # holds one corner at 0
    load = -grid.outflow(along_x / density[0], along_y / density[1])
    if imposed:
        load += imposed.outflow_rate
    return matrix.solve(matrix.flat(load))[matrix.numbers]


def _continued(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values`, continued in a straight line from the nearest cell where they are `known`."""
    if not known.any():
        return values
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    beyond = (2 * nearest - np.indices(known.shape)).clip(0, np.array(known.shape)[:, None, None] - 1)
    near, far = values[tuple(nearest)], values[tuple(beyond)]
    return np.where(known[tuple(beyond)], 2 * near - far, near)


def pressure(
    setup: Setup,
    shapes: Sequence[Shape],
    flow: Vector,
    imposed: ImposedFlow | None,
    stresses: Sequence[Stress],
) -> tuple[np.ndarray, np.ndarray]:
    """The liquid's pressure and the gas's, without their weights. Each is continued across the interface."""
    p = _solve(setup, shapes, flow, imposed, stresses)
    gas_nearby = ndimage.uniform_filter(gas_fraction(shapes, setup.grid), 3, mode="nearest")
    return _continued(p, gas_nearby < CLEAR), _continued(p, gas_nearby > 1 - CLEAR)
