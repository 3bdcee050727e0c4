import subprocess
import sys
from pathlib import Path

import pytest

import bubbletool
from bubbletool.cli import app
from bubbletool.outputs import whole_file
from bubbletool.runtime import cpu_allowance

ROOT = Path(__file__).parents[1]
FLOW = ROOT / "data-samples/flow.nc"
COMMANDS = [info.name for info in (*app.registered_commands, *app.registered_groups)]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example_and_plain_defaults(cli, command):
    text = cli(command, "--help").out
    assert f"bubbletool {command} " in text.partition("Example")[2]
    assert "<bool>" not in text and "default: (" not in text


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_in_the_manual(command):
    assert f"| `{command}" in (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def test_version(cli):
    assert cli("--version").out == f"bubbletool {bubbletool.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["coarsen", FLOW, "-o", "c.nc"], "tensorflow"),
        (["score", FLOW, FLOW], "tensorflow"),
    ],
)
def test_light_commands_stay_light(tmp_path, arguments, unwanted):
    program = f"import sys, bubbletool.cli as c; sys.exit(c.run(sys.argv[1:]) or {unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path).returncode == 0


def test_a_missing_file_is_one_line(cli):
    assert (
        cli("score", "absent.nc", FLOW, status=2).err
        == "Error: absent.nc: No such file or directory. Check the path.\n"
    )


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("earlier")
    with pytest.raises(bubbletool.RunError, match="No space"), whole_file(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_slurm_allocation_limits_the_threads(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert cpu_allowance() == 1


@pytest.mark.parametrize("room", [1000, 300_000, 1_000_000])
def test_a_netcdf_file_that_does_not_fit_is_an_error_and_no_crash(tmp_path, room):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    program = f"import bubbletool.api.coarsen, bubbletool.cli as c; {limit}; c.main()"
    arguments = ["coarsen", FLOW, "--space-stride=1", "--time-stride=1", "-o", "all.nc"]
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1 and result.stderr.splitlines()[-1].startswith("Error: Could not write")
    assert not list(tmp_path.iterdir())
