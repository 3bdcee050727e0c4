"""Video, through the FFmpeg inside OpenCV."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.media.images import check_size


@contextlib.contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise InputError(f"Cannot read {path} as a video. Replace it, or export its frames as images.")
        yield capture
    finally:
        capture.release()


def _damaged(path: Path, found: int, declared: int) -> InputError:
    return InputError(
        f"{path} is damaged: frame {found} of {declared} cannot be read. Replace it, or export its frames."
    )


def clock(path: Path) -> list[float]:
    """When each frame is shown, in seconds. Reads the packets without decoding them."""
    with _capture(path) as capture:
        declared = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        times = []
        while capture.grab():
            times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    # Only these containers count their frames; the others' figure is an estimate.
    if not times or (path.suffix.lower() in (".avi", ".mp4", ".mov", ".m4v") and len(times) < declared):
        raise _damaged(path, len(times), declared)
    return sorted(time for time in times if time >= 0)


def describe(path: Path) -> tuple[int, tuple[int, int]]:
    """The number of frames, and their (rows, columns)."""
    with _capture(path) as capture:
        width, height = (
            int(capture.get(key)) for key in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
    check_size(path, width, height)
    return len(clock(path)), (height, width)


def read(path: Path, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Red-green-blue pixels of the frames with these rising numbers."""
    wanted = set(numbers)
    with _capture(path) as capture:
        for number in range(numbers[-1] + 1):
            if not capture.grab():
                raise _damaged(path, number, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
            if number in wanted:
                yield capture.retrieve()[1][..., ::-1]
