"""`simulate` for flows: the papers' cases, exact solutions, convergence and scaling.

`python -m benchmarks.simulate_flow [exact|rising|swarm|scaling|single ...]` runs only those parts.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from benchmarks import harness
from benchmarks.harness import report
from bubbletool import simulate_flow
from bubbletool.flow.dataset import FIELDS
from bubbletool.flow.mesh import liquid_fraction
from bubbletool.simulate.two_phase.run import bubble_areas, gas_mean

#: Mean absolute errors against the authors' run of a Stokes solver with no slip on 240 by 80 cells.
PROTOTYPE = {"u": 7.9e-5, "v": 1.5e-5, "p": 0.19, "phi": 0.025}
#: Centre of mass at 3 s and peak rise speed: Hysing et al. (2009), and interFoam on 48 by 96 cells.
HYSING, INTERFOAM = np.array([1.081, 0.2417]), np.array([1.066, 0.2369])


def errors_against(flow: xr.Dataset, reference: pd.DataFrame) -> dict[str, float]:
    """Mean absolute error of each field, interpolated linearly to the reference's points at its one time."""
    axes = np.unique(flow["y"]), np.unique(flow["x"])
    errors = {}
    for name in FIELDS:
        values = flow[name].sel(time=reference["t"].iloc[0]).values.reshape(len(axes[0]), -1)
        field = RegularGridInterpolator(axes, values.astype(float), bounds_error=False, fill_value=None)
        errors[name] = float(np.abs(field(reference[["y", "x"]].values) - reference[name]).mean())
    return errors


def poiseuille_error(resolution: int, slip_length: float = 0.0) -> float:
    """The greatest error of steady channel flow, relative to its top speed."""
    channel = {"length": 5e-6, "height": 5e-6, "pressure_drop": 10.0, "liquid_viscosity": 1e-3, "units": "si"}
    flow = simulate_flow(
        "single-bubble", bubbles=0, resolution=resolution, slip_length=slip_length, duration="60us", **channel
    )
    y = flow["y"].values
    exact = 10.0 / 5e-6 / (2 * 1e-3) * (y * (5e-6 - y) + slip_length * 5e-6)
    return float(np.abs(flow["u"].values[-1] - exact).max() / exact.max())


def laplace_errors(resolution: int) -> tuple[float, float]:
    """For a bubble at rest: the relative error of the jump σ / R, and the stray speed in units of σ / μ."""
    flow = simulate_flow(
        "rising-bubble", gravity=0, height=1, resolution=resolution, duration=1, times=2
    ).isel(time=-1)
    distance = np.hypot(flow["x"] - 0.5, flow["y"] - 0.5)
    jump = flow["p"][distance < 0.08].mean() - flow["p"][distance > 0.45].mean()
    return abs(float(jump) / (24.5 / 0.25) - 1), float(np.hypot(flow["u"], flow["v"]).max()) * 10 / 24.5


def hadamard_speed(resolution: int) -> float:
    """A small sphere's speed between open sides, over that of Hadamard and Rybczynski."""
    tank = {"length": 0.4, "height": 1, "boundary": ("right=open", "bottom=open", "top=open")}
    fluids = {"liquid_viscosity": 1e5, "gas_viscosity": 1e4, "surface_tension": 200}
    flow = simulate_flow(
        "rising-bubble", axisymmetric=True, resolution=resolution, duration=200, times=2, **tank, **fluids
    )
    return gas_mean(flow, "v")[-1] / (2 * 900 * 0.98 * 0.25**2 / (3 * 1e5) * 1100 / 2300)


def rise(flow: xr.Dataset) -> np.ndarray:
    """The last centre of mass and the peak rise speed."""
    return np.array([gas_mean(flow, "y")[-1], gas_mean(flow, "v").max()])


def self_convergence(resolutions: tuple[int, ...], radius: float, microseconds: float) -> pd.DataFrame:
    """Errors of one bubble in a short channel against the last resolution, with ε held at 0.125 µm."""
    shared = {"radius": radius, "duration": microseconds / 1e6, "times": 2, "length": 7.5e-6}
    *coarse, finest = (
        simulate_flow(
            "single-bubble", resolution=rows, interface_width=rows / 40, reinitialisation=2, **shared
        )
        for rows in resolutions
    )
    errors = [
        errors_against(finest, flow.isel(time=-1).drop_vars("cells").to_dataframe().assign(t=microseconds))
        for flow in coarse
    ]
    return pd.DataFrame(errors, index=pd.Index(resolutions[:-1], name="resolution"))


