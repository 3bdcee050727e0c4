from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.footage import open_footage
from bubbletool.foam.media.frames import chosen, find_frames, loaders
from bubbletool.foam.media.names import places
from bubbletool.foam.media.times import frame_times
from tests.foam.drawn_foams import save

GREY = np.arange(48 * 64).reshape(48, 64).astype(np.uint8)


def folder_of(tmp_path, *names):
    for name in names:
        save(GREY, tmp_path / name)
    return find_frames(tmp_path)


def test_natural_order_without_strays(tmp_path):
    (tmp_path / "notes.txt").write_text("wet")
    (tmp_path / "._écume_1.png").write_text("resource fork")
    frames = folder_of(tmp_path, "écume_10.png", "écume_2.PNG", "écume_1.png", "scale.png")
    assert [frame.name for frame in frames] == ["écume_1", "écume_2", "écume_10"]
    assert [frame.name for frame in find_frames(str(tmp_path / "écume_1*"))] == ["écume_1", "écume_10"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a1.png", "a2.png", "b1.png", "b2.png"], "several ways"),
        (["a1.png", "a1.jpg"], "same frame"),
        ([], "no images"),
    ],
)
def test_an_ambiguous_or_empty_folder_is_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        folder_of(tmp_path, *names)


def test_a_missing_file_does_not_shift_later_times(tmp_path):
    frames = folder_of(tmp_path, *(f"f{number}.png" for number in (1, 2, 3, 5, 6)))
    assert frame_times(frames, 30, None).tolist() == [0, 30, 60, 120, 150]
    assert [frame.number for frame in chosen(frames, "1::2")] == [1, 5]


def test_a_clock_in_the_names_is_no_gap(tmp_path):
    frames = folder_of(tmp_path, *(f"{clock}.png" for clock in (115957, 115958, 115959, 120000, 120001)))
    assert [frame.number for frame in frames] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "names",
    [
        ["t0s", "t30s", "t120s"],
        ["run3_0min", "run3_0.5min", "run3_2min"],
        ["20240501_235950", "20240502_000020", "20240502_000150"],
        ["cam 12-00-00", "cam 12-00-30", "cam 12-02-00"],
    ],
)
def test_times_from_names(tmp_path, names):
    frames = folder_of(tmp_path, *(f"{name}.png" for name in names))
    assert frame_times(frames, None, "names").tolist() == [0, 30, 120]


