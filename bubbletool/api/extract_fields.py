"""`extract` from a phase field."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool import progress
from bubbletool.api.kinds import name_of, naming
from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, is_axisymmetric, units_of
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.periods import with_periods
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.units import in_si
from bubbletool.foam.phase.bubbles import measure_fields
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.table.columns import with_units, without_units
from bubbletool.foam.table.motion import velocities
from bubbletool.foam.tabulate import Tables, tabulate
from bubbletool.settings import resolve, split

log = logging.getLogger(__name__)

#: Bubbles are measured in steps of this share of the domain, as those of a photograph are in pixels.
STEP = 1e-5
#: A solver's phi overshoots 0 and 1 by a few hundredths. A distance or a phase from -1 to 1 does by more.
OVERSHOOT = 0.3


def _with_phi(fields: xr.Dataset, name: str) -> np.ndarray:
    """The indices of the times that have phi."""
    if "phi" not in fields or not len(seen := np.flatnonzero(fields["phi"].count("node").values > 2)):
        raise InputError(f"{name} has no phase field. Name it, as in --field phi=vof or --field phi=1-water.")
    low, high = float(fields["phi"].min()), float(fields["phi"].max())
    if low < -OVERSHOOT or high > 1 + OVERSHOOT:
        raise InputError(
            f"{name} has phi from {low:.3g} to {high:.3g}. Export the gas fraction, which runs from 0 to 1."
        )
    return seen


def _with_speeds(table: pd.DataFrame, period: np.ndarray) -> pd.DataFrame:
    """Where the gas's velocity was not observed, as by PIV, a bubble has that of its track."""
    path = without_units(table)
    for axis in ("xy"[index] for index in np.flatnonzero(period)):
        path[axis] = path.groupby("track")[axis].transform(np.unwrap, period=period["xy".index(axis)])
    return table.fillna(with_units(pd.DataFrame(velocities(path)), "mm"))


def field_tables(source: Any, options: Mapping[str, Any], frames: slice = np.s_[:]) -> Tables:
    """The bubbles of fields at the times numbered by `frames`, in mm and s.

    `options` are the fields of `PhaseSettings` and `ReadOptions`.
    """
    reading, options = split(options, ReadOptions)
    settings, name = resolve(PhaseSettings, options), name_of(source)
    fields = read_fields(source, **reading)
    numbers = np.intersect1d(_with_phi(fields, name), np.arange(fields.sizes["time"])[frames])
    if not len(numbers):
        raise InputError(
            f"{name} has phi at none of those of its {fields.sizes['time']} times. Change --frames."
        )
    if settings.about_axis or is_axisymmetric(fields):
        fields = fold(fields, settings.axis or 0.0)
    needed = {"phi", "u", "v"} if {"u", "v"} <= set(units_of(fields)) else {"phi"}
    fields = in_si(fields.drop_vars(set(fields.data_vars) - needed), name)
    fields = with_periods(fields.isel(time=numbers), settings.periodic)

    step = STEP * max(float(fields[axis].max() - fields[axis].min()) for axis in "xy")
    measured = []
    with naming(source), progress.task("Times", len(numbers)) as update:
        for found in measure_fields(fields, step):
            measured.append(found)
            update(len(measured), f"{found.count} bubbles")
    if not any(found.count for found in measured):
        raise InputError(
            f"{name} has no closed region where phi > 0.5. If phi is the liquid, give --field phi=1-NAME."
        )
    period = [np.ptp(domain_of(fields).periodic.get(axis, 0.0)) / step for axis in "xy"]
    times = None if fields.attrs.get("timeless") else fields["time"].values
    tables = tabulate(
        numbers.tolist(), times, measured, pixel_size=1000 * step, memory=0, period=period, exact=True
    )
    bubbles = (
        tables.bubbles if times is None else _with_speeds(tables.bubbles, 1000 * step * np.array(period))
    )
    return dataclasses.replace(
        tables, bubbles=bubbles, drawings=dataclasses.replace(tables.drawings, y_up=True)
    )
