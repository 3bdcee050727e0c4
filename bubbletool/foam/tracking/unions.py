"""Bubbles that merge or break up between two frames, found from the gas that they conserve."""

import numpy as np

from bubbletool.foam.tracking.detections import TINY, Detections, inverse, lengths, nearest
from bubbletool.geometry.periodic import PeriodicPlane

#: Two bubbles are one if its gas is theirs to within this share of the smaller's, its centroid is theirs to
#: within this share of its radius, and the smaller has this share of the gas. Chosen on simulated rafts.
UNION_GAS, UNION_PLACE, UNION_SHARE = 0.35, 0.3, 0.04
SPECK = 0.3  #: a bubble under this share of the median radius is too small to be missed in a sum
NEAR_PARTS, NEAR_WHOLES = 12, 8  #: how many of each are tried
#: A fragment starts within this many of its own and its parent's radii, since a bubble stretches before it
#: breaks. A solver loses up to this share of the gas as it does.
FRAGMENT_REACH, FRAGMENT_GAS = 2.5, 0.05


def unions(
    plane: PeriodicPlane,
    parts: Detections,
    wholes: Detections,
    match: np.ndarray,
    eligible: np.ndarray,
    exact: bool,
) -> list[tuple[int, int]]:
    """(smaller, larger) `parts` whose summed gas and common centroid are those of one of `wholes`.

    `match` gives each part's whole, or -1; the larger is linked there. Only the `eligible` take part.
    """
    found = _pairs(plane, parts, wholes, match, eligible)
    if exact:
        unused = eligible & ~np.isin(np.arange(len(parts)), found)
        found += _fragments(plane, parts, wholes, match, unused)
    return found


def _pairs(
    plane: PeriodicPlane, parts: Detections, wholes: Detections, match: np.ndarray, eligible: np.ndarray
) -> list[tuple[int, int]]:
    at, gas = parts.at, parts.gas
    loose = np.flatnonzero((match < 0) & eligible & (parts.radius > SPECK * np.median(wholes.radius)))
    if not len(loose):
        return []
    owner, unused, found = inverse(match, len(wholes)), eligible.copy(), []
    near_parts = nearest(plane.tree(at), at[loose], NEAR_PARTS)[1]
    near_wholes = nearest(plane.tree(wholes.at), at[loose], NEAR_WHOLES)[1]
    for one, partners, near in zip(loose, near_parts, near_wholes, strict=True):
        partners = partners[(partners != one) & unused[partners]][:, None]
        if not unused[one] or not len(partners):
            continue
        total = gas[one] + gas[partners] + TINY**2
        least = np.minimum(gas[one], gas[partners]) + TINY**2
        centre = at[one] + plane.shortest(at[partners] - at[one]) * (gas[partners] / total)[..., None]
        gas_misfit = np.abs(wholes.gas[near] - total) / (UNION_GAS * least)
        place_misfit = lengths(plane.shortest(centre - wholes.at[near])) / (UNION_PLACE * wholes.radius[near])
        misfit = np.maximum(gas_misfit, place_misfit)
        # The whole must be the partner's own, or else both must be unlinked.
        free = (owner[near] == partners) | ((owner[near] < 0) & (match[partners] < 0))
        misfit[~free | (least < UNION_SHARE * total)] = np.inf
        if misfit.min() < 1:
            row, column = np.unravel_index(misfit.argmin(), misfit.shape)
            smaller, larger = sorted((one, partners[row, 0]), key=lambda bubble: gas[bubble])
            match[smaller], match[larger], owner[near[column]] = -1, near[column], larger
            unused[[smaller, larger]] = False
            found.append((int(smaller), int(larger)))
    return found


def _fragments(
    plane: PeriodicPlane, parts: Detections, wholes: Detections, match: np.ndarray, eligible: np.ndarray
) -> list[tuple[int, int]]:
    """As `unions`, for any number of loose parts that lie by one whole and make up its gas."""
    loose, owner, found = np.flatnonzero((match < 0) & eligible), inverse(match, len(wholes)), []
    distance, near = nearest(plane.tree(wholes.at), parts.at[loose], NEAR_WHOLES)
    apart = distance / (wholes.radius[near] + parts.radius[loose, None])
    closest = near[np.arange(len(loose)), apart.argmin(axis=1)]
    home = np.where(apart.min(axis=1) < FRAGMENT_REACH, closest, -1)
    if np.count_nonzero(owner < 0) == 1:  # however far they have gone, there is only one that they can be of
        home[home < 0] = owner.argmin()
    for whole in np.unique(home[home >= 0]):
        group = loose[home == whole].tolist()
        if owner[whole] >= 0:
            group.append(owner[whole])
        *rest, largest = sorted(group, key=lambda part: parts.gas[part])
        total = parts.gas[group].sum()
        allowed = max(UNION_GAS * (total - parts.gas[largest]), FRAGMENT_GAS * total)
        if rest and abs(wholes.gas[whole] - total) < allowed:
            match[rest], match[largest] = -1, whole
            found += [(int(part), int(largest)) for part in rest]
    return found
