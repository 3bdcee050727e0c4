"""Pressure from velocity.

python -m benchmarks.pinn_physics [piv] [wake] [exact] [mean] [snapshots] [turbulence]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from scipy import ndimage

import bubbletool
from benchmarks import exact_flows
from benchmarks.exact_flows import WATER, pressure_error
from benchmarks.harness import command, report, shared
from benchmarks.pinn_baselines import deepxde_wake, filtered_pressures, spicy_pressure
from bubbletool.flow.dataset import STRESSES, positions
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import open_stack
from bubbletool.flow.units import in_si
from bubbletool.pinn.piv.averaging import average
from bubbletool.settings import flag

#: SPICY's nodes for each basis function, at two levels. The best of these counts.
SPICY_LEVELS = [(6, 20), (12, 40), (30, 100)]


def trained(title, source, folder, liquid, limit=None, options=()):
    """A failed verdict ends the benchmark, as the command's status is then 3."""
    options = [
        *options,
        *(flag(key) if value is True else f"{flag(key)}={value}" for key, value in liquid.items()),
    ]
    cost = command("train-pinn", source, "-o", folder, "--device", "cpu", *options)
    report(f"{title}: train-pinn, s", cost.seconds, at_most=limit)
    return bubbletool.load_run(folder), cost.seconds


