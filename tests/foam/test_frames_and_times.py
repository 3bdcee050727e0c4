import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from bubbletool.errors import InputError
from bubbletool.foam.media.frames import chosen, find_frames, loaders
from bubbletool.foam.media.images import read_image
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
    ],
)
def test_times_from_a_file(tmp_path, text):
    (tmp_path / "times.csv").write_bytes(text.encode())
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


def test_times_from_the_camera(tmp_path):
    for number, (stamp, fraction) in enumerate([("12:00:00", "25"), ("12:01:01", "75")]):
        exif = Image.Exif()
        details = exif.get_ifd(ExifTags.IFD.Exif)
        details[ExifTags.Base.DateTimeOriginal] = f"2024:05:01 {stamp}"
        details[ExifTags.Base.SubsecTimeOriginal] = fraction
        Image.fromarray(GREY).save(tmp_path / f"{number}.jpg", exif=exif)
    assert frame_times(find_frames(tmp_path), None, "camera").tolist() == [0, 61.5]


def test_a_stack_keeps_its_pages_and_interval(tmp_path):
    stack = np.stack([GREY.astype(np.uint16) * factor for factor in (1, 100, 200)])
    tifffile.imwrite(
        tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "TYX", "finterval": 2, "tunit": "min"}
    )
    frames = find_frames(tmp_path / "s.tif")
    assert np.array_equal([load() for load in loaders(frames)], stack)
    assert frame_times(frames, None, "camera").tolist() == [0, 120, 240]


@pytest.mark.parametrize(("name", "codec"), [("é.avi", "MJPG"), ("é.mp4", "mp4v")])
def test_a_video_gives_its_frames_and_a_cut_one_is_refused(tmp_path, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 4, (64, 48))
    for number in range(20):
        writer.write(np.dstack([GREY // 8 + 10 * number] * 3))
    writer.release()
    frames = find_frames(tmp_path / name)
    assert frame_times(frames, None, "camera").tolist() == [number / 4 for number in range(20)]
    assert [load().mean() for load in loaders(chosen(frames, "2:9:3"))] == pytest.approx([35, 65, 95], abs=4)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(InputError, match=name):
        find_frames(tmp_path / name)


@pytest.mark.parametrize(
    ("mode", "suffix", "options"),
    [("RGBA", ".png", {}), ("LA", ".png", {}), ("P", ".bmp", {}), ("I;16", ".png", {}), ("RGB", ".tif", {}),
     ("I;16", ".tif", {"compression": "tiff_lzw"}), ("F", ".tif", {})],
)  # fmt: skip
def test_every_kind_of_pixel_gives_the_same_brightness(tmp_path, mode, suffix, options):
    Image.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}", **options)
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), GREY)


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    png = save(GREY, tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match="64 megapixels"):
        find_frames(tmp_path)
