"""`infer`: flows from other solvers, exact spheres, our own solver's flows, streams, growth and a long film.

`python -m benchmarks.infer [box|tube|film|late|spheres|own|camera|channel|growth|trials|long ...]` runs only
those parts.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator

from benchmarks import harness
from benchmarks.harness import report
from benchmarks.known_bubbles import (
    FLUIDS,
    THICK_OIL,
    rayleigh_plesset,
    rising_and_growing,
)
from bubbletool import InputError, infer, read_fields, simulate_flow
from bubbletool.foam.media.images import write_image
from bubbletool.geometry.cell_shares import coverage
from bubbletool.infer.interface import Conditions
from bubbletool.infer.march import Setup, hold
from bubbletool.infer.motion import Shape
from bubbletool.infer.outline import Outline
from bubbletool.simulate.two_phase.grid import Grid
from bubbletool.simulate.two_phase.momentum import Mixture
from bubbletool.simulate.two_phase.stokes import velocity
from tools.film import photograph, write_film

HYSING_FLUIDS = dict(zip(FLUIDS, (1000, 10, 100, 1, 0.98), strict=True))
HYSING = [f"--{name.replace('_', '-')}={value}" for name, value in HYSING_FLUIDS.items()]
ENDS, SLIP = (
    ["--boundary=top=wall", "--boundary=bottom=wall"],
    ["--boundary=left=slip", "--boundary=right=slip"],
)
TUBE = ["--axisymmetric", "--boundary=right=wall", *ENDS]
#: Errors of u, v and p from the weights of Buhendwa, Adami and Adams (2021), on the run in box.nc.
NETWORK = {"u": 0.113, "v": 0.075, "p": 0.062}
#: Mean absolute errors in Table 2 of the BubbleNet paper: the best for each field.
TABLE_2 = {"u": 8.6e-5, "v": 3.1e-5, "p": 0.21}


def errors(flow: xr.Dataset, true: xr.Dataset) -> dict[str, float]:
    """Relative L2 errors against a grid in SI: u and v everywhere, and the velocity and p in the liquid."""
    scale = {"m": 1, "mm": 1e-3}[flow["x"].units]
    x, y = (np.unique(flow[name]) * scale for name in "xy")
    grids = {name: (("time", "y", "x"), flow[name].values.reshape(-1, len(y), len(x))) for name in "uvp"}
    found = xr.Dataset(grids, {"time": true["time"], "y": y, "x": x})
    found = found.interp(x=true["x"], y=true["y"], kwargs={"fill_value": "extrapolate"}).fillna(0)
    found, true = (each.isel(time=slice(2, -2)) for each in (found, true))
    liquid = true["phi"] < 0.01

    def relative(pairs: list[tuple[xr.DataArray, xr.DataArray]]) -> float:
        return float(
            np.sqrt(sum(((a - b) ** 2).sum() for a, b in pairs) / sum((b**2).sum() for _, b in pairs))
        )

    ours, theirs = ((each["p"] + 980 * each["y"]).where(liquid) for each in (found, true))
    return {name: relative([(found[name], true[name])]) for name in "uv"} | {
        "velocity": relative([(found[name].where(liquid), true[name].where(liquid)) for name in "uv"]),
        "p": relative([(ours - ours.mean(("x", "y")), theirs - theirs.mean(("x", "y")))]),
    }


def _case(name: str, source: Path, true: xr.Dataset, flags: list[str], **targets: float) -> None:
    output = source.with_name("flow.nc")
    cost = harness.command("infer", source, "-o", output, *HYSING, *flags, "--json", "--overwrite")
    result, found = json.loads(cost.out), errors(xr.load_dataset(output), true)
    for key, error in found.items():
        beside = f" (the network: {100 * NETWORK[key]:.1f})" if name == "box" and key in NETWORK else ""
        report(f"{name}: % error of {key}{beside}", 100 * error, at_most=targets.get(key))
    for model, each in result.get("baseline", {}).items():
        report(
            f"{name}: the same of the velocity, and of {model}",
            100 * found["velocity"],
            baseline=100 * each["velocity"],
        )
    tension = result["constants"]["surface_tension"]
    label = f"{name}: % off σ = 24.5 ({{value:.2f}}, {{low:.2f}} to {{high:.2f}})".format(**tension)
    report(label, 100 * abs(tension["value"] / 24.5 - 1), at_most=targets.get("tension"))
    report(f"{name}: seconds (CPU {cost.cpu_seconds:.1f})", cost.seconds, at_most=10)


def _from_file(name: str, given: xr.Dataset, true: xr.Dataset, flags: list[str], **targets: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        given.to_netcdf(source := Path(folder) / "phi.nc", engine="h5netcdf")
        _case(name, source, true, flags, **targets)


def box() -> None:
    true = xr.load_dataset(harness.shared("inference/box.nc"))
    _from_file("box", true, true, ENDS + SLIP, u=2, v=1, p=1.5, tension=3)
    _from_file("mask", (true[["phi"]] > 0.5).astype(np.uint8), true, ENDS + SLIP, velocity=2.5, p=2.5)


def late() -> None:
    true = xr.load_dataset(harness.shared("inference/box.nc")).sel(
        time=slice(0.999, None), y=slice(0.35, 1.45)
    )
    _from_file("late", true, true, SLIP, velocity=6)


def tube() -> None:
    true = xr.load_dataset(harness.shared("inference/tube.nc"))
    _from_file("tube", true, true, TUBE, velocity=3, p=3, tension=8)
    first = true.isel(time=0).sel(y=slice(0.47, 0.53))
    jump = first["p"].where(first["phi"] > 0.99).mean() - first["p"].where(first["phi"] < 0.01).mean()
    report("tube: the file's own σ, from its first pressure jump", float(jump) * 0.25 / 2, baseline=24.5)


def film() -> None:
    source = harness.shared("inference/tube.nc")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_film(read_fields(source), folder / "film", 0.004)
        scales = "--pixel-size=4", "--interval=0.05", "--fields", folder / "phi.nc"
        harness.command("extract", folder / "film", "-o", folder / "bubbles.csv", *scales)
        _case("film", folder / "phi.nc", xr.load_dataset(source), TUBE, velocity=5, p=5, tension=8)


def sphere_stream(x: np.ndarray, y: np.ndarray, ratio: float | None) -> np.ndarray:
    """Round a unit sphere that rises at unit speed: Hadamard and Rybczynski's, or else Stokes's."""
    distance, grip = np.hypot(x, y).clip(1e-9), 1 if ratio is None else ratio / (1 + ratio)
    outside = ((2 + grip) / distance - grip / distance**3) / 4
    return -(x**2) * np.where(distance > 1, outside, (1 + (1 - grip) * (1 - distance**2) / 2) / 2)


def sphere_error(cells: int, ratio: float | None) -> float:
    """Of the liquid's velocity, with the exact flow held on the sides of a box that reaches three radii."""
    grid = Grid(
        np.arange(3 * cells + 4) / cells,
        np.arange(-3 * cells - 3.3, 3 * cells + 3) / cells,
        axisymmetric=True,
    )
    setup = Setup(grid, 1 / cells, Mixture(1, 1, 1, ratio or 1), ratio is None)
    sphere = [Shape(Outline(np.exp(2j * np.pi * np.arange(512) / 512)), np.full(512, 1j), np.ones(512), True)]
    exact = sphere_stream(*np.meshgrid(grid.x_edges[:-1], grid.y_edges), ratio)
    sides = np.ones(exact.shape, bool)
    sides[4:-4, :-3] = False
    rows, columns = (each[:, None].repeat(9, axis=1) for each in np.nonzero(sides))
    held = Conditions(rows, columns, np.full(rows.shape, 100 / 9), 100 * exact[sides], False)
    stream, _ = hold(setup, sphere, setup.problem(sphere, 0.0, grid.at_rest())[0], None, [held])
    liquid = np.hypot(*np.meshgrid(grid.x, grid.y)) > 1 + 0.5 / cells
    found, true = (
        np.array(grid.at_centres(*velocity(each, grid.metric)))[:, 3:-3, :-3][:, liquid[3:-3, :-3]]
        for each in (stream, exact)
    )
    return float(np.linalg.norm(found - true) / np.linalg.norm(true))


