"""Reading and writing video, through PyAV."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.media.picture import Choice, Picture, check_size

log = logging.getLogger(__name__)

SHORTFALL = 0.8  #: a video that holds less than this share of its stated length is remarked on
QUALITY = 18  #: H.264's constant rate factor, low enough to keep thin lines and text sharp


def _decoded(path: Path) -> Iterator[tuple[av.VideoFrame, int]]:
    """The frames that a player would show, and the width at which their pixels are square.

    The header's count is not used: few sound files keep to it.
    """
    count, end = 0, 0.0
    try:
        # As a file object, so that FFmpeg takes nothing in the name or the contents for an address.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as film,
        ):
            if not film.streams.video:
                raise InputError(f"{path} holds no video, only sound or text. Check the path.")
            stream = film.streams.video[0]
            aspect = stream.sample_aspect_ratio or 1
            check_size(path, round(stream.width * max(1, aspect)), stream.height)
            for packet in film.demux():
                last_tick = (packet.pts or 0) + (packet.duration or 0)
                end = max(end, float(last_tick * (packet.time_base or 0)))
                frames = stream.decode(packet) if packet.stream is stream else []
                if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                    raise _damaged(path, count)
                count += len(frames)
                for frame in frames:
                    yield frame, max(1, round(frame.width * aspect))
            stated = (film.duration or 0) / av.time_base
    except PermissionError:
        raise
    except (av.FFmpegError, OSError) as error:
        raise _damaged(path, count) from error
    if not count:
        raise _damaged(path, count)
    if end < SHORTFALL * stated:
        log.warning("%s ends after %.3g s of its stated %.3g s. It may be cut short.", path, end, stated)


def _damaged(path: Path, count: int) -> InputError:
    if count < 2:
        return InputError(f"Cannot read {path} as a video. Replace it, or export its frames as images.")
    return InputError(
        f"{path} is damaged or cut short after {count} frames. Replace it, or use --frames 0:{count - 1}."
    )


def _turns(frame: av.VideoFrame) -> int:
    """Quarter turns anticlockwise that set a telephone's film upright."""
    return round(frame.rotation / 90) % 4


def _rises(clock: Sequence[float | None]) -> bool:
    return all(earlier < later for earlier, later in itertools.pairwise(filter(None, clock)))


def _in_playing_order(shown: list[float | None], decoded: list[float | None]) -> list[float | None]:
    """An AVI file stores no times of showing, and with H.264 those that are guessed run 1, 3, 2, 5, 4.

    The times of decoding are in order then, though the last few frames have none.
    """
    known = list(itertools.takewhile(lambda time: time is not None, decoded))
    if _rises(shown) or not _rises(known) or len(known) < 2:
        return shown
    times = np.array(known, float)
    rest = times[-1] + np.median(np.diff(times)) * np.arange(1, len(shown) - len(known) + 1)
    return [*times.tolist(), *rest.tolist()]


def describe(path: Path, choice: Choice, most: int | None = None) -> list[Picture]:
    """Each frame, or the first `most`. Only decoding them tells for sure which there are."""
    choice.index(path, "z_slice", 1)
    shapes: list[tuple[int, int]] = []
    shown: list[float | None] = []
    decoded: list[float | None] = []
    for frame, width in itertools.islice(_decoded(path), most):
        if not shapes and width != frame.width:
            log.info("The pixels of %s are not square, so its frames are made %d wide.", path, width)
        shapes.append((width, frame.height) if _turns(frame) % 2 else (frame.height, width))
        shown.append(frame.time)
        decoded.append(None if frame.dts is None else float(frame.dts * (frame.time_base or 0)))
    clock, sample = _in_playing_order(shown, decoded), choice.sample(path, 3)
    return [Picture(shape, plane, sample, clock[plane]) for plane, shape in enumerate(shapes)]


def _pixel_format(frame: av.VideoFrame) -> str:
    is_deep = frame.format.components[0].bits > 8
    if len(frame.format.components) == 1 and not frame.format.has_palette:
        return "gray16le" if is_deep else "gray"
    return "rgb48le" if is_deep else "rgb24"


def read(path: Path, pages: Sequence[int]) -> Iterator[np.ndarray]:
    """The frames at these rising places: grey or red-green-blue, in 16 bits if they have more than 8."""
    wanted = set(pages)
    for page, (frame, width) in enumerate(itertools.islice(_decoded(path), pages[-1] + 1)):
        if page in wanted:
            pixels: np.ndarray = frame.to_ndarray(format=_pixel_format(frame))
            if width != frame.width:
                pixels = cv2.resize(pixels, (width, frame.height), interpolation=cv2.INTER_CUBIC)
            yield np.rot90(pixels, _turns(frame))


def write_video(frames: Iterable[np.ndarray], path: Path, fps: float) -> None:
    """Write 8-bit red-green-blue frames as H.264, in the form that browsers play."""
    with av.open(f"file:{path}", "w", "mp4", options={"movflags": "faststart"}) as film:
        options = {"crf": str(QUALITY), "preset": "veryfast"}
        stream = film.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.pix_fmt = "yuv420p"
        for number, pixels in enumerate(frames):
            rows, columns, _ = pixels.shape
            even = np.pad(pixels, [(0, rows % 2), (0, columns % 2), (0, 0)], mode="edge")  # as H.264 needs
            if number == 0:
                stream.height, stream.width = even.shape[:2]
            film.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        film.mux(stream.encode())
