"""From a file's phase variable to the gas fraction: its scale, and which side of it is the gas."""

import logging
import re
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

from bubbletool.errors import InputError
from bubbletool.flow.mesh import nearest
from bubbletool.flow.readers.names import LEVEL_SET, Naming, matching
from bubbletool.units import split_unit

log = logging.getLogger(__name__)

#: How far a fraction may pass 0 and 1: a network's prediction does.
OVERSHOOT = 0.75
ROUNDING = 1e-3  #: a solver's fraction may be this far below 0
#: A distance's slopes have a lower quartile of at least this share of the upper; a smooth field's have 0.5.
EVEN_SLOPE = 0.75
#: A fraction or a phase field rests within this share of its range of either end, at PLATEAU_NODES of its
#: nodes at least. A distance rests nowhere.
PLATEAU_WIDTH, PLATEAU_NODES = 0.03, 0.3
#: A phase surrounds the other only if it has this share of the nodes, and the other has a few.
SEA_SHARE, FEWEST_ISLAND_NODES = 0.55, 5
SAMPLE_NODES = 300_000
STENCIL = 9  #: a node and those round it


def _rests_at(values: np.ndarray, low: float, high: float) -> bool:
    near = np.minimum(np.abs(values - low), np.abs(values - high)) <= PLATEAU_WIDTH * min(
        high - low, np.ptp(values)
    )
    return bool(near.mean() >= PLATEAU_NODES)


