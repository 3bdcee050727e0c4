"""Moving bubbles: their speed and shape against their size, and the dimensionless numbers."""

import dataclasses
import logging
from functools import partial

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics.bodies import aspect_ratios
from bubbletool.foam.statistics.headings import way_name
from bubbletool.foam.statistics.intervals import Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.quantity import Quantity

log = logging.getLogger(__name__)

MOST_CLASSES, FEWEST_IN_CLASS = 12, 5
RANGES = {"rise_speed": (-np.inf, np.inf), "aspect_ratio": (0, 1), "roundness": (0, 1)}
LEAST_WIDTH = 0.03  #: of a class, in the logarithm of the diameter: one bubble's size wavers by that
MM = 1e-3  #: in m


def speeds(seen: Sightings) -> dict[str, np.ndarray]:
    """Each row's `rise_speed`, if the bubbles go one way, and `speed`, if they move."""
    each_frame = seen.is_film and not seen.timed
    if each_frame or seen.velocity is None or not seen.free.any():
        return {}
    velocity = np.where(seen.free[:, None], seen.velocity, np.nan)
    found = {} if seen.up is None else {"rise_speed": velocity @ seen.up}
    return found | {"speed": np.hypot(*velocity.T)}


def shapes(seen: Sightings) -> dict[str, np.ndarray]:
    """Each row's `aspect_ratio` and `roundness`, where the table gives them."""
    found = {}
    if "major" in seen.rows and "minor" in seen.rows:
        found["aspect_ratio"] = aspect_ratios(seen.rows)
    if "roundness" in seen.rows:
        found["roundness"] = seen.rows["roundness"].to_numpy()
    return found


def _numbers(
    result: Statistics, seen: Sightings, speed: np.ndarray | None, fluids: Fluids
) -> dict[str, np.ndarray]:
    """As Clift, Grace and Weber (1978) define them. The gas's density counts as 0 unless it is given."""
    names = ("liquid_density", "liquid_viscosity", "surface_tension")
    density, viscosity, tension = fluids.need("Working out the dimensionless numbers", *names)
    if seen.unit != "mm":
        raise InputError(
            f"{seen.name} is in pixels, and the fluids' numbers need lengths. Give --pixel-size."
        )
    diameter, found = seen.diameter * MM, {}
    if speed is not None:
        found["reynolds"] = density * np.abs(speed * MM) * diameter / viscosity
        found["weber"] = quotient(density * (speed * MM) ** 2 * diameter, tension)
    buoyancy = abs(fluids.gravity * (density - (fluids.gas_density or 0)))
    if buoyancy:
        found["eotvos"] = quotient(buoyancy * diameter**2, tension)
        morton = quotient(buoyancy * viscosity**4, density**2 * tension**3)
        result.add("morton", Quantity(morton, morton, morton))
    else:
        log.info("The Eötvös and Morton numbers need --gravity, which is 9.81 on Earth.")
    return found


def _size_classes(seen: Sightings, bubbles: int) -> Sample:
    """Classes that are even in the logarithm of the diameter, joined where they hold few bubbles."""
    sizes, used = np.log(seen.diameter), seen.pooled.weight > 0
    width = max(np.ptp(sizes[used]) / MOST_CLASSES, LEAST_WIDTH)
    fine = np.round((sizes - sizes[used].min()) / width).clip(0, MOST_CLASSES).astype(int)
    counts = np.bincount(fine[used], minlength=MOST_CLASSES + 1) * bubbles / used.sum()
    enough = min(FEWEST_IN_CLASS, bubbles / MOST_CLASSES)
    joined, number, held = [], 0, 0.0
    for index, count in enumerate(counts):
        if held >= enough and counts[index:].sum() >= enough:
            number, held = number + 1, 0.0
        joined.append(number)
        held += count
    return dataclasses.replace(seen.pooled, group=np.array(joined)[fine], groups=number + 1)


def add_motion(result: Statistics, seen: Sightings, fluids: Fluids) -> None:
    """The means of the speeds, shapes and dimensionless numbers. A foam gets its speeds only on request."""
    with_fluids = fluids != Fluids()
    moving = speeds(seen) if not seen.is_foam or with_fluids or seen.settings.up else {}
    if "rise_speed" in moving and seen.up is not None:
        result.facts["up"] = way_name(seen.up)
    units = dict.fromkeys(moving, f"{seen.unit}/s")
    found = moving | shapes(seen)
    if with_fluids:
        found |= _numbers(result, seen, moving.get("rise_speed", moving.get("speed")), fluids)

    def mean(name: str, sample: Sample) -> Quantity:
        return sample.mean(found[name]).within(*RANGES.get(name, (0, np.inf)))

    for name in found:
        seen.record(result, name, partial(mean, name), units.get(name, "1"))
    known = [name for name in found if name in result.values]
    if known and (moving or not seen.is_foam):
        classes = _size_classes(seen, result.facts["bubbles"] or len(seen.rows))
        means = {name: mean(name, classes) for name in known}
        diameter = classes.mean(seen.diameter).value
        result.add_columns("by_size", {"diameter": diameter} | means, diameter=seen.unit, **units)
