"""Exact solvers for one fluid, whose equations come apart into waves along x."""

import dataclasses
import functools
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import fft, linalg, sparse

from bubbletool.jit import compiled
from bubbletool.simulate.two_phase.grid import Grid

#: Masses that differ by less than this share are equal, and their waves are those of a fast transform.
EQUAL = 1e-9


@dataclasses.dataclass(frozen=True)
class Waves:
    """The eigenvectors of -d²/dx² along the last axis. The operator's inverse is back(forward(·) / value)."""

    eigenvalues: np.ndarray
    forward: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]


def _waves(links: np.ndarray, masses: np.ndarray) -> Waves:
    """Of a chain of `masses` joined by `links`. The end links hold it to zero, unless they are 0."""
    count, held = len(masses), bool(links[0])
    if np.ptp(masses) < EQUAL * masses[0]:
        if held:  # sines
            angles = np.pi * np.arange(1, count + 1) / (count + 1)
            forward, back = partial(fft.dst, type=1), partial(fft.idst, type=1)
        else:  # cosines
            angles = np.pi * np.arange(count) / count
            forward, back = fft.dct, fft.idct
        eigenvalues = links[1] / masses[0] * (2 * np.sin(angles / 2)) ** 2
        return Waves(eigenvalues, lambda values: forward(values / masses[0]), back)
    roots = np.sqrt(masses)
    eigenvalues, vectors = linalg.eigh_tridiagonal(
        (links[1:] + links[:-1]) / masses, -links[1:-1] / (roots[1:] * roots[:-1])
    )
    vectors /= roots[:, None]
    return Waves(eigenvalues, lambda values: values @ vectors, lambda waves: waves @ vectors.T)


def _joined_waves(grid: Grid) -> Waves:
    """Between joined ends. A complex wave is two real columns."""
    numbers, dx = np.repeat(np.arange(grid.columns // 2 + 1), 2), grid.dx[0]
    return Waves(
        (2 / dx * np.sin(np.pi * numbers / grid.columns)) ** 2,
        lambda values: fft.rfft(values / dx).view(float),
        lambda waves: fft.irfft(np.ascontiguousarray(waves).view(complex), grid.columns),
    )


@functools.lru_cache(maxsize=1)
def _pressure_waves(grid: Grid) -> tuple[Waves, Waves]:
    _, _, gap_x, gap_y, depth, face_depth, _ = grid.metric
    along_y = _waves(np.pad(1 / gap_y[1:-1], 1), grid.dy)
    if grid.periodic:
        return _joined_waves(grid), along_y
    return _waves(np.pad((face_depth / gap_x)[1:], 1), grid.dx * depth), along_y


def potential(grid: Grid, outflow: np.ndarray) -> np.ndarray:
    """The values at the centres, with a mean of 0, whose gradient has that `Grid.outflow`."""
    along_x, along_y = _pressure_waves(grid)
    eigenvalues = along_x.eigenvalues[:, None] + along_y.eigenvalues
    constant_waves = 2 if grid.periodic else 1  # a complex wave is two columns
    eigenvalues[:constant_waves, 0] = np.inf
    waves = -along_y.forward(along_x.forward(outflow).T) / eigenvalues
    return along_x.back(along_y.back(waves).T)


@compiled(error_model="numpy")
def _factorise(diagonal: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """L D Lᵀ of a five-band matrix for each column, in place; `diagonal` becomes the inverse of D.

    `first[j]` and `second[j]` join row j to rows j - 1 and j - 2. Row 0, the bottom wall, is held at 0.
    """
    diagonal[0] = 0
    for j in range(1, diagonal.shape[0]):
        for i in range(diagonal.shape[1]):
            far = second[j, i] if j > 2 else 0.0
            near = first[j, i] - far * first[j - 1, i]
            first[j, i], second[j, i] = near * diagonal[j - 1, i], far * diagonal[j - 2, i]
            diagonal[j, i] = 1 / (diagonal[j, i] - near * first[j, i] - far * second[j, i])


@compiled(fastmath=True)
def _substitute(inverse: np.ndarray, first: np.ndarray, second: np.ndarray, values: np.ndarray) -> None:
    """Solve with the factors from `_factorise`, in place."""
    rows, columns = values.shape
    for j in range(2, rows):
        for i in range(columns):
            values[j, i] -= first[j, i] * values[j - 1, i] + second[j, i] * values[j - 2, i]
    values *= inverse
    for j in range(rows - 1, 1, -1):
        for i in range(columns):
            values[j - 1, i] -= first[j, i] * values[j, i]
            values[j - 2, i] -= second[j, i] * values[j, i]


def _bands(matrix: sparse.sparray) -> np.ndarray:
    """(band, row, 1) the diagonal of a symmetric matrix and the two bands beside it."""
    return np.stack([np.pad(matrix.diagonal(band), (band, 0)) for band in range(3)])[..., None]


@functools.lru_cache(maxsize=1)
def _stream_parts(grid: Grid) -> tuple[Waves, np.ndarray, np.ndarray]:
    """The waves, and the (band, row, wave) matrices along y for unit inertia and for unit viscosity."""
    dx, dy, gap_x, gap_y, depth, _, inverse_depth = grid.metric
    waves = _joined_waves(grid) if grid.periodic else _waves(1 / (dx * depth), (gap_x * inverse_depth)[1:])
    difference = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(grid.rows, grid.rows + 1))
    bending = difference.T @ sparse.diags_array(1 / dy) @ difference
    grip = np.concatenate([[grid.grip[2]], np.ones(grid.rows - 1), [grid.grip[3]]])
    # The matrices of the derivatives along y of order 0, 2 and 4.
    mass = _bands(sparse.diags_array(gap_y))
    second = _bands(bending)
    fourth = _bands(bending @ sparse.diags_array(grip / gap_y) @ bending)
    square = waves.eigenvalues
    return waves, second + square * mass, fourth + 2 * square * second + square**2 * mass


class OneFluid:
    """The stream function for uniform inertia and viscosity, as if the left and right sides let it slip."""

    def __init__(self, grid: Grid, inertia: float, viscosity: float) -> None:
        self.waves, inertial, viscous = _stream_parts(grid)
        self.first_column = 0 if grid.periodic else 1
        diagonal, first, second = inertia * inertial + viscosity * viscous
        self.factors = diagonal, first, second
        _factorise(*self.factors)
        # Along the top wall the stream function is 0, or between joined ends the flow rate: the uniform
        # wave, which is the first two columns.
        free_waves = 2 if grid.periodic else 0
        diagonal[-1, free_waves:] = 0

    def solve(self, curl: np.ndarray) -> np.ndarray:
        waves = self.waves.forward(curl[:, self.first_column :])
        _substitute(*self.factors, waves)
        stream = self.waves.back(waves)
        return np.hstack([np.zeros((len(curl), 1)), stream]) if self.first_column else stream
