"""Reading and writing single images."""

import contextlib
import math
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from bubbletool.errors import InputError
from bubbletool.outputs import PathLike

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm", ".jp2", *TIFF_SUFFIXES)
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
MAX_MEGAPIXELS = 64
NOTE_KEY = "bubbletool"

_WARNING_FILTERS = threading.Lock()


def check_size(path: PathLike, width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise _too_large(path)


def _too_large(path: PathLike) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_MEGAPIXELS} megapixels. Shrink it, or cut it up.")


@contextlib.contextmanager
def _decoding(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"Cannot read {path} as an image ({error}). Replace or repair the file.") from error


@contextlib.contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """The image with only its header read, once its size is known to be within the limit."""
    with _decoding(path):
        with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
        with image:
            check_size(path, *image.size)
            yield image


def page_shapes(path: Path) -> list[tuple[int, int]]:
    """(rows, columns) of each frame in an image file, from its headers."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        with opened(path) as image:
            return [(image.height, image.width)]
    with _decoding(path), tifffile.TiffFile(path) as tiff:
        shapes = [(page.aspage().imagelength, page.aspage().imagewidth) for page in tiff.pages]
        check_size(path, *max(shapes, key=math.prod))
        stack = tiff.imagej_metadata or {}
        if stack.get("channels", 1) > 1 or stack.get("images", 0) > len(shapes):
            raise InputError(
                f"{path} has several channels, or is cut short. Save one channel as an image sequence."
            )
    return shapes[:1] if len(shapes) == 2 and shapes[0] != shapes[1] else shapes  # a thumbnail is no frame


def _pixels(path: PathLike, page: int, indices: bool) -> np.ndarray:
    """(rows, columns) or (rows, columns, 3). With `indices`, a palette image gives its indices."""
    if Path(path).suffix.lower() in TIFF_SUFFIXES:
        with _decoding(path), tifffile.TiffFile(path) as tiff:
            sheet = tiff.pages[page].aspage()
            check_size(path, sheet.imagewidth, sheet.imagelength)
            plain = sheet.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
            # Pillow knows more compressions and colour spaces; tifffile knows more types of number.
            if plain and sheet.compression in tifffile.TIFF.DECOMPRESSORS:
                pixels = sheet.asarray()
                if "S" not in sheet.axes:
                    return pixels
                pixels = np.moveaxis(pixels, sheet.axes.index("S"), -1)
                return pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0]
    with opened(path) as image:
        image.seek(page)
        if image.mode in ("L", "F", "RGB") or image.mode[0] == "I" or (indices and image.mode == "P"):
            return np.asarray(image)
        return np.asarray(image.convert("RGBA"))[..., :3]


def to_grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * 255
    elif pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    else:
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def read_image(path: PathLike, page: int = 0) -> np.ndarray:
    """Brightness, (rows, columns), as uint8, uint16 or float32. Alpha is ignored."""
    return to_grey(_pixels(path, page, indices=False))


def read_label_values(path: PathLike, page: int = 0) -> np.ndarray:
    """The whole numbers of a label image or mask, (rows, columns); each colour is one number."""
    pixels = _pixels(path, page, indices=True)
    if pixels.ndim == 3:
        grey = (pixels == pixels[..., :1]).all()
        pixels = pixels[..., 0] if grey else pixels.astype(np.int64) @ np.array([1 << 32, 1 << 16, 1])
    if pixels.min() < 0 or (pixels.dtype.kind == "f" and (pixels != np.round(pixels)).any()):
        raise InputError(f"{path} is no label image: its values must be whole numbers, 0 outside bubbles.")
    return pixels.astype(np.int64)


def read_mask(path: PathLike, shape: tuple[int, ...]) -> np.ndarray:
    """The region to use, which is the mask's bright part, for frames of `shape` (rows, columns)."""
    grey = read_image(path)
    if grey.shape != shape:
        raise InputError(
            f"The mask {path} is {grey.shape[1]}x{grey.shape[0]} pixels, and the frames are "
            f"{shape[1]}x{shape[0]}. Draw it on an uncropped frame."
        )
    if not grey.any():
        raise InputError(f"The mask {path} is all black. Paint the region to use white.")
    return grey > grey.max() / 2


def write_image(pixels: np.ndarray, path: Path, quality: int | None = None, note: str | None = None) -> None:
    """Write grey pixels of 8 or 16 bits, or red-green-blue ones, in the format of the suffix.

    `quality` is a JPEG's. A PNG can carry a `note`, which `read_note` gives back.
    """
    notes = PngImagePlugin.PngInfo()
    if note:
        notes.add_text(NOTE_KEY, note)
    Image.fromarray(pixels).save(path, quality=quality or 95, compress_level=1, pnginfo=notes)


def read_note(path: Path) -> str | None:
    with opened(path) as image:
        return image.info.get(NOTE_KEY)
