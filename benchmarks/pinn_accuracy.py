"""The default `train-pinn` on coarsened flows, beside interpolation and the paper's best.

python -m benchmarks.pinn_accuracy [rising] [dam] [tube] [wake] [obstacle] [swarm] [single] [presets]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bubbletool
from benchmarks.harness import command, report, shared
from bubbletool.flow.dataset import make_fields, positions
from bubbletool.flow.domain.observed import match_nodes, match_times

PAPER = {"u": 8.6e-5, "v": 3.1e-5, "p": 0.21, "phi": 1.8e-3}
SHARE_OF_PAPER = {"u": 0.1, "v": 0.1, "p": 0.1, "phi": 0.5}


def trained(title, source, folder, limit=None, *options):
    cost = command("train-pinn", source, "-o", folder, "--device", "cpu", *options)
    report(f"{title}: train-pinn, s", cost.seconds, at_most=limit)
    report(f"{title}: train-pinn, peak MB", cost.peak_mb)
    return folder


def coarsened(title, source, folder, coarsening=(), options=(), limit=None, targets=None, sample=None):
    """Train on a coarsened `source`, and report the errors and their honesty. Returns both fields."""
    coarse, truth = folder / f"{title}.nc", bubbletool.read_fields(source).isel(sample)
    command("coarsen", source, "-o", coarse, *coarsening)
    run = bubbletool.load_run(trained(title, coarse, folder / title, limit, *options))
    predicted, seen = bubbletool.predict(run, like=truth, error=True), run.support
    scores = bubbletool.score(predicted, truth, trained_on=coarse)
    unseen = np.outer(
        match_times(seen["time"].values, truth["time"].values) < 0,
        match_nodes(positions(seen), positions(truth)) < 0,
    )
    for name, error in scores["mae"].items():
        baseline, target = scores["baseline"]["mae"][name], (targets or {}).get(name)
        report(
            f"{title}, dropped nodes: {name} against interpolation", error, baseline=baseline, at_most=target
        )
        low, ours, high = (predicted[name + end].values for end in ("_low", "", "_high"))
        true, scored = truth[name].values, unseen & np.isfinite(ours + truth[name].values)
        said, found = run.metrics["mae"][name], np.abs(ours - true)[scored].mean()
        report(
            f"{title}, unseen nodes and times: stated {name}",
            said,
            baseline=found,
            at_least=1 / 1.5,
            at_most=3,
        )
        held = ((low <= true) & (true <= high))[scored].mean()
        report(
            f"{title}, unseen nodes and times: {name} within its interval", held, at_least=0.85, at_most=0.97
        )
    return predicted, truth


HALF = dict.fromkeys(PAPER, 0.5)


def rising(folder):
    coarsened(
        "Rising", shared("rising-bubble/rising_bubble.mat"), folder, limit=15, targets=HALF | {"phi": 1 / 8}
    )


def dam(folder):
    coarsened("Dam break", shared("cfd-exports/openfoam-dambreak"), folder, targets=HALF)


def tube(folder):
    coarsened("Tube", shared("inference/tube.nc"), folder, options=["--axisymmetric"])


def wake(folder):
    coarsened("Wake", shared("inference/wake.nc"), folder)


def swarm(folder):
    command("simulate", "bubble-swarm", "-o", folder / "swarm.nc")
    sample = {"time": slice(5, None, 13), "node": slice(None, None, 7)}
    coarsened("Swarm", folder / "swarm.nc", folder, ["--preset", "paper-swarm"], targets=HALF, sample=sample)


def obstacle(folder):
    if not shutil.which("interFoam"):
        print("Skipped: the obstacle needs OpenFOAM's interFoam.")
        return
    case = folder / "case"
    for part in ("0", "constant", "system"):
        shutil.copytree(
            shared("cfd-exports/openfoam-obstacle") / part, case / part, copy_function=shutil.copyfile
        )
    environment = {"WM_PROJECT_DIR": "/usr/share/openfoam", **os.environ}
    subprocess.run(["interFoam", "-case", case], env=environment, check=True, capture_output=True)

    predicted, truth = coarsened("Obstacle 1500", case, folder, ["--nodes", 1500, "--time-stride", 6])
    between = np.arange(truth.sizes["time"]) % 6 > 0
    for name, limit in {"u": 0.0129 / 2, "p": 25.5 / 2}.items():
        error = float(np.abs(predicted[name] - truth[name])[between].mean())
        report(f"Obstacle 1500, between times: {name}", error, at_most=limit)
    ours, theirs = (
        own["phi"].sel(time=slice(4.2)).values @ truth["area"].values for own in (predicted, truth)
    )
    report("Obstacle 1500: the bubble's area until it leaves", np.abs(ours / theirs - 1).max(), at_most=0.03)

    predicted, truth = coarsened("Obstacle 800", case, folder, ["--nodes", 800])
    x, y = positions(truth).T
    front, back = ((np.abs(y - 0.95) < 0.25) & (np.abs(x - face) < 0.05) for face in (2, 2.5))
    ours, theirs = (
        p[front].mean() - p[back].mean() for p in (own["p"].sel(time=4).values for own in (predicted, truth))
    )
    report("Obstacle 800: pressure drag at t = 4", ours / 2, baseline=theirs / 2, at_least=0.95, at_most=1.05)
    wall = bubbletool.predict(folder / "Obstacle 800", grid="121x41", time=[4])
    beyond = np.maximum(np.abs(wall["x"] - 2.25), np.abs(wall["y"] - 0.95)) - 0.25
    report(
        "Obstacle 800: points with a flow inside the block",
        int(wall["u"][0][beyond < -1e-3].count()),
        at_most=0,
    )
    side = np.linspace(0, 0.5, 20)
    x, y = np.hstack(
        [[2 + side, level + 0 * side] for level in (0.7, 1.2)]
        + [[face + 0 * side, 0.7 + side] for face in (2, 2.5)]
    )
    on = bubbletool.predict(folder / "Obstacle 800", like=make_fields(x, y, [4], {}))
    report(
        "Obstacle 800: mean speed on the block, over the inflow's", float(np.hypot(on["u"], on["v"]).mean())
    )
    report("Obstacle 800: greatest speed on the block", float(np.hypot(on["u"], on["v"]).max()))


def presets(folder):
    coarse = bubbletool.coarsen(shared("rising-bubble/rising_bubble.mat"), preset="paper")
    for preset in ("paper", "paper-no-poisson", "paper-dnn"):
        stages = bubbletool.train_pinn(coarse, preset=preset, adam_steps=500, lbfgs_steps=200).metrics[
            "stages"
        ]
        for stage in stages:
            name = f"Rising bubble, {preset}: loss after {stage['steps']} of {stage['stage']}"
            report(name, stage["loss_after"], baseline=stage["loss_before"], at_most=1)


def against_paper(title, scores, names):
    errors = next(row["mae"] for row in scores["per_time"] if row["time"] == 2000)
    for name in names:
        report(
            f"{title}: {name} against the paper",
            errors[name],
            baseline=PAPER[name],
            at_most=SHARE_OF_PAPER[name],
        )


def single(folder):
    source = shared("bubblenet/single_bubble.mat")
    run = trained("Single bubble", source, folder / "single", 120)
    against_paper("Single bubble, training nodes", bubbletool.score(bubbletool.predict(run), source), PAPER)

    fields = bubbletool.read_fields(source)
    kept = np.sort(
        np.random.default_rng(2027).permutation(fields.sizes["node"])[fields.sizes["node"] // 10 :]
    )
    training = bubbletool.write_fields(fields.isel(node=kept), folder / "nine-tenths.nc")
    run = trained("Single bubble, nine tenths", training, folder / "nine-tenths", 120)
    scores = bubbletool.score(bubbletool.predict(run, like=fields), fields, trained_on=training)
    against_paper("Single bubble, left-out nodes", scores, "uvp")
    error, baseline = scores["mae"]["phi"], scores["baseline"]["mae"]["phi"]
    report("Single bubble, left-out nodes, all times: phi against RBF", error, baseline=baseline, at_most=0.5)


CASES = {case.__name__: case for case in (rising, dam, tube, wake, obstacle, swarm, single, presets)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or CASES:
            CASES[name](Path(scratch))
