import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial import KDTree

import bubbletool
from bubbletool.api.extract import extract_all
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.metrics.labels import score_labels
from tests.foam import drawn_foams as drawn

DISCS = drawn.scattered_discs()


@pytest.fixture
def frames(tmp_path):
    for number in range(4):
        drawn.save(drawn.in_dark_liquid(DISCS + (number / 2, 0, 0)), tmp_path / f"mousse é/f{number}.png")
    return tmp_path / "mousse é"


def test_the_command_writes_everything_and_its_labels_measure_alike(cli, frames, tmp_path):
    timing = ("--pixel-size", 0.5, "--interval", "1min")
    run = cli(
        "extract",
        frames,
        "-o",
        tmp_path / "b.csv",
        *timing,
        "--labels",
        tmp_path / "l",
        "--overlay",
        tmp_path / "o",
    )
    assert "--method cells --polarity bright" in run.err and run.out.splitlines()[-1].startswith("Wrote")
    table = pd.read_csv(tmp_path / "b.csv")
    assert ",".join(table.columns[:9]) == "frame,time_s,track,x_mm,y_mm,area_mm2,perimeter_mm,sides,rim"
    assert table["track"].nunique() == len(DISCS) and table["time_s"].max() == 180
    assert table.groupby("track")["x_mm"].diff().mean() == pytest.approx(0.25, abs=0.01)
    assert pd.read_csv(tmp_path / "b_frames.csv")["count"].tolist() == [len(DISCS)] * 4
    assert (
        json.loads((tmp_path / "b_settings.json").read_text())["settings"]["chosen"][0]["method"] == "cells"
    )
    assert (tmp_path / "b_summary.png").exists() and (tmp_path / "o/f3.png").exists()
    with Image.open(tmp_path / "l/f3.png") as image:
        assert image.mode == "I;16"
        last = table[table["frame"] == 3]
        assert np.array_equal(
            np.array(image)[(2 * last["y_mm"]).astype(int), (2 * last["x_mm"]).astype(int)], last["label"]
        )

    run = cli("extract", tmp_path / "l", "-o", tmp_path / "again.csv", *timing, "--no-figure")
    assert "--method labels" in run.err
    scores = score_bubbles(*(bubbletool.read_bubbles(tmp_path / name) for name in ("again.csv", "b.csv")))
    assert scores["detection"]["f1"] == 1 and max(scores["median_relative_error"].values()) < 0.015


def test_crop_and_range_keep_the_whole_series_coordinates_and_times(frames):
    whole = bubbletool.extract(frames, interval=10, threads=1)
    pd.testing.assert_frame_equal(whole, bubbletool.extract(frames, interval=10, threads=3))
    part = bubbletool.extract(frames, interval=10, crop=(50, 40, 140, 150), frames="1::2")
    assert set(part["time_s"]) == {10, 30} and part["border"].any()
    place = ["time_s", "x_px", "y_px"]
    assert KDTree(whole[place]).query(part[~part["border"]][place])[0].max() < 0.2


def test_a_blank_frame_breaks_no_track(frames):
    drawn.save(np.zeros((200, 200), np.uint8), frames / "f2.png")
    result = extract_all(frames, interval=10)
    assert result.frames["count"].tolist() == [len(DISCS), len(DISCS), 0, len(DISCS)]
    assert result.bubbles["track"].nunique() == len(DISCS) and result.events.empty


@pytest.mark.parametrize("kept", [0, 3000])
def test_an_unreadable_frame_is_named_and_nothing_is_written(cli, frames, tmp_path, kept):
    (frames / "f1.png").write_bytes((frames / "f1.png").read_bytes()[:kept])
    assert (
        "f1.png" in cli("extract", frames, "-o", tmp_path / "b.csv", "--labels", tmp_path / "l", status=2).err
    )
    assert list(tmp_path.iterdir()) == [frames]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--crop", "0,0,500,10"], "does not fit"),
        (["--frames", "9:"], "0 to 3"),
        (["--min-area", 1e5], "no bubbles"),
        (["--threshold", 90], "--method threshold"),
        (["--method", "labels"], "photograph"),
        (["--interval", 1, "--times", "names"], "only one"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, frames, tmp_path, options, cause):
    assert cause in cli("extract", frames, "-o", tmp_path / "b.csv", *options, status=2).err


def test_outputs_replace_neither_frames_nor_each_other(cli, frames, tmp_path):
    call = ("extract", frames, "-o", tmp_path / "b.csv")
    assert "is an input" in cli(*call, "--overlay", frames, status=2).err
    assert "overlap" in cli(*call, "--overlay", tmp_path / "x", "--labels", tmp_path / "x", status=2).err


def test_the_papers_recipe_finds_clean_bubbles_with_long_perimeters(frames):
    table = bubbletool.extract(frames / "f0.png", preset="paper", threshold=100)
    assert len(table) == len(DISCS)
    assert 1.03 < (table["perimeter_px"] / np.sqrt(4 * np.pi * table["area_px2"])).median() < 1.08


