"""Every command, through the command line and the API, at the usual size and at ten times that.

    python -m benchmarks.commands [--usual] [COMMAND...]

A COMMAND is a name or the start of one, such as `plot`. The usual flow is the rising bubble on 4,608 nodes at
41 times, and the usual foam has 120 bubbles in 50 frames. The large ones have ten times the nodes or bubbles.
A command's inputs are the outputs of other commands here, which are made as they are needed.
"""

import dataclasses
import math
import sys
import tempfile
import time
from pathlib import Path

import bubbletool
from benchmarks.harness import command, report
from bubbletool.settings import flag

SCALES = (1, 10)
FLUIDS = {
    "liquid_density": 1000,
    "liquid_viscosity": 10,
    "gas_density": 100,
    "gas_viscosity": 1,
    "gravity": 0.98,
}


@dataclasses.dataclass(frozen=True)
class From:
    """The output of another case, or a part of it."""

    case: str
    part: str = ""


@dataclasses.dataclass(frozen=True)
class Case:
    function: str
    inputs: list
    ending: str
    options: dict = dataclasses.field(default_factory=dict)


def cases(scale: int) -> dict[str, Case]:
    flow, coarse, run = From("simulate-flow"), From("coarsen"), From("train-pinn")
    frames, truth, bubbles = (
        From("simulate-raft", "frames"),
        From("simulate-raft", "truth.csv"),
        From("extract"),
    )
    camera = {"pixel_size": 0.025, "interval": "30s"}
    rising = {"resolution": round(96 * math.sqrt(scale)), "times": 41}
    raft = {"bubbles": 120 * scale, "frames": 50, "labels": True, **camera}
    return {
        "simulate-flow": Case("simulate_flow", ["rising-bubble"], ".nc", rising),
        "convert": Case("convert", [flow], ".csv"),
        "coarsen": Case("coarsen", [flow], ".nc"),
        "train-pinn": Case("train_pinn", [coarse], ""),
        "predict-fields": Case("predict", [run], ".nc", {"like": flow}),
        "score-fields": Case("score", [From("predict-fields"), flow], ".json", {"trained_on": coarse}),
        "plot-fields": Case("plot", [flow], ".png"),
        "plot-movie": Case("plot", [flow], ".mp4", {"show": "phi"}),
        "infer": Case("infer", [flow], ".nc", FLUIDS),
        "measure-flow": Case("measure", [flow], ".csv", {"probe": "0.5,1", "line": "0,1,1,1"}),
        "extract-fields": Case("extract", [flow], ".csv"),
        "simulate-raft": Case("simulate_raft", [], "", raft),
        "extract": Case("extract", [frames], ".csv", camera),
        "train-segmenter": Case(
            "train_segmenter", [frames], ".npz", {"labels": From("simulate-raft", "labels")}
        ),
        "learn-rules": Case("learn_rules", [bubbles], ".json", {"horizon": "10min"}),
        "predict-bubbles": Case(
            "predict", [From("learn-rules")], ".csv", {"bubbles": bubbles, "seen_until": "6min"}
        ),
        "score-bubbles": Case("score", [From("predict-bubbles"), bubbles], ".json"),
        "plot-bubbles": Case("plot", [truth], ".png"),
        "measure-bubbles": Case("measure", [truth], ".json"),
    }


def filled(name: str, scale: int, home: Path) -> tuple[Case, list, dict]:
    """A case's inputs and options, once the outputs that they name have been made."""

    def value(item):
        if not isinstance(item, From):
            return item
        path = home / f"{item.case}{cases(scale)[item.case].ending}"
        if not path.exists():
            api_seconds(item.case, scale, home, path)
        return path / item.part

    case = cases(scale)[name]
    return case, list(map(value, case.inputs)), {key: value(item) for key, item in case.options.items()}


def api_seconds(name: str, scale: int, home: Path, output: Path) -> float:
    """The call alone. Libraries that it loads on first use count, unless an earlier case has loaded them."""
    case, inputs, options = filled(name, scale, home)
    function, start = getattr(bubbletool, case.function), time.perf_counter()
    function(*inputs, output=output, **options)
    return time.perf_counter() - start


def command_line(name: str, scale: int, home: Path) -> list:
    case, inputs, options = filled(name, scale, home)
    words = {"simulate_flow": ["simulate"], "simulate_raft": ["simulate", "raft"]}
    line = [*words.get(case.function, [case.function.replace("_", "-")]), *inputs]
    for key, value in options.items():
        line += ["--from" if key == "bubbles" and case.function == "predict" else flag(key)]
        line += [value] * (value is not True)
    return [*line, "-o", home / f"{name}{case.ending}"]


def main(wanted: list[str], scales: tuple[int, ...]) -> None:
    names = [name for name in cases(1) if not wanted or name.startswith(tuple(wanted))]
    if not wanted or "doctor" in wanted:
        report("doctor: command, s", command("doctor").seconds)
    elif not names:
        sys.exit(f"Choose from doctor, {', '.join(cases(1))}.")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            usual: dict[str, float] = {}
            for scale in scales:
                home = Path(folder, str(scale))
                cost = command(*command_line(name, scale, home))
                in_api = api_seconds(name, scale, home, home / f"api-{name}{cases(scale)[name].ending}")
                figures = {
                    "command, s": cost.seconds,
                    "command, CPU s": cost.cpu_seconds,
                    "command, peak MB": cost.peak_mb,
                    "API, s": in_api,
                }
                for label, figure in figures.items():
                    report(f"{name} at {scale}x: {label}", figure, baseline=usual.get(label))
                usual = figures


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != "--usual"], SCALES[: 1 if "--usual" in sys.argv else None])
