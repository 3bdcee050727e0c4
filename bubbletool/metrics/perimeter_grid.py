"""The Eulerian grid of the GPRL paper: the sum of the bubbles' perimeters in each square cell."""

import dataclasses

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.metrics.ssim import field_ssim_map

PAPER_CELL = 0.437  #: mm
MAX_CELLS_ACROSS = 2000


@dataclasses.dataclass(frozen=True)
class PerimeterGrid:
    """A square of cells whose edges are multiples of `cell`, so that all grids of one cell size agree."""

    cell: float
    corner: tuple[int, int]  #: column and row of the first cell, counted from the origin
    across: int

    @classmethod
    def around(cls, cell: float, *tables: pd.DataFrame) -> "PerimeterGrid":
        """The square that holds the tables' bubbles and one cell of margin."""
        cells = np.floor(np.vstack([table[["x", "y"]].to_numpy() for table in tables]) / cell)
        across = np.ptp(cells, axis=0).max() + 3
        if across > MAX_CELLS_ACROSS:
            raise InputError(
                f"The foam is {across:.0f} cells of {cell:g} across, and the limit is {MAX_CELLS_ACROSS}. "
                "Check the positions, or use a larger --cell-size."
            )
        column, row = cells.min(axis=0) - 1
        return cls(cell, (int(column), int(row)), int(across))

    def cell_of(self, bubbles: pd.DataFrame) -> np.ndarray:
        """The flat index of the cell that holds each centroid."""
        column, row = (np.floor(bubbles[["x", "y"]].to_numpy() / self.cell).astype(int) - self.corner).T
        return row * self.across + column

    def centres(self, cells: np.ndarray) -> np.ndarray:
        """(cells, 2) positions."""
        return (np.column_stack([cells % self.across, cells // self.across]) + self.corner + 0.5) * self.cell

    def perimeters(self, bubbles: pd.DataFrame) -> np.ndarray:
        """(rows, columns) sums of perimeters: the numerator of GPRL Eq. 1."""
        sums = np.bincount(self.cell_of(bubbles), bubbles["perimeter"], self.across**2)
        return sums.reshape(self.across, self.across)


def bounding_box(real: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that the real raft spans."""
    rows, columns = np.nonzero(real if real.any() else np.ones_like(real))
    return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def local_ssim(forecast: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The SSIM map over the real raft's bounding box; a blank margin would score near 1."""
    box = bounding_box(real)
    return field_ssim_map(forecast[box], real[box])


def grid_scores(forecast: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """The paper's MAE (relative, summed over occupied cells, divided by all), the plain one, and SSIM."""
    error = np.abs(forecast - real)
    return {
        "paper_mae": float((error[real > 0] / real[real > 0]).sum() / real.size),
        "absolute_mae": float(error.mean()),
        "ssim": float(local_ssim(forecast, real).mean()),
    }