def test_a_swap_a_vanishing_and_a_rupture_are_each_one_event(tmp_path):
    places = np.indices((240, 240))[::-1].reshape(2, -1).T
    centres = drawn.honeycomb(30, 240)
    a, b, c, d, one, other = KDTree(centres).query(
        [(55, 49), (85, 49), (70, 23), (70, 75), (145, 153), (175, 153)]
    )[1]
    for frame, squeeze in enumerate([0, 2, 7, 7, 7, 7]):
        moved = centres.copy()
        moved[[a, b, c, d]] += squeeze * np.array([[-1, 0], [1, 0], [0, 1], [0, -1]])
        labels = (KDTree(moved).query(places)[1] + 1).reshape(240, 240).astype(np.uint16)
        if frame < 3:
            labels[drawn.disc_labels([[70, 170, 5 - frame]], 240) > 0] = 500
        if frame >= 4:
            labels[labels == other + 1] = one + 1
        drawn.save(labels, tmp_path / f"{frame}.png")
    result = extract_all(tmp_path, interval=10)
    events = result.events
    assert events[["time_s", "event"]].to_numpy().tolist() == [[20, "swap"], [30, "vanish"], [40, "rupture"]]
    assert events[["x_px", "y_px"]].to_numpy()[:2] == pytest.approx(np.array([[70, 49], [70, 170]]), abs=2)
    parted, *met = events["others"][0].split()
    after = result.bubbles[result.bubbles["frame"] == 2].set_index("track")["neighbours"].str.split()
    assert parted not in after[events["track"][0]] and met[0] in after[int(met[1])]


def test_the_raft_against_its_truth(shared):
    table = bubbletool.extract(shared / "rafts/elongated", pixel_size=0.0125, interval=30, frames="::4")
    scores = score_bubbles(
        bubbletool.read_bubbles(table), bubbletool.read_bubbles(shared / "rafts/elongated_truth.csv")
    )
    assert scores["detection"]["f1"] > 0.995 and max(scores["median_relative_error"].values()) < 0.015
    assert scores["agreement"]["sides"] > 0.95 and scores["agreement"]["links"] > 0.999


def test_overexposed_wet_foam_against_its_authors_masks(shared, tmp_path):
    bubbletool.extract(shared / "foam-photos/goyeau/images", labels=tmp_path / "l")
    assert score_labels(tmp_path / "l", shared / "foam-photos/goyeau/masks")["f1"] > 0.87


def test_corrected_labels_and_other_frames_labels_survive_another_run(cli, frames, tmp_path):
    call = ("extract", frames, "-o", tmp_path / "b.csv", "--labels", tmp_path / "l", "--no-figure")
    cli(*call)
    cli(*call, "--frames", "0:2")
    assert len(list((tmp_path / "l").glob("*.png"))) == 4
    corrected = drawn.save(drawn.disc_labels(DISCS[1:]), tmp_path / "l/f1.png").read_bytes()
    assert "f1.png has changed" in cli(*call, status=2).err
    assert (tmp_path / "l/f1.png").read_bytes() == corrected
    cli(*call, "--overwrite")
    (frames / "f3.png").unlink()
    cli(*call)
    assert not list((tmp_path / "l").glob("*f3*"))  # it would be read back as part of the new series


def test_a_users_file_is_not_taken_for_a_side_file(cli, frames, tmp_path):
    (tmp_path / "b_frames.csv").write_text("mine")
    assert "b_frames.csv" in cli("extract", frames, "-o", tmp_path / "b.csv", status=2).err
    assert (tmp_path / "b_frames.csv").read_text() == "mine" and not (tmp_path / "b.csv").exists()


def test_a_failure_is_a_verdict_in_the_report_and_the_table(cli, frames, tmp_path):
    drawn.save(drawn.in_dark_liquid(DISCS[:5] + (1, 0, 0)), frames / "f2.png")
    report = cli("extract", frames, "-o", tmp_path / "b.csv").out
    assert report.startswith("Verdict: ") and "Look at frame 2" in report
    table = pd.read_csv(tmp_path / "b.csv")
    assert "time_s" not in table and table.groupby("frame")["verdict"].first()[[0, 2]].tolist() == [
        "ok",
        "count jumps",
    ]
    assert json.loads((tmp_path / "b_settings.json").read_text())["verdict"]["look_at"][0] == 2


def test_a_frame_of_another_size_is_named_and_pictures_of_many_sizes_are_unrelated(cli, frames, tmp_path):
    call = ("extract", frames, "-o", tmp_path / "b.csv", "--no-figure")
    drawn.save(drawn.in_dark_liquid(DISCS)[1:], frames / "f2.png")
    assert "f2.png is 200x199" in cli(*call, status=2).err
    assert "tracks" not in cli(*call, "--unrelated").out
    drawn.save(drawn.in_dark_liquid(DISCS)[50:], frames / "f1.png")
    assert "each is treated alone" in cli(*call).err


def test_a_film_becomes_a_phase_field_whose_bubbles_are_the_same(cli, frames, tmp_path):
    call = ("extract", frames, "-o", tmp_path / "b.csv", "--fields", tmp_path / "phi.nc", "--no-figure")
    assert "Give --pixel-size and --interval" in cli(*call, status=2).err
    cli(*call, "--pixel-size", 0.5, "--interval", "2s")
    back = ("extract", tmp_path / "phi.nc", "-o", tmp_path / "c.csv", "--no-figure")
    assert "--crop does not apply to fields" in cli(*back, "--crop", "0,0,9,9", status=2).err
    assert "--periodic does not apply to pictures" in cli(*call, "--periodic", "x", status=2).err
    cli(*back, "--frames", "1:")
    seen, again = (pd.read_csv(tmp_path / name).query("time_s == 4") for name in ("b.csv", "c.csv"))
    distance, nearest = KDTree(again[["x_mm", "y_mm"]]).query(
        np.column_stack([seen["x_mm"], 100 - seen["y_mm"]])
    )
    assert len(seen) == len(again) and distance.max() < 0.05
    assert again["area_mm2"].to_numpy()[nearest] == pytest.approx(seen["area_mm2"].to_numpy(), rel=0.02)
