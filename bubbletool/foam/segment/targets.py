"""The maps that the network should give for a picture whose outlines are known."""

import dataclasses

import numpy as np

from bubbletool.foam.segment.maps import CENTRALITY, DIRECTIONS, STRIDE
from bubbletool.geometry.distances import depths, ray_lengths
from bubbletool.geometry.outlines import Outlines

#: Bubbles of this inner radius, in pixels, count most per pixel, and beyond `DEEPEST` they count little:
#: a smaller copy of the picture will find them.
TYPICAL, DEEPEST = 7.0, 36.0
TINY = 1.6  #: bubbles of a lesser radius are neither taught nor forbidden
WEIGHT = 1  #: where the maps have their fit, the targets have how much each place counts
_OCTAVES = np.log(2) * np.linspace(-2, 8, 256, dtype=np.float32)  #: log lengths that a byte can stand for


@dataclasses.dataclass(frozen=True)
class Targets:
    """Arrays of (rows, columns) places in the maps. They are small, as thousands are kept."""

    centrality: np.ndarray
    weight: np.ndarray
    rays: np.ndarray  #: (places with some centrality, direction) indices into `_OCTAVES`

    def turned(self, turns: int, mirrored: bool) -> np.ndarray:
        """(rows, columns, 2 + directions): centrality, weight and log rays, of the picture `turn`ed so."""
        order = np.arange(len(DIRECTIONS)) + turns * len(DIRECTIONS) // 4
        if mirrored:
            order = -order
        order %= len(DIRECTIONS)
        stack = np.zeros((*self.weight.shape, 2 + len(DIRECTIONS)), np.float32)
        stack[..., CENTRALITY], stack[..., WEIGHT] = self.centrality, self.weight
        stack[self.centrality > 0, 2:] = _OCTAVES.take(self.rays[:, order])
        return turn(stack, turns, mirrored)


def turn(picture: np.ndarray, turns: int, mirrored: bool) -> np.ndarray:
    return np.rot90(picture[::-1] if mirrored else picture, turns)


def targets_of(outlines: Outlines, size: int) -> Targets:
    """Where bubbles overlap, a place belongs to the one that it is most central in. The border ends rays."""
    side = size // STRIDE
    outlines = outlines.moved((outlines.points + 0.5) / STRIDE - 0.5)
    bubble, place, depth, _ = depths(outlines, side)
    origins = np.column_stack([place % side, place // side]).astype(float)
    depth = np.minimum(depth, np.minimum(origins + 0.5, side - 0.5 - origins).min(axis=1))
    deepest = np.zeros(len(outlines), np.float32)
    np.maximum.at(deepest, bubble, depth.astype(np.float32))
    central = np.maximum(depth / deepest[bubble], 1e-3)
    order = np.lexsort((-central, place))
    owned = order[np.unique(place[order], return_index=True)[1]]
    bubble, place, origins = bubble[owned], place[owned], origins[owned]

    lengths = ray_lengths(outlines, bubble, origins, DIRECTIONS)
    for along, part in zip(origins.T, (DIRECTIONS.real, DIRECTIONS.imag), strict=True):
        room = np.where(part > 0, side - 0.5 - along[:, None], along[:, None] + 0.5)
        lengths = np.minimum(lengths, room / (np.abs(part) + 1e-9))
    codes = (np.log(STRIDE * lengths + 1e-3) - _OCTAVES[0]) / (_OCTAVES[1] - _OCTAVES[0])

    radius = STRIDE * np.sqrt(outlines.moments()[0] / np.pi)
    inner = np.maximum(STRIDE * deepest, 1)
    counts = np.clip(TYPICAL / inner, 0.5, 2.5)
    counts[inner > DEEPEST] *= 0.4
    counts[radius <= TINY] = 0
    centrality, weight = np.zeros(side**2, np.float16), np.ones(side**2, np.float16)
    centrality[place], weight[place] = central[owned], counts[bubble]
    return Targets(
        centrality.reshape(side, side),
        weight.reshape(side, side),
        codes.round().clip(0, 255).astype(np.uint8),
    )
