"""Mechanical equilibrium of a wet two-dimensional foam.

Each gas-liquid surface is a closed ring of points with the gas on its left. Ring 0 is the meniscus between
the raft and the open air. A ring has unit tension, so pressures (above the liquid's) are curvatures, in 1/mm.
Where two rings meet, a disjoining pressure holds them apart: that stretch is a film.
"""

import math

import numpy as np

from bubbletool.jit import compiled

#: Positions and velocities (point, 2), then `bounds`, `before` and `after` of `Outlines`.
Surfaces = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
#: For each contact: a point, the start of the segment that it faces, and their force for each mm that they
#: are closer than the range of the disjoining pressure; then that range.
Contacts = tuple[np.ndarray, np.ndarray, np.ndarray, float]

#: A point's mass times its spacing. With a time step of 1 it keeps the stiffest vibration stable.
MASS = 4.0
#: Contacts are looked for within `REACH` spacings, again after every `STEPS` steps, in each of which no
#: point moves more than `TOP_SPEED` spacings.
REACH, STEPS, TOP_SPEED = 2.2, 25, 0.04

kernel = compiled(nogil=True, fastmath={"contract", "reassoc", "arcp"}, error_model="numpy")


def find_contacts(points: np.ndarray, ring: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of point numbers: each point with its nearest on each of the two nearest other rings."""
    column, row = (((axis - axis.min()) / reach).astype(np.int64) + 1 for axis in points.T)
    columns = column.max() + 2
    first = np.full((row.max() + 2) * columns, -1, np.int32)
    partners = np.empty((len(points), 2), np.int32)
    _nearest_two(points, ring, row * columns + column, columns, reach, first, np.empty_like(ring), partners)
    found = np.flatnonzero(partners >= 0)
    return (found // 2).astype(np.uint32), partners.ravel()[found].astype(np.uint32)


@kernel
def _nearest_two(
    points: np.ndarray,
    ring: np.ndarray,
    cell: np.ndarray,
    columns: int,
    reach: float,
    first: np.ndarray,
    following: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Fill `partners`, with -1 for none. `first` and `following` chain the points of each square `cell`."""
    for point in range(len(points)):
        following[point] = first[cell[point]]
        first[cell[point]] = point
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        best = second = -1
        least = runner_up = reach * reach
        for square in range(9):
            other = first[cell[point] + (square // 3 - 1) * columns + square % 3 - 1]
            while other >= 0:
                apart = (points[other, 0] - x) ** 2 + (points[other, 1] - y) ** 2
                if apart < runner_up and ring[other] != ring[point]:
                    new_ring = best >= 0 and ring[other] != ring[best]
                    if apart < least:
                        if new_ring:
                            second, runner_up = best, least
                        best, least = other, apart
                    elif new_ring:
                        second, runner_up = other, apart
                other = following[other]
        partners[point, 0], partners[point, 1] = best, second


@kernel
def _push_apart(surfaces: Surfaces, contacts: Contacts, force: np.ndarray, total_push: np.ndarray) -> None:
    """Add the disjoining forces to `force` and their sizes to `total_push`. A contact follows its point."""
    points, _, _, before, after = surfaces
    touching, segments, stiffness, softness = contacts
    for contact in range(len(touching)):
        point, tail = touching[contact], segments[contact]
        head = after[tail]
        along_x, along_y = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
        off_x, off_y = points[point, 0] - points[tail, 0], points[point, 1] - points[tail, 1]
        inverse = 1.0 / math.sqrt(along_x * along_x + along_y * along_y)
        share = (off_x * along_x + off_y * along_y) * inverse * inverse
        if share < 0.0 or share > 1.0:
            segments[contact] = before[tail] if share < 0.0 else head
        depth = softness - (off_x * along_y - off_y * along_x) * inverse
        if depth > 0.0 and -0.5 < share < 1.5:
            push = stiffness[contact] * depth
            total_push[contact] += push
            push_x, push_y = push * along_y * inverse, -push * along_x * inverse
            force[point, 0] += push_x
            force[point, 1] += push_y
            force[tail, 0] -= (1.0 - share) * push_x
            force[tail, 1] -= (1.0 - share) * push_y
            force[head, 0] -= share * push_x
            force[head, 1] -= share * push_y


@kernel
def _move(
    surfaces: Surfaces,
    force: np.ndarray,
    normal: np.ndarray,
    ring: int,
    area: float,
    air_pressure: float,
    friction: float,
    top_speed: float,
) -> float:
    """Move one ring a step, clear its `force`, and return its pressure: whatever gives it that `area`."""
    points, velocity, starts, before, after = surfaces
    own = range(np.uint64(starts[ring]), np.uint64(starts[ring + 1]))
    squares = enclosed = normals = 0.0
    for point in own:
        ahead, behind = after[point], before[point]
        normal[point, 0] = 0.5 * (points[ahead, 1] - points[behind, 1])  # the gradient of the area
        normal[point, 1] = 0.5 * (points[behind, 0] - points[ahead, 0])
        squares += (points[ahead, 0] - points[point, 0]) ** 2 + (points[ahead, 1] - points[point, 1]) ** 2
        normals += normal[point, 0] ** 2 + normal[point, 1] ** 2
        enclosed += points[point, 0] * normal[point, 0]
    mobility = math.sqrt(squares / (starts[ring + 1] - starts[ring])) / MASS
    for point in own:
        for axis in range(2):
            # Tension as equal springs, which also keeps the points evenly spaced.
            pull = points[after[point], axis] - 2.0 * points[point, axis] + points[before[point], axis]
            speed = (1.0 - friction) * velocity[point, axis] + pull / MASS + mobility * force[point, axis]
            velocity[point, axis], force[point, axis] = speed, 0.0
            enclosed += speed * normal[point, axis]
    inflation = (area - enclosed) / normals if ring else air_pressure * mobility
    for point in own:
        for axis in range(2):
            speed = min(max(velocity[point, axis] + inflation * normal[point, axis], -top_speed), top_speed)
            velocity[point, axis] = speed
            points[point, axis] += speed
    return inflation / mobility


@kernel
def relax(
    surfaces: Surfaces,
    contacts: Contacts,
    area: np.ndarray,
    growth: np.ndarray,
    air_pressure: float,
    friction: float,
    top_speed: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Take `STEPS` steps of damped motion in place, while each bubble's `area` changes by its `growth`.

    Returns the mean pressure of each ring and the mean force of each contact.
    """
    force, normal = np.zeros(surfaces[0].shape), np.zeros(surfaces[0].shape)
    pressure, push = np.zeros(len(area)), np.zeros(len(contacts[0]))
    for step in range(STEPS):
        _push_apart(surfaces, contacts, force, push)
        for ring in range(len(area)):
            wanted = area[ring] + growth[ring] * (step + 1) / STEPS
            pressure[ring] += _move(surfaces, force, normal, ring, wanted, air_pressure, friction, top_speed)
    return pressure / STEPS, push / STEPS
