"""`extract FIELDS` and `measure` against known values: python -m benchmarks.measure [CASE...]"""

import json
import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bubbletool
from benchmarks import known_films
from benchmarks.harness import command, python, report, shared
from benchmarks.known_measures import MESHES, SI, TRUTH, nodes, scattered
from bubbletool.api.measure import measure
from bubbletool.flow.dataset import make_fields
from bubbletool.geometry.meshes import nearest

TRIALS = 200
FILM_TRIALS = 100
#: The simulated films, with the options of `measure`.
SCENES = {
    "column": (known_films.column, {"line": "0,12,20,12", "depth": known_films.DEPTH}),
    "sparse column": (partial(known_films.column, frequency=40), {"line": "0,12,20,12", "depth": 10}),
    "train": (known_films.train, {"line": "0.64,0,0.64,0.2"}),
    "uneven train": (partial(known_films.train, unevenness=0.3), {"line": "0.64,0,0.64,0.2"}),
    "wall from above": (known_films.wall, {}),
    "wall from the side": (partial(known_films.wall, sites=4, exponent=1 / 3, from_side=True), {}),
}
#: mm a pixel, the interval, and the options of `measure`.
SHARED_FILMS = {
    "column": (0.05, "3ms", {"line": "0,13.6,22.4,13.6", "depth": 10}),
    **dict.fromkeys(("train", "train-aliased", "slugs"), (0.002, "0.2ms", {"line": "0.64,0,0.64,0.224"})),
    **dict.fromkeys(("wall-top", "wall-side"), (0.01, "2ms", {})),
}
#: For each value, its name in a film's truth.json and the error allowed, in percent.
FILM_TRUTHS = {
    "frequency": ("freq_hz", 2),
    "spacing": ("spacing_mm", 2),
    "length": ("length_mm", 2),
    "rise_speed": ("rise", 3),
    "d32": ("d32_volume", 3),
    "departure_diameter": ("d_departure_mm", 3),
    "crossings": ("passing_mid", 6),
    "departures": ("departures", 6),
    "sites": ("sites", 6),
    "gas_flow": ("Q_mm3_s", 8),
    "void_fraction": ("void_10mm_deep", 8),
    "growth_exponent": ("growth_exponent", 8),
}


def _error(name: str, found: float, right: float, within: float) -> None:
    report(f"{name}: {found:.5g} for {right:g}; error, %", 100 * abs(found / right - 1), at_most=within)


def solvers() -> None:
    """Other solvers' results, against Hysing et al. (2009) and their own sums."""
    box = bubbletool.extract(shared("inference/box.nc"))
    _error("box.nc, last height", box["y_mm"].iat[-1] / 1e3, 1.0817, 0.5)
    _error("box.nc, greatest rise speed", box["vy_mm_s"].max() / 1e3, 0.2417, 0.5)
    _error("box.nc, least roundness", box["roundness"].min(), 0.9013, 0.5)
    volumes = bubbletool.extract(shared("cfd-exports/openfoam-wedge"))["volume_mm3"] / 1e9
    _error("wedge, worst volume", volumes[(volumes - 0.0656).abs().idxmax()], 0.0656, 0.5)
    forces = measure(shared("cfd-exports/openfoam-obstacle"), force="obstacle", time=4, liquid_viscosity=10)
    _error("obstacle, pressure drag", forces.tables["forces"]["pressure_force_x"].item(), 794, 3)


def shear() -> None:
    """Poiseuille's parabola is fitted exactly, so the order is that on a sine. The baseline is u over y."""
    profiles = {"parabola": (lambda y: 3 * y * (1 - y)), "sine": (lambda y: np.sin(3 * y))}
    for kind in MESHES:
        errors = {}
        for name, profile in profiles.items():
            for count in (20, 80):
                x, y = nodes(kind, count)
                fields = make_fields(x, y, [0], {"u": profile(y)[None], "v": 0 * y[None]}, units=SI)
                wall = measure(fields, force="bottom", liquid_viscosity=1).tables["shear"]
                first = y[y > 0][nearest(np.column_stack([x, y])[y > 0], wall[["x", "y"]].to_numpy())[1]]
                found = (wall["wall_shear"], profile(first) / first)
                errors[name, count] = [np.abs(one / 3 - 1).mean() for one in found]
        ours, plain = errors["parabola", 20]
        report(f"wall shear, {kind}: Poiseuille's error on 20 cells", ours, baseline=plain)
        report(
            "  order of convergence", np.log2(errors["sine", 20][0] / errors["sine", 80][0]) / 2, at_least=1.8
        )


def sizes() -> None:
    """Lognormal discs in a window. The baseline drops the cut ones, and takes rows as independent."""
    cases = {
        "10 pictures of 60": {},
        "4 scenes of 60, 5 frames each": {"frames": 20, "stay": 5},
        "30 pictures of 10, large": {"frames": 30, "per_frame": 10, "view": (7.0, 6.0)},
    }
    for name, case in cases.items():
        found = []
        for seed in range(TRIALS):
            table = scattered(np.random.default_rng(seed), **case)
            ours = measure(table).values["d32"]
            d = np.sqrt(4 / np.pi * table["area_mm2"][~table["border"]].to_numpy())
            again = d[np.random.default_rng(seed).integers(len(d), size=(200, len(d)))]
            limits = np.quantile((again**3).sum(axis=1) / (again**2).sum(axis=1), [0.025, 0.975])
            found.append([(ours.value, ours.low, ours.high), ((d**3).sum() / (d**2).sum(), *limits)])
        value, low, high = np.transpose(found, (2, 0, 1)) / TRUTH["d32"]
        bias, held = 100 * np.abs(value.mean(axis=0) - 1), 100 * ((low < 1) & (high > 1)).mean(axis=0)
        report(f"{name}: bias of d32, % (baseline {bias[1]:.1f})", bias[0], at_most=1)
        report(f"  intervals that hold it, % (baseline {held[1]:.0f})", held[0], at_least=90, at_most=98)


