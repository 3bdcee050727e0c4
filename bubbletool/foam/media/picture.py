"""What a file's headers say of each picture in it, whatever the format."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import Image

from bubbletool.errors import InputError
from bubbletool.outputs import PathLike
from bubbletool.settings import flag

MAX_MEGAPIXELS = 64


@dataclasses.dataclass(frozen=True)
class Picture:
    shape: tuple[int, int]  #: (rows, columns)
    plane: int = 0  #: where its file's decoder finds it
    sample: int | None = None  #: the one colour or channel of its pixels that is used
    clock: float | None = None  #: seconds, on the clock of a stack or a video
    taken: str | None = None  #: the date and time at which the camera says it was taken
    saved: str | None = None  #: and at which the file was last written, which a camera may mean as the same
    pixel_size: tuple[float, float] | None = None  #: mm, along x and y
    note: str | None = None  #: what `write_image` noted


@dataclasses.dataclass(frozen=True)
class Choice:
    """Which planes of a file are its frames. Channels and slices count from 1, as in Fiji."""

    channel: int | None = None
    z_slice: int | None = None
    slices_as_frames: bool = False

    def index(self, path: PathLike, option: str, count: int, or_else: str = "") -> int:
        """The place from 0 of the `channel` or `z_slice`, of which the file has `count`."""
        given, name = getattr(self, option), flag(option)
        if given is None and count > 1:
            raise InputError(
                f"{path} has {count} {option.removeprefix('z_')}s. Choose one, as in {name} 1{or_else}."
            )
        if given is not None and given > count:
            raise InputError(f"{name} is {given}, and {path} has only {count}. They count from 1.")
        return (given or 1) - 1

    def sample(self, path: PathLike, count: int) -> int | None:
        """Colours are mixed into a brightness, unless one is chosen."""
        return None if self.channel is None else self.index(path, "channel", count)


def date_taken(exif: Mapping[str, Any]) -> str | None:
    """From EXIF tags, by their names."""
    parts = ("DateTimeOriginal", "SubsecTimeOriginal", "OffsetTimeOriginal")
    date, fraction, zone = (str(exif.get(part) or "").strip("\0 ") for part in parts)
    return f"{date}.{fraction or 0}{zone}" if date else None


def check_size(path: PathLike, width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise _too_large(path)


def _too_large(path: PathLike) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_MEGAPIXELS} megapixels. Shrink it, or cut it up.")


@contextlib.contextmanager
def decoding(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"Cannot read {path} as an image ({error}). Replace or repair the file.") from error
