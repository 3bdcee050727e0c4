"""Tables of a probe's history, a line's profile and flux, and a wall's shear and force."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import doubts_in_force, is_axisymmetric, units_of, verdict_of
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.observed import nearest_time
from bubbletool.flow.domain.sides import find_sides
from bubbletool.flow.domain.walls import in_order, named_wall
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.forces import STRESS_UNITS, wall_stresses
from bubbletool.flow.measuring.samplers import MeshSampler, Sampler, Values
from bubbletool.flow.measuring.settings import FlowMeasures, numbers_in
from bubbletool.units import factor
from bubbletool.verdict import Verdict

log = logging.getLogger(__name__)

FLUX_POINTS = 2000  #: of the midpoint rule along a line
MOST_ROWS = 20_000_000


@dataclasses.dataclass(frozen=True)
class Measurements:
    #: Those of "probes", "profiles", "flux", "forces" and "shear" that were asked for.
    tables: dict[str, pd.DataFrame]
    units: dict[str, str]  #: of their columns, where known
    verdict: Verdict = Verdict()  #: the source's doubts against what was measured despite them
    left_out: tuple[str, ...] = ()  #: the fields that the source's verdict kept out

    def table(self, *names: str) -> pd.DataFrame:
        """Some of `tables` as one, with units in its header. By default all but "flux" and "shear"."""
        chosen = [
            self.tables[name] for name in names or ("probes", "profiles", "forces") if name in self.tables
        ]
        labels = {name: f"{name} ({unit})" for name, unit in self.units.items() if unit != "1"}
        table = pd.concat(chosen, ignore_index=True).rename(columns=labels)
        return table if self.verdict.sound else table.assign(verdict=self.verdict.headline)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints: under each table's name, the columns of each probe, line or wall."""
        found: dict[str, Any] = {}
        if not self.verdict.sound:
            found["verdict"] = self.verdict.stored()
        if self.left_out:
            found["left_out"] = list(self.left_out)
        for kind, table in self.tables.items():
            groups = table.groupby("name", sort=False)
            found[kind] = {name: rows.drop(columns="name").to_dict("list") for name, rows in groups}
        return found | {"units": self.units}