def spheres() -> None:
    for name, ratio in (("Hadamard, viscosity ratio 0.1", 0.1), ("Hadamard, 1e-5", 1e-5), ("Stokes", None)):
        for cells in (6, 12, 24, 48):
            error = 100 * sphere_error(cells, ratio)
            report(
                f"{name}: % error with {cells} cells in the radius", error, at_most=1 if cells > 6 else None
            )


def _own(name: str, flow: xr.Dataset) -> None:
    record = json.loads(flow.attrs["simulation"])
    result = json.loads(infer(flow, **{key: record[key] for key in FLUIDS}).attrs["inference"])
    report(f"{name}: doubts", len(result["verdict"]["doubts"]), at_most=0)
    best = min(each["velocity"] for each in result["baseline"].values())
    report(f"{name}: % error of the velocity", 100 * result["errors"]["velocity"], baseline=100 * best)
    report(f"{name}: % error of p", 100 * result["errors"]["p"])
    if found := result["constants"].get("surface_tension"):
        report(
            f"{name}: σ ({found['low']:.3g} to {found['high']:.3g})",
            found["value"],
            baseline=record["surface_tension"],
        )


def own() -> None:
    """Flows from `simulate`, with other fluids, sizes and units."""
    tank = {"axisymmetric": True, "boundary": ("right=open", "top=open", "bottom=open"), "gravity": 9.81}
    small = {"length": 2.5e-3, "height": 6e-3, "radius": 1e-3, "centre_y": 2e-3, "duration": 0.5, "times": 26}
    _own(
        "1 mm in glycerol",
        simulate_flow(
            "rising-bubble", fluids="glycerol-air", gas_viscosity=0.01, resolution=192, **tank, **small
        ),
    )
    pair = {"radius": 0.15, "centre_x": (0.5, 0.5), "centre_y": (0.3, 0.68), "surface_tension": 8}
    _own("two that merge", simulate_flow("rising-bubble", resolution=192, duration=2.5, times=51, **pair))
    fluids = {"surface_tension": 12, "liquid_viscosity": 7, "gas_density": 10, "gas_viscosity": 0.2}
    pipe = {"length": 0.45, "height": 2.4, "radius": 0.2, "centre_y": 0.35, "duration": 5, "times": 101}
    flow = simulate_flow(
        "rising-bubble", axisymmetric=True, boundary="right=wall", resolution=240, **pipe, **fluids
    )
    _own(
        "enters and leaves",
        flow.isel(node=((flow["y"] > 0.8) & (flow["y"] < 1.45)).values).drop_vars("cells"),
    )


