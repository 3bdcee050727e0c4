"""What a measurement cannot see of a flow: what happens between its times, and across its plane."""

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import positions, units_of
from bubbletool.geometry.meshes import nearest
from bubbletool.pinn.piv.windows import WindowNoise
from bubbletool.subsets import even_subset
from bubbletool.units import factor

#: The velocity is compared at this many places, and over this many runs of three times.
PROBES, MOST_RUNS = 400, 16
#: At a place it is the median of this many vectors, which drops the wild ones.
NEIGHBOURS = 3
#: A time with fewer vectors than this says little of the flow's pattern.
FEWEST_VECTORS = 100
#: The squared change over two intervals is four times that over one if the times resolve the flow, and as
#: large if they are unrelated. This is the ratio at a little over three times a period.
LEAST_GROWTH = 1.5
#: Changes under this share of the velocity's spread move p by too little to matter.
SLIGHT = 0.1
#: A change is real if two halves of the vectors agree on this share of it.
LEAST_AGREED = 0.25
MOST_PAIRS = 4000


def _at_probes(fields: xr.Dataset, index: int, seen: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """(2, probe, 2) the velocity from each of two random halves of the nodes, whose errors are unrelated."""
    in_first_half = np.random.default_rng(0).random(len(seen)) < 0.5
    points = positions(fields, index)
    velocity = np.column_stack([fields[name].values[index] for name in "uv"]).astype(float)
    estimates = []
    for half in (seen & in_first_half, seen & ~in_first_half):
        near = nearest(points[half], probes, NEIGHBOURS)[1]
        estimates.append(np.median(velocity[half][near], axis=1))
    return np.stack(estimates)


def unresolved_change(fields: xr.Dataset, noise: WindowNoise) -> float:
    """The velocity's fluctuation as a share of its spread, if one time says little of the next; else 0.

    Noise does not count, so a steady flow that was measured many times is resolved.
    """
    seen = np.isfinite(fields["u"].values) & np.isfinite(fields["v"].values)
    usable = np.flatnonzero(seen.sum(axis=1) >= FEWEST_VECTORS)
    if len(usable) < 2:
        return 0.0
    length = min(len(usable), 3)
    agreed, whole, spreads = [], [], []
    for start in even_subset(len(usable) - length + 1, MOST_RUNS):
        run = usable[start : start + length]
        places = positions(fields, run[0])[seen[run[0]]]
        probes = np.random.default_rng(start).permutation(places)[:PROBES]
        first, *later = (_at_probes(fields, index, seen[index], probes) for index in run)
        changes = np.stack(later) - first  # (interval, half, probe, 2)
        agreed.append((changes[:, 0] * changes[:, 1]).mean(axis=(1, 2)))
        whole.append(np.square(changes[0]).mean())
        spreads.append(first.var(axis=1).mean())

    # The product of the two halves leaves out their noise, but for what they share.
    shared_noise = 2 * noise.deviation**2 if noise.is_shared else 0.0
    change, *longer = np.mean(agreed, axis=0) - shared_noise
    spread = np.mean(spreads)
    if change <= max(LEAST_AGREED * np.mean(whole), 2 * SLIGHT**2 * spread):
        return 0.0
    # Two times alone are unrelated if they share less than half of their pattern.
    unrelated = longer[0] < LEAST_GROWTH * change if longer else change > spread
    return float(np.sqrt(change / 2 / max(spread, change / 2))) if unrelated else 0.0


def _neighbour_product(points: np.ndarray, values: np.ndarray, rank: int) -> float:
    """A mean square without the noise: the mean product of values and those at their `rank`th neighbours."""
    probes = np.random.default_rng(0).permutation(len(points))[:MOST_PAIRS]
    return float(np.mean(values[probes] * values[nearest(points, points[probes], rank + 1)[1][:, -1]]))


def share_across(fields: xr.Dataset, noise: WindowNoise, about_axis: bool) -> float:
    """How much `w` varies, over how much the velocity in the plane does; 0 without a `w`.

    A uniform w does not enter the pressure's Poisson equation, so it does not count, unless it is a swirl.
    """
    if "w" not in fields:
        return 0.0
    units = units_of(fields)
    scale = factor(units.get("w", ""), units.get("u", "")) or 1.0
    seen = np.isfinite(fields["u"].values + fields["v"].values + fields["w"].values)
    usable = np.flatnonzero(seen.sum(axis=1) > 1)
    rank = noise.first_unrelated
    across, within = 0.0, 0.0
    for index in usable[even_subset(len(usable), MOST_RUNS)]:
        points = positions(fields, index)[seen[index]]
        u, v, w = (fields[name].values[index, seen[index]].astype(float) for name in "uvw")
        across += _neighbour_product(points, scale * (w if about_axis else w - w.mean()), rank)
        within += sum(_neighbour_product(points, own - own.mean(), rank) for own in (u, v))
    return float(np.sqrt(max(across, 0) / within)) if within > 0 else 0.0