def _rows(name: str, sampler: Sampler, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each time and place, from columns that are (time, place), (time, 1) or (place,)."""
    every = {"time": sampler.fields["time"].values[:, None], **columns}
    flat = (one.ravel() for one in np.broadcast_arrays(*every.values()))
    return pd.DataFrame({"name": name, **dict(zip(every, flat, strict=True))})


def _check_inside(sampler: Sampler, fluid: np.ndarray, what: str) -> None:
    if not fluid.any():
        (left, right), (bottom, top) = sampler.sides.box
        unit = units_of(sampler.fields).get("x", "")
        extent = f"x = {left:g} to {right:g} and y = {bottom:g} to {top:g} {unit}".rstrip()
        raise InputError(
            f"{what} is outside the fluid, which lies within {extent}. Check its place and its unit."
        )


def _probe(sampler: Sampler, text: str) -> dict[str, pd.DataFrame]:
    place = np.reshape(numbers_in(text, "--probe", "X,Y"), (1, 2))
    values, fluid = sampler.at(place)
    _check_inside(sampler, fluid, f"--probe {text}")
    return {"probes": _rows(f"probe {text}", sampler, {"x": place[:, 0], "y": place[:, 1], **values})}


def _integral(values: np.ndarray, sizes: np.ndarray, fluid: np.ndarray) -> np.ndarray:
    """(time, 1) over the places in the fluid; NaN if any of those was not observed."""
    return np.where(fluid, values * sizes, 0).sum(axis=1, keepdims=True)


def _line(sampler: Sampler, text: str, count: int, units: dict[str, str]) -> dict[str, pd.DataFrame]:
    start, end = np.reshape(numbers_in(text, "--line", "X1,Y1,X2,Y2"), (2, 2))
    length = np.hypot(*(end - start))
    if not length:
        raise InputError(f"--line {text} ends where it starts. Give two points, or use --probe.")
    if count * sampler.fields.sizes["time"] > MOST_ROWS:
        raise InputError(f"a profile would have over {MOST_ROWS:,} rows. Choose a --time, or fewer --points.")
    share = np.linspace(0, 1, count)
    places, name = start + share[:, None] * (end - start), f"line {text}"
    values, fluid = sampler.at(places)
    _check_inside(sampler, fluid, f"--line {text}")
    columns = {"distance": share * length, "x": places[:, 0], "y": places[:, 1], **values}
    tables = {"profiles": _rows(name, sampler, columns)}
    flux = _flux(sampler, start, end, units)
    if flux:
        tables["flux"] = _rows(name, sampler, flux)
    return tables


def _flux(sampler: Sampler, start: np.ndarray, end: np.ndarray, units: dict[str, str]) -> Values:
    """From the line's left to its right, by the midpoint rule. In SI if the source's units are known."""
    places = start + (np.arange(FLUX_POINTS)[:, None] + 0.5) / FLUX_POINTS * (end - start)
    values, fluid = sampler.at(places, by_cell=True)
    run, rise = end - start
    normal = {name: part for name, part in (("u", rise), ("v", -run)) if part}  # as long as the line
    if not normal.keys() <= values.keys():
        return {}
    carried = {"flux": np.sum([values[name] * part for name, part in normal.items()], axis=0)}
    if "phi" in values:
        carried["gas_flux"] = carried["flux"] * values["phi"]
    sizes, lengths = np.full(FLUX_POINTS, 1 / FLUX_POINTS), 1
    if is_axisymmetric(sampler.fields):
        sizes, lengths = sizes * 2 * np.pi * places[:, 0], 2
    metres, speed = factor(units.get("x", ""), "m"), factor(units.get(min(normal), ""), "m/s")
    if metres and speed:
        sizes = sizes * metres**lengths * speed
        units |= dict.fromkeys(carried, f"m^{lengths + 1}/s")
    return {name: _integral(one, sizes, fluid) for name, one in carried.items()}


def _left_out(fields: xr.Dataset) -> tuple[str, ...]:
    return tuple(name for name in verdict_of(fields).doubted_fields if name not in fields)


def _force(sampler: Sampler, text: str, fluids: Fluids, units: dict[str, str]) -> dict[str, pd.DataFrame]:
    wall, forward = in_order(named_wall(sampler.fields, sampler.sides, text))
    values, fluid = sampler.at_wall(wall)
    _check_inside(sampler, fluid, f"--force {text}")
    stresses = wall_stresses(wall, forward, values, units, fluids)
    if "shear_rate" in stresses.along and "wall_shear" not in stresses.along:
        log.warning("Without --liquid-viscosity, %s has no wall shear and no viscous force.", text)
    tractions = stresses.tractions
    if "p" in _left_out(sampler.fields):
        log.warning("No force is given on %s, because the verdict is against p.", text)
        tractions = {}

    x, y = wall.middles.T
    sizes, axes, unit = wall.lengths * stresses.metres, "xy", "N/m"
    if is_axisymmetric(sampler.fields):
        sizes, axes, unit = sizes * 2 * np.pi * x * stresses.metres, "y", "N"
    totals = {
        f"{name}_{axis}": _integral(traction["xy".index(axis)], sizes, fluid)
        for name, traction in tractions.items()
        for axis in axes
    }
    units |= dict.fromkeys(totals, unit)
    wetted = _integral(np.ones(1), sizes, fluid)
    for name, stress in stresses.along.items():
        totals[f"mean_{name}"] = _integral(stress, sizes, fluid) / wetted
        units[name] = units[f"mean_{name}"] = STRESS_UNITS[name]
    along = {"distance": np.cumsum(wall.lengths) - wall.lengths / 2, "x": x, "y": y, **stresses.along}
    return {"forces": _rows(text, sampler, totals), "shear": _rows(text, sampler, along)[fluid.ravel()]}


def measure_flow(sampler: Sampler, settings: FlowMeasures, fluids: Fluids) -> Measurements:
    """Places, times and fields keep the source's units. Fluxes, stresses and forces are in SI."""
    fields = sampler.fields
    units = {name: unit for name, unit in units_of(fields).items() if name != "area"}
    if "x" in units:
        units["distance"] = units["x"]
    found = [_probe(sampler, text) for text in dict.fromkeys(settings.probe)]
    found += [_line(sampler, text, settings.points, units) for text in dict.fromkeys(settings.line)]
    found += [_force(sampler, text, fluids, units) for text in dict.fromkeys(settings.force)]
    parts = defaultdict(list)
    for tables in found:
        for kind, table in tables.items():
            parts[kind].append(table)
    joined = {kind: pd.concat(each, ignore_index=True) for kind, each in parts.items()}
    return Measurements(joined, units, Verdict(doubts_in_force(fields)), _left_out(fields))


def measure_mesh(fields: xr.Dataset, settings: FlowMeasures, fluids: Fluids) -> Measurements:
    """`measure_flow` between the nodes of `fields`, at the saved times nearest to those asked for."""
    if settings.about_axis or (is_axisymmetric(fields) and fields["x"].min() < 0):
        fields = fold(fields, settings.axis or 0.0)
    sides = find_sides(fields)  # from all the times: the fluid may be at rest at the chosen ones
    if settings.time:
        times, unit = fields["time"].values, units_of(fields).get("time")
        fields = fields.isel(time=np.unique([nearest_time(times, time, unit) for time in settings.time]))
    return measure_flow(MeshSampler(fields, sides), settings, fluids)
