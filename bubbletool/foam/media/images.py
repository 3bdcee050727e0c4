"""Reading and writing images: TIFF through tifffile, and the other formats through Pillow."""

import contextlib
import dataclasses
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin

from bubbletool.errors import InputError
from bubbletool.foam.media import tiff
from bubbletool.foam.media.picture import Choice, Picture, check_size, date_taken, decoding
from bubbletool.outputs import PathLike

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".jp2", *tiff.SUFFIXES)
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
NOTE_KEY = "bubbletool"

_ANIMATED = ("GIF", "PNG", "WEBP")  #: a JPEG's further pictures are previews
_WARNING_FILTERS = threading.Lock()


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[ImageFile.ImageFile]:
    """The image with only its header read, once its size is known to be within the limit."""
    with decoding(path):
        with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
        with image:
            check_size(path, *image.size)
            yield image


def _planes(image: Image.Image) -> int:
    return getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1


def _may_be_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow would cut 16-bit colour to 8 bits, so OpenCV decodes it."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return ";16" in str(image.tile)  # the mode of its raw data, such as RGB;16B
    return image.format in ("PPM", "JPEG2000")


def describe(path: Path, choice: Choice) -> list[Picture]:
    """Each frame of an image file, from its headers."""
    if path.suffix.lower() in tiff.SUFFIXES:
        return tiff.describe(path, choice)
    choice.index(path, "z_slice", 1)
    with _opened(path) as image:
        exif = image.getexif() if "exif" in image.info else Image.Exif()
        details = {
            ExifTags.TAGS.get(tag, ""): value for tag, value in exif.get_ifd(ExifTags.IFD.Exif).items()
        }
        sample = choice.sample(path, 1 if Image.getmodebase(image.mode) == "L" else 3)
        first = Picture(
            (image.height, image.width),
            sample=sample,
            taken=date_taken(details),
            saved=exif.get(ExifTags.Base.DateTime),
            note=image.info.get(NOTE_KEY),
        )
        return [dataclasses.replace(first, plane=plane) for plane in range(_planes(image))]


def read_planes(path: PathLike, planes: Sequence[int], stored: bool = False) -> Iterator[np.ndarray]:
    """Each (rows, columns), or with colours last. With `stored`, a palette image gives its indices."""
    if Path(path).suffix.lower() in tiff.SUFFIXES:
        yield from tiff.read(Path(path), planes, stored)
        return
    with _opened(path) as image:
        still = _planes(image) == 1
        for plane in planes:
            image.seek(plane)
            is_plain = image.mode in ("L", "F", "RGB") or image.mode.startswith("I")
            gives_indices = stored and still and image.mode == "P"
            if still and _may_be_deep_colour(image):
                pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
                if pixels is None:
                    raise ValueError("it is damaged or cut short")
                yield pixels[..., [2, 1, 0]]  # OpenCV puts blue first
            elif is_plain or gives_indices:
                yield np.asarray(image)
            else:
                yield np.asarray(image.convert("RGBA"))


def _colours(pixels: np.ndarray, sample: int | None) -> np.ndarray:
    """Grey or red-green-blue, without alpha."""
    if pixels.ndim == 2:
        return pixels
    if sample is None and pixels.shape[2] >= 3:
        return pixels[..., :3]
    return pixels[..., sample or 0]


def to_grey(pixels: np.ndarray, sample: int | None = None) -> np.ndarray:
    """Brightness, or the one colour `sample`: (rows, columns), as uint8, uint16 or float32."""
    pixels = _colours(pixels, sample)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * 255
    elif pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    else:
        pixels = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    pixels = np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def to_values(pixels: np.ndarray, sample: int | None = None) -> np.ndarray:
    """The numbers that a label image or mask holds, (rows, columns); each colour is one number."""
    pixels = _colours(pixels, sample)
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    red, green, blue = np.moveaxis(pixels, 2, 0)
    if pixels.dtype.kind == "f" or ((red == green) & (green == blue)).all():
        return to_grey(pixels)
    wide, base = (np.int32, 1 << 8) if pixels.itemsize == 1 else (np.int64, 1 << 16)
    return (red.astype(wide) * base + green) * base + blue


def read_image(path: PathLike, plane: int = 0) -> np.ndarray:
    """The brightness of one picture, as `to_grey` gives it."""
    (pixels,) = read_planes(path, [plane])
    return to_grey(pixels)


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

    `quality` is a JPEG's. A PNG can carry a `note`, which `describe` gives back.
    """
    notes = PngImagePlugin.PngInfo()
    if note:
        notes.add_text(NOTE_KEY, note)
    Image.fromarray(pixels).save(path, quality=quality or 95, compress_level=1, pnginfo=notes)
