"""From a file's phase variable to the gas fraction: its scale, and which side of it is the gas."""

import logging
import re
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

from bubbletool.errors import InputError
from bubbletool.flow.dataset import PHI_OVERSHOOT, is_fraction
from bubbletool.flow.readers.names import LEVEL_SET, Naming, matching
from bubbletool.geometry.meshes import nearest
from bubbletool.units import split_unit

log = logging.getLogger(__name__)

PHASE_FIELD_REACH = 1.3  #: a phase field from -1 to 1 stays within this
OTHER_TOPS = (100, 255)  #: a fraction in percent or in grey levels reaches these,
NEAR_TOP = 0.05  #: to within this share
ROUNDING = 1e-3  #: a solver's fraction may be this far below 0
#: A distance's slopes have a lower quartile of at least this share of the upper; a smooth field's have 0.5.
EVEN_SLOPE = 0.75
#: A fraction or a phase field rests within this share of its range of either end, at PLATEAU_NODES of its
#: nodes at least. A distance rests nowhere.
PLATEAU_WIDTH, PLATEAU_NODES = 0.03, 0.3
#: A phase surrounds the other only if it has this share of the nodes, and the other has a few.
SEA_SHARE, FEWEST_ISLAND_NODES = 0.55, 5
ONE_REGION = 0.9  #: and if this share of its nodes are connected, as those of a foam's gas are not
SAMPLE_NODES, SLOPE_NODES = 300_000, 5000
TINY = 1e-30
STENCIL = 9  #: a node and those round it


def _rests_at(values: np.ndarray, low: float, high: float) -> bool:
    from_an_end = np.minimum(np.abs(values - low), np.abs(values - high))
    width = PLATEAU_WIDTH * min(high - low, np.ptp(values))
    return bool((from_an_end <= width).mean() >= PLATEAU_NODES)


def _slopes_evenly(points: np.ndarray, values: np.ndarray) -> bool:
    """Whether the slope is the same wherever there is one, as a distance's is."""
    gaps, around = nearest(points, points[:: 1 + len(points) // SLOPE_NODES], STENCIL)
    rises = np.abs(values[around[:, 1:]] - values[around[:, :1]])
    slopes = (rises / gaps[:, 1:]).max(axis=1, initial=0)
    if not slopes.any():
        return False
    lower, upper = np.quantile(slopes[slopes > 0], [0.25, 0.75])
    return bool(lower > EVEN_SLOPE * upper)


def _surrounds(points: np.ndarray, outer: np.ndarray) -> bool:
    """Whether the `outer` nodes are one region, and the rest mostly islands in it. A side may cut those."""
    if outer.mean() < SEA_SHARE or (~outer).sum() < FEWEST_ISLAND_NODES:
        return False
    gaps, around = nearest(points, points, STENCIL)
    alike = outer[around] == outer[:, None]
    node, _ = np.nonzero(alike)
    links = coo_array((np.ones(len(node)), (node, around[alike])), (len(points), len(points)))
    _, region = csgraph.connected_components(links)
    if np.bincount(region[outer]).max() <= ONE_REGION * outer.sum():
        return False
    low, high = points.min(axis=0), points.max(axis=0)
    x, y = ((points - low) / np.where(high > low, high - low, 1)).T
    corners = [np.argmax(reach) for reach in (x + y, x - y, y - x, -x - y)]
    # A node on a side has all its neighbours on one hand, so they reach about three steps away.
    on_a_side = np.minimum(points - low, high - points).min(axis=1) < gaps[:, -1] / 3
    reaches_a_side = np.isin(region[~outer], region[on_a_side])
    return bool(outer[corners].all() or reaches_a_side.mean() < 0.5)


class Phase:
    """Sees the variable at every time, then settles what it is, and then converts it."""

    def __init__(self, naming: Naming, path: Path) -> None:
        self._naming, self._path = naming, path
        self._low, self._high = np.inf, -np.inf
        self._sample: tuple[np.ndarray, np.ndarray] | None = None  #: of the first time that has both phases
        self._ends: tuple[float, float] | None = (0, 1)  #: None for a signed distance
        self._liquid = naming.liquid
        #: The nodes last converted, and the neighbours of each.
        self._stencil: tuple[np.ndarray, np.ndarray] = np.empty(0), np.empty(0)

    def see(self, points: np.ndarray, values: np.ndarray) -> None:
        low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
        # The first times may hold one phase alone, and show nothing of the other.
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
        reaches_both_ones = all(PHI_OVERSHOOT < end < PHASE_FIELD_REACH for end in (-low, high))
        is_phase_field = reaches_both_ones and _rests_at(values, -1, 1) and np.median(np.abs(values)) > 0.5
        if is_phase_field or split_unit(name)[0] == "phipf":
            return -1, 1
        if is_fraction(low, high):
            never_negative = low >= -ROUNDING * abs(high)
            if never_negative or re.search("(?i)alpha|vof|fraction", name) or _rests_at(values, 0, 1):
                return 0, 1
            # A distance in metres lies in the same range.
            if not matching([name], f"dfun|{LEVEL_SET}") and not _slopes_evenly(points, values):
                return 0, 1
        for top in OTHER_TOPS:
            if max(abs(high - top), abs(low)) < NEAR_TOP * top and _rests_at(values, 0, top):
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
        points, values = self._sample
        basis, name = self._naming.phase_basis, self._naming.labels["phi"]
        ends = self._ends = self._scale(points, values)
        is_distance = ends is None
        upper = values > (sum(ends) / 2 if ends else 0)
        if is_distance and basis in ("assumed", "open"):
            self._liquid = True  # a level set is usually negative inside
            if not _surrounds(points, upper):
                raise self._ask(
                    f"{name} is a signed distance, not a fraction, and either side may be the gas"
                )
        elif basis == "open":
            raise self._ask(f"the name of {name} does not say which phase it marks")
        elif basis == "assumed" or (basis == "chosen" and is_distance):
            gas = ~upper if self._liquid else upper
            if _surrounds(points, gas):
                raise self._ask(f"as {name} is usually read, the gas would surround islands of liquid")
        if ends is None:
            sign = "negative" if self._liquid else "positive"
            log.info("%s is a signed distance, %s in the gas.", name, sign)
        elif ends != (0, 1):
            log.info("%s runs from %g to %g, and is scaled to a fraction.", name, *ends)

    def fraction(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The gas fraction. From a distance, it is the share of the node's cell on the gas's side."""
        if self._ends is None:
            if not np.array_equal(points, self._stencil[0]):
                self._stencil = points, nearest(points, points, STENCIL)[1]
            around = values[self._stencil[1]]
            across = (np.fmax.reduce(around, axis=1) - np.fmin.reduce(around, axis=1)) / 2
            values = np.clip(0.5 + values / np.maximum(across, TINY), 0, 1)
        elif self._ends != (0, 1):
            values = (values - self._ends[0]) / (self._ends[1] - self._ends[0])
        return 1 - values if self._liquid else values
