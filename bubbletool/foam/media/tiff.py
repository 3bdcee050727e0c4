"""TIFF files, through tifffile and imagecodecs: plain pages, and ImageJ and OME stacks."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from bubbletool import units
from bubbletool.errors import InputError
from bubbletool.foam.media.picture import Choice, Picture, check_size, date_taken, decoding

SUFFIXES: tuple[str, ...] = (".tif", ".tiff")
_COLOURED = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.PALETTE)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TiffFile]:
    with decoding(path), TiffFile(path, _multifile=False) as tiff:
        yield tiff


def _outer_axes(series: TiffPageSeries) -> dict[str, int]:
    """The length of each axis that runs over a series' planes, by tifffile's letter and its place."""
    count, planes = 0, series.size // series.keyframe.size
    while math.prod(series.shape[:count]) < planes:
        count += 1
    return {f"{series.axes[place]}{place}": series.shape[place] for place in range(count)}


def _stack(tiff: TiffFile) -> TiffPageSeries | None:
    """The file's series, unless its pages are simply pictures one after another."""
    series = tiff.series[0]
    axes = _outer_axes(series)
    has_named_axis = any(axis.startswith(("T", "Z", "C")) for axis in axes)
    return series if series.is_truncated or len(axes) > 1 or has_named_axis else None


def _ome_pixels(tiff: TiffFile) -> ElementTree.Element:
    found = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.ome_metadata else None
    return ElementTree.Element("Pixels") if found is None else found


def _converted(value: str | float | None, unit: str, to: str) -> float | None:
    if value is None:
        return None
    scale = units.factor(unit.replace("\\u00B5", "u"), to)  # ImageJ writes µ as that escape
    return None if scale is None else float(value) * scale


def _ome_value(element: ElementTree.Element, name: str, unit: str, to: str) -> float | None:
    return _converted(element.get(name), element.get(f"{name}Unit", unit), to)


def _pixel_size(tiff: TiffFile) -> tuple[float, float] | None:
    imagej = tiff.imagej_metadata or {}
    # ImageJ keeps a picture's printing resolution as if it were a calibration in inches.
    resolution = tiff.pages.first.resolution
    if imagej.get("unit", "inch") != "inch" and all(resolution):
        x = _converted(1 / resolution[0], str(imagej["unit"]), "mm")
        y = _converted(1 / resolution[1], str(imagej.get("yunit", imagej["unit"])), "mm")
    else:
        x, y = (_ome_value(_ome_pixels(tiff), f"PhysicalSize{axis}", "um", "mm") for axis in "XY")
    return (x, y or x) if x else None


def _clock(tiff: TiffFile, count: int, channel: int, slice_: int) -> Sequence[float | None]:
    pixels, imagej = _ome_pixels(tiff), tiff.imagej_metadata or {}
    stamps = {
        int(plane.get("TheT", 0)): _ome_value(plane, "DeltaT", "s", "s")
        for plane in pixels.iterfind("{*}Plane")
        if (int(plane.get("TheC", 0)), int(plane.get("TheZ", 0))) == (channel, slice_)
    }
    if all(stamps.get(page) is not None for page in range(count)):
        return [stamps[page] for page in range(count)]
    interval = _ome_value(pixels, "TimeIncrement", "s", "s")
    interval = interval or _converted(imagej.get("finterval"), str(imagej.get("tunit", "s")), "s")
    return [page * interval if interval else None for page in range(count)]


def _chosen_planes(path: Path, tiff: TiffFile, stack: TiffPageSeries, choice: Choice) -> np.ndarray:
    axes, imagej = _outer_axes(stack), tiff.imagej_metadata
    planes = np.arange(math.prod(axes.values())).reshape(list(axes.values()))
    # ImageJ calls the planes of every plain stack slices; only a calibrated depth shows that they are.
    plain = (
        imagej is not None and "frames" not in imagej and ("spacing" not in imagej or "finterval" in imagej)
    )
    timeless = not any(axis[0] == "T" for axis in axes)
    slices_are_frames = timeless and choice.z_slice is None and (plain or choice.slices_as_frames)
    or_else = ", or give --slices-as-frames" if timeless else ""
    index: list[int | slice] = []
    for axis, size in axes.items():
        if axis[0] == "C":
            index.append(choice.index(path, "channel", size))
        elif axis[0] == "Z" and not slices_are_frames:
            index.append(choice.index(path, "z_slice", size, or_else))
        else:
            index.append(slice(None))
    planes = planes[tuple(index)].squeeze()
    if planes.ndim > 1 or any(other.shape == stack.shape for other in tiff.series[1:]):
        raise InputError(f"{path} holds several series of pictures. Save the one that you want by itself.")
    return planes.ravel()


