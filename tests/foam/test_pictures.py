import struct
import zlib

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.footage import open_footage
from bubbletool.foam.media.frames import chosen, find_frames, loaders
from bubbletool.foam.media.images import read_image
from bubbletool.foam.media.picture import Choice
from bubbletool.foam.media.times import frame_times
from bubbletool.foam.media.video import write_video
from tests.foam.drawn_foams import save

GREY = np.arange(48 * 64).reshape(48, 64).astype(np.uint8)
#: (time, slice, channel, rows, columns), with each plane unlike the others
STACK = GREY + 1000 * np.arange(3 * 2 * 2, dtype=np.uint16).reshape(3, 2, 2, 1, 1)


def pixels_of(path, **choice):
    return np.array([load() for load in loaders(find_frames(path, choice=Choice(**choice)))])


def footage(path, **options):
    return open_footage(path, ExtractSettings(**options))


@pytest.mark.parametrize(
    ("mode", "suffix", "options"),
    [("RGBA", ".png", {}), ("LA", ".png", {}), ("P", ".bmp", {}), ("I;16", ".png", {}), ("RGB", ".tif", {}),
     ("I;16", ".tif", {"compression": "tiff_lzw"}), ("F", ".tif", {}), ("P", ".tif", {}), ("LA", ".tif", {}),
     ("CMYK", ".tif", {}), ("YCbCr", ".tif", {}), ("RGB", ".jp2", {}), ("RGB", ".ppm", {}),
     ("L", ".gif", {})],
)  # fmt: skip
def test_every_kind_of_pixel_gives_the_same_brightness(tmp_path, mode, suffix, options):
    Image.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}", **options)
    (grey,) = pixels_of(tmp_path / f"a{suffix}")
    assert grey * (255 / grey.max()) == pytest.approx(GREY)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"compression": "zstd", "predictor": True},
        {"compression": "packbits", "byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
    ],
)
@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_the_compression_changes_neither_values_nor_orientation(tmp_path, options, kind):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype(kind), extratags=[(274, "H", 1, 6)], **options)
    assert np.array_equal(read_image(tmp_path / "a.tif"), GREY)
    assert find_frames(tmp_path / "a.tif")[0].shape == GREY.shape


def test_white_as_zero_is_turned_for_photographs_and_not_for_labels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif"), 255 - GREY)
    assert np.array_equal(next(loaders(find_frames(tmp_path / "a.tif"), labels=True))(), GREY)


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".tif"])
def test_colour_keeps_its_16_bits_and_one_may_be_chosen(tmp_path, suffix):
    deep = 4 * GREY.astype(np.uint16)
    assert np.array_equal(read_image(save(np.dstack([deep] * 3), tmp_path / f"a{suffix}")), deep)
    red = save(np.dstack([0 * deep, 0 * deep, deep]), tmp_path / f"b{suffix}")
    assert np.array_equal(pixels_of(red, channel=1)[0], deep) and not pixels_of(red, channel=3).any()


@pytest.mark.parametrize(
    ("name", "options", "metadata"),
    [
        ("a.tif", {"imagej": True}, {"finterval": 0.5, "tunit": "min"}),
        ("as_over_4_GB.tif", {"imagej": True, "truncate": True, "byteorder": ">"}, {"finterval": 30}),
        ("c.ome.tif", {"compression": "zlib"}, {"TimeIncrement": 30}),
        ("d.ome.tif", {}, {"Plane": {"DeltaT": [7 + 7.5 * n for n in range(12)]}}),
    ],
)
def test_slices_and_channels_are_chosen_and_never_taken_for_times(tmp_path, name, options, metadata):
    tifffile.imwrite(tmp_path / name, STACK, metadata={"axes": "TZCYX", **metadata}, **options)
    with pytest.raises(InputError, match="2 slices.*--z-slice 1"):
        find_frames(tmp_path / name)
    with pytest.raises(InputError, match="2 channels.*--channel 1"):
        pixels_of(tmp_path / name, z_slice=1)
    with pytest.raises(InputError, match="only 2"):
        pixels_of(tmp_path / name, z_slice=1, channel=3)
    assert np.array_equal(pixels_of(tmp_path / name, z_slice=2, channel=1), STACK[:, 1, 0])
    assert footage(tmp_path / name, z_slice=2, channel=1).times.tolist() == [0, 30, 60]


def test_plain_stacks_are_frames_and_a_stack_in_depth_is_not(tmp_path):
    planes = STACK[:, 0, 0]
    tifffile.imwrite(tmp_path / "fiji.tif", planes, imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tmp_path / "pages.tif", planes, photometric="minisblack")
    for plane in planes:
        tifffile.imwrite(tmp_path / "appended.tif", plane, append=True)
    for name in ("fiji.tif", "pages.tif", "appended.tif"):
        assert np.array_equal(pixels_of(tmp_path / name), planes) and footage(tmp_path / name).times is None
    tifffile.imwrite(tmp_path / "deep.tif", planes, imagej=True, metadata={"axes": "ZYX", "spacing": 2})
    with pytest.raises(InputError, match="--slices-as-frames"):
        find_frames(tmp_path / "deep.tif")
    assert np.array_equal(pixels_of(tmp_path / "deep.tif", slices_as_frames=True), planes)
    (tmp_path / "fiji.tif").write_bytes((tmp_path / "fiji.tif").read_bytes()[:9000])
    with pytest.raises(InputError, match="cut short"):
        find_frames(tmp_path / "fiji.tif")


