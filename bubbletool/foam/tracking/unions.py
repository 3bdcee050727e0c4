"""Bubbles that merge or break up between two frames, found from the gas that they conserve."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

#: Two bubbles are one if its gas is theirs to within this share of the smaller's, its centroid is theirs to
#: within this share of its radius, and the smaller has this share of the gas. Chosen on simulated rafts.
UNION_GAS, UNION_PLACE, UNION_SHARE = 0.35, 0.3, 0.04
#: A fragment starts within this many of its own and its parent's radii, since a bubble stretches before it
#: breaks. A solver loses up to this share of the gas as it does.
FRAGMENT_REACH, FRAGMENT_GAS = 2.5, 0.05


@dataclasses.dataclass(frozen=True)
class Bubbles:
    at: np.ndarray  #: (bubbles, 2)
    radius: np.ndarray
    gas: np.ndarray  #: what mergers and break-ups conserve: the area, or about an axis the volume

    def moved(self, shift: np.ndarray) -> "Bubbles":
        return Bubbles(self.at + shift, self.radius, self.gas)

    def and_those(self, more: "Bubbles", keep: np.ndarray) -> "Bubbles":
        pairs = zip(vars(self).values(), vars(more).values(), strict=True)
        return Bubbles(*(np.concatenate([own, others[keep]]) for own, others in pairs))


class PeriodicPlane:
    """The plane, which repeats along x or y where their `period` is not 0."""

    def __init__(self, period: Sequence[float]) -> None:
        self.repeats = np.array(period) > 0
        self.period = np.where(self.repeats, period, 1.0)

    def shortest(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - self.repeats * self.period * np.round(vectors / self.period)

    def tree(self, points: np.ndarray) -> KDTree:
        if not self.repeats.any():
            return KDTree(points)
        # Twice, because the remainder of a tiny negative number rounds to the period.
        inside = np.where(self.repeats, points % self.period % self.period, points)
        return KDTree(inside, boxsize=self.period * self.repeats)


def nearest(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    return tree.query(points, list(range(1, min(count, tree.n) + 1)))


def inverse(match: np.ndarray, count: int) -> np.ndarray:
    result = np.full(count, -1)
    result[match[match >= 0]] = np.flatnonzero(match >= 0)
    return result


def unions(
    plane: PeriodicPlane,
    parts: Bubbles,
    wholes: Bubbles,
    match: np.ndarray,
    eligible: np.ndarray,
    exact: bool,
) -> list[tuple[int, int]]:
    """(smaller, larger) `parts` whose summed gas and common centroid are those of one of `wholes`.

    `match` gives each part's whole, or -1; the larger is linked there. Only the `eligible` take part.
    """
    at, gas = parts.at, parts.gas
    loose = np.flatnonzero((match < 0) & eligible & (parts.radius > 0.3 * np.median(wholes.radius)))
    if not len(loose):
        return _fragments(plane, parts, wholes, match, eligible) if exact else []
    owner, found, used = inverse(match, len(wholes.at)), [], np.zeros(len(at), bool)
    near_parts = nearest(plane.tree(at), at[loose], 12)[1]
    near_wholes = nearest(plane.tree(wholes.at), at[loose], 8)[1]
    for one, partners, near in zip(loose, near_parts, near_wholes, strict=True):
        partners = partners[(partners != one) & eligible[partners] & ~used[partners]][:, None]
        total, least = gas[one] + gas[partners] + 1e-24, np.minimum(gas[one], gas[partners])
        centre = at[one] + plane.shortest(at[partners] - at[one]) * (gas[partners] / total)[..., None]
        off = np.linalg.norm(plane.shortest(centre - wholes.at[near]), axis=2)
        misfit = np.maximum(
            np.abs(wholes.gas[near] - total) / (UNION_GAS * least + 1e-24),
            off / (UNION_PLACE * wholes.radius[near] + 1e-12),
        )
        free = (owner[near] == partners) | ((owner[near] < 0) & (match[partners] < 0))
        misfit[~free | (least < UNION_SHARE * total)] = np.inf
        if not used[one] and misfit.size and misfit.min() < 1:
            row, column = np.unravel_index(misfit.argmin(), misfit.shape)
            smaller, larger = sorted((one, partners[row, 0]), key=lambda bubble: gas[bubble])
            match[smaller], match[larger], owner[near[column]] = -1, near[column], larger
            used[[smaller, larger]] = True
            found.append((int(smaller), int(larger)))
    return found + _fragments(plane, parts, wholes, match, eligible & ~used) if exact else found


def _fragments(
    plane: PeriodicPlane, parts: Bubbles, wholes: Bubbles, match: np.ndarray, eligible: np.ndarray
) -> list[tuple[int, int]]:
    """As `unions`, for any number of loose parts that lie by one whole and make up its gas."""
    loose, owner, found = np.flatnonzero((match < 0) & eligible), inverse(match, len(wholes.at)), []
    distance, near = nearest(plane.tree(wholes.at), parts.at[loose], 8)
    apart = distance / (wholes.radius[near] + parts.radius[loose, None] + 1e-12)
    home = np.where(apart.min(axis=1) < FRAGMENT_REACH, near[np.arange(len(loose)), apart.argmin(axis=1)], -1)
    for whole in np.unique(home[home >= 0]):
        group = [*loose[home == whole], *[owner[whole]] * bool(owner[whole] >= 0)]
        *rest, largest = sorted(group, key=lambda part: parts.gas[part])
        total = parts.gas[group].sum()
        allowed = max(UNION_GAS * (total - parts.gas[largest]), FRAGMENT_GAS * total)
        if rest and abs(wholes.gas[whole] - total) < allowed:
            match[rest], match[largest] = -1, whole
            found += [(int(part), int(largest)) for part in rest]
    return found
