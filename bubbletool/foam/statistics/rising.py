"""Moving bubbles: their speed and shape against their size, and the dimensionless numbers."""

import dataclasses
import logging
from functools import partial

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.foam.statistics.intervals import Interval, Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.table.motion import velocities

log = logging.getLogger(__name__)

MOST_CLASSES, FEWEST_IN_CLASS = 12, 5
RANGES = {"rise_speed": (-np.inf, np.inf), "aspect_ratio": (0, 1), "roundness": (0, 1)}
LEAST_WIDTH = 0.03  #: of a class, in the logarithm of the diameter: one bubble's size wavers by that


def _velocity(seen: Sightings) -> dict[str, np.ndarray]:
    if "vx" in seen.rows and "vy" in seen.rows:
        return {name: seen.rows[name].to_numpy() for name in ("vx", "vy")}
    return velocities(seen.rows) if seen.placed and seen.tracked and seen.timed else {}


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
    diameter, found = seen.diameter / 1000, {}
    if speed is not None:
        found["reynolds"] = density * np.abs(speed) / 1000 * diameter / viscosity
        found["weber"] = quotient(density * (speed / 1000) ** 2 * diameter, tension)
    if buoyancy := abs(fluids.gravity * (density - (fluids.gas_density or 0))):
        found["eotvos"] = quotient(buoyancy * diameter**2, tension)
        morton = quotient(buoyancy * viscosity**4, density**2 * tension**3)
        result.add("morton", Interval(morton, morton, morton))
    else:
        log.info("The Eötvös and Morton numbers need --gravity, which is 9.81 on Earth.")
    return found


def _size_classes(seen: Sightings, bubbles: int) -> Sample:
    """Classes that are even in the logarithm of the diameter, joined where they hold few bubbles."""
    sizes, used = np.log(seen.diameter), seen.pooled.weight > 0
    width = max(np.ptp(sizes[used]) / MOST_CLASSES, LEAST_WIDTH)
    fine = np.round((sizes - sizes[used].min()) / width).clip(0, MOST_CLASSES).astype(int)
    counts = np.bincount(fine[used], minlength=MOST_CLASSES + 1) * bubbles / used.sum()
    fewest, joined, number, held = min(FEWEST_IN_CLASS, bubbles / MOST_CLASSES), [], 0, 0.0
    for index, count in enumerate(counts):
        if held >= fewest <= counts[index:].sum():
            number, held = number + 1, 0.0
        joined.append(number)
        held += count
    return dataclasses.replace(seen.pooled, group=np.array(joined)[fine], groups=number + 1)


def add_motion(result: Statistics, seen: Sightings, fluids: Fluids) -> None:
    """Speeds are those seen, not those relative to the liquid. The aspect ratio is minor over major."""
    found, units, rise = {}, {}, None
    with_fluids = fluids != Fluids()
    if (not seen.is_foam or with_fluids or seen.settings.up) and (velocity := _velocity(seen)):
        up = seen.settings.up or ("-y" if np.nansum(velocity["vy"] * seen.by_frame.weight) < 0 else "+y")
        rise = velocity[f"v{up[1]}"] * (1 if up[0] == "+" else -1)
        found = {"rise_speed": rise, "speed": np.hypot(velocity["vx"], velocity["vy"])}
        units, result.facts["up"] = dict.fromkeys(found, f"{seen.unit}/s"), up
    if "major" in seen.rows and "minor" in seen.rows:
        found["aspect_ratio"] = quotient(seen.rows["minor"].to_numpy(), seen.rows["major"].to_numpy())
    if "roundness" in seen.rows:
        found["roundness"] = seen.rows["roundness"].to_numpy()
    if with_fluids:
        found |= _numbers(result, seen, rise, fluids)

    def mean(name: str, sample: Sample) -> Interval:
        return sample.mean(found[name]).within(*RANGES.get(name, (0, np.inf)))

    for name in found:
        seen.record(result, name, partial(mean, name), units.get(name, "1"))
    if (known := [name for name in found if name in result.values]) and not (seen.is_foam and rise is None):
        classes = _size_classes(seen, result.facts["bubbles"])
        columns = {"diameter": classes.mean(seen.diameter).value} | {
            name: mean(name, classes) for name in known
        }
        result.add_columns("by_size", columns, diameter=seen.unit, **units)
