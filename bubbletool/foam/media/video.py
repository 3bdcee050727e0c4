"""Reading and writing video, through PyAV."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.media.picture import Choice, Picture, check_size

log = logging.getLogger(__name__)

SHORTFALL = 0.8  #: a video that holds less than this share of its stated length is remarked on
QUALITY = 18  #: H.264's constant rate factor, low enough to keep thin lines and text sharp


def _decoded(path: Path) -> Iterator[av.VideoFrame]:
    """The frames that a player would show. The header's count is not used: few sound files keep to it."""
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
            check_size(path, stream.width, stream.height)
            for packet in film.demux():
                end = max(end, float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0)))
                frames = stream.decode(packet) if packet.stream is stream else []
                if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                    raise _damaged(path, count)
                count += len(frames)
                yield from frames
            stated = (film.duration or 0) / av.time_base
    except (av.FFmpegError, OSError) as error:
        if isinstance(error, PermissionError):
            raise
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


def describe(path: Path, choice: Choice, most: int | None = None) -> list[Picture]:
    """Each frame, or the first `most`. Only decoding them tells for sure which there are."""
    choice.index(path, "z_slice", 1)
    pictures = []
    for plane, frame in enumerate(itertools.islice(_decoded(path), most)):
        shape = (frame.width, frame.height) if _turns(frame) % 2 else (frame.height, frame.width)
        pictures.append(Picture(shape, plane, choice.sample(path, 3), frame.time))
    return pictures


def read(path: Path, pages: Sequence[int]) -> Iterator[np.ndarray]:
    """The frames at these rising places: grey or red-green-blue, in 16 bits if they have more than 8."""
    wanted = set(pages)
    for page, frame in enumerate(itertools.islice(_decoded(path), pages[-1] + 1)):
        if page in wanted:
            deep = frame.format.components[0].bits > 8
            grey = len(frame.format.components) == 1 and not frame.format.has_palette
            form = ("gray16le" if deep else "gray") if grey else "rgb48le" if deep else "rgb24"
            yield np.rot90(frame.to_ndarray(format=form), _turns(frame))


def write_video(frames: Iterable[np.ndarray], path: Path, fps: float) -> None:
    """Write 8-bit red-green-blue frames as H.264, in the form that browsers play."""
    with av.open(f"file:{path}", "w", "mp4", options={"movflags": "faststart"}) as film:
        stream = film.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"crf": str(QUALITY)})
        stream.pix_fmt = "yuv420p"
        for number, pixels in enumerate(frames):
            even = np.pad(pixels, [(0, size % 2) for size in pixels.shape[:2]] + [(0, 0)], mode="edge")
            if not number:
                stream.height, stream.width = even.shape[:2]
            film.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        film.mux(stream.encode())
