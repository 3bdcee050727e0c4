import json

import numpy as np
import pandas as pd
import pytest

import bubbletool
from bubbletool.flow.dataset import make_fields, with_verdict
from bubbletool.verdict import Doubt, Verdict


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A solver's table whose phi is the liquid, a copy of it, and the same flow as we write it."""
    monkeypatch.chdir(tmp_path)
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 21), np.linspace(0, 1, 9)))
    table = pd.DataFrame({"x": x, "y": y, "t": 0.0, "phi": 1.0 * (x > 0.2)})
    table.to_csv("a.csv", index=False)
    table.to_csv("b.csv", index=False)
    table.rename(columns={"phi": "stuff"}).to_csv("named.csv", index=False)
    bubbletool.write_fields(make_fields(x, y, [0], {"phi": [1 - table["phi"]]}), "ours.nc")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("a.csv a.csv --field phi=1-phi", 0),
        ("ours.nc a.csv --field phi=1-phi", 0),
        ("a.csv named.csv --field phi=stuff", 0),
        ("named.csv named.csv --field phi=stuff", 0),
        ("a.csv b.csv --unit length=mm", 0),
        ("a.csv b.csv --field phi=1-phi --options-for both", 0),
        ("a.csv b.csv --field phi=1-phi --options-for reference", 1),
        ("a.csv ours.nc --field phi=1-phi --options-for prediction", 0),
    ],
)
def test_an_option_reaches_the_files_that_it_describes(cli, arguments, error):
    assert json.loads(cli("score", *arguments.split(), "--json").out)["mae"]["phi"] == error


@pytest.mark.parametrize(
    "arguments",
    [
        "score a.csv b.csv --field phi=1-phi",
        "score a.csv ours.nc --field phi=1-phi",
        "score named.csv a.csv --field phi=stuff",
        "plot a.csv --reference b.csv --field phi=1-phi -o a.png",
    ],
)
def test_the_command_asks_which_file_an_option_is_for(cli, arguments):
    assert "--options-for" in cli(*arguments.split(), status=2).err


def test_the_overlap_about_an_axis_is_by_volume():
    narrow = bubbletool.read_fields("ours.nc")
    wide = narrow.assign(phi=narrow["phi"].copy(data=[1.0 * (narrow["x"].values < 0.44)]))
    assert bubbletool.score(narrow, wide)["iou"]["phi"] == pytest.approx(0.225 / 0.425)
    about_axis = bubbletool.score(narrow.assign_attrs(axisymmetric=1), wide)["iou"]["phi"]
    assert about_axis == pytest.approx((0.225 / 0.425) ** 2, abs=0.005)


def test_the_api_saves_and_gathers_as_the_command_does(cli):
    scores = bubbletool.score("a.csv", "ours.nc", "one.json")
    assert bubbletool.gather_scores(["one.json"])["mae_phi"].item() == scores["mae"]["phi"] == 1
    table = bubbletool.gather_scores(["a.csv", "ours.nc"], "api.csv", reference="b.csv")
    cli("score", "a.csv", "ours.nc", "b.csv", "-o", "command.csv")
    assert list(table["mae_phi"]) == [0, 1]
    pd.testing.assert_frame_equal(pd.read_csv("api.csv"), pd.read_csv("command.csv"))


def test_the_table_has_each_verdict_and_no_error_of_what_is_doubted(cli):
    ours = bubbletool.read_fields("ours.nc")
    ours["p"] = ours["phi"]
    for name, doubts in {
        "good": (),
        "no_p": (Doubt("Why.", fields=("p",)),),
        "bad": (Doubt("Why."),),
    }.items():
        bubbletool.write_fields(with_verdict(ours, Verdict(doubts)), f"{name}.nc")
    assert "--despite-verdict" in cli("score", "bad.nc", "good.nc", status=2).err
    cli("score", "bad.nc", "good.nc", "--despite-verdict", "-o", "bad.json")
    assert bubbletool.gather_scores(["bad.json"])["mae_phi"].isna().all()
    table = bubbletool.gather_scores(["good.nc", "no_p.nc", "bad.nc"], reference="good.nc")
    assert table["verdict"].tolist() == ["ok", "failed for p", "failed"]
    assert table[["mae_phi", "mae_p"]].notna().to_numpy().tolist() == [[1, 1], [1, 0], [0, 0]]


def test_a_unit_given_for_the_reference_does_not_relabel_a_prediction_that_states_its_own():
    reference = pd.read_csv("a.csv")
    reference.assign(x=reference["x"] * 1000, y=reference["y"] * 1000).rename(
        columns={"x": "x (mm)", "y": "y (mm)"}
    ).to_csv("in_mm.csv", index=False)
    assert bubbletool.score("in_mm.csv", "a.csv", unit="length=m")["mae"]["phi"] == 0
