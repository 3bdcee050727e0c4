"""K₀ of von Neumann's law, dA/dt = K₀ (n − 6): the one estimator, for figures, statistics and rules."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import require_times
from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.table.robust import fit_linear
from bubbletool.foam.table.scene import is_foam
from bubbletool.quantity import Quantity

#: A track is cut into so many stretches of the table's span: long enough to outgrow the noise of an area, and
#: short enough that a wrong link spoils little.
STRETCHES = 10
MOST_STRETCHES = 6000  #: of more, a sample of whole tracks is fitted
FEWEST_TRACKS = 5
NEARLY_ALL = 0.95  #: of the inner bubbles must have the area of their cell, for that to be used
RESAMPLES = 200
REFITS = 10  #: iterations for a resample, which starts from the fit to all tracks


def _steps(foam: pd.DataFrame, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows before and after each step between `chosen` rows in which the sides stay the same."""
    earlier, sides = earlier_rows(foam), foam["sides"].to_numpy()
    after = np.flatnonzero((earlier >= 0) & (sides == sides[earlier]) & chosen & chosen[earlier])
    return earlier[after], after


def _show_growth(foam: pd.DataFrame, rows: np.ndarray) -> bool:
    return foam["track"].iloc[rows].nunique() >= 2 * FEWEST_TRACKS


def _inner(foam: pd.DataFrame) -> np.ndarray:
    whole = ~is_cut(foam) & (foam["area"] > 0).to_numpy()
    return whole & ~foam["rim"].to_numpy(bool) if "rim" in foam else whole


def stretches(foam: pd.DataFrame, drives: np.ndarray) -> pd.DataFrame:
    """A row for each stretch of each track: its `track`, its `gain` of area, and the integral of each drive.

    `drives` is (rows, drives). Only steps from one sighting to the next count, so it does not matter where or
    why a track ends. A step in which the sides change is left out: it may be a wrong link, or two bubbles
    taken for one. So are bubbles at a rim, unless they are nearly all: it may be the edge of the view.
    """
    time, area = require_times(foam)["time"].to_numpy(), foam["area"].to_numpy()
    before, after = _steps(foam, _inner(foam))
    if not _show_growth(foam, after):
        before, after = _steps(foam, ~is_cut(foam) & (area > 0))
    mean_drives, duration = (drives[before] + drives[after]) / 2, time[after] - time[before]
    steps = pd.DataFrame(mean_drives * duration[:, None]).assign(
        gain=area[after] - area[before],
        track=foam["track"].to_numpy()[after],
        stretch=(STRETCHES * (time[before] - time[0]) / (np.ptp(time) or 1.0)).astype(int),
    )
    return steps.groupby(["track", "stretch"]).sum().reset_index("track")


def fit_growth(parts: Sequence[pd.DataFrame]) -> np.ndarray | None:
    """(1 + resamples, drives) coefficients of the `stretches` of some foams: the fit, then its bootstrap.

    The loss is the absolute error, and whole tracks are resampled. None if too few tracks have a drive.
    """
    table = pd.concat([part.assign(foam=place) for place, part in enumerate(parts)], ignore_index=True)
    table = table[table[0] != 0]  # column 0 is the first drive
    track = table.groupby(["foam", "track"]).ngroup().to_numpy()
    count = track.max(initial=-1) + 1
    if count < FEWEST_TRACKS:
        return None
    random = np.random.default_rng(0)
    affordable = max(count * MOST_STRETCHES / len(table), FEWEST_TRACKS)
    kept = random.permutation(count)[track] < affordable
    track, gain = pd.factorize(track[kept])[0], table["gain"].to_numpy()[kept]
    drives = table.drop(columns=["foam", "track", "gain"]).to_numpy()[kept]
    best = fit_linear(drives, gain)
    again = [
        fit_linear(drives, gain, start=drives @ best, counts=counts[track], iterations=REFITS)
        for counts in random.poisson(1.0, (RESAMPLES, track.max() + 1))
    ]
    return np.array([best, *again])


def estimate(fits: np.ndarray) -> Quantity:
    """From a value followed by its bootstrap."""
    return Quantity(float(fits[0]), *np.quantile(fits[1:], [0.025, 0.975]).tolist())


def with_cell_areas(foam: pd.DataFrame) -> pd.DataFrame:
    """The table with `area` out to the middle of the films, if it is a foam's and has those areas.

    That is the area of von Neumann's law: the gas grows more slowly than its cell while the films thicken or
    lengthen. A cell at the rim has no outer film, so a foam that is nearly all rim keeps its gas areas.
    """
    if not {"cell_area", "x", "y"} <= set(foam):
        return foam
    inner = _inner(foam)
    cells = foam["cell_area"].where(foam["area"] > 0, 0).fillna(0)
    enough = _show_growth(foam, _steps(foam, inner)[1]) and (cells[inner] > 0).mean() > NEARLY_ALL
    return foam.assign(area=cells) if enough and is_foam(foam) else foam


def rate_constant(*foams: pd.DataFrame, of_gas: bool = False) -> Quantity | None:
    """K₀ of tables without units, in area per unit of their `time`; None if too few bubbles show it.

    It is that of the cells, where they are known, unless it is to be `of_gas`.
    """
    measured = foams if of_gas else map(with_cell_areas, foams)
    fits = fit_growth([stretches(foam, foam[["sides"]].to_numpy() - 6.0) for foam in measured])
    return None if fits is None else estimate(fits[:, 0])
