"""`simulate raft`: time and memory, and the growth laws that come out of it."""

import tempfile

import numpy as np
import pandas as pd

import bubbletool
from benchmarks import harness
from bubbletool.simulate.raft.coarsening import film_height
from bubbletool.simulate.raft.settings import RaftSettings

API = "import bubbletool, sys; bubbletool.simulate_raft(sys.argv[1], bubbles=int(sys.argv[2]), frames=30)"


def growth_law(table: pd.DataFrame, settings: RaftSettings, wet: bool) -> tuple[float, float]:
    """Fitted over true K0, and the variance explained, for von Neumann's law or for GPRL's Eq. 6."""
    ahead = table.groupby("track")[["area_mm2", "sides"]].shift(-1)
    rows = table.assign(rate=(ahead["area_mm2"] - table["area_mm2"]) / settings.interval)
    rows = rows[ahead["sides"] == table["sides"]]
    law, rate, radius = rows["sides"] - 6.0, rows["rate"], rows["border_radius_mm"]
    if wet:
        law += 6 * rows["sides"] * rows["circularity"] * radius / np.sqrt(3 * np.pi * rows["area_mm2"])
        law *= film_height(radius, settings)
    constant = law @ rate / (law @ law)
    return constant / settings.rate, 1 - np.sum((rate - constant * law) ** 2) / (rate @ rate)


def accuracy(default: pd.DataFrame) -> None:
    for name, wet in (("von Neumann's law", False), ("Eq. 6", True)):
        constant, explained = growth_law(default, RaftSettings(), wet)
        harness.report(f"default raft, {name}: fitted / true K0", constant)
        harness.report(f"default raft, {name}: variance explained", explained)
    constants = []
    for radius in (0.02, 0.01):
        table = bubbletool.simulate_raft(bubbles=50, frames=11, wet_radius=radius, dry_radius=radius)
        constant, explained = growth_law(table, RaftSettings(), wet=False)
        harness.report(
            f"borders of {radius} mm, von Neumann's law: variance explained", explained, at_least=0.99
        )
        constants.append(constant)
    harness.report(
        "dry limit (extrapolated): error of K0", abs(2 * constants[1] - constants[0] - 1), at_most=0.03
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        harness.command(
            "simulate", "raft", "-o", folder, "--bubbles", 7, "--frames", 2
        )  # fills Numba's cache
        usual = harness.command("simulate", "raft", "-o", folder)
        harness.report("100 frames of 300 bubbles, command: s", usual.seconds, at_most=30)
        harness.report("100 frames of 300 bubbles, command: peak MB", usual.peak_mb)
        accuracy(pd.read_csv(f"{folder}/truth.csv"))
        for name, call in (
            ("command", ("-m", "bubbletool", "simulate", "raft", "-o", folder, "--frames", 30, "--bubbles")),
            ("API", ("-c", API, folder)),
        ):
            small, large = harness.python(*call, 300), harness.python(*call, 3000)
            label = f"30 frames, 3000 bubbles against 300, {name}"
            harness.report(f"{label}: s", large.seconds, baseline=small.seconds, at_most=10)
            harness.report(f"{label}: peak MB", large.peak_mb, baseline=small.peak_mb, at_most=10)


if __name__ == "__main__":
    main()