def _whole_command(case: str, seconds: float | None, fraction: float, digits: int) -> xr.Dataset:
    with tempfile.TemporaryDirectory() as folder:
        cost = harness.command("simulate", case, "-o", Path(folder) / "flow.nc")
        flow = xr.load_dataset(Path(folder) / "flow.nc")
    liquid = liquid_fraction(flow)
    report(
        f"{case}: seconds, {flow.sizes['node']} nodes, {flow.sizes['time']} times",
        cost.seconds,
        at_most=seconds,
    )
    report(f"{case}: peak MB", cost.peak_mb)
    report(f"{case}: liquid fraction, off {fraction} by", abs(liquid[0] - fraction), at_most=0.5 / 10**digits)
    report(f"{case}: drift of the liquid fraction", np.ptp(liquid), at_most=1e-6)
    return flow


def single() -> None:
    flow = _whole_command("single-bubble", 60, 0.8324, 4)
    reference = pd.read_csv(harness.shared("bubblenet/reference_t2000.csv"))
    for name, error in errors_against(flow, reference).items():
        report(f"single-bubble: error of {name} at 2000 µs", error, baseline=PROTOTYPE[name], at_most=1)


def swarm() -> None:
    flow = _whole_command("bubble-swarm", 300, 0.915, 3)
    first, last = bubble_areas(flow, 0), bubble_areas(flow, -1)
    report(
        "bubble-swarm: bubbles at the end, of those at the start", len(last), baseline=len(first), at_most=0.9
    )
    report("bubble-swarm: largest bubble in µm², end and start", last.max(), baseline=first.max(), at_least=2)


def rising() -> None:
    errors = np.abs(rise(_whole_command("rising-bubble", None, 0.9018, 4)) / HYSING - 1)
    others = np.abs(INTERFOAM / HYSING - 1)
    for name, error, other in zip(("centre of mass", "peak rise speed"), errors, others, strict=True):
        report(f"rising-bubble: % off in {name} (interFoam {100 * other:.2f})", 100 * error, at_most=1.5)
    table = {rows: rise(simulate_flow("rising-bubble", resolution=rows)) for rows in (48, 96, 192, 384)}
    print(pd.DataFrame(table | {"Hysing": HYSING}, index=["centre of mass", "peak rise speed"]).T.round(4))


def exact() -> None:
    table = {
        rows: (poiseuille_error(rows), *laplace_errors(rows), hadamard_speed(rows) - 1)
        for rows in (16, 32, 64, 128)
    }
    print(
        pd.DataFrame(table, index=["Poiseuille", "Laplace jump", "stray speed", "Hadamard"]).T.map(
            "{:.2e}".format
        )
    )
    for shape, radius, microseconds, order in (
        ("smooth", 1.5e-6, 400, 1.8),
        ("with corners", 2e-6, 1000, None),
    ):
        errors = self_convergence((24, 48, 96, 192), radius, microseconds)
        print(errors.map("{:.2e}".format))
        for name, found in np.log2(errors.loc[24] / errors.loc[96]).items():
            report(f"bubble {shape}: order of {name}", found / 2, at_least=order)


def scaling() -> None:
    """A channel ten times as long, with the same cells, pressure gradient and bubbles per length."""
    costs = {}
    for factor in (1, 10):
        options = {"length": 100e-6 * factor, "pressure_drop": 10 * factor, "bubbles": 60 * factor}
        options |= {"duration": 2e-4, "times": 11}
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
            command = harness.command("simulate", "bubble-swarm", "-o", Path(folder) / "flow.nc", *flags)
        call = f"import bubbletool; bubbletool.simulate_flow('bubble-swarm', **{json.dumps(options)})"
        costs[factor] = {"command": command, "API": harness.python("-c", call)}
    for way, large in costs[10].items():
        report(
            f"{way}, ten times the nodes: seconds", large.seconds, baseline=costs[1][way].seconds, at_most=10
        )
        report(
            f"{way}, ten times the nodes: peak MB", large.peak_mb, baseline=costs[1][way].peak_mb, at_most=10
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exact, rising, swarm, scaling, single)}
    for part in sys.argv[1:] or parts:
        parts[part]()