def _report_of(source: xr.Dataset, **options: object) -> dict:
    return json.loads(infer(source, **options).attrs["inference"])


def _report_errors(name: str, result: dict, **targets: float) -> None:
    report(f"{name}: doubts", len(result["verdict"]["doubts"]), at_most=0)
    for key in ("velocity", "p"):
        report(f"{name}: % error of {key}", 100 * result["errors"][key], at_most=targets.get(key))


def _report_constant(name: str, found: dict, true: float, at_most: float | None) -> None:
    label = f"{name} = {true:.4g} ({{value:.4g}}, {{low:.4g}} to {{high:.4g}})".format(**found)
    report(label, 100 * abs(found["value"] / true - 1), at_most=at_most)


def growth() -> None:
    result = _report_of(rayleigh_plesset(), fluids="water-air", gravity=0, axisymmetric=True)
    _report_errors("Rayleigh and Plesset's sphere", result, velocity=2, p=5)
    result = _report_of(rising_and_growing(), axisymmetric=True, **THICK_OIL)
    _report_errors("a sphere that grows as it rises", result, velocity=2, p=5)


def from_moving_camera(grid: xr.Dataset, speed: float, window: slice) -> xr.Dataset:
    """A (time, y, x) flow in SI, seen from a camera that rises at `speed` and starts with that `window`."""
    heights, start = grid["y"].sel(y=window), float(grid["time"][0])
    frames = []
    for index, time in enumerate(grid["time"].values):
        moved = grid.isel(time=index).interp(y=heights.values + speed * (time - start), method="cubic")
        frames.append(moved.assign_coords(y=heights))
    seen = xr.concat(frames, "time")
    if "v" in seen:
        seen["v"].values -= speed
    return seen


