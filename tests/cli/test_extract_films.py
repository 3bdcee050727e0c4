"""Long films, the review movie, --rotate and --track. The frames are label images, which are quick."""

import json

import av
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bubbletool
from bubbletool.flow.dataset import verdict_of
from bubbletool.foam.extraction import finding
from bubbletool.foam.extraction.kept import KeptResults
from bubbletool.foam.extraction.series import fixed_sample, part_of
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.media.images import read_image
from tests.foam import drawn_foams as drawn

COUNT = 17  #: frames 8 and 16 are not in the sample that decides how all are read
SCALE = ("--pixel-size", 0.1, "--interval", "1ms", "--no-figure", "--threads", 1)


def discs(number):
    return [(40, 130 - 4 * number, 8), (80, 140 - 5 * number, 11), (125, 100 - 3 * number, 6)]


@pytest.fixture
def film(tmp_path):
    for number in range(COUNT):
        mask = np.uint8(255) * (drawn.disc_labels(discs(number), 160) > 0)
        drawn.save(mask, tmp_path / f"film/f{number:02}.png")
    return tmp_path / "film"


@pytest.fixture
def searched(monkeypatch):
    """The numbers of the frames whose bubbles are sought."""
    numbers, find = [], finding.InLabels.find

    def counting(self, frame, values):
        numbers.append(frame.number)
        return find(self, frame, values)

    monkeypatch.setattr(finding.InLabels, "find", counting)
    return numbers


def test_parts_give_the_very_outputs_of_one_run_and_leave_nothing(cli, film, tmp_path, searched):
    def call(name):
        out = tmp_path / name
        further = ("--labels", out / "l", "--overlay", out / "o", "--fields", out / "phi.nc")
        return ("extract", film, "-o", out / "b.csv", *SCALE, *further)

    cli(*call("one"))
    searched.clear()
    assert "Part 3/3 is done" in cli(*call("parts"), "--part", "3/3").out
    cli(*call("parts"), "--part", "1/3")
    assert [path.name for path in (tmp_path / "parts").iterdir()] == ["b.csv.parts"]
    assert "11 of the 17 frames were already done" in cli(*call("parts")).err
    assert sorted(searched) == list(range(COUNT))
    one, parts = (
        {p.relative_to(tmp_path / n): p for p in (tmp_path / n).rglob("*")} for n in ("one", "parts")
    )
    assert one.keys() == parts.keys()
    for name in one:
        if name.suffix in (".csv", ".png"):
            assert one[name].read_bytes() == parts[name].read_bytes(), name
    xr.testing.assert_equal(*(xr.load_dataset(tmp_path / name / "phi.nc") for name in ("one", "parts")))


def test_a_damaged_last_frame_and_a_torn_record_lose_only_themselves(cli, film, tmp_path, searched):
    call, last = ("extract", film, "-o", tmp_path / "b.csv", *SCALE), film / "f16.png"
    sound = last.read_bytes()
    last.write_bytes(sound[:-200])
    assert "f16.png" in cli(*call, status=2).err
    (kept,) = (tmp_path / "b.csv.parts").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])  # as a kill may leave it
    last.write_bytes(sound)
    searched.clear()
    cli(*call)
    assert searched == [15, 16] and not kept.parent.exists()
    assert len(pd.read_csv(tmp_path / "b.csv")) == 3 * COUNT


def test_other_settings_and_changed_frames_do_not_reuse_results(cli, film, tmp_path, searched):
    call = ("extract", film, "-o", tmp_path / "b.csv", *SCALE)
    cli(*call, "--part", "1/1")
    assert "are not used" in cli(*call, "--min-area", 150).err
    assert len(pd.read_csv(tmp_path / "b.csv")) == 2 * COUNT
    cli(*call, "--part", "1/1")
    drawn.save(np.uint8(255) * (drawn.disc_labels(discs(16)[:2], 160) > 0), film / "f16.png")
    searched.clear()
    cli(*call)
    assert searched == [16] and len(pd.read_csv(tmp_path / "b.csv")) == 3 * COUNT - 1


@given(st.integers(0, 99), st.integers(0, 400), st.booleans())
def test_no_damage_to_a_kept_file_gives_a_wrong_record(tmp_path_factory, seed, place, cut):
    folder, random = tmp_path_factory.mktemp("kept"), np.random.default_rng(seed)
    records = {random.bytes(32): random.bytes(90) for _ in range(3)}
    kept = KeptResults(folder)
    for key, content in records.items():
        kept.add(key, content)
    (path,) = kept.files()
    content = bytearray(path.read_bytes())
    content[place] ^= 1 + seed
    path.write_bytes(content[:place] if cut else content)
    again = KeptResults(folder)
    again.look_for(records)
    found = [key for key in records if key in again]
    assert place // (len(content) // 3) <= len(found) < 3
    assert all(again.read(key) == records[key] for key in found)


@given(st.integers(1, 300), st.integers(1, 40))
def test_parts_share_out_every_frame_once(count, parts):
    places = [place for number in range(1, parts + 1) for place in part_of(count, f"{number}/{parts}")]
    assert places == list(range(count))


@given(st.integers(100, 3000), st.integers(2, 6))
def test_the_sample_spans_the_film_and_no_one_phase_of_a_train(count, period):
    sample = [frame.number for frame in fixed_sample([Frame(number, None, None) for number in range(count)])]
    assert np.diff([*sample, count]).max() < count / 5
    assert np.bincount(np.array(sample) % period).max() < 0.75 * len(sample)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--part", "0/3"], "K from 1"),
        (["--part", "4/3"], "K from 1"),
        (["--overlay", "review.avi"], "review.mp4"),
        (["--track", 1], "--fields"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, film, tmp_path, options, cause):
    assert cause in cli("extract", film, "-o", tmp_path / "b.csv", *options, status=2).err