def intervals() -> None:
    """How often each interval of a film holds the value of the process that made the film."""
    logging.disable(logging.INFO)
    for scene, (simulate, options) in SCENES.items():
        trials = []
        for seed in range(FILM_TRIALS):
            table, truth = simulate(np.random.default_rng(seed))
            values = measure(table, **options).values
            trials.append([np.divide(values[name].parts, right) for name, right in truth.items()])
        for name, (value, low, high) in zip(truth, np.transpose(trials, (1, 2, 0)), strict=True):
            held, bias = 100 * np.mean((low <= 1) & (high >= 1)), 100 * (value.mean() - 1)
            report(f"{scene}, {name} (bias {bias:+.1f}%): held, %", held, at_least=90)


def _film_truth(name: str) -> dict[str, float]:
    truth = json.loads(shared(f"films/{name}/truth.json").read_text())
    if isinstance(truth.get("sites"), list):
        sites = pd.DataFrame(truth["sites"])
        mean = np.average(sites["d_departure_mm"], weights=sites["freq_hz"])
        truth |= {"sites": len(sites), "d_departure_mm": mean}
    return truth


def compare_film(name: str, table: pd.DataFrame | Path) -> None:
    values, truth = measure(table, **SHARED_FILMS[name][2]).values, _film_truth(name)
    for value, (key, within) in FILM_TRUTHS.items():
        if key in truth:
            _error(f"{name}, {value}", values[value].value if value in values else np.nan, truth[key], within)


def films() -> None:
    """The drawn films, from their pictures on, with no option but their scales."""
    for name, (pixel_size, interval, _) in SHARED_FILMS.items():
        frames = shared(f"films/{name}/frames")
        compare_film(name, bubbletool.extract(frames, pixel_size=pixel_size, interval=interval))


def _foam(rows: int) -> pd.DataFrame:
    """With `extract`'s columns: a honeycomb of 10,000 bubbles that follow von Neumann's law."""
    random, track = np.random.default_rng(0), np.arange(10_000)
    row, column = np.divmod(track, 100)
    edge = (row % 99 == 0) | (column % 99 == 0)
    around = track[:, None] + [-100, -99, -1, 1, 99, 100]
    one = {"track": track, "x_mm": column + row / 2, "y_mm": 0.866 * row, "rim": False, "border": edge}
    one["neighbours"] = [" ".join(map(str, each[(each >= 0) & (each < 10_000)])) for each in around]
    one |= {"sides": random.integers(4, 9, 10_000), "area_mm2": random.uniform(0.5, 0.9, 10_000)}
    table = pd.concat([pd.DataFrame(one).assign(frame=frame) for frame in range(rows // 10_000)])
    area = table["area_mm2"] * (1 + table["frame"] / 500) + 1e-3 * (table["sides"] - 6) * table["frame"]
    d, noise = np.sqrt(4 / np.pi * area), random.uniform(0.9, 1, len(table))
    return table.assign(
        **{
            "time_s": 30.0 * table["frame"],
            "area_mm2": area,
            "cell_area_mm2": area / noise,
            "diameter_mm": d,
        },
        **{"perimeter_mm": 3.3 * d, "major_mm": d / noise, "minor_mm": d * noise, "angle": 90 * noise},
        **dict.fromkeys(
            ("roundness", "confidence", "circularity", "border_radius_mm", "vx_mm_s", "vy_mm_s"), noise
        ),
    )


def million() -> None:
    """The whole command. The baseline is a pandas script that gives each frame's d32."""
    script = (
        "import sys, pandas as pd; t = pd.read_csv(sys.argv[1]); a = t.area_mm2;"
        "print((a**1.5).groupby(t.frame).sum() / a.groupby(t.frame).sum())"
    )
    check = (
        "import sys; from bubbletool.cli import run; run(sys.argv[1:]); print('tensorflow' in sys.modules)"
    )
    with tempfile.TemporaryDirectory() as folder:
        path, foam = Path(folder) / "bubbles.csv", _foam(1_000_000)
        for name, table in (
            ("nine columns", foam.iloc[:, [0, 1, 2, 3, 4, 6, 7, 8, 9]]),
            ("every column", foam),
        ):
            bubbletool.write_bubbles(table, path)
            ours, plain = python("-c", check, "measure", path, "--json"), python("-c", script, path)
            report(f"a million rows, {name}: seconds", ours.seconds, at_most=5)
            report("  CPU seconds", ours.cpu_seconds, baseline=plain.cpu_seconds)
            report("  peak MB", ours.peak_mb, at_most=1000)
            report("  TensorFlow loaded", ours.out.split()[-1] == "True", at_most=0)
        report("  with the figures: seconds", command("measure", path, "-o", Path(folder) / "s.json").seconds)


if __name__ == "__main__":
    for case in (solvers, shear, sizes, intervals, films, million):
        if case.__name__ in (sys.argv[1:] or [case.__name__]):
            case()