def judge(title, run, truth, liquid, weight, baseline=None, target=None):
    """Report the errors over the `liquid`, and how honest the stated ones are. Returns that of p."""
    predicted = bubbletool.predict(run, like=truth, error=True)
    error = pressure_error(predicted["p"], truth, liquid, weight)
    report(f"{title}: p, relative", error, at_most=target)
    if baseline:
        report(f"{title}: p against the baseline", error, baseline=baseline)
    ours, theirs = (np.nan_to_num([own[name].values[liquid] for name in "uv"]) for own in (predicted, truth))
    report(f"{title}: velocity, relative", np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    for name in "up":
        errors = (predicted[name] - truth[name]).where(liquid).dropna("time", how="all")
        errors = np.abs(errors - errors.mean("node") if name == "p" else errors)
        held = (errors <= predicted[f"{name}_high"] - predicted[name]).sum() / errors.count()
        report(f"{title}: stated error of {name}", run.metrics["mae"][name], baseline=float(errors.mean()))
        report(f"{title}: share of {name} within its interval", float(held))
    report(f"{title}: the equation's residual", run.metrics["momentum"]["residual"])
    report(f"{title}: its strain on the velocity", run.metrics["momentum"]["strain"])
    return error


def inner(truth):
    """The liquid, without the first and last two times."""
    liquid = truth["phi"].values < 0.01 if "phi" in truth else np.ones(truth["p"].shape, bool)
    liquid[:2] = liquid[-2:] = False
    return liquid


def piv(folder):
    source, fine = shared("inference/box_piv.nc"), shared("inference/box.nc")
    truth, grid = bubbletool.read_fields(fine), xr.load_dataset(source)
    mesh = {axis: xr.DataArray(truth[axis].values, dims="node") for axis in "xy"}
    errors = []
    for pressure in filtered_pressures(grid, 1000, 10, 0.98):
        resampled = grid["u"].copy(data=pressure).interp(mesh, kwargs={"fill_value": None})
        errors.append(pressure_error(resampled, truth, inner(truth), 980))
    liquid = {"liquid_density": 1000, "liquid_viscosity": 10, "gravity": 0.98}
    run, _ = trained("PIV", source, folder / "piv", liquid, 45)
    judge("PIV", run, truth, inner(truth), 980, min(errors), 0.015)
    report("PIV: wild vectors listed, as a share", run.metrics["wild_vectors"] / int(grid["u"].count()))


def report_viscosity(title, run, true, target=None):
    found = run.metrics["constants"]["liquid_viscosity"]
    report(f"{title}: viscosity, relative error", abs(found["value"] / true - 1), at_most=target)
    for end in ("low", "high"):
        report(f"{title}: viscosity, {end} end", found[end], baseline=true)


def wake(folder):
    truth, random = bubbletool.read_fields(shared("inference/wake.nc")), np.random.default_rng(1)
    table = truth.drop_vars(["area", "cells"], errors="ignore").to_dataframe().reset_index()
    points = table.sample(5000, random_state=1)[["x", "y", "time", "u", "v"]]
    points[["u", "v"]] += 0.01 * points[["u", "v"]].std().to_numpy() * random.normal(size=(5000, 2))
    points.to_csv(folder / "wake.csv", index=False, header=["x (m)", "y (m)", "t (s)", "u (m/s)", "v (m/s)"])
    liquid = {"liquid_density": 1, "liquid_viscosity": "learn"}
    run, seconds = trained("Wake", folder / "wake.csv", folder / "wake", liquid, 90)
    error = judge("Wake", run, truth, inner(truth), 0, target=0.02)
    report_viscosity("Wake", run, 0.01, 0.03)
    places, wanted = (own[["x", "y", "time"]].to_numpy() for own in (points, table))
    pressure, viscosity = deepxde_wake(places, points[["u", "v"]].to_numpy(), wanted, seconds)
    theirs = pressure_error(pressure.reshape(truth["p"].shape), truth, inner(truth))
    report("Wake: p against DeepXDE in the same time", error, baseline=theirs, at_most=1 / 3)
    report("Wake: DeepXDE's viscosity, relative error", abs(viscosity / 0.01 - 1))


def exact(folder):
    """With noise of 1%, and scored on a finer grid."""
    for flow in (exact_flows.pipe, exact_flows.hill, exact_flows.kovasznay, exact_flows.taylor_green):
        (fields, liquid), (truth, _), title = flow(), flow(41), flow.__name__
        noise = np.random.default_rng(0).normal(
            0, 0.01 * max(fields[n].values.std() for n in "uv"), (2, *fields["u"].shape)
        )
        noisy = fields[["u", "v"]].copy(
            data={n: fields[n].values + own for n, own in zip("uv", noise, strict=True)}
        )
        learns = {"liquid_viscosity": "learn"} if "axisymmetric" not in liquid else {}
        source = bubbletool.write_fields(noisy, folder / f"{title}.nc")
        run, _ = trained(title, source, folder / title, liquid | learns)
        judge(title, run, truth, everywhere(truth), 0)
        if learns:
            report_viscosity(title, run, liquid["liquid_viscosity"])


def against_spicy(title, error, measured, truth):
    """`measured` is a mean with its stresses."""
    measured = in_si(measured, title)
    velocity, stresses = (
        np.stack([measured[name].values[0] for name in names]) for names in ("uv", STRESSES)
    )
    pressures = [spicy_pressure(positions(measured).T, velocity, levels, stresses) for levels in SPICY_LEVELS]
    theirs = min(pressure_error(own[None], truth) for own in pressures)
    report(f"{title}: p against SPICY", error, baseline=theirs, at_most=0.5)


def everywhere(truth):
    return np.ones(truth["p"].shape, bool)


def mean(folder):
    source, truth = shared("piv/mean_vortex.csv"), bubbletool.read_fields(shared("piv/mean_vortex_truth.csv"))
    run, _ = trained("Mean vortex", source, folder / "mean", WATER)
    error = judge("Mean vortex", run, truth, everywhere(truth), 0, target=0.03)
    against_spicy("Mean vortex", error, bubbletool.read_fields(source), truth)


def snapshots(folder):
    """With noise of 5% in windows that overlap by half, and 2% of wild vectors. SPICY gets our average."""
    clean, truth = exact_flows.wandering_vortex(300)
    source = bubbletool.write_fields(exact_flows.as_piv(clean, 0.004, 2, 0.02), folder / "snapshots.nc")
    run, _ = trained("Snapshots", source, folder / "snapshots", WATER | {"average": True})
    error = judge("Snapshots", run, truth, everywhere(truth), 0, target=0.06)
    with open_stack(source, ReadOptions()) as stack:
        against_spicy("Snapshots", error, average(stack, "The snapshots"), truth)


def spicy_in_time(measured, truth, index):
    """SPICY's least error at one time, from a velocity and an acceleration that are filtered in time."""
    measured = in_si(measured, "The turbulence")
    series, interval = np.stack([measured[name].values for name in "uv"]), np.diff(measured["time"]).mean()
    errors = []
    for width in (1.5, 3):
        velocity, change = (ndimage.gaussian_filter1d(series, width, 1, order)[:, index] for order in (0, 1))
        for levels in SPICY_LEVELS[1:]:
            pressure = spicy_pressure(positions(measured).T, velocity, levels, acceleration=change / interval)
            errors.append(pressure_error(pressure[None], truth.isel(time=[index])))
    return min(errors)


def turbulence(folder):
    """Scored at all times, the first and last included; against SPICY, at the middle one."""
    source, truth = shared("piv/turbulence"), bubbletool.read_fields(shared("piv/turbulence_truth.nc"))
    reading = {"calibrate": ["px=0.0625mm", "frame=2ms"], "time_step": "5ms"}
    options = [*(f"--calibrate={text}" for text in reading["calibrate"]), "--time-step=5ms"]
    run, _ = trained("Turbulence", source, folder / "turbulence", WATER, options=options)
    judge("Turbulence", run, truth, everywhere(truth), 0, target=0.06)
    report("Turbulence: the noise of u", run.metrics["noise"]["u"], baseline=3.1, at_least=0.75, at_most=1.25)
    middle = truth.sizes["time"] // 2
    ours = pressure_error(
        bubbletool.predict(run, like=truth.isel(time=[middle]))["p"], truth.isel(time=[middle])
    )
    theirs = spicy_in_time(bubbletool.read_fields(source, **reading), truth, middle)
    report("Turbulence, the middle time: p against SPICY", ours, baseline=theirs, at_most=0.5)


CASES = {case.__name__: case for case in (piv, wake, exact, mean, snapshots, turbulence)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[1:] or CASES:
            CASES[case](Path(scratch))