def camera() -> None:
    true = xr.load_dataset(harness.shared("inference/box.nc"))
    seen = from_moving_camera(true, 0.2, slice(0.04, 1.1))
    result = _report_of(seen, stream="learn", boundary=("left=slip", "right=slip"), **HYSING_FLUIDS)
    _report_errors("rising camera", result, velocity=5)
    _report_constant("rising camera: % off the stream", result["constants"]["stream"], -0.2, 5)
    _report_constant("rising camera: % off σ", result["constants"]["surface_tension"], 24.5, 8)


def authors_errors(flow: xr.Dataset, true: xr.Dataset) -> dict[str, float]:
    """Mean absolute errors at 2000 µs on all the authors' nodes; that of p but for a constant."""
    found, true = flow.sel(time=2e-3, method="nearest"), true.sel(time=2000)
    x, y = (1e3 * np.unique(flow[name]) for name in "xy")
    result = {}
    for name in "uvp":
        values = found[name].values.reshape(len(y), len(x)).astype(float)
        field = RegularGridInterpolator((y, x), values, bounds_error=False, fill_value=None)
        error = field((true["y"].values, true["x"].values)) - true[name].values
        result[name] = float(np.abs(error - error.mean() if name == "p" else error).mean())
    return result


def channel() -> None:
    """The BubbleNet authors' run, from its phi alone."""
    units = ("length=um", "time=us", "velocity=m/s", "pressure=Pa")
    true = read_fields(harness.shared("bubblenet/single_bubble.mat"), unit=units)
    walls = {"boundary": ("top=wall", "bottom=wall"), "slip_length": 0.0415e-6}
    flow = infer(true[["phi"]], fluids="water-air", surface_tension=0, stream="learn", **walls)
    result = json.loads(flow.attrs["inference"])
    report("the authors' run: doubts", len(result["verdict"]["doubts"]), at_most=0)
    for name, error in authors_errors(flow, true).items():
        report(f"the authors' run: mean absolute error of {name}", error, baseline=TABLE_2[name], at_most=1)
    inlet = true.sel(time=2000).where(true["x"] < 1, drop=True).sortby("y")
    mean_speed = float(np.trapezoid(inlet["u"], inlet["y"]) / np.ptp(inlet["y"].values))
    _report_constant("the authors' run: % off the stream", result["constants"]["stream"], mean_speed, None)


def _trial_flow(random: np.random.Generator, axisymmetric: bool) -> tuple[xr.Dataset, dict, float]:
    """A simulated bubble with random fluids: its (time, y, x) phi, infer's options, and its σ."""
    fluids = {"liquid_density": 1000, "gas_density": 20, "gas_viscosity": 0.3, "gravity": 0.98}
    fluids["liquid_viscosity"] = random.uniform(3, 12)
    tension, side = random.uniform(9, 25), str(random.choice(["wall", "slip"]))
    sides = [f"right={side}"] if axisymmetric else [f"left={side}", f"right={side}"]
    options = {"axisymmetric": axisymmetric, "boundary": sides, **fluids}
    sizes = {"height": 2.6, "radius": 0.22, "centre_y": 0.75, "duration": 3, "times": 46}
    flow = simulate_flow("rising-bubble", resolution=208, surface_tension=tension, **sizes, **options)
    x, y = (("x", np.unique(flow["x"]), {"units": "m"}), ("y", np.unique(flow["y"]), {"units": "m"}))
    phi = flow["phi"].values.reshape(flow.sizes["time"], len(y[1]), len(x[1]))
    grid = xr.Dataset({"phi": (("time", "y", "x"), phi)}, {"time": flow["time"], "x": x, "y": y})
    return grid, options, tension


