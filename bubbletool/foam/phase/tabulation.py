"""The tables of `extract` for a phase field."""

import dataclasses

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import (
    all_nodes,
    check_phi,
    domain_of,
    doubts_in_force,
    is_axisymmetric,
    units_of,
)
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.periods import with_periods
from bubbletool.flow.units import in_si
from bubbletool.foam.phase.bubbles import measure_fields
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.table.columns import with_units, without_units
from bubbletool.foam.table.motion import velocities
from bubbletool.foam.tabulate import Tables, tabulate
from bubbletool.verdict import Doubt

#: Bubbles are measured in steps of this share of the domain, as those of a photograph are in pixels.
STEP = 1e-5
MM = 1000  #: in a metre


def _times_with_phi(fields: xr.Dataset, frames: slice, name: str) -> np.ndarray:
    """The indices of those of the `frames` that have phi."""
    observed = np.flatnonzero(fields["phi"].count("node").values > 2) if "phi" in fields else np.empty(0, int)
    if not len(observed):
        raise InputError(f"{name} has no phase field. Name it, as in --field phi=vof or --field phi=1-water.")
    check_phi(fields, name)
    count = fields.sizes["time"]
    numbers = np.intersect1d(observed, np.arange(count)[frames])
    if not len(numbers):
        raise InputError(f"{name} has phi at none of those of its {count} times. Change --frames.")
    return numbers


def _with_speeds(table: pd.DataFrame, periods: np.ndarray) -> pd.DataFrame:
    """Where the gas's velocity was not observed, as by PIV, a bubble has that of its track."""
    path = without_units(table)
    for axis, period in zip("xy", periods, strict=True):
        if period:
            path[axis] = path.groupby("track")[axis].transform(np.unwrap, period=period)
    return table.fillna(with_units(pd.DataFrame(velocities(path)), "mm"))


def phase_tables(fields: xr.Dataset, settings: PhaseSettings, frames: slice, name: str) -> Tables:
    """The bubbles of `fields` at the times numbered by `frames`, in mm and s."""
    numbers = _times_with_phi(fields, frames, name)
    if settings.about_axis or is_axisymmetric(fields):
        fields = fold(fields, settings.axis or 0.0)
    needed = {"phi", "u", "v"} if {"u", "v"} <= set(units_of(fields)) else {"phi"}
    fields = in_si(fields.drop_vars(set(fields.data_vars) - needed), name)
    fields = with_periods(fields.isel(time=numbers), settings.periodic)

    step = STEP * float(np.ptp(all_nodes(fields), axis=0).max())
    measured = []
    with progress.task("Times", len(numbers)) as update:
        for found in measure_fields(fields, step, name):
            measured.append(found)
            update(len(measured), f"{found.count} bubbles")
    if not any(found.count for found in measured):
        raise InputError(
            f"{name} has no closed region where phi > 0.5. If phi is the liquid, give --field phi=1-NAME."
        )
    periods = np.array([np.ptp(domain_of(fields).periodic.get(axis, 0.0)) for axis in "xy"])
    times = None if fields.attrs.get("timeless") else fields["time"].values
    tables = tabulate(
        numbers.tolist(), times, measured, pixel_size=MM * step, memory=0, period=periods / step, exact=True
    )
    inherited = [
        Doubt(f"Its fields are doubted. {doubt.cause}", doubt.remedy) for doubt in doubts_in_force(fields)
    ]
    doubts = (*tables.verdict.doubts, *inherited)
    return dataclasses.replace(
        tables,
        bubbles=tables.bubbles if times is None else _with_speeds(tables.bubbles, MM * periods),
        drawings=dataclasses.replace(tables.drawings, y_up=True),
        verdict=dataclasses.replace(tables.verdict, doubts=doubts),
    )
