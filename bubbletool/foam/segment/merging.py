"""One set of bubbles from the proposals of every zoom.

The constants are round numbers from the flat middle of the range that does well both on large drawings and on
the benchmark's photographs.
"""

import dataclasses

import numpy as np
from scipy.spatial import KDTree

from bubbletool.foam.segment.proposals import Proposals
from bubbletool.geometry.containment import contains

LEGIBLE = 3.0  #: the least radius, in its pixels, of a bubble that a reduced copy is asked about
SAME = 0.55  #: the intersection over union of two proposals of one bubble
SECOND_OPINION = 0.2  #: the share of a bubble's confidence that comes from its second best zoom
CLASH = 0.35  #: the share of a bubble that another may cover without question
CERTAIN = 0.8  #: the confidence at which a bubble may overlap another
VESSEL = (
    12  #: what holds so many sure bubbles is their vessel; a quarter will do if it fills a fifth of the view
)
KINSHIP = 0.15  #: the most confidence that a bubble gains by being of a common size, or loses by a rare one
TOUCHING = 0.08  #: the share of a bubble that others may seem to cover when they only touch it


def _overlaps(found: Proposals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a smaller and a larger proposal that may overlap, and how much of the smaller is covered."""
    centres, radius = found.centres, found.radius
    reach = np.abs(found.rims - centres[:, None]).max(axis=1)
    tree = KDTree(np.column_stack([centres.real, centres.imag]))
    near = tree.query_ball_point(tree.data, 1.8 * reach, return_sorted=False)
    one, other = (
        np.repeat(np.arange(len(found)), list(map(len, near))),
        np.concatenate([*near, []]).astype(int),
    )
    once = (reach[other] < reach[one]) | ((reach[other] == reach[one]) & (other < one))
    once &= np.abs(centres[one] - centres[other]) < reach[one] + 0.8 * reach[other]
    one, other = one[once], other[once]
    smaller, larger = np.where(radius[one] < radius[other], (one, other), (other, one))
    parts = np.array_split(np.arange(len(smaller)), len(smaller) // 2000 + 1)
    inside = [contains(found.rims[larger[part], ::4], found.samples[smaller[part]]) for part in parts]
    return smaller, larger, np.concatenate(inside).mean(axis=1)


def _votes(found: Proposals, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(proposal, zoom) confidences, gathered at the one that leads the proposals of each bubble.

    `one` and `other` are pairs of the same bubble. The leader is sure, and from a large copy.
    """
    twins: list[list[int]] = [[] for _ in range(len(found))]
    for first, second in zip(one.tolist(), other.tolist(), strict=True):
        twins[first].append(second)
        twins[second].append(first)
    leader = np.full(len(found), -1)
    merit = found.confidence + 0.1 * np.log2(np.clip(found.radius * found.zoom, 1, 20))
    for index in np.argsort(-merit, kind="stable").tolist():
        if leader[index] < 0:
            leader[[index, *(twin for twin in twins[index] if leader[twin] < 0)]] = index
    zooms, column = np.unique(found.zoom, return_inverse=True)
    votes = np.zeros((len(found), len(zooms) + 2))
    np.maximum.at(votes, (leader, column), found.confidence)
    return votes


def _among_kin(confidence: np.ndarray, radius: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """A doubtful bubble is likelier among sure ones of its size. Alone of its size, it is likelier dirt."""
    octaves, grid = np.log2(radius), np.linspace(-1, 12, 53)
    counts = np.exp(-2 * (grid[:, None] - grid) ** 2) @ np.histogram(octaves[sure], 53, (-1.125, 12.125))[0]
    kin = np.interp(octaves, grid, counts)
    # In a picture of a few bubbles, no size is common.
    half = min(5, max(sure.sum() / 2, 1))
    return confidence + KINSHIP * (kin - half) / (kin + half) * np.minimum(2 * (1 - confidence), 1)


def merge(found: Proposals, least: float, pixels: int) -> tuple[Proposals, float]:
    """The bubbles whose confidence is at `least` that, and the share that is left out as doubtful.

    `pixels` is the picture's area.
    """
    found = found[found.radius * found.zoom > np.where(found.zoom < 1, LEGIBLE, 0.5)]
    if not len(found):
        return found, 0.0
    radius, centres = found.radius, found.centres
    smaller, larger, covered = _overlaps(found)
    shared = covered * radius[smaller] ** 2
    same = shared > SAME * (radius[smaller] ** 2 + radius[larger] ** 2 - shared)
    votes = _votes(found, smaller[same], larger[same])
    second, best = np.sort(votes, axis=1)[:, -2:].T
    confidence = best + SECOND_OPINION * (second - best)
    alive = confidence >= max(least - KINSHIP, 0.1)

    clash = alive[smaller] & alive[larger] & (covered > CLASH)
    smaller, larger, covered, shared = (values[clash] for values in (smaller, larger, covered, shared))
    # What surer bubbles fill is their cluster.
    filled = np.bincount(larger, shared * confidence[smaller], len(found)) / radius**2
    held = np.bincount(larger, confidence[smaller] > 0.7, len(found))
    surer = np.bincount(larger, best[smaller] > np.minimum(best[larger], CERTAIN), len(found))
    alive &= ~((surer > 1) & (filled > 0.8 * confidence))
    alive &= held < np.where(np.pi * radius**2 > pixels / 5, VESSEL / 4, VESSEL)
    # Two may overlap if one zoom is sure of both. A speck may lie over a large bubble, but not in its
    # middle, where its highlight is.
    both = np.minimum(votes[smaller], votes[larger]).max(axis=1) > CERTAIN
    apart = np.abs(centres[smaller] - centres[larger]) / radius[larger]
    speck = (best[smaller] > (1 + CERTAIN) / 2) | both
    speck &= (radius[smaller] < 0.3 * radius[larger]) & (apart > 0.3)
    rivals = ~speck & ~(both & ((covered < 0.7) | (apart > 0.7)))
    # Of two rivals the smaller is more often a part of the larger than the reverse.
    priority = (best + confidence) / 2 + 0.1 * np.log2(radius)
    winner, loser = np.where(priority[larger] > priority[smaller], (larger, smaller), (smaller, larger))[
        :, rivals
    ]
    for index in np.argsort(-priority[winner], kind="stable").tolist():
        alive[loser[index]] &= not alive[winner[index]]

    confidence = _among_kin(confidence, radius, alive & (confidence > least))
    kept = alive & (confidence >= least)
    unexplained = radius[alive & ~kept].sum() / max(radius[alive].sum(), 1) * ((alive & ~kept).sum() > 2)
    return dataclasses.replace(found, confidence=confidence)[kept], float(unexplained)


def partly_hidden(found: Proposals) -> np.ndarray:
    """Whether each bubble overlaps others. Which is in front cannot be seen."""
    if not len(found):
        return np.zeros(0, bool)
    smaller, larger, covered = _overlaps(found)
    area = found.radius**2
    shared = sum(np.bincount(one, covered * area[smaller], len(found)) for one in (smaller, larger))
    return shared > TOUCHING * area
