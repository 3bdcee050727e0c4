"""Bubbles as the tracker sees them: positions and sizes."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.subsets import even_subset

#: In a foam the third nearest neighbour is within this many times the sum of the radii, for most bubbles.
#: That is so of random discs that cover over half of the view.
PACKED = 1.2
PACKING_FRAMES, PACKING_BUBBLES, PACKING_NEIGHBOURS = 5, 500, 12  #: the sample that this is judged on
TINY = 1e-12  #: keeps a bubble of no size out of a denominator


@dataclasses.dataclass(frozen=True)
class Detections:
    at: np.ndarray  #: (bubbles, 2)
    radius: np.ndarray
    gas: np.ndarray  #: what mergers and break-ups conserve: the area, or about an axis the volume
    cut: np.ndarray  #: whether the border of the view cuts it
    hidden: np.ndarray  #: whether it overlaps another, so that its outline is partly inferred
    velocity: np.ndarray  #: (bubbles, 2) in a frame, where a solver gives it; else NaN

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Detections":
        """From a bubbles table with no units in its names."""
        cut, hidden = (
            table[name].eq(True).to_numpy() if name in table else np.zeros(len(table), bool)
            for name in ("border", "hidden")
        )
        radius = np.sqrt(table["area"].to_numpy(float) / np.pi) + TINY
        gas = table["volume" if "volume" in table else "area"].to_numpy(float)
        at = np.ascontiguousarray(table[["x", "y"]].to_numpy(float))
        return cls(at, radius, gas, cut, hidden, np.full(at.shape, np.nan))

    @classmethod
    def discs(cls, at: np.ndarray, radius: np.ndarray) -> "Detections":
        no = np.zeros(len(at), bool)
        return cls(at, radius, np.pi * radius**2, no, no, np.full(at.shape, np.nan))

    def __len__(self) -> int:
        return len(self.radius)

    def __getitem__(self, rows: slice | np.ndarray) -> "Detections":
        return Detections(*(column[rows] for column in vars(self).values()))

    def __add__(self, more: "Detections") -> "Detections":
        columns = zip(vars(self).values(), vars(more).values(), strict=True)
        return Detections(*(np.concatenate(pair) for pair in columns))

    def moved(self, shift: np.ndarray) -> "Detections":
        return dataclasses.replace(self, at=self.at + shift)

    def view(self) -> np.ndarray:
        """The (2, 2) corners of the box that holds the bubbles."""
        radius = self.radius[:, None]
        return np.array([(self.at - radius).min(axis=0), (self.at + radius).max(axis=0)])

    def are_packed(self, spans: Sequence[slice]) -> bool:
        """Whether most of the bubbles, in the frames that have these rows, are those of a foam."""
        packed = weight = 0.0
        for index in even_subset(len(spans), PACKING_FRAMES):
            frame = self[spans[index]]
            some = frame[:: len(frame) // PACKING_BUBBLES + 1]
            tree = KDTree(frame.at, balanced_tree=False)
            distance, near = tree.query(some.at, range(2, PACKING_NEIGHBOURS + 2))
            gaps = np.sort(distance / (some.radius[:, None] + frame.radius.take(near, mode="clip")), axis=1)
            packed += len(frame) * np.average(gaps[:, 2] < PACKED, weights=some.radius)
            weight += len(frame)
        return bool(packed > weight / 2)


class FrameTree:
    """Finds the bubbles near a point in any frame. `frame` is each bubble's, in rising order."""

    def __init__(self, found: Detections, frame: np.ndarray) -> None:
        # One tree holds all frames, along a third axis on which they are too far apart to be confused.
        self.apart = 4 * float(np.ptp(found.at) + found.radius.max())
        self.place = pd.factorize(frame)[0]
        self.tree = KDTree(np.column_stack([found.at, self.apart * self.place]), balanced_tree=False)

    def nearest(
        self, rows: np.ndarray, at: np.ndarray, count: int, ahead: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (rows, count) bubbles nearest to `at`, so many frames `ahead` of each row; and which exist."""
        points = np.column_stack([at, self.apart * (self.place[rows] + ahead)])
        distance, near = self.tree.query(points, range(1, count + 1), distance_upper_bound=self.apart / 2)
        exists = np.isfinite(distance)
        return np.where(exists, near, 0), exists


def nearest(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, (points, count), or of as many as the tree has."""
    return tree.query(points, list(range(1, min(count, tree.n) + 1)))


def inverse(match: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` targets, the index that `match` sends to it, or -1."""
    result = np.full(count, -1)
    result[match[match >= 0]] = np.flatnonzero(match >= 0)
    return result


def scatter(vectors: np.ndarray) -> float:
    """The median distance of (n, 2) vectors from their median."""
    return float(np.median(lengths(vectors - np.median(vectors, axis=0))))


def in_common(vectors: np.ndarray) -> np.ndarray:
    """The median of (n, 2) vectors if it stands out from their scatter, and else none."""
    median = np.median(vectors, axis=0)
    return median if lengths(median) > 2 * scatter(vectors) else np.zeros(2)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of (..., 2) vectors."""
    return np.hypot(vectors[..., 0], vectors[..., 1])
