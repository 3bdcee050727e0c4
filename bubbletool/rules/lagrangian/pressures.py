"""The pressures in the network of films, and how they drive gas through each bubble's films.

Von Neumann's law takes every film to pass gas along its whole length, in proportion to its curvature. These
sums let a rule depart from that. Lengths are in mean radii, and pressures are curvatures.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from bubbletool.rules.films import FilmState

#: A film of less curvature than this counts as partly flat. 0.1 and 0.3 were tried on simulated rafts.
FLAT = 0.1
#: The length of a film's two ends, which lie in Plateau borders: about a border's size in a wet foam.
ENDS = 0.5
SHORTEST = 0.05  #: keeps a film that is about to flip from leaving its cells unconnected


def curvatures(stage: FilmState) -> np.ndarray:
    """Of each film, towards its first cell. Round a bubble, length × curvature sums to (n − 6) π/3."""
    cells, (first, second) = len(stage.excess) + 1, stage.pairs.T
    lengths = coo_array((np.maximum(stage.lengths, SHORTEST), (first, second)), shape=(cells, cells))
    # The air's pressure is 0. The faint diagonal gives one to the cells that have gone.
    matrix = (laplacian(lengths + lengths.T) + 1e-6 * eye_array(cells)).tocsc()[:-1, :-1]
    pressure = np.append(spsolve(matrix, -stage.excess * np.pi / 3, "MMD_AT_PLUS_A"), 0.0)
    return pressure[second] - pressure[first]


def pressure_sums(stages: Sequence[FilmState], count: int) -> dict[str, np.ndarray]:
    """`inward_films` and `pressure_contrast` of each of `count` bubbles, averaged over its life."""
    sums, lived = np.zeros((2, count)), np.zeros(count)
    for stage in stages:
        curvature = curvatures(stage)
        flows = stage.lengths * np.tanh(curvature / FLAT), np.minimum(stage.lengths, ENDS) * curvature
        for total, flow in zip(sums, flows, strict=True):
            gained, given = (np.bincount(cells, flow, count + 1)[:-1] for cells in stage.pairs.T)
            total += (gained - given) * stage.alive
        lived += stage.alive
    return dict(zip(("inward_films", "pressure_contrast"), sums / np.maximum(lived, 1), strict=True))