def _slopes_evenly(points: np.ndarray, values: np.ndarray) -> bool:
    """Whether the slope is the same wherever there is one, as a distance's is."""
    gaps, around = nearest(points, points[:: 1 + len(points) // 5000], STENCIL)
    slopes = (np.abs(values[around[:, 1:]] - values[around[:, :1]]) / gaps[:, 1:]).max(axis=1, initial=0)
    return bool(slopes.any() and np.divide(*np.quantile(slopes[slopes > 0], [0.25, 0.75])) > EVEN_SLOPE)


def _surrounds(points: np.ndarray, outer: np.ndarray) -> bool:
    """Whether the `outer` nodes are one region, and the rest mostly islands in it. A side may cut those."""
    if outer.mean() < SEA_SHARE or (~outer).sum() < FEWEST_ISLAND_NODES:
        return False
    gaps, around = nearest(points, points, STENCIL)
    alike = outer[around] == outer[:, None]
    pairs = np.nonzero(alike)[0], around[alike]
    region = csgraph.connected_components(coo_array((np.ones(alike.sum()), pairs), (len(points),) * 2))[1]
    low, high = points.min(axis=0), points.max(axis=0)
    corners = ((points - low) / (high - low + 1e-300) @ [[1, 1, -1, -1], [1, -1, 1, -1]]).argmax(axis=0)
    rim = np.minimum(points - low, high - points).min(axis=1) < gaps[:, -1] / 3
    islands = outer[corners].all() or np.isin(region[~outer], region[rim]).mean() < 0.5
    return bool(islands and np.bincount(region[outer]).max() > 0.9 * outer.sum())  # a foam's gas is many


class Phase:
    """Sees the variable at every time, then settles what it is, and then converts it."""

    def __init__(self, naming: Naming, path: Path) -> None:
        self._naming, self._path = naming, path
        self._low, self._high = np.inf, -np.inf
        self._sample: tuple[np.ndarray, np.ndarray] | None = None  #: of the first time that has both phases
        self._ends: tuple[float, float] | None = (0, 1)  #: None for a signed distance
        self._liquid = naming.liquid
        self._stencil: tuple[np.ndarray, np.ndarray] = np.empty(0), np.empty(0)

    def see(self, points: np.ndarray, values: np.ndarray) -> None:
        low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
        if high - low > 2 * (self._high - self._low):
            seen = np.flatnonzero(~np.isnan(values))
            if len(seen) > SAMPLE_NODES:
                seen = np.random.default_rng(0).choice(seen, SAMPLE_NODES, replace=False)
            self._sample = points[seen], values[seen]
        self._low, self._high = float(np.fmin(low, self._low)), float(np.fmax(high, self._high))

    def _scale(self, points: np.ndarray, values: np.ndarray) -> tuple[float, float] | None:
        """The values in the two phases; None for a signed distance."""
        low, high, name = self._low, self._high, self._naming.labels["phi"]
        if self._naming.units.get("phi") == "%":
            return 0, 100
        if split_unit(name)[0] == "phipf" or (
            -1.3 < low < -OVERSHOOT < OVERSHOOT < high < 1.3
            and _rests_at(values, -1, 1)
            and np.median(np.abs(values)) > 0.5
        ):
            return -1, 1
        if low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
            if (
                low >= -ROUNDING * abs(high)
                or re.search("(?i)alpha|vof|fraction", name)
                or _rests_at(values, 0, 1)
            ):
                return 0, 1
            if not matching({name: ""}, f"dfun|{LEVEL_SET}") and not _slopes_evenly(points, values):
                return 0, 1
        for top in (100, 255):
            if abs(high - top) < 0.05 * top and abs(low) < 0.05 * top and _rests_at(values, 0, top):
                return 0, top
        if low < 0 < high:
            return None
        raise InputError(
            f"{self._path}: {name} runs from {low:.3g} to {high:.3g}, so it is no fraction, "
            "phase field or signed distance. Export the gas fraction, or leave it out with --field phi=none."
        )

    def _ask(self, cause: str) -> InputError:
        name = split_unit(self._naming.labels["phi"])[0]
        if self._ends is None:
            choices = (
                f"'phi=-{name}' if the gas is where it is negative, or --field 'phi=+{name}' if positive"
            )
        else:
            choices = f"'phi={name}' if it is highest in the gas, or --field 'phi=1-{name}' if in the liquid"
        return InputError(f"{self._path}: {cause}. Give --field {choices}.")

    def settle(self) -> None:
        if self._sample is None:
            return
        (points, values), basis, name = self._sample, self._naming.phase_basis, self._naming.labels["phi"]
        self._ends = ends = self._scale(points, values)
        upper = values > (sum(ends) / 2 if ends else 0)
        if ends is None and basis in ("assumed", "open"):  # a level set is usually negative inside
            self._liquid = True
            if not _surrounds(points, upper):
                raise self._ask(
                    f"{name} is a signed distance, not a fraction, and either side may be the gas"
                )
        elif basis == "open":
            raise self._ask(f"the name of {name} does not say which phase it marks")
        elif (basis == "assumed" or (basis == "chosen" and ends is None)) and _surrounds(
            points, upper != self._liquid
        ):
            raise self._ask(f"as {name} is usually read, the gas would surround islands of liquid")
        if ends is None:
            log.info(
                "%s is a signed distance, %s in the gas.", name, "negative" if self._liquid else "positive"
            )
        elif ends != (0, 1):
            log.info("%s runs from %g to %g, and is scaled to a fraction.", name, *ends)
        elif self._low < -0.2 or self._high > 1.2:
            log.warning("phi runs from %.3g to %.3g, and a gas fraction from 0 to 1.", self._low, self._high)

    def fraction(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The gas fraction. From a distance, it is the share of the node's cell on the gas's side."""
        if self._ends is None:
            if not np.array_equal(points, self._stencil[0]):
                self._stencil = points, nearest(points, points, STENCIL)[1]
            around = values[self._stencil[1]]
            across = (np.fmax.reduce(around, axis=1) - np.fmin.reduce(around, axis=1)) / 2
            values = np.clip(0.5 + values / np.maximum(across, 1e-30), 0, 1)
        elif self._ends != (0, 1):
            values = (values - self._ends[0]) / (self._ends[1] - self._ends[0])
        return 1 - values if self._liquid else values
