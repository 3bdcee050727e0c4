"""OpenFOAM's mesh of faces: the centres of its cells, and their outlines."""

import dataclasses
from collections.abc import Iterator

import numpy as np

FACES_AT_ONCE = 100_000
FACING = 0.7  #: a face looks along an axis if the cosine between that and its normal is above this
PYRAMID_CENTROID = 0.75  #: of the way from the apex to the centroid of the base


@dataclasses.dataclass
class PolyMesh:
    points: np.ndarray  #: (point, 3)
    starts: np.ndarray  #: (face + 1,) where each face begins in `corners`
    corners: np.ndarray  #: the points round each face in turn, anticlockwise seen from outside its owner
    owner: np.ndarray  #: (face,) cell numbers
    neighbour: np.ndarray  #: the cell on the other side of each of the first, internal, faces

    def __post_init__(self) -> None:
        self.count = int(max(self.owner.max(), self.neighbour.max(initial=0))) + 1
        self.centres = self._centres()

    def _faces(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Faces as their cells see them, some at a time: cell, face number, centroid, outward area vector."""
        for first in range(0, len(self.owner), FACES_AT_ONCE):
            ring, following, starts = self._rings(slice(first, first + FACES_AT_ONCE))
            sizes = np.diff(starts, append=len(ring))
            middle = np.add.reduceat(ring, starts) / sizes[:, None]
            ring -= middle.repeat(sizes, axis=0)
            wedges = np.cross(ring, ring[following]) / 2
            areas = np.linalg.norm(wedges, axis=1, keepdims=True) + np.finfo(float).tiny
            moments = np.add.reduceat(areas * (ring + ring[following]) / 3, starts)
            centroid = middle + moments / np.add.reduceat(areas, starts)
            faces, normal = np.arange(first, first + len(sizes)), np.add.reduceat(wedges, starts)
            yield self.owner[faces], faces, centroid, normal
            inner = faces < len(self.neighbour)
            yield self.neighbour[faces[inner]], faces[inner], centroid[inner], -normal[inner]

    def _centres(self) -> np.ndarray:
        """(cell, 3) centroids, from the pyramids between each cell's faces and one point of the cell."""
        apex = np.empty((self.count, 3))
        apex[self.neighbour] = self.points[self.corners[self.starts[: len(self.neighbour)]]]
        apex[self.owner] = self.points[self.corners[self.starts[:-1]]]
        moments, volumes = np.zeros((3, self.count)), np.zeros(self.count)
        for cell, _, centroid, normal in self._faces():
            reach = centroid - apex[cell]
            volume = np.einsum("ij,ij->i", normal, reach)
            np.add.at(volumes, cell, volume)
            for axis in range(3):
                np.add.at(moments[axis], cell, PYRAMID_CENTROID * volume * reach[:, axis])
        return apex + (moments / volumes).T

    def outline(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The cell number and the position of each corner of the faces that look along `axis`."""
        cells, places = [], []
        for cell, faces, _, normal in self._faces():
            upper = normal[:, axis] > FACING * np.linalg.norm(normal, axis=1)
            starts = self.starts[faces[upper]]
            sizes = self.starts[faces[upper] + 1] - starts
            cells.append(cell[upper].repeat(sizes))
            place_in_face = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
            places.append(starts.repeat(sizes) + place_in_face)
        return np.concatenate(cells), self.points[self.corners[np.concatenate(places)]]

    def _rings(self, faces: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The corners of some faces, the number of the next corner round, and where each face starts."""
        starts = self.starts[faces.start : faces.stop + 1]
        ring = self.points[self.corners[starts[0] : starts[-1]]]
        firsts, lasts = starts[:-1] - starts[0], starts[1:] - starts[0] - 1
        following = np.arange(1, len(ring) + 1)
        following[lasts] = firsts
        return ring, following, firsts

    def normal(self, faces: slice) -> np.ndarray:
        """The summed outward area vector of some boundary faces."""
        ring, following, _ = self._rings(faces)
        return np.cross(ring - ring[0], ring[following] - ring[0]).sum(axis=0) / 2

    def section(self, faces: slice, axes: tuple[int, ...], height: float) -> np.ndarray:
        """(edge, 2, 2) where boundary faces cross the plane of `axes`, with the cells on the left."""
        normal = 3 - sum(axes)
        start, following, _ = self._rings(faces)
        end, ends = start[following], []
        starts_above, ends_above = start[:, normal] > height, end[:, normal] > height
        # Going round a face that the plane cuts, one side goes down through it and one comes up.
        for cut in (starts_above & ~ends_above, ~starts_above & ends_above):
            share = (height - start[cut, normal]) / (end[cut, normal] - start[cut, normal])
            ends.append((start[cut] + share[:, None] * (end[cut] - start[cut]))[:, axes])
        right_handed = (axes[1] - axes[0]) % 3 == 1
        return np.stack(ends if right_handed else ends[::-1], axis=1)
