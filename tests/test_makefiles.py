"""The Makefiles' rules, with a stand-in for the command that only records its calls and writes its output."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STAND_IN = """
import os, pathlib, sys, time
command, output = sys.argv[1], pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
assert command != "extract" or os.path.isdir(sys.argv[2])
with open("calls", "a") as calls:
    print(command, file=calls)
if sys.argv[-1].startswith("gpu:"):
    os.mkdir(sys.argv[-1])  # fails if another job has this GPU
    time.sleep(0.1)
    os.rmdir(sys.argv[-1])
if command == "train-pinn":
    output.mkdir(exist_ok=True)
    output /= "metrics.json"
output.write_text("")
sys.exit(3 if "--fail" in sys.argv else 0)
"""

pytestmark = pytest.mark.skipif(
    not (shutil.which("make") and shutil.which("flock")), reason="needs make and flock"
)


@pytest.fixture
def make(tmp_path):
    (tmp_path / "tool.py").write_text(STAND_IN)
    for name in ("flow.nc", "b/flow.nc", "frames/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def run(makefile, *arguments, status=0):
        """The commands that make called."""
        (tmp_path / "calls").write_text("")
        given = [
            f"TOOL={sys.executable} -S tool.py",
            "needs=",
            "FLOW=flow.nc",
            "FRAMES=frames",
            "FILM=b",
            *arguments,
        ]
        alone = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        ended = subprocess.run(["make", "-f", ROOT / makefile, *given], cwd=tmp_path, env=alone)
        assert ended.returncode == status
        return (tmp_path / "calls").read_text().split()

    return run


def test_the_demo_redoes_only_what_changed(make, tmp_path):
    assert len(make("Makefile", "demo")) == 13
    assert make("Makefile", "demo") == []
    assert make("Makefile", "demo", "TRAIN=--seed 1") == ["train-pinn", "predict", "score", "plot"]
    (tmp_path / "frames/1.png").write_text("corrected")
    assert make("Makefile", "demo", "TRAIN=--seed 1") == [
        "extract",
        "learn-rules",
        "predict",
        "score",
        "plot",
    ]
    assert make("Makefile", "film", "INFER=--gravity 1") == ["infer", "plot"]
    assert make("Makefile", "flow", "TRAIN=--seed 1", "FLOW=b/flow.nc")[0] == "coarsen"


@pytest.mark.parametrize("name", ["run(1)", "Ann's run 2", "a&b,c"])
def test_an_input_may_have_any_name(make, tmp_path, name):
    (tmp_path / "frames").rename(tmp_path / name)
    assert make("Makefile", "foam", f"FRAMES={name}", "OUT=out(1)")[0] == "extract"
    assert make("Makefile", "foam", f"FRAMES={name}", "OUT=out(1)") == []
    (tmp_path / name / "1.png").unlink()
    assert make("Makefile", "foam", f"FRAMES={name}", "OUT=out(1)")[0] == "extract"


@pytest.mark.parametrize("option", ["--times 'my times.txt'", "--times='my times.txt'"])
def test_an_edited_times_file_redoes_the_extraction(make, tmp_path, option):
    (tmp_path / "my times.txt").write_text("0")
    assert make("Makefile", "foam", f"EXTRACT={option}")[0] == "extract"
    assert make("Makefile", "foam", f"EXTRACT={option}") == []
    (tmp_path / "my times.txt").write_text("30")
    assert make("Makefile", "foam", f"EXTRACT={option}")[0] == "extract"


def test_a_sweep_gives_each_job_a_gpu_of_its_own(make):
    arguments = ("docs/jobs/sweep.mk", "-j4", "CASES=flow.nc b/flow.nc", "SEEDS=0 1", "GPUS=0 1")
    assert make(*arguments) == ["train-pinn"] * 4 + ["score"]
    assert make(*arguments) == ["score"]


@pytest.mark.parametrize(
    ("target", "options", "command"),
    [("flow", "TRAIN", "train-pinn"), ("foam", "EXTRACT", "extract"), ("film", "INFER", "infer")],
)
def test_a_failed_verdict_stops_every_make(make, target, options, command):
    assert make("Makefile", target, f"{options}=--fail", status=2)[-1] == command
    assert make("Makefile", target, f"{options}=--fail", status=2) == [command]


def test_a_sweep_gathers_its_failed_runs(make):
    assert make("docs/jobs/sweep.mk", "CASES=flow.nc", "TRAIN=--fail") == ["train-pinn"] * 2 + ["score"]