@pytest.mark.parametrize(
    "text",
    [
        "0\n30\n120\n",
        "\ufeffTime (min)\r\n0\r\n0,5\r\n\r\n2\r\n",
        "9:00:00\n9:00:30\n9:02:00",
        "0\n30s\n2 min",
        "Time (mins)\n0\n0.5\n2",
        "time_us\n0\n3e7\n1.2e8",
        "minutes\n0\n0.5\n2",
        "0s\n30s\n0h2min",
        "frame,time\n0,0\n1,30\n2,120",
        "frame time (s)\n0 0\n1 30\n2 120",
        "Run 4\n\nfile;exposure (ms);t\n;;min\na.png;5;0\nb.png;5;0,5\nc.png;5;2",
        "time (mm:ss)\n0:00\n0:30\n2:00",
        "11:59:45 AM\n12:00:15 PM\n12:01:45 PM",
        "11:59:45 pm\n12:00:15 am\n12:01:45 am",
        "12:00:00,500\n12:00:30,500\n12:02:00,500",
        "date,time\n31.05.2024,23:59:45\n01.06.2024,00:00:15\n01.06.2024,00:01:45",
        "5/31/2024 11:59:45 PM\n6/1/2024 12:00:15 AM\n6/1/2024 12:01:45 AM",
        "2024-10-27T02:59:45+02:00\n2024-10-27T02:00:15+01:00\n2024-10-27T02:01:45+01:00",
        "2024:05:01 12:00:00\n2024-05-01_12-00-30\n20240501_120200",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_times_from_a_file(tmp_path, text, encoding):
    (tmp_path / "times.csv").write_bytes(text.encode(encoding))
    frames = folder_of(tmp_path, "1.png", "2.png", "3.png")
    assert frame_times(frames, None, str(tmp_path / "times.csv")).tolist() == [0, 30, 120]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("0,30", "3 frames"),
        ("0,30,30", "3.png"),
        ("0,1,soon", "soon"),
        ("camera", "no timestamp"),
        ("what", "names"),
    ],
)
def test_unusable_times_are_refused(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        frame_times(folder_of(tmp_path, "1.png", "2.png", "3.png"), None, times)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/05/2024 09:00:00\n02/05/2024 09:01:00\n03/05/2024 09:02:00", "two ways"),
        ('time (s)\n"1,000"\n"2,000"\n"3,000"', "may group thousands"),
        ("0,0\n1,30\n2,60", "one number or two"),
        ("12:00\n12:30\n13:00", "hours and minutes"),
        ("time (frames)\n0\n1\n2", "not understood"),
        ("timestamp\n45425.375\n45425.5\n45426", "spreadsheet's date"),
        ("whenever\n0\n1\n2", "not understood"),
        ("0\n30s or so\n60s", "'30s or so' is not a time"),
        ("time (s),time (min)\n0,0\n60,1\n120,2", "both"),
    ],
)
def test_a_file_of_times_is_wholly_understood_or_refused(tmp_path, text, cause):
    (tmp_path / "times.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        frame_times(folder_of(tmp_path, "1.png", "2.png", "3.png"), None, str(tmp_path / "times.csv"))


@pytest.mark.parametrize(
    "names", ["0 10 20 35 50 100", "12-00-00 12-00-30 12-01-45 12-04-05", "t0.5 t1.0 t1.7 t4.0"]
)
def test_one_interval_is_refused_for_names_at_uneven_steps(tmp_path, names):
    with pytest.raises(InputError, match="uneven steps.*--times names"):
        frame_times(folder_of(tmp_path, *(f"{name}.png" for name in names.split())), 10, None)


@pytest.mark.parametrize("names", ["0 2 5 7 10", "t0.1 t0.15 t0.2 t0.25 t0.3", "a b c d e"])
def test_rounded_or_unnumbered_names_take_an_interval(tmp_path, names):
    frames = folder_of(tmp_path, *(f"{name}.png" for name in names.split()))
    assert frame_times(frames, 10, None).tolist() == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("before", [None, 4])
def test_a_video_with_wide_pixels_and_frames_stored_out_of_order(tmp_path, before):
    with av.open(str(tmp_path / "a.avi"), "w") as film:
        stream = film.add_stream("libx264", 25, {"x264-params": "bframes=2:b-adapt=0"}, width=60, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        ellipse = np.hypot(np.arange(60) * 4 / 3 - 40, np.arange(48)[:, None] - 24) < 16
        for _ in range(8):
            film.mux(stream.encode(av.VideoFrame.from_ndarray(255 * ellipse.astype(np.uint8), "gray")))
        film.mux(stream.encode())
    frames = find_frames(tmp_path / "a.avi", before=before)
    assert frame_times(frames, None, "camera") == pytest.approx(np.arange(before or 8) / 25)
    disc = next(loaders(frames))() > 127
    assert disc.shape == frames[0].shape == (48, 80)
    assert disc.any(axis=0).sum() == pytest.approx(disc.any(axis=1).sum(), abs=1)


def test_times_from_the_camera(tmp_path):
    for number, (stamp, fraction) in enumerate([("12:00:00", "25"), ("12:01:01", "75")]):
        exif = Image.Exif()
        details = exif.get_ifd(ExifTags.IFD.Exif)
        details[ExifTags.Base.DateTimeOriginal] = f"2024:05:01 {stamp}"
        details[ExifTags.Base.SubsecTimeOriginal] = fraction
        Image.fromarray(GREY).save(tmp_path / f"{number}.jpg", exif=exif)
    assert frame_times(find_frames(tmp_path), None, None).tolist() == [0, 61.5]
    (tmp_path / "0.jpg").rename(tmp_path / "2.jpg")
    with pytest.raises(InputError, match="2.jpg is not later"):
        frame_times(find_frames(tmp_path), None, None)


def test_nothing_gives_times_but_the_user_or_the_camera(tmp_path):
    assert frame_times(folder_of(tmp_path, "1.png", "2.png", "3.png"), None, None) is None
    for number, stamp in enumerate(["12:00:00", "12:00:07"]):  # when a program exported them
        tifffile.imwrite(tmp_path / f"saved{number}.tif", GREY, datetime=f"2024:05:01 {stamp}")
    frames = find_frames(str(tmp_path / "*.tif"))
    assert frame_times(frames, None, None) is None and frame_times(frames, None, "camera").tolist() == [0, 7]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("img_00000 img_01000 img_02000 img_04000", [0, 1, 2, 4]),
        ("f1 f2 f4", [0, 1, 3]),
        ("f1 f2 f4 f7 f8 f11", [0, 1, 3, 6, 7, 10]),
        ("IMG_9998 IMG_9999 IMG_0001 IMG_0003", [0, 1, 2, 4]),
        ("IMG_9999 IMG_0001", [0, 1]),
        ("a998 a999 a000 a001", [0, 1, 2, 3]),
        ("t0000 t0010 t0100 t9000", [0, 1, 2, 3]),
        ("ms_0 ms_33 ms_67 ms_133 ms_167", [0, 1, 2, 4, 5]),
        ("235930 235945 000000 000030", [0, 1, 2, 4]),
        ("23-59-00 23-59-30 00-00-00", [0, 1, 2]),
        ("2024-05-30 2024-05-31 2024-06-02", [0, 1, 3]),
        ("IMG_1 IMG_2 IMG_500", [0, 1, 2]),
    ],
)
def test_names_give_the_order_and_the_missing_frames(tmp_path, names, numbers):
    frames = folder_of(tmp_path, *(f"{name}.png" for name in names.split()))
    assert [(frame.name, frame.number) for frame in frames] == list(zip(names.split(), numbers, strict=True))