def _check_whole(path: Path, tiff: TiffFile) -> None:
    """Refuse a stack whose planes are not all here, since their order would be unknown."""
    kind, pixels = tiff.series[0].kind, _ome_pixels(tiff)
    if kind != "imagej" and (tiff.imagej_metadata or {}).get("images", 0) > len(tiff.pages):
        raise InputError(f"{path} is cut short: it holds fewer pictures than it should. Copy it again.")
    layers = len(pixels.findall("{*}Channel")) > 1 or int(pixels.get("SizeZ", 1)) > 1
    if layers and kind not in ("ome", "mmstack", "imagej") and len(tiff.pages) > 1:
        raise InputError(
            f"{path} is one file of an OME set with channels or slices. Save the set as one file."
        )


def _sample(path: Path, page: TiffPage, choice: Choice) -> int | None:
    if page.photometric in _COLOURED:
        return choice.sample(path, 3)
    alphas = sum(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
    # An extra sample beside the grey one is opacity, even where the file does not say so.
    count = 1 if page.samplesperpixel == 2 and choice.channel is None else page.samplesperpixel - alphas
    return choice.index(path, "channel", count)


def _without_thumbnails(tiff: TiffFile) -> dict[int, TiffPage]:
    """The pages by their numbers. A small second and last page is a thumbnail, though it is not marked."""
    every = dict(enumerate(page.aspage() for page in tiff.pages))
    pages = {plane: page for plane, page in every.items() if plane == 0 or not page.is_reduced}
    if len(pages) == 2 and pages[max(pages)].size < pages[0].size / 2:
        pages.popitem()
    return pages


def describe(path: Path, choice: Choice) -> list[Picture]:
    with _opened(path) as tiff:
        _check_whole(path, tiff)
        stack = _stack(tiff)
        letters = [axis[0] for axis in _outer_axes(stack)] if stack else []
        if "Z" not in letters:
            choice.index(path, "z_slice", 1)
        if stack:
            pages = dict.fromkeys(_chosen_planes(path, tiff, stack, choice).tolist(), stack.keyframe)
        else:
            pages = _without_thumbnails(tiff)
        clock = _clock(tiff, len(pages), (choice.channel or 1) - 1, (choice.z_slice or 1) - 1)
        pixel_size, pictures = _pixel_size(tiff), []
        for (plane, page), time in zip(pages.items(), clock, strict=True):
            check_size(path, page.imagewidth, page.imagelength * page.imagedepth)
            sample = _sample(path, page, Choice() if "C" in letters else choice)
            taken, saved = date_taken(page.tags.valueof("ExifTag") or {}), page.tags.valueof("DateTime")
            shape = page.imagelength, page.imagewidth
            pictures.append(Picture(shape, plane, sample, time, taken, saved, pixel_size))
    return pictures


def _as_shown(pixels: np.ndarray, page: TiffPage, stored: bool) -> np.ndarray:
    """Grey or red-green-blue, with the samples last. `stored` keeps a palette's indices."""
    pixels = pixels.reshape(page.shape)
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
    kind = page.photometric
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and not stored:
        return page.colormap.T.astype(np.uint16)[pixels.astype(np.uint16)]
    if kind == PHOTOMETRIC.MINISWHITE and (page.bitspersample == 1 or not stored):
        if pixels.dtype.kind == "f":
            return -pixels
        white = pixels.dtype.type(2**page.bitspersample - 1)
        return pixels ^ white
    if kind == PHOTOMETRIC.SEPARATED:  # cyan, magenta, yellow and black ink
        light = ~pixels
        return (light[..., :3] * (light[..., 3:4] / np.iinfo(light.dtype).max)).astype(light.dtype)
    # JPEG's decoder has turned luma and chroma into colours.
    if kind in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) and page.compression not in (
        COMPRESSION.OJPEG,
        COMPRESSION.JPEG,
    ):
        return pixels[..., 0]
    return pixels


def read(path: Path, planes: Sequence[int], stored: bool) -> Iterator[np.ndarray]:
    """The orientation tag is ignored, as Fiji ignores it."""
    with _opened(path) as tiff:
        stack = _stack(tiff)
        for plane in planes:
            if stack and stack.dataoffset is not None:
                # ImageJ describes only the first page of a stack over 4 GB; the rest follow it.
                page = stack.keyframe
                tiff.filehandle.seek(stack.dataoffset + plane * page.nbytes)
                pixels = tiff.filehandle.read_array(stack.dtype.newbyteorder(tiff.byteorder), page.size)
            else:
                sheet = stack[plane] if stack else tiff.pages[plane].aspage()
                if sheet is None:
                    raise InputError(f"{path} lacks its plane {plane}. Save it again, or stop with --frames.")
                page = sheet.keyframe or sheet.aspage()
                check_size(path, page.imagewidth, page.imagelength * page.imagedepth)
                pixels = sheet.asarray()
            yield _as_shown(pixels, page, stored)
