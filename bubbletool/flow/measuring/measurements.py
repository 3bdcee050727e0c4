"""Tables of a probe's history, a line's profile and flux, and a wall's shear and force."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.dataset import is_axisymmetric, make_fields, units_of
from bubbletool.flow.domain.walls import in_order, named_wall
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.samplers import Sampler, Values
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.units import in_si
from bubbletool.units import factor

log = logging.getLogger(__name__)

FLUX_POINTS = 2000  #: of the midpoint rule along a line
GAS_AT_WALL = 0.01  #: a lower phi changes the viscosity by less than the mesh's own error
MOST_ROWS = 20_000_000


@dataclasses.dataclass(frozen=True)
class Measurements:
    #: Those of "probes", "profiles", "flux", "forces" and "shear" that were asked for.
    tables: dict[str, pd.DataFrame]
    units: dict[str, str]  #: of their columns, where known

    def table(self, *names: str) -> pd.DataFrame:
        """Some of `tables` as one, with units in its header. By default all but "flux" and "shear"."""
        chosen = [
            self.tables[name] for name in names or ("probes", "profiles", "forces") if name in self.tables
        ]
        labels = {name: f"{name} ({unit})" for name, unit in self.units.items() if unit != "1"}
        return pd.concat(chosen, ignore_index=True).rename(columns=labels)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints: under each table's name, the columns of each probe, line or wall."""
        return {
            kind: {
                name: rows.drop(columns="name").to_dict("list")
                for name, rows in table.groupby("name", sort=False)
            }
            for kind, table in self.tables.items()
        } | {"units": self.units}


def _points(text: str, option: str, form: str) -> np.ndarray:
    numbers = pd.to_numeric(text.replace(" ", "").split(","), errors="coerce").astype(float)
    if len(numbers) != len(form.split(",")) or not np.isfinite(numbers).all():
        raise InputError(f"--{option} is {text!r}. Write it as {form}, in the file's unit.")
    return numbers.reshape(-1, 2)


