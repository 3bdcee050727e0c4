import json

import numpy as np
import pytest
import xarray as xr

from bubbletool import InputError, read_fields, simulate_flow
from bubbletool.outputs import Outputs

SMALL = ("--resolution", 24, "--duration", "300us", "--times", 4, "--interface-width", 1)


def test_the_command_writes_what_the_function_returns(cli, tmp_path):
    out = cli("simulate", "single-bubble", "-o", tmp_path / "flow.nc", *SMALL).out
    assert "0.8324484" in out and out.endswith(f"Wrote {tmp_path / 'flow.nc'}\n")
    flow = xr.load_dataset(tmp_path / "flow.nc")
    returned = simulate_flow("single-bubble", resolution=24, duration=3e-4, times=4, interface_width=1)
    xr.testing.assert_equal(flow, returned)
    assert flow["time"].values.tolist() == [0, 100, 200, 300]
    assert [flow[name].units for name in ("x", "time", "u", "p")] == ["µm", "µs", "m/s", "Pa"]
    assert float(flow["area"].sum()) == pytest.approx(75)
    assert json.loads(flow.attrs["simulation"])["resolution"] == 24
    assert not flow["u"][0].any()


def test_another_format_and_other_units(cli, tmp_path):
    cli("simulate", "single-bubble", "-o", tmp_path / "flow.csv", "--units", "si", *SMALL)
    flow = read_fields(tmp_path / "flow.csv")
    assert float(flow["time"][-1]) == pytest.approx(3e-4)
    assert float(flow["x"].max()) == pytest.approx(15e-6, rel=0.01)


def test_the_rising_bubble_reports_its_rise(cli, tmp_path):
    out = cli("simulate", "rising-bubble", "-o", tmp_path / "flow.nc", "--resolution", 32).out
    assert "Centre of mass" in out and "Peak rise speed" in out


def test_a_flow_without_bubbles_is_summarised(cli, tmp_path):
    out = cli("simulate", "rising-bubble", "-o", tmp_path / "flow.nc", "--resolution", 16, "--bubbles", 0).out
    assert "1.0000000" in out and "Centre of mass" not in out


def test_the_seed_decides_the_swarm():
    options = {"resolution": 64, "interface_width": 0.6, "duration": "10us", "times": 2}
    first, again, other = (simulate_flow("bubble-swarm", seed=seed, **options) for seed in (1, 1, 2))
    xr.testing.assert_identical(first, again)
    assert np.abs(first["phi"] - other["phi"]).max() > 0.5
    assert float(first["x"].mean()) == pytest.approx(0, abs=1e-9)


def test_each_case_s_help_shows_its_own_defaults(cli):
    assert "24.5" in cli("simulate", "rising-bubble", "--help").out
    assert "24.5" not in cli("simulate", "single-bubble", "--help").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--length", 15), "in metres"),
        (("--height", 5), "in metres"),
        (("--radius", 2), "does not fit"),
        (("--radius", 1e-8), "Raise --resolution"),
        (("--length", 3e-6), "wider than"),
        (("--centre-x", 3e-6, "--centre-x", 9e-6), "both for each"),
        (("--centre-x", 1e-6, "--centre-x", 14e-6, *("--centre-y", 2.5e-6) * 2), "overlaps"),
        (("--bubbles", 1, "--centre-x", 3e-6, "--centre-x", 9e-6, *("--centre-y", 2.5e-6) * 2), "2 centres"),
        (("--bubbles", 9), "fit at random"),
        (("--ends", "slip"), "closed box"),
        (("--axisymmetric",), "closed box"),
        (("--boundary", "top=open"), "Joined ends"),
        (("--axisymmetric", "--centre-x", 1e-6), "Drop --left and --centre-x"),
        (("--duration", 2000), "its speed"),
        (("--surface-tension", 0.072), "surface tension"),
        (("--times", 100_000), "Lower --times"),
        (("--gas-viscosity", 0), "above 0"),
        (("--gravity", "nan"), "--gravity is nan"),
    ],
)
def test_an_impossible_flow_is_refused_with_its_cause(cli, tmp_path, arguments, cause):
    assert cause in cli("simulate", "single-bubble", "-o", tmp_path / "flow.nc", *arguments, status=2).err
    assert not (tmp_path / "flow.nc").exists()


def test_a_run_that_fails_leaves_the_earlier_result(cli, tmp_path):
    cli("simulate", "single-bubble", "-o", output := tmp_path / "flow.nc", *SMALL)
    earlier = output.read_bytes()
    assert (
        "--max-steps"
        in cli("simulate", "single-bubble", "-o", output, *SMALL, "--max-steps", 21, status=1).err
    )
    assert output.read_bytes() == earlier


def test_a_bad_case_or_output_is_refused(tmp_path):
    with pytest.raises(InputError, match="single-bubble, bubble-swarm"):
        simulate_flow("swarm")
    with pytest.raises(InputError, match=r"\.nc"):
        simulate_flow("bubble-swarm", tmp_path / "flow.png")
    with Outputs([]) as other:
        other.file(tmp_path / "flow.nc", "fields")
        with pytest.raises(InputError, match="Another job"):
            simulate_flow("bubble-swarm", tmp_path / "flow.nc")


def test_bubbles_too_small_for_their_interface_bring_a_warning(cli, tmp_path):
    small = ("--resolution", 48, "--duration", "10us", "--times", 2)
    assert "hardly wider" in cli("simulate", "bubble-swarm", "-o", tmp_path / "flow.nc", *small).err
