"""The implicit part of a time step: inertia u - ∇·(viscosity (∇u + ∇uᵀ)) + ∇p = force, with ∇·u = 0.

The velocity is the curl of a stream function, so it is divergence-free however roughly that is solved for,
and the pressure drops out. What remains is symmetric and positive definite. Conjugate gradients solve it,
preconditioned by the exact solution for one fluid, so the number of iterations depends on the contrast
between the fluids and not on the resolution.
"""

import numpy as np

from bubbletool.errors import RunError
from bubbletool.jit import compiled
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.one_fluid import OneFluid, potential

Metric = tuple[np.ndarray, ...]

MAX_ITERATIONS = 5000

# In these loops an index of -1 or below wraps round, which is how the grid joins its ends.


@compiled(fastmath=True)
def velocity(stream: np.ndarray, metric: Metric) -> Vector:
    """u and v on the faces, from the stream function on the corners (Stokes's, about an axis)."""
    dx, dy, _, _, depth, _, inverse_depth = metric
    rows, columns = len(dy), len(dx)
    u, v = np.empty((rows, columns)), np.zeros((rows + 1, columns))
    per_area = 1 / (dx * depth)
    for j in range(rows):
        per_dy = 1 / dy[j]
        for i in range(columns):
            u[j, i] = (stream[j + 1, i] - stream[j, i]) * inverse_depth[i] * per_dy
            v[j, i] = (stream[j, i] - stream[j, i + 1 - columns]) * per_area[i]
    return u, v


@compiled(fastmath=True)
def curl(along_x: np.ndarray, along_y: np.ndarray, metric: Metric) -> np.ndarray:
    """The circulation round each corner. The top row's sum is the work done on the flow along the channel."""
    gap_x, gap_y = metric[2], metric[3]
    rows, columns = along_x.shape
    result = np.zeros((rows + 1, columns))
    for j in range(1, rows):
        for i in range(columns):
            across = (along_x[j - 1, i] - along_x[j, i]) * gap_x[i]
            result[j, i] = across + (along_y[j, i] - along_y[j, i - 1]) * gap_y[j]
    for i in range(columns):
        result[rows, i] = along_x[rows - 1, i] * gap_x[i]
    return result


@compiled(fastmath=True)
def _resistance(
    u: np.ndarray,
    v: np.ndarray,
    drag: Vector,
    viscosity: np.ndarray,
    corner_viscosity: np.ndarray,
    metric: Metric,
) -> Vector:
    """`drag` times velocity, less the viscous force between free-slip walls, on the faces."""
    dx, dy, gap_x, gap_y, depth, face_depth, inverse_depth = metric
    rows, columns = u.shape
    drag_x, drag_y = drag
    per_dx, per_gap, per_area = 1 / dx, 1 / gap_x, 1 / (dx * depth)
    normal_x, normal_y = np.empty(columns), np.empty((rows, columns))
    shear = np.zeros((rows + 1, columns))
    for j in range(1, rows):
        per_gap_y = 1 / gap_y[j]
        for i in range(columns):
            strain = (u[j, i] - u[j - 1, i]) * per_gap_y + (v[j, i] - v[j, i - 1]) * per_gap[i]
            shear[j, i] = corner_viscosity[j, i] * strain
    along_x, along_y = np.empty((rows, columns)), np.zeros((rows + 1, columns))
    for j in range(rows):
        per_dy = 1 / dy[j]
        for i in range(columns):
            normal_x[i] = 2 * viscosity[j, i] * (u[j, i + 1 - columns] - u[j, i]) * per_dx[i]
            normal_y[j, i] = 2 * viscosity[j, i] * (v[j + 1, i] - v[j, i]) * per_dy
        for i in range(columns):
            viscous = (normal_x[i] - normal_x[i - 1]) * per_gap[i] + (shear[j + 1, i] - shear[j, i]) * per_dy
            along_x[j, i] = drag_x[j, i] * u[j, i] - viscous
        if face_depth[0] == 0:  # about an axis; the hoop stress is minus the sum of the other two, as ∇·u = 0
            for i in range(1, columns):
                outer = dx[i] * (2 * normal_x[i] + normal_y[j, i])
                inner = dx[i - 1] * (2 * normal_x[i - 1] + normal_y[j, i - 1])
                along_x[j, i] -= (inner + outer) / 2 * inverse_depth[i] * per_gap[i]
    for j in range(1, rows):
        per_gap_y = 1 / gap_y[j]
        for i in range(columns):
            right = i + 1 - columns
            viscous = (face_depth[right] * shear[j, right] - face_depth[i] * shear[j, i]) * per_area[i]
            along_y[j, i] = (
                drag_y[j, i] * v[j, i] - viscous - (normal_y[j, i] - normal_y[j - 1, i]) * per_gap_y
            )
    return along_x, along_y