def _rows(name: str, sampler: Sampler, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each time and place, from columns that are (time, place), (time, 1) or (place,)."""
    every = {"time": sampler.fields["time"].values[:, None], **columns}
    flat = (one.ravel() for one in np.broadcast_arrays(*every.values()))
    return pd.DataFrame({"name": name, **dict(zip(every, flat, strict=True))})


def _check_inside(sampler: Sampler, fluid: np.ndarray, what: str) -> None:
    if not fluid.any():
        (left, right), (bottom, top) = sampler.sides.box
        raise InputError(
            f"{what} is outside the fluid, which lies within x = {left:g} to {right:g} and y = {bottom:g} to "
            f"{top:g} {units_of(sampler.fields).get('x', '')}".rstrip()
            + ". Check its place and its unit."
        )


def _probe(sampler: Sampler, text: str) -> dict[str, pd.DataFrame]:
    place = _points(text, "probe", "X,Y")
    values, fluid = sampler.at(place)
    _check_inside(sampler, fluid, f"--probe {text}")
    return {"probes": _rows(f"probe {text}", sampler, {"x": place[:, 0], "y": place[:, 1], **values})}


def _integral(values: np.ndarray, sizes: np.ndarray, fluid: np.ndarray) -> np.ndarray:
    """(time, 1) over the places in the fluid; NaN if any of those was not observed."""
    return np.where(fluid, values * sizes, 0).sum(axis=1, keepdims=True)


def _line(sampler: Sampler, text: str, count: int, units: dict[str, str]) -> dict[str, pd.DataFrame]:
    start, end = _points(text, "line", "X1,Y1,X2,Y2")
    if not (length := np.hypot(*(end - start))):
        raise InputError(f"--line {text} ends where it starts. Give two points, or use --probe.")
    if count * sampler.fields.sizes["time"] > MOST_ROWS:
        raise InputError(f"a profile would have over {MOST_ROWS:,} rows. Choose a --time, or fewer --points.")
    share = np.linspace(0, 1, count)
    places, name = start + share[:, None] * (end - start), f"line {text}"
    values, fluid = sampler.at(places)
    _check_inside(sampler, fluid, f"--line {text}")
    columns = {"distance": share * length, "x": places[:, 0], "y": places[:, 1], **values}
    flux = _flux(sampler, start, end, units)
    return {"profiles": _rows(name, sampler, columns)} | (
        {"flux": _rows(name, sampler, flux)} if flux else {}
    )


def _flux(sampler: Sampler, start: np.ndarray, end: np.ndarray, units: dict[str, str]) -> Values:
    """From the line's left to its right, by the midpoint rule. In SI if the source's units are known."""
    places = start + (np.arange(FLUX_POINTS)[:, None] + 0.5) / FLUX_POINTS * (end - start)
    (values, fluid), about_axis = sampler.at(places, by_cell=True), is_axisymmetric(sampler.fields)
    parts = {name: part for name, part in zip("uv", (end - start)[::-1] * (1, -1), strict=True) if part}
    if not parts.keys() <= values.keys():
        return {}
    through = np.sum([values[name] * part for name, part in parts.items()], axis=0)
    carried = {"flux": through} | ({"gas_flux": through * values["phi"]} if "phi" in values else {})
    sizes = (2 * np.pi * places[:, 0] if about_axis else np.ones(1)) / FLUX_POINTS
    metres, speed = factor(units.get("x", ""), "m"), factor(units.get(min(parts), ""), "m/s")
    if metres and speed:
        sizes = sizes * metres ** (1 + about_axis) * speed
        units |= dict.fromkeys(carried, f"m^{2 + about_axis}/s")
    return {name: _integral(one, sizes, fluid) for name, one in carried.items()}


def _to_si(units: dict[str, str], names: list[str], fluids: Fluids) -> dict[str, float]:
    """The factor for x and for each of these fields."""
    if "p" in names and factor(units.get("p", ""), "m^2/s^2"):
        fluids.need("its p is a pressure over the density, so a force", "liquid_density")
    ones = make_fields([1], [1], [1], {name: np.ones((1, 1)) for name in names}, units=units | {"time": "s"})
    return {name: in_si(ones, "it", fluids.liquid_density)[name].item() for name in ("x", *names)}


def _viscosity(values: Values, fluids: Fluids) -> np.ndarray | float:
    gas = np.nan_to_num(values.get("phi", 0.0))
    if fluids.gas_viscosity is None and np.max(gas) <= GAS_AT_WALL:
        return fluids.need("the wall shear", "liquid_viscosity")[0]
    liquid, other = fluids.need("gas touches the wall, so the shear", "liquid_viscosity", "gas_viscosity")
    return liquid + gas * (other - liquid)


def _force(sampler: Sampler, text: str, fluids: Fluids, units: dict[str, str]) -> dict[str, pd.DataFrame]:
    """The fluid's force on a wall is ∫ p n − μ (∇u + ∇uᵀ) n dS, with n out of the fluid."""
    wall, forward = in_order(named_wall(sampler.fields, sampler.sides, text))
    about_axis = is_axisymmetric(sampler.fields)
    values, fluid = sampler.at_wall(wall)
    _check_inside(sampler, fluid, f"--force {text}")
    names: list[str] = [name for name in ("u", "v", "p") if name in values]
    if "p" not in names and len(names) < 2:
        raise InputError("a force needs p, or u and v. Name them, as in --field p=pressure.")
    si, (x, y) = _to_si(units, names, fluids), wall.middles.T
    normal, tangent = wall.normals.T[:, None], forward * wall.tangents.T[:, None]
    along = {"distance": np.cumsum(wall.lengths) - wall.lengths / 2, "x": x, "y": y}
    stresses = {}
    if "p" in names:
        stresses["pressure_force"] = values["p"] * si["p"] * normal
        along["wall_pressure"] = values["p"] * si["p"]
    if "u" in names and "v" in names:
        gradient = np.array(
            [[values[f"d{one}_d{axis}"] * si[one] / si["x"] for axis in "xy"] for one in "uv"]
        )
        rate = -((gradient + gradient.swapaxes(0, 1)) * normal).sum(axis=1)
        rate = rate - (wall.kind == "slip") * tangent * (rate * tangent).sum(axis=0)
        along["shear_rate"] = (rate * tangent).sum(axis=0)
        if fluids.liquid_viscosity is None:
            log.warning("Without --liquid-viscosity, %s has no wall shear and no viscous force.", text)
        else:
            stresses["viscous_force"] = _viscosity(values, fluids) * rate
            along["wall_shear"] = _viscosity(values, fluids) * along["shear_rate"]
    if len(stresses) == 2:
        stresses = {"force": stresses["pressure_force"] + stresses["viscous_force"]} | stresses
    sizes = wall.lengths * si["x"] * (2 * np.pi * x * si["x"] if about_axis else 1)
    totals = {
        f"{name}_{axis}": _integral(part, sizes, fluid)
        for name, stress in stresses.items()
        for axis, part in list(zip("xy", stress, strict=True))[about_axis:]
    }
    units |= dict.fromkeys(totals, "N" if about_axis else "N/m")
    for name, unit in (("wall_pressure", "Pa"), ("shear_rate", "1/s"), ("wall_shear", "Pa")):
        if name in along:
            totals[f"mean_{name}"] = _integral(along[name], sizes, fluid) / _integral(
                np.ones(1), sizes, fluid
            )
            units |= {name: unit, f"mean_{name}": unit}
    return {"forces": _rows(text, sampler, totals), "shear": _rows(text, sampler, along)[fluid.ravel()]}


def measure_flow(sampler: Sampler, settings: FlowMeasures, fluids: Fluids) -> Measurements:
    """Places, times and fields keep the source's units. Fluxes, stresses and forces are in SI."""
    units = {name: unit for name, unit in units_of(sampler.fields).items() if name != "area"}
    units |= {"distance": units["x"]} if "x" in units else {}
    found = [_probe(sampler, text) for text in dict.fromkeys(settings.probe)]
    found += [_line(sampler, text, settings.points, units) for text in dict.fromkeys(settings.line)]
    found += [_force(sampler, text, fluids, units) for text in dict.fromkeys(settings.force)]
    parts = defaultdict(list)
    for tables in found:
        for kind, table in tables.items():
            parts[kind].append(table)
    return Measurements({kind: pd.concat(each, ignore_index=True) for kind, each in parts.items()}, units)
