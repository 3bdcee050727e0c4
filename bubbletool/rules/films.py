"""Which sides a bubble is about to lose or gain: a network of straight films, run ahead by von Neumann's law.

Films pull on their junctions while each bubble's pressure holds it to its area. A film that shrinks to
nothing flips (T1), and a bubble that shrinks to nothing is removed (T2). Junctions are complex numbers,
in units of the mean radius.
"""

import dataclasses

import numpy as np

from bubbletool.foam.table.power_diagram import PowerDiagram
from bubbletool.geometry.outlines import as_complex

SWEEPS = 10  #: relaxations between two changes of area; 25 forecast no better
STEPS = 32  #: changes of area while a seven-sided bubble gains unit area; 64 forecast no better
FEWEST_STEPS, MOST_STEPS = 4, 100
STAGES = 4  #: moments of the run whose films are kept
#: Share of a cell's misfit in area that one sweep mends, and what is added to its squared lengths so that a
#: tiny cell does not overshoot. Half or twice the first forecasts as well.
STIFFNESS, SLACK = 0.3, 0.3
#: A film in open air reaches this many of its bubbles' radii past the line between their centres, about
#: where two round bubbles part, and at least this far past its junction.
OUTER_REACH, OUTER_STUB = 0.6, 0.1
#: A film of the power diagram up to this long may lie the wrong way round.
DOUBTFUL = 0.7


@dataclasses.dataclass(frozen=True)
class Mechanics:
    """The defaults forecast best over four simulated rafts, dry and drying. A rule stores its own."""

    shortest: float = 0.1  #: a shrinking film flips at this length; 0.06 to 0.25 were tried
    #: How far unit tension moves a junction while a seven-sided bubble gains unit area; 1.5 to 20 were tried.
    mobility: float = 3.3
    matched: bool = True  #: whether short films are first turned to agree with the table's sides


MECHANICS = Mechanics()


@dataclasses.dataclass(frozen=True)
class FilmState:
    """The network at one moment. The open air is the cell after the last bubble."""

    pairs: np.ndarray  #: (films, 2) cells
    lengths: np.ndarray
    excess: np.ndarray  #: each bubble's sides less six; 0 if it is cut or gone
    alive: np.ndarray


@dataclasses.dataclass(frozen=True)
class Outlook:
    mean_sides: np.ndarray  #: over the horizon, or over the bubble's life if that is shorter
    final_sides: np.ndarray
    final_area: np.ndarray
    shift: np.ndarray  #: (bubbles, 2) movement of the centre
    stages: list[FilmState]


