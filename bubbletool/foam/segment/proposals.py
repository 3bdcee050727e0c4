"""The bubbles that the network sees in one copy of a picture, enlarged or reduced."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from scipy.special import expit

from bubbletool.foam.segment import maps
from bubbletool.geometry.outlines import evenly

Network = Callable[[np.ndarray], np.ndarray]

TILE, HALO = 1024, 96  #: pixels: the most that the network takes at once, and the context round that
FAINT = 0.3  #: the least confidence of a proposal
CENTRAL = 0.7  #: the centrality of a peak that costs it no confidence
LONG = 2.2  #: rays describe a bubble whose length is up to about this many widths
#: A long bubble is a ridge of this centrality, and of this many widths. The longer, the lower it may sag.
RIDGES = ((CENTRAL, LONG), (0.4, 5.0))
DISAGREEMENT = 0.6  #: the log ratio of two measures of one chord at which they are of different bubbles
AGREED = 0.8  #: the agreement of the places in a bubble that costs it no confidence
CORNERS = 2 * len(maps.DIRECTIONS)
#: Points spread evenly over a bubble: which ray each is on, and how far along it.
_SPOKES, _SHARES = np.arange(24) * 39 % CORNERS, np.sqrt((np.arange(24) + 0.5) / 24)


@dataclasses.dataclass(frozen=True)
class Proposals:
    """Positions are complex, x + iy, in pixels of the picture itself."""

    rims: np.ndarray  #: (bubble, CORNERS)
    samples: np.ndarray  #: (bubble, 24) points that stand for equal parts of it
    confidence: np.ndarray
    zoom: np.ndarray

    def __len__(self) -> int:
        return len(self.rims)

    def __getitem__(self, which: np.ndarray) -> "Proposals":
        return Proposals(*(values[which] for values in self._arrays()))

    def _arrays(self) -> list[np.ndarray]:
        return [self.rims, self.samples, self.confidence, self.zoom]

    @classmethod
    def joined(cls, parts: Sequence["Proposals"]) -> "Proposals":
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))

    @functools.cached_property
    def centres(self) -> np.ndarray:
        return self.samples.mean(axis=1)

    @functools.cached_property
    def radius(self) -> np.ndarray:
        """Of a circle of the same area."""
        rims = self.rims - self.rims[:, :1]
        return np.sqrt(np.abs((rims.conj() * np.roll(rims, -1, axis=1)).imag.sum(axis=1)) / (2 * np.pi))


def _place(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return maps.STRIDE * (columns + 1j * rows + 0.5 + 0.5j) - 0.5 - 0.5j


def _traced(found: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The rim of a long or bent bubble: that of the largest discs that fit in it, along its ridge."""
    centres, radii = _place(rows, columns), np.exp(found[rows, columns, maps.RAYS].min(axis=1))
    corner = complex(centres.real.min(), centres.imag.min()) - (1 + 1j) * (radii.max() + 2)
    centres = 2 * (centres - corner)
    canvas = np.zeros(
        [int(part.max() + 2 * radii.max()) + 4 for part in (centres.imag, centres.real)], np.uint8
    )
    for centre, radius in zip((16 * centres).round().tolist(), (32 * radii).tolist(), strict=True):
        cv2.circle(canvas, (int(centre.real), int(centre.imag)), int(radius), (1,), -1, shift=4)
    contour = max(cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[::-1, 0]
    return evenly((contour @ np.array([1, 1j]))[None] / 2 + corner, CORNERS)[0]


def _walked(found: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rays from these places, and how well the places along them agree, from 0 to 1.

    A near outline is seen better than a far one, so each ray is measured again from part of the way along it,
    as in CPP-Net (Chen et al. 2023).
    """
    each = np.arange(len(maps.DIRECTIONS))
    opposite = np.roll(each, len(each) // 2)
    first = lengths = np.exp(found[rows, columns, maps.RAYS].clip(max=7))
    for share in (0.4, 0.6, 0.72):
        step = share * lengths * maps.DIRECTIONS / maps.STRIDE
        down = (rows[:, None] + step.imag).round().astype(int).clip(0, found.shape[0] - 1)
        across = (columns[:, None] + step.real).round().astype(int).clip(0, found.shape[1] - 1)
        gone = ((_place(down, across) - _place(rows, columns)[:, None]) / maps.DIRECTIONS).real
        ahead, behind = (
            np.exp(found[down, across, maps.RAYS.start + ray].clip(max=7)) for ray in (each, opposite)
        )
        # A place in another bubble, or in none, does not see this one's far side.
        doubt = np.log(behind / np.maximum(gone + lengths[:, opposite], 0.1)) ** 2
        doubt += np.log(np.maximum(gone + ahead, 0.1) / lengths) ** 2
        trust = np.exp(-doubt / DISAGREEMENT**2) * np.minimum(
            expit(found[down, across, maps.CENTRALITY]) / 0.1, 1
        )
        lengths = lengths + 0.8 * trust * (gone + ahead - lengths)
    change = np.log(lengths / first)
    return first * np.exp((2 * change + np.roll(change, 1, 1) + np.roll(change, -1, 1)) / 4), trust.mean(
        axis=1
    )


def _read(found: np.ndarray) -> Proposals:
    """A proposal at each peak of the maps of one tile."""
    centrality, fit = expit(found[..., maps.CENTRALITY]), expit(found[..., maps.FIT])
    height = centrality * np.sqrt(fit)
    sure = fit * np.minimum(centrality / CENTRAL, 1)
    rows, columns = np.nonzero((height >= cv2.dilate(height, np.ones((3, 3), np.uint8))) & (sure > FAINT))
    # The top of a large bubble is nearly flat, with many peaks.
    room, highest = (
        np.exp(found[rows, columns, maps.RAYS].min(axis=1)) / maps.STRIDE,
        np.ones(len(rows), bool),
    )
    for reach in (2, 4, 8):
        around = cv2.dilate(height, np.ones((2 * reach + 1,) * 2, np.uint8))[rows, columns]
        highest &= (room < 2 * reach) | (height[rows, columns] >= around)
    rows, columns = rows[highest], columns[highest]
    order = np.argsort(-height[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    lengths, agreement = _walked(found, rows, columns)
    ends = lengths * maps.DIRECTIONS
    between = (9 * (ends + np.roll(ends, -1, 1)) - np.roll(ends, 1, 1) - np.roll(ends, -2, 1)) / 16
    spokes, centres = np.dstack([ends, between]).reshape(-1, CORNERS), _place(rows, columns)[:, None]
    rims, samples = centres + spokes, centres + spokes[:, _SPOKES] * _SHARES

    confidence = sure[rows, columns] * np.minimum(agreement / AGREED, 1) ** 0.5

    chords = np.add(*np.hsplit(lengths, 2))
    for level, widths in RIDGES:
        _, ridges, boxes, _ = cv2.connectedComponentsWithStats((centrality > level).view(np.uint8))
        ridge, first = np.unique(ridges[rows, columns], return_index=True)
        extent, narrowest = maps.STRIDE * np.hypot(*boxes[ridge, 2:4].T), chords[first].min(axis=1)
        long = (ridge > 0) & (extent > widths * narrowest) & (chords[first].max(axis=1) > LONG * narrowest)
        for number, index in zip(ridge[long], first[long], strict=True):
            left, top, width, height = boxes[number, :4]
            down, across = np.nonzero(ridges[top : top + height, left : left + width] == number)
            down, across = down + top, across + left
            rims[index] = _traced(found, down, across)
            samples[index] = _place(down, across)[(_SHARES**2 * len(down)).astype(int)]
            # Its rays cannot reach its ends, so their fit says nothing of it.
            surest = max(confidence[index], np.quantile(centrality[down, across], 0.9))
            confidence[ridges[rows, columns] == number], confidence[index] = 0, surest
    return Proposals(rims, samples, confidence, np.ones(len(rows)))[confidence > 0]


def _tiles(size: int) -> Iterator[tuple[slice, slice]]:
    """Along one side: what the network is shown, and the part of that which it answers for."""
    count = 1 if size <= TILE + 3 * HALO else -(-size // TILE)
    edges = (np.linspace(0, size // maps.MULTIPLE, count + 1).astype(int) * maps.MULTIPLE).tolist()
    for start, stop in itertools.pairwise(edges):
        yield np.s_[max(start - HALO, 0) : stop + HALO], np.s_[start:stop]


def propose(network: Network, image: np.ndarray, zoom: float) -> Proposals:
    """`image` is `maps.stretched`. It is resized to whole multiples, so that its border stays the border."""
    shape = [max(1, round(side * zoom / maps.MULTIPLE)) * maps.MULTIPLE for side in image.shape]
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    copy = image if tuple(shape) == image.shape else cv2.resize(image, shape[::-1], interpolation=how)
    down, across = np.divide(image.shape, shape)
    parts = []
    for (rows, own_rows), (columns, own_columns) in itertools.product(*map(_tiles, shape)):
        seen = _read(network(maps.local_contrast(copy[rows, columns])))
        rims, samples = (points + complex(columns.start, rows.start) for points in (seen.rims, seen.samples))
        # Both tiles keep a bubble on their seam, and the merging drops one.
        middle, slack = samples.mean(axis=1), maps.MULTIPLE / 2
        own = (own_rows.start - slack < middle.imag) & (middle.imag < own_rows.stop + slack)
        own &= (own_columns.start - slack < middle.real) & (middle.real < own_columns.stop + slack)
        rims, samples = (
            ((points.real + 0.5) * across - 0.5 + 1j * ((points.imag + 0.5) * down - 0.5)).astype(
                np.complex64
            )
            for points in (rims, samples)
        )
        parts.append(Proposals(rims, samples, seen.confidence, zoom * seen.zoom)[own])
    return Proposals.joined(parts)
