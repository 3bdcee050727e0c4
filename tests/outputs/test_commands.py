"""The rule for outputs, through the commands."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scipy.io import savemat

import bubbletool
from bubbletool.outputs import Outputs, sole_writer

ROOT = Path(__file__).parents[2]
FIXTURES, TRUTH = ROOT / "tests/fixtures", ROOT / "data-samples/raft/truth.csv"
FIELDS, RULE = FIXTURES / "fields-v1.nc", FIXTURES / "rule-v1-lagrangian.json"
EXTRACT = ["extract", "frames", "-o", "exp.csv", "--no-figure"]
RAFT = ["simulate", "raft", "--bubbles=8", "--pixel-size=0.1", "--relaxation=0.5"]
TRAIN = ["train-pinn", FIELDS, "--width=4", "--depth=1", "--adam-steps=5", "--lbfgs-steps=0", "--no-refit"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """With three label images of nine square bubbles, which need no segmenter."""
    monkeypatch.chdir(tmp_path)
    Path("frames").mkdir()
    squares = np.kron(np.arange(1, 10).reshape(3, 3), np.pad(np.ones((14, 14), int), 2))
    for number in range(3):
        Image.fromarray(np.pad(squares, 4).astype(np.uint16)).save(f"frames/f{number}.png")
    return tmp_path


def contents():
    """Every file, but for the frames that an unfinished extraction keeps."""
    files = [path for path in Path().rglob("*") if path.is_file() and path.suffix != ".kept"]
    return {path: path.read_bytes() for path in files}


def refused(cli, *arguments, naming):
    before = contents()
    error = cli(*arguments, status=2).err
    assert all(text in error for text in naming) and contents() == before


def test_corrected_labels_are_kept(cli):
    cli(*EXTRACT, "--labels", "labels")
    cli(*EXTRACT, "--labels", "labels")
    shutil.copy("frames/f0.png", "labels/f2.png")
    refused(cli, *EXTRACT, "--labels", "labels", naming=["f2.png", "--overwrite"])
    cli(*EXTRACT, "--labels", "labels", "--frames", "0:1")
    assert (
        Path("labels/f1.png").exists()
        and contents()[Path("labels/f2.png")] == contents()[Path("frames/f0.png")]
    )
    refused(cli, *EXTRACT, "--labels", "labels", naming=["f2.png", "--overwrite"])
    cli(*EXTRACT, "--labels", "labels", "--overwrite")


def test_a_folder_of_another_kind_is_left_alone(cli):
    shutil.copytree(FIXTURES / "run-v1", "run")
    cli(*EXTRACT, "--labels", "labels")
    refused(cli, *EXTRACT, "--overlay", "run", naming=["run holds", "--overwrite"])
    refused(cli, *EXTRACT, "--overlay", "labels", naming=["labels holds", "--overwrite"])
    refused(cli, *RAFT, "-o", "run", naming=["run holds", "--overwrite"])
    refused(cli, *TRAIN, "-o", "labels", naming=["labels holds", "--overwrite"])
    refused(cli, *EXTRACT, "--overlay", "frames", "--overwrite", naming=["is an input"])


def edit(path):
    with Path(path).open("ab") as stream:
        stream.write(b"\n")


def test_a_raft_replaces_only_its_own_frames(cli):
    cli(*RAFT, "-o", "raft", "--frames=3")
    Path("raft/frames/frame_0001_marked.png").write_text("own")
    cli(*RAFT, "-o", "raft", "--frames=2")
    assert sorted(path.name for path in Path("raft/frames").iterdir()) == [
        "frame_0000.png",
        "frame_0001.png",
        "frame_0001_marked.png",
    ]
    edit("raft/frames/frame_0001.png")
    refused(cli, *RAFT, "-o", "raft", "--frames=1", naming=["frame_0001.png", "--overwrite"])


def test_a_forgotten_name_for_the_output_destroys_no_table(cli):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("diameter_mm\n1\n2\n3\n")
    refused(cli, "measure", "-o", "a.csv", "b.csv", naming=["a.csv", "--overwrite"])


def test_an_edited_table_is_kept(cli):
    cli(*EXTRACT)
    edit("exp.csv")
    refused(cli, *EXTRACT, naming=["exp.csv has changed", "--overwrite"])


@pytest.mark.parametrize("name", ["a.nc", "a.mat"])
def test_fields_are_known_by_the_provenance_inside_them(cli, name):
    cli("convert", FIELDS, "-o", name)
    Path(f".{name}.bubbletool").unlink()
    cli("convert", FIELDS, "-o", name)
    Path(f".{name}.bubbletool").unlink()
    if name == "a.nc":
        xr.Dataset(attrs={"provenance": "A solver"}).to_netcdf(name, engine="h5netcdf")
    else:
        savemat(name, {"u": np.ones(3)})
    refused(cli, "convert", FIELDS, "-o", name, naming=[name, "--overwrite"])


def test_a_rule_is_known_by_the_provenance_inside_it():
    shutil.copyfile(RULE, "old.json")
    with Outputs() as outputs:
        outputs.file("old.json", "rule").write_text("new")
    assert Path("old.json").read_text() == "new"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_line():
    command = [sys.executable, "-m", "bubbletool", "--version"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr == "Error: cannot write the report: No space left on device.\n"


def test_a_run_is_written_in_place_among_the_users_files(cli, home, monkeypatch):
    shutil.copytree(FIXTURES / "run-v2", "run")
    Path("run/dangling").symlink_to("absent")
    monkeypatch.chdir("run")
    with Path("log.txt").open("w") as log:
        cli(*TRAIN, "-o", ".")
        log.write("report")
    assert Path("log.txt").read_text() == "report" and Path("dangling").is_symlink()
    assert Path.cwd() == home / "run" and bubbletool.load_run(".").description["settings"]["width"] == 4
    assert "already holds" in cli(*TRAIN, "-o", ".").err


def test_side_files_are_not_taken_from_the_user_or_another_command(cli):
    Path("exp_frames.csv").write_text("own")
    refused(cli, *EXTRACT, naming=["exp_frames.csv", "--overwrite"])
    cli(*EXTRACT[:-1], "--overwrite")
    refused(cli, "learn-rules", TRUTH, "-o", "exp.json", naming=["exp_summary.png", "--overwrite"])
    cli(*EXTRACT)
    assert not Path("exp_summary.png").exists()


def test_a_second_extraction_stops_at_once(cli):
    with sole_writer("exp.csv"):
        refused(cli, *EXTRACT, naming=["Another job"])


def test_a_full_disk_leaves_the_earlier_extraction_whole(cli):
    cli(*EXTRACT, "--labels", "labels")
    before = contents()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    program = f"import bubbletool.plots.bubbles, bubbletool.cli as c; {limit}; c.main()"
    arguments = [*EXTRACT[:-1], "--labels", "labels", "--pixel-size=2"]
    result = subprocess.run([sys.executable, "-B", "-c", program, *arguments], capture_output=True, text=True)
    assert result.returncode == 1 and "Earlier results are unchanged" in result.stderr
    assert contents() == before


def test_a_result_does_not_replace_another_kind(cli):
    shutil.copy(RULE, "rule.json")
    shutil.copytree(FIXTURES / "run-v2", "run")
    cli(*EXTRACT)
    forecast = ["predict", RULE, "--from", TRUTH, "--seen-until=6min", "-o"]
    for name in ("f.xlsx", "rule.json"):
        refused(cli, *forecast, name, naming=[".csv"])
    for name in ("exp.csv", "exp_frames.csv", "exp_events.csv", "run/history.csv"):
        refused(cli, *forecast, name, naming=["another kind", "--overwrite"])
    for name in ("rule.json", "exp_settings.json", "run/metrics.json", "exp.csv"):
        refused(cli, "score", FIELDS, FIELDS, "-o", name, naming=["another kind", "--overwrite"])
    refused(cli, "score", "run", "-o", "run/metrics.json", "--overwrite", naming=["part of the input"])
    cli("measure", TRUTH, "-o", "sizes.csv", "--figures=none")
    for name in ("sizes.csv", "sizes_times.csv"):
        refused(cli, *forecast, name, naming=["another kind", "--overwrite"])
    Path("own.csv").write_text("a,b\n1,2\n")
    refused(cli, *forecast, "own.csv", naming=["own.csv exists", "--overwrite"])
    cli(*forecast, "own.csv", "--overwrite")
    cli(*forecast, "own.csv")
    cli("coarsen", FIELDS, "-o", "own.csv", "--overwrite")
    refused(cli, *EXTRACT[:3], "own.csv", naming=["another kind"])


def test_a_table_of_fields_keeps_its_units_in_it_and_beside_it(cli):
    for _ in range(2):
        cli("coarsen", FIELDS, "-o", "a.csv")
    assert set(pd.read_csv("a.csv")["p_unit"]) == {"Pa"}
    assert list(pd.read_csv("a.csv"))[:7] == ["x", "y", "t", "u", "v", "p", "phi"]
    assert json.loads(Path("a_units.json").read_text())["units"]["p"] == "Pa"
    assert bubbletool.read_fields("a.csv")["p"].attrs["units"] == "Pa"


def test_a_looping_link_is_one_line(cli):
    Path("loop.nc").symlink_to("loop.nc")
    for arguments in (
        ["coarsen", FIELDS, "-o", "loop.nc"],
        [*TRAIN, "-o", "loop.nc"],
        ["score", "loop.nc", FIELDS],
    ):
        assert "loop.nc" in cli(*arguments, status=2).err


@pytest.mark.parametrize(
    "arguments",
    [
        [*EXTRACT, "--pixel-size=1e200"],
        ["score", TRUTH, TRUTH, "--pixel-size=1e200"],
    ],
)
def test_an_absurd_number_is_refused(cli, arguments):
    refused(cli, *arguments, naming=[arguments[-1].partition("=")[0], "at most"])


LATIN = """
import shlex, sys, bubbletool.cli as c
sys.stdout.reconfigure(errors="strict")
run = c.run
c.run = lambda lines: max(run(shlex.split(line)) for line in lines)
c.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_need_not_be_utf8():
    name = os.fsdecode(b"caf\xe9")
    for number in range(3):
        Path(f"frames/f{number}.png").rename(f"frames/{name}{number}.png")
    Path("frames").rename(name)
    shutil.copy(FIELDS, f"{name}.nc")
    lines = [
        f"extract {name} -o {name}/{name}.csv --labels {name}_labels --interval 1s",
        f"score {name}_labels {name} -o {name}.json",
        f"score {name}.json -o {name}.csv",
        *(f"coarsen {name}.nc -o {name}_2.{ending}" for ending in ("nc", "mat", "csv")),
        *(f"score {name}_2.{ending} {name}.nc" for ending in ("nc", "mat", "csv")),
        f"plot {name}.nc --show p --dpi 30 --no-streamlines --max-frames 2 -o {name}.mp4",
    ]
    result = subprocess.run([sys.executable, "-c", LATIN, *lines], capture_output=True, errors="replace")
    assert result.returncode == 0, result.stderr[-2000:]