class FilmNetwork:
    """A row of `films` is a start, an end, and the cells to the left and right. The last cell is air."""

    def __init__(
        self, found: PowerDiagram, position: np.ndarray, radius: np.ndarray, unit: float, shortest: float
    ) -> None:
        self.shortest = shortest
        self.air = len(radius)
        origin = position.mean(axis=0)
        centre = as_complex(position - origin) / unit
        self.junctions = as_complex(found.junctions - origin) / unit
        self.films = np.hstack([found.ends, found.pairs])
        outer = np.flatnonzero(self.films[:, 1] < 0)
        self._end_in_the_air(outer, centre, radius / unit)
        self._close_the_rim(outer, centre)
        self.films_at: list[list[int]] = [[] for _ in self.junctions]
        for film, (first, second) in enumerate(self.films[:, :2].tolist()):
            self.films_at[first].append(film)
            self.films_at[second].append(film)
        self.sides = np.bincount(self.films[:, 2:].ravel(), minlength=self.air + 1)
        self.film_of = np.full(self.air + 1, -1)  #: any one film of each cell
        self.film_of[self.films[:, 2:].ravel()] = np.arange(len(self.films)).repeat(2)

    def _end_in_the_air(self, outer: np.ndarray, centre: np.ndarray, radius: np.ndarray) -> None:
        """Give each `outer` film a tip, a little beyond the line between its bubbles' centres."""
        start, _, left, right = self.films[outer].T
        across = centre[left] - centre[right]
        distance = np.abs(across)
        outward = -1j * across / distance
        foot = centre[right] + across * (1 + (radius[right] ** 2 - radius[left] ** 2) / distance**2) / 2
        reach = np.maximum(
            OUTER_REACH * np.sqrt(radius[left] * radius[right]),
            ((self.junctions[start] - foot) / outward).real + OUTER_STUB,
        )
        self.films[outer, 1] = len(self.junctions) + np.arange(len(outer))
        self.junctions = np.append(self.junctions, foot + outward * reach)

    def _close_the_rim(self, outer: np.ndarray, centre: np.ndarray) -> None:
        """Anticlockwise round a bubble, air runs from an `outer` film with it on the left to the next."""
        _, tips, left, right = self.films[outer].T
        across = centre[left] - centre[right]
        # Each film is listed for both its cells, and sorted round each cell.
        cell, tip = np.append(left, right), np.tile(tips, 2)
        order = np.lexsort((np.angle(np.append(-across, across)), cell))
        cell, tip, is_left = cell[order], tip[order], order < len(outer)
        following = np.arange(1, len(cell) + 1)
        is_last = following == np.searchsorted(cell, cell, "right")
        following[is_last] = np.searchsorted(cell, cell)[is_last]
        rim = np.column_stack([tip, tip[following], cell, np.full(len(cell), self.air)])
        self.films = np.vstack([self.films, rim[is_left]])

    def _films_of(self, cell: int, junction: int) -> list[int]:
        """Those of a cell that meet at a junction."""
        return [film for film in self.films_at[junction] if cell in self.films[film, 2:].tolist()]

    def _length(self, film: int) -> float:
        start, end = self.junctions[self.films[film, :2]]
        return abs(start - end)

    def _sum_round_cells(self, values: np.ndarray, from_right: float = -1.0) -> np.ndarray:
        left, right = (np.bincount(self.films[:, side], values, self.air + 1) for side in (2, 3))
        return left + from_right * right

    def vectors(self) -> np.ndarray:
        return self.junctions[self.films[:, 1]] - self.junctions[self.films[:, 0]]

    def areas(self) -> np.ndarray:
        start, end = self.junctions[self.films[:, 0]], self.junctions[self.films[:, 1]]
        return self._sum_round_cells((start.conj() * end).imag / 2)

    def centres(self) -> np.ndarray:
        """The middle of each cell's outline; NaN for a cell without one."""
        length, middle = np.abs(self.vectors()), self.junctions[self.films[:, :2]].mean(axis=1)
        total, x, y = (self._sum_round_cells(length * part, 1.0) for part in (1.0, middle.real, middle.imag))
        return np.column_stack([x, y]) / np.where(total > 0, total, np.nan)[:, None]

    def relax(self, target: np.ndarray, pull: float, free: np.ndarray) -> None:
        """Move the `free` junctions towards shorter films and the `target` areas."""
        start, end, left, right = self.films.T.copy()
        for _ in range(SWEEPS):
            vector = self.vectors()
            length = np.abs(vector)
            pressure = (target - self.areas()) / (self._sum_round_cells(length**2, 1.0) + SLACK)
            pressure[self.air] = 0.0
            push = -1j * STIFFNESS * vector * (pressure[left] - pressure[right])
            tension = pull * vector / np.maximum(length, self.shortest)
            force = np.zeros_like(self.junctions)
            np.add.at(force, start, push + tension)
            np.add.at(force, end, push - tension)
            self.junctions += force * free

    def _move_end(self, film: int, old: int, new: int) -> None:
        self.films[film, 0 if self.films[film, 0] == old else 1] = new
        self.films_at[old].remove(film)
        self.films_at[new].append(film)

    def flip(self, film: int) -> bool:
        """Turn a film so that it parts the cells at its ends. False if that cannot be done."""
        start, end, left, right = self.films[film].tolist()
        behind = [other for other in self._films_of(right, start) if other != film]
        ahead = [other for other in self._films_of(left, end) if other != film]
        if len(behind) != 1 or len(ahead) != 1:
            return False
        # The cells on the other sides of those two films.
        back = self.films[behind[0], 2:].sum() - right
        front = self.films[ahead[0], 2:].sum() - left
        if back == front:
            return False
        self._move_end(behind[0], start, end)
        self._move_end(ahead[0], end, start)
        self.films[film, 2:] = front, back
        self.film_of[[left, right]] = ahead[0], behind[0]
        self.sides[[left, right]] -= 1
        self.sides[[front, back]] += 1
        middle, vector = self.junctions[[start, end]].mean(), self.junctions[end] - self.junctions[start]
        half = -0.75j * self.shortest * np.exp(1j * np.angle(vector))
        self.junctions[[start, end]] = middle - half, middle + half
        return True

    def match(self, sides: np.ndarray) -> None:
        """Flip short films, shortest first, where that on balance brings their cells nearer to `sides`."""
        wrong = np.append(sides != self.sides[:-1], False)
        lengths = np.abs(self.vectors())
        suspects = np.flatnonzero((lengths <= DOUBTFUL) & wrong[self.films[:, 2:]].any(axis=1))
        for film in suspects[np.argsort(lengths[suspects])].tolist():
            start, end, *beside = self.films[film].tolist()
            at_ends = set(self.films[self.films_at[start] + self.films_at[end], 2:].ravel().tolist())
            changes = {cell: -1 if cell in beside else 1 for cell in at_ends - {self.air}}
            votes = [change * np.sign(sides[cell] - self.sides[cell]) for cell, change in changes.items()]
            if len(at_ends) == 4 and np.mean(votes) >= 0.5:
                self.flip(film)

    def remove(self, cell: int) -> None:
        """Flip a cell's shortest films until three are left, and shrink those to a point."""
        queue = [int(self.film_of[cell])] if self.sides[cell] else []
        ring = set(queue)
        while queue:
            for junction in self.films[queue.pop(), :2]:
                beside = set(self._films_of(cell, junction)) - ring
                ring |= beside
                queue += sorted(beside)
        while len(ring) > 3:
            by_length = sorted(ring, key=self._length)
            flipped = next((each for each in by_length if self.flip(each)), None)
            if flipped is None:
                return
            ring.remove(flipped)
        corners = np.unique(self.films[sorted(ring), :2]).tolist()
        if len(ring) != 3 or len(corners) != 3:
            return
        self.junctions[corners[0]] = self.junctions[corners].mean()
        for each in ring:
            self.sides[self.films[each, 2:]] -= 1
            for junction in self.films[each, :2]:
                self.films_at[junction].remove(each)
            self.films[each] = corners[0], corners[0], self.air, self.air  # no length, so no part in anything
        for corner in corners[1:]:
            for each in list(self.films_at[corner]):
                self._move_end(each, corner, corners[0])
        for each in self.films_at[corners[0]]:
            self.film_of[self.films[each, 2:]] = each

    def flip_collapsed(self, before: np.ndarray) -> None:
        """Flip the films that have shrunk too short since they had the vectors `before`, or turned over."""
        after = self.vectors()
        too_short = np.abs(after) < np.minimum(np.abs(before), self.shortest)
        turned_over = (after * before.conj()).real < 0
        for film in np.flatnonzero(too_short | turned_over).tolist():
            if self.sides[self.films[film, 2:]].min() > 3:
                self.flip(film)

    def free_junctions(self, cut: np.ndarray) -> np.ndarray:
        """1 for a junction that may move, and 0 on the outside of a `cut` bubble."""
        left, right = self.films[:, 2], self.films[:, 3]
        at_border = np.append(cut, False)[left] & (right == self.air)
        free = np.ones(len(self.junctions))
        free[self.films[at_border, :2]] = 0.0
        return free