@given(st.integers(0, 9000), st.integers(1, 90), st.sets(st.integers(1, 10), max_size=2))
def test_any_counter_shows_its_gaps(start, step, missing):
    kept = [number for number in range(12) if number not in missing]
    assert places([f"f{start + step * number:04d}" for number in kept]).tolist() == kept


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("foam_2024-05-01 foam_2024-05-02", [0, 86400]),
        ("20240531 20240601", [0, 86400]),
        ("2024-05-01_12-00 2024-05-01_12-05", [0, 300]),
        ("2024-05-01_12h00m30 2024-05-01_12h01m00", [0, 30]),
        ("2024-05-01_run_90s 2024-05-01_run_120s", [90, 120]),
        ("20240501_120000_250 20240501_120001_000", [0, 0.75]),
        ("115959 120000", [0, 1]),
        ("23-59-50 00-00-10", [0, 20]),
        ("1d 2d6h", [86400, 194400]),
        ("4m30s 5m00s", [270, 300]),
    ],
)
def test_dates_clocks_and_durations_in_names(tmp_path, names, times):
    frames = folder_of(tmp_path, *(f"{name}.png" for name in names.split()))
    assert frame_times(frames, None, "names").tolist() == times


@pytest.mark.parametrize("names", ["24-05-01 24-05-02", "01-05-2024_10-00-00 02-05-2024_11-00-00"])
def test_dates_that_read_two_ways_are_refused(tmp_path, names):
    with pytest.raises(InputError, match="two ways"):
        frame_times(folder_of(tmp_path, *(f"{name}.png" for name in names.split())), None, "names")


def test_files_of_channels_are_refused_and_the_advice_works(tmp_path):
    with pytest.raises(InputError, match="channels or slices") as refusal:
        folder_of(tmp_path, *(f"a_t{time}_c{channel}.png" for time in (1, 2) for channel in (1, 2, 10)))
    assert [frame.name for frame in find_frames(str(refusal.value).split('"')[1])] == ["a_t1_c1", "a_t2_c1"]


def test_uneven_times_in_names_are_no_missing_frames(tmp_path):
    folder_of(tmp_path, *(f"t{time}s.png" for time in (0, 30, 60, 120, 240)))
    footage = open_footage(tmp_path, ExtractSettings(times="names", frames="3:"))
    assert [frame.number for frame in footage.frames] == [3, 4] and footage.times.tolist() == [120, 240]
