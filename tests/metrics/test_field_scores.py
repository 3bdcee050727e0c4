import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import structural_similarity

import bubbletool
from bubbletool.flow import interpolation
from bubbletool.flow.dataset import make_fields
from bubbletool.geometry.lattice import grid_points
from bubbletool.metrics.ssim import ssim_map


def grid_fields(columns=12, rows=8):
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 3, columns), np.linspace(0, 2, rows)))
    t = np.array([1.0, 2.0])
    values = {"p": t[:, None] * x + y, "phi": np.tile(x < 1.5, (2, 1)) * 1.0}
    return make_fields(x, y, t, values, units={"x": "m", "y": "m", "p": "Pa"}, area=np.ones(len(x)))


def test_each_measure_on_a_known_error():
    reference = grid_fields()
    prediction = reference.copy(deep=True)
    prediction["p"][1] += 2
    prediction["phi"].values[:] = reference["x"].values < 0.7
    scores = bubbletool.score(prediction, reference)
    assert (scores["mae"]["p"], scores["rmse"]["p"], scores["max_error"]["p"]) == pytest.approx(
        (1, 2**0.5, 2)
    )
    assert scores["relative_l2"]["p"] == pytest.approx(2 * 96**0.5 / np.linalg.norm(reference["p"]))
    assert scores["iou"]["phi"] == pytest.approx(0.5)
    assert [row["mae"]["p"] for row in scores["per_time"]] == pytest.approx([0, 2])
    assert (
        scores["per_time"][0]["ssim"]["p"] == pytest.approx(1) and scores["per_time"][1]["ssim"]["p"] < 0.95
    )


@given(order=st.permutations(range(96)), digits=st.integers(4, 8))
def test_points_are_matched_by_place_whatever_their_order_and_rounding(order, digits):
    reference = grid_fields()
    shuffled = reference.isel(node=order, time=[1, 0])
    scores = bubbletool.score(shuffled.assign_coords(x=shuffled["x"].round(digits)), reference)
    assert scores["max_error"]["p"] == 0 and scores["points"]["p"] == 192


def test_units_are_converted():
    reference = grid_fields()
    other = reference.assign(p=(reference["p"] / 1000).assign_attrs(units="kPa"))
    assert bubbletool.score(other, reference)["max_error"]["p"] < 1e-12
    other["p"].attrs["units"] = "m2 s-2"
    with pytest.raises(bubbletool.InputError, match="does not convert"):
        bubbletool.score(other, reference)


def test_files_that_do_not_overlap_are_refused():
    reference = grid_fields()
    for other, message in [
        (reference.assign_coords(time=[5.0, 6.0]), "share no time"),
        (reference.assign_coords(x=reference["x"] + 10), "nodes coincide"),
        (grid_fields(31, 17), "--interpolate"),
        (reference.rename(p="u").drop_vars("phi"), "share no field"),
    ]:
        with pytest.raises(bubbletool.InputError, match=message):
            bubbletool.score(other, reference)


def test_another_mesh_is_interpolated_on_request():
    scores = bubbletool.score(grid_fields(31, 17), grid_fields(), interpolate=True)
    assert scores["max_error"]["p"] < 1e-12 and scores["points"]["p"] == 192


def test_training_nodes_are_left_out_and_interpolated_as_the_baseline():
    reference = grid_fields()
    scores = bubbletool.score(reference + 1, reference, trained_on=reference.isel(node=slice(0, None, 5)))
    assert scores["points"]["p"] == 2 * (96 - 20) and scores["baseline"]["mae"]["p"] < 1e-9


def test_ssim_is_matlabs():
    a, noise = np.random.default_rng(0).random((2, 30, 40))
    b = 0.7 * a + 0.3 * noise
    padded = [np.pad(image, 5, "edge") for image in (a, b)]
    expected = structural_similarity(
        *padded, gaussian_weights=True, use_sample_covariance=False, data_range=1
    )
    assert ssim_map(a, b).mean() == pytest.approx(expected)


def test_two_pictures(tmp_path, cli):
    picture = np.random.default_rng(0).integers(0, 200, (40, 50), np.uint8)
    Image.fromarray(picture).save(tmp_path / "a.png")
    Image.fromarray((picture + 51).astype(np.uint16) * 257).save(tmp_path / "b.png")
    scores = json.loads(cli("score", tmp_path / "a.png", tmp_path / "b.png", "--json").out)
    assert scores["mae"]["image"] == pytest.approx(0.2) and 0.8 < scores["ssim"]["image"] < 1


def test_many_results_make_one_table_whose_names_stay_text(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shift in (("=a.nc", 1), ("b.nc", 2), ("truth.nc", 0)):
        bubbletool.write_fields(grid_fields()[["p"]] + shift, name)
    cli("score", "=a.nc", "b.nc", "truth.nc", "-o", "table.csv")
    rows = [line.split(",") for line in (tmp_path / "table.csv").read_text().splitlines()[1:]]
    assert [(row[0], float(row[-2]), row[-1]) for row in rows] == [("'=a.nc", 1, "ok"), ("b.nc", 2, "ok")]
    cli("score", "b.nc", "truth.nc", "-o", "b.json")
    assert bubbletool.gather_scores(["b.json"])["mae_p"].tolist() == [2]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("dnn", [9.8832e-4, 5.1092e-4, 0.58173, 1.1328e-2]),
        ("bubblenet", [1.2869e-4, 3.9572e-5, 0.21051, 1.8879e-3]),
        ("bubblenet_poisson", [8.4879e-5, 3.0900e-5, 0.21668, 1.7671e-3]),
    ],
)
def test_the_papers_table_2(shared, model, expected):
    for reference in ("reference_t2000.csv", "single_bubble.mat"):
        scores = bubbletool.score(
            shared / f"bubblenet/published_{model}_t2000.csv", shared / "bubblenet" / reference
        )
        assert list(scores["mae"].values()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("stripes", [False, True])
def test_the_baseline_in_tiles_is_as_good_as_in_one_system(monkeypatch, stripes):
    random = np.random.default_rng(0)
    nodes = grid_points([0, 0], [1, 1], 6, 250) if stripes else random.random((1500, 2))
    source, truth = (
        make_fields(x, y, [0], {"p": np.sin(4 * x + 3 * y)[None]})
        for x, y in (nodes.T, random.random((2, 900)))
    )

    def error():
        return np.abs(interpolation.best_radial_basis(source, truth)["p"][1] - truth["p"].values).mean()

    in_tiles = error()
    monkeypatch.setattr(interpolation, "MOST_IN_ONE", 2000)
    assert in_tiles < 1.3 * error()