def run_ahead(
    found: PowerDiagram,
    position: np.ndarray,
    area: np.ndarray,
    sides: np.ndarray,
    cut: np.ndarray,
    gain: float,
    mechanics: Mechanics = MECHANICS,
) -> Outlook:
    """Run until a seven-sided bubble has gained the area `gain`. Bubbles `cut` by the border hold still."""
    if gain <= 0 or not len(found.pairs):
        return Outlook(sides, sides, np.maximum(area + gain * (sides - 6), 0.0), np.zeros_like(position), [])
    unit = np.sqrt(area.mean() / np.pi)
    network = FilmNetwork(found, position, np.sqrt(area / np.pi), unit, mechanics.shortest)
    steps = int(np.clip(np.ceil(STEPS * gain / unit**2), FEWEST_STEPS, MOST_STEPS))
    pull = min(mechanics.mobility * gain / unit**2 / (steps * SWEEPS), mechanics.shortest / 5)
    free = network.free_junctions(cut)
    # The table's own sides and areas are the better ones, so the network supplies only their changes.
    scale = network.areas()[:-1] / area
    if mechanics.matched:
        network.match(np.where(cut, network.sides[:-1], sides))
    miscount = sides - network.sides[:-1]
    kept_steps = ((np.arange(STAGES) + 0.5) * steps / STAGES).astype(int)
    stages = []
    first_centres, shift = network.centres()[:-1], np.zeros_like(position)
    total, lived = np.zeros(len(area)), np.zeros(len(area))
    for step in range(steps):
        alive = area > 0
        if step in kept_steps:
            lengths, excess = np.abs(network.vectors()), (sides - 6) * (alive & ~cut)
            stages.append(FilmState(network.films[:, 2:].copy(), lengths, excess, alive))
        total, lived = total + sides * alive, lived + alive
        area = np.maximum(area + gain / steps * (sides - 6) * (alive & ~cut), 0.0)
        for cell in np.flatnonzero(alive & (area == 0)).tolist():
            network.remove(cell)
        before = network.vectors()
        network.relax(np.append(area * scale, 0.0), pull, free)
        network.flip_collapsed(before)
        sides = np.where(area > 0, network.sides[:-1] + miscount, sides)
        moved = (network.centres()[:-1] - first_centres) * unit
        shift = np.where(np.isfinite(moved) & (area > 0)[:, None], moved, shift)
    return Outlook(total / lived, sides, area, shift, stages)