def test_the_pixel_size_comes_from_a_calibration(tmp_path):
    def size(name, resolution=None, given=None, **metadata):
        imagej = "ome" not in name
        tifffile.imwrite(tmp_path / name, GREY, imagej=imagej, resolution=resolution, metadata=metadata)
        return footage(tmp_path / name, pixel_size=given).pixel_size

    assert size("a.tif", (0.08, 0.08), unit="micron") == pytest.approx(0.0125)
    assert size("a.tif", (0.08, 0.08), unit="\\u00B5m") == pytest.approx(0.0125)
    assert size("a.ome.tif", PhysicalSizeX=12.5, PhysicalSizeY=12.5) == pytest.approx(0.0125)
    assert size("a.ome.tif", PhysicalSizeX=2, PhysicalSizeXUnit="mm") == 2
    assert size("a.tif", (72, 72), unit="inch") is size("a.tif", (1, 1), unit="pixel") is None
    assert size("a.tif", (80, 40), given=3, unit="mm") == 3
    with pytest.raises(InputError, match="0.0125 by 0.025 mm"):
        size("a.tif", (80, 40), unit="mm")


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_gives_every_frame(tmp_path, suffix):
    planes = [np.roll(GREY, shift) for shift in range(4)]
    first, *rest = map(Image.fromarray, planes)
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    assert np.array_equal(pixels_of(tmp_path / f"a{suffix}"), planes)


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    png = save(GREY, tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match="64 megapixels"):
        find_frames(tmp_path)


def film(path, codec, stamps, form="yuv420p", **options):
    """Its brightness is 15 more than ten times each frame's stamp, in tenths of a second."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10, width=64, height=48, pix_fmt=form)
        for stamp in stamps:
            frame = av.VideoFrame.from_ndarray(np.dstack([GREY // 8 + np.uint8(10 * max(stamp, 0))] * 3))
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "stamps", "options"),
    [
        ("é:1.avi", "mpeg4", range(20), {}),
        ("dropped.avi", "mjpeg", [n for n in range(20) if n % 7 != 3], {"form": "yuvj420p"}),
        ("trimmed.mp4", "libx264", range(-6, 20), {}),
        ("fragments.mp4", "libx264", range(20), {"movflags": "frag_keyframe+empty_moov"}),
        ("deep.mkv", "ffv1", range(20), {"form": "gray16le"}),
    ],
)
def test_a_sound_video_gives_its_frames_and_its_clock_counts_only_if_asked(
    tmp_path, name, codec, stamps, options
):
    frames = find_frames(film(tmp_path / name, codec, stamps, **options))
    shown = [stamp for stamp in stamps if stamp >= 0]
    assert frame_times(frames, None, None) is None
    assert frame_times(frames, None, "camera") == pytest.approx(np.array(shown) / 10)
    assert frame_times(frames, 30, None).tolist() == [30 * stamp for stamp in shown]
    means = [load().mean() / (257 if name == "deep.mkv" else 1) for load in loaders(chosen(frames, "2:9:3"))]
    assert means == pytest.approx([35, 65, 95], abs=7)


@pytest.mark.parametrize("name", ["cut.avi", "cut.mp4"])
def test_a_cut_video_is_refused_and_the_advice_works(tmp_path, name):
    path = film(tmp_path / name, "mjpeg", range(20), "yuvj420p", movflags="faststart")
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(InputError, match=name) as refusal:
        footage(path)
    frames = footage(path, frames=str(refusal.value).split("--frames ")[1].rstrip(".")).frames
    assert 10 < len([load() for load in loaders(frames)]) < 20


def test_our_movies_are_h264_that_another_reader_plays(tmp_path):
    write_video(
        (np.full((47, 63, 3), (10 * n, 0, 200), np.uint8) for n in range(9)), tmp_path / "a.mp4", 12.5
    )
    with av.open(str(tmp_path / "a.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.format.name, stream.average_rate) == (
            "h264",
            "yuv420p",
            12.5,
        )
    capture = cv2.VideoCapture(str(tmp_path / "a.mp4"))
    assert [capture.read()[1][20, 20] for _ in range(9)][-1] == pytest.approx([200, 0, 80], abs=5)


def test_files_as_cameras_and_programs_wrote_them(shared):
    folder = shared / "awkward-files/pictures"
    for one, other in (("o6_lzw.tif", "o6_raw.tif"), ("rgb10.png", "grey10.png")):
        assert np.array_equal(read_image(folder / one), read_image(folder / other))
    assert read_image(folder / "packed12.tif").max() == 2442
    assert read_image(folder / "f32z.tif").shape == read_image(folder / "zstd.tif").shape == (165, 368)
    assert footage(folder / "hyper.tif", z_slice=1).times.tolist() == [0, 30, 60]
    assert footage(folder / "ome_c.ome.tif", channel=2).times.tolist() == [0, 30, 60]
    for name, count in {"trim.mp4": 32, "drop.avi": 34, "frag.mp4": 40, "m1.mpg": 40}.items():
        assert len(pixels_of(folder / name)) == len(footage(folder / name, times="camera").times) == count