def _spoilt(grid: xr.Dataset, random: np.random.Generator) -> tuple[xr.Dataset, dict]:
    """A part of a film with noisy outlines, and half of the time with a stream that infer is not told of."""
    first = int(random.choice([0, random.integers(5, 28)], p=(0.3, 0.7)))
    part = grid.isel(time=slice(first, first + int(random.integers(14, 24))))
    heights = (part["phi"] * part["y"]).sum(("x", "y")) / part["phi"].sum(("x", "y"))
    rise = float(np.diff(heights).mean() / np.diff(part["time"]).mean())
    hidden = float(random.choice([0, random.uniform(-0.25, 0.25)]))
    seen = from_moving_camera(part, hidden * rise, slice(float(heights[0]) - 0.45, float(heights[-1]) + 0.6))
    # The logit is the distance into the gas over 0.75 cells, so its noise moves the outline.
    pixels = float(random.choice([0, 0.1, 0.3, 0.6]))
    noise = ndimage.gaussian_filter(random.standard_normal(seen["phi"].shape), (0.5, 2.5, 2.5))
    phi = seen["phi"].values.clip(1e-4, 1 - 1e-4)
    seen["phi"].values = 1 / (1 + (1 - phi) / phi * np.exp(noise / noise.std() * pixels / 0.75))
    return seen, {"first": first, "hidden": hidden, "pixels": pixels}


def trials(flows: int = 4, each: int = 15, seed: int = 0) -> None:
    """How often the interval of σ holds the truth where every check passes."""
    random, counts = np.random.default_rng(seed), Counter[str]()
    for number in range(flows):
        grid, options, tension = _trial_flow(random, axisymmetric=number % 2 == 0)
        for _ in range(each):
            seen, how = _spoilt(grid, random)
            try:
                result = _report_of(seen, resolution=14, **options)
            except InputError:
                counts["refused"] += 1
                continue
            found, failed = result["constants"].get("surface_tension"), result["verdict"]["failed"]
            counts["with a source"] += result["growing_bubbles"] > 0
            if not how["hidden"]:
                counts["in still liquid"] += 1
                counts["in still liquid, and failed"] += failed
            if failed or not found:
                counts["failed" if failed else "withheld"] += 1
                continue
            for group in ["all", "late"] if how["first"] else ["all"]:
                counts[f"{group}: given"] += 1
                counts[f"{group}: held"] += found["low"] <= tension <= found["high"]
    print(f"{flows * each} trials:", ", ".join(f"{key} {count}" for key, count in sorted(counts.items())))
    for group in ("all", "late"):
        share = counts[f"{group}: held"] / counts[f"{group}: given"]
        report(f"trials, {group}: share of the intervals that hold σ", share, at_least=0.9)


def long() -> None:
    """An ellipsoid of radius 2 mm that rises through warm glycerol in 1,000 megapixel frames."""
    random, circle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 720, endpoint=False)
    outline = np.column_stack([103 * np.cos(circle), 94 * np.sin(circle)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "film").mkdir()
        for number in range(1000):
            gas = coverage([outline + (500, 850 - 0.7 * number)], (1000, 1000))
            write_image(photograph(gas, random), folder / "film" / f"{number:04d}.jpg", quality=85)
        scales = "--pixel-size=0.02", "--interval=165us", "--fields", folder / "phi.nc"
        fluids = "--fluids=glycerol-air", "--liquid-viscosity=0.15", "--gravity=9.81", "--axisymmetric"
        costs = {
            "extract": harness.command("extract", folder / "film", "-o", folder / "bubbles.csv", *scales),
            "infer": harness.command("infer", folder / "phi.nc", "-o", folder / "flow.nc", *fluids),
        }
    for step, cost in costs.items():
        report(f"long film, {step}: seconds (CPU {cost.cpu_seconds:.0f})", cost.seconds)
        report(f"long film, {step}: peak MB", cost.peak_mb, at_most=2000)
    report("long film: seconds in all", sum(cost.seconds for cost in costs.values()), at_most=300)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (box, late, tube, film, spheres, own, camera, channel, growth, trials, long)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