class Stokes:
    """`inertia` (kg/m³/s) and `force` (N/m³) are on the faces, and `viscosity` (Pa s) at the centres.

    `corner_viscosity`, which resists shear, is by default the mean of the cells round each corner.
    """

    def __init__(
        self,
        grid: Grid,
        inertia: Vector,
        viscosity: np.ndarray,
        force: Vector,
        corner_viscosity: np.ndarray | None = None,
    ) -> None:
        self.grid, self.inertia, self.viscosity, self.force = grid, inertia, viscosity, force
        self.corner_viscosity = grid.on_corners(viscosity) if corner_viscosity is None else corner_viscosity
        # A wall's friction is a drag on the faces beside it, half a cell away.
        self.drag = inertia[0].copy(), inertia[1].copy()
        for end, grip_x, grip_y in zip((0, -1), grid.grip[:2], grid.grip[2:], strict=True):
            self.drag[0][end] += 2 * grip_y * self.corner_viscosity[end] / grid.dy[end] ** 2
            if grip_x:
                widening = grid.depth(grid.x_edges)[end] / grid.depth(grid.x)[end]
                beside = (viscosity[1:, end] + viscosity[:-1, end]) / 2
                self.drag[1][1:-1, end] += 2 * grip_x * widening * beside / grid.dx[end] ** 2
        if not grid.periodic:
            self.corner_viscosity[:, 0] = 0

    def resistance(self, flow: Vector) -> Vector:
        """The force that it takes to keep up a velocity."""
        u, v = flow
        return _resistance(u, v, self.drag, self.viscosity, self.corner_viscosity, self.grid.metric)

    def response(self, stream: np.ndarray) -> np.ndarray:
        """The problem's matrix times a stream function."""
        return curl(*self.resistance(velocity(stream, self.grid.metric)), self.grid.metric)

    def load(self) -> np.ndarray:
        """The problem's right side."""
        return curl(*self.force, self.grid.metric)

    def unbalanced(self, stream: np.ndarray) -> Vector:
        """The force that is left for the pressure's gradient to balance."""
        along_x, along_y = self.resistance(velocity(stream, self.grid.metric))
        return self.force[0] - along_x, self.force[1] - along_y

    def solve(self, guess: np.ndarray, tolerance: float) -> tuple[np.ndarray, int]:
        """The stream function, to a relative `tolerance` in the energy norm, and the iterations it took."""
        one_fluid = OneFluid(self.grid, self.inertia[0].max(), self.viscosity.max())
        load = self.load()
        enough = tolerance**2 * abs(_dot(load, one_fluid.solve(load)))
        if enough == 0:
            return np.zeros_like(guess), 0
        # SciPy's cg stops on the plain residual, which this fourth-order operator fills with grid noise.
        stream, residual = guess.copy(), load - self.response(guess)
        direction, last_error = np.zeros_like(guess), 1.0
        for iteration in range(MAX_ITERATIONS):
            correction = one_fluid.solve(residual)
            error = _dot(residual, correction)
            if error <= enough:
                return stream, iteration
            if not np.isfinite(error):
                break
            direction *= error / last_error
            direction += correction
            response = self.response(direction)
            length, last_error = error / _dot(direction, response), error
            stream += length * direction
            residual -= length * response
        raise RunError("The velocity did not converge. Make the fluids more alike, or lower --courant.")

    def pressure(self, stream: np.ndarray) -> np.ndarray:
        """The pressure at the centres, with a mean of 0, that goes with a solved stream function."""
        return potential(self.grid, self.grid.outflow(*self.unbalanced(stream)))


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    # Not BLAS, whose threads cost more than they save at this size and make the sum depend on their number.
    return float(np.einsum("ij,ij->", first, second))