def test_doubted_frames_are_marked_in_the_movie_and_do_not_reach_infer(cli, tmp_path):
    foam = drawn.scattered_discs()
    for number in range(8):
        drawn.save(drawn.disc_labels(foam[:4] if number == 5 else foam), tmp_path / f"film/{number}.png")
    further = ("--overlay", tmp_path / "review.mp4", "--fields", tmp_path / "phi.nc", "--frames", "1:")
    report = cli("extract", tmp_path / "film", "-o", tmp_path / "b.csv", *SCALE, *further).out
    assert report.startswith("Verdict: ok but for 1 of 7 frames")
    with av.open(tmp_path / "review.mp4") as movie:
        assert movie.streams.video[0].codec_context.name == "h264"
        reds = [frame.to_ndarray(format="rgb24")[3, -20, 0] for frame in movie.decode(video=0)]
    assert [red > 150 for red in reds] == [number == 5 for number in range(1, 8)]
    fields = bubbletool.read_fields(tmp_path / "phi.nc")
    assert fields["time"].values * 1000 == pytest.approx([1, 2, 3, 4, 6, 7]) and fields.attrs["photographed"]


def test_a_failed_extraction_ends_in_status_3_with_its_outputs(cli, tmp_path):
    foam = drawn.scattered_discs()
    for number in range(7):
        drawn.save(drawn.disc_labels(foam[:4] if number in (2, 5) else foam), tmp_path / f"film/{number}.png")
    for _ in range(2):
        cli("extract", tmp_path / "film", "-o", tmp_path / "b.csv", *SCALE, status=3)
    stored = json.loads((tmp_path / "b_settings.json").read_text())["verdict"]
    assert stored["failed"] and sorted(stored["look_at"]) == [2, 5]
    assert bubbletool.extract(tmp_path / "film").attrs["verdict"]["failed"]


@pytest.mark.parametrize("degrees", [-7, 90])
def test_rotate_levels_the_table_and_the_fields_and_labels_remember_it(tmp_path, degrees):
    # What goes straight up once the picture is turned anticlockwise.
    turn = np.radians(degrees)
    up, across = np.array([np.sin(turn), -np.cos(turn)]), np.array([np.cos(turn), np.sin(turn)])
    places = np.indices((140, 180))[::-1].transpose(1, 2, 0) + 0.5 - (90, 70)
    for number in range(4):
        offset = places - (6 * number - 9) * up
        inside = (offset @ across / 24) ** 2 + (offset @ up / 14) ** 2 < 1
        drawn.save(np.uint8(255) * inside, tmp_path / f"film/{number}.png")
    further = {"labels": tmp_path / "l", "fields": tmp_path / "phi.nc"}
    table = bubbletool.extract(tmp_path / "film", pixel_size=1, interval=1, rotate=degrees, **further)
    assert table["vx_mm_s"].abs().max() < 0.15 and table["vy_mm_s"].mean() == pytest.approx(-6, abs=0.1)
    assert table["angle"].abs().max() < 1
    again = bubbletool.extract(tmp_path / "phi.nc")
    height = 180 if degrees == 90 else 140
    assert again["x_mm"].to_numpy() == pytest.approx(table["x_mm"], abs=0.05)
    assert again["y_mm"].to_numpy() == pytest.approx(height - table["y_mm"], abs=0.05)
    assert bubbletool.extract(tmp_path / "l")["x_mm"].equals(table["x_mm"])


def test_fields_of_one_track_hold_only_its_gas_in_a_view_round_it(cli, film, tmp_path):
    table = bubbletool.extract(film)
    smallest = table.loc[table["area_px2"].idxmin(), "track"]
    call = ("extract", film, "-o", tmp_path / "b.csv", *SCALE, "--fields", tmp_path / "phi.nc", "--track")
    assert "There is no track 9" in cli(*call, 9, status=2).err
    cli(*call, smallest)
    fields = xr.load_dataset(tmp_path / "phi.nc")
    gas = (fields["phi"] * fields["area"]).sum("node").values
    assert gas == pytest.approx(table.loc[table["track"] == smallest, "area_px2"] / 100, rel=1e-3)
    assert fields["x"].min() == pytest.approx(0.1 * (125 - 6 - 3 * 12), abs=0.2) and verdict_of(fields).sound


@pytest.mark.parametrize("hidden_files", [True, False])
def test_a_repainted_track_becomes_that_track(film, tmp_path, hidden_files):
    """The first bubble goes unseen for longer than the memory, and its two tracks are joined by hand."""
    for number in (7, 8):
        drawn.save(
            np.uint8(255) * (drawn.disc_labels(discs(number)[1:], 160) > 0), film / f"f{number:02}.png"
        )
    first = bubbletool.extract(film, labels=tmp_path / "l", memory=0)
    early, late = first.loc[first["x_px"] < 60, "track"].unique()
    for path in sorted((tmp_path / "l").glob("*.png"))[9:]:
        labels = read_image(path)
        drawn.save(np.where(labels == late, early, labels).astype(np.uint16), path)
    if not hidden_files:
        for path in (tmp_path / "l").glob(".*"):
            path.unlink()
    again = bubbletool.extract(tmp_path / "l", memory=0)
    assert set(again.loc[again["x_px"] < 60, "track"]) == {early} and again["track"].nunique() == 3
