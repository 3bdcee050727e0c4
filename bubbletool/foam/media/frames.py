"""The frames of an image, a folder, a glob, a multi-page TIFF or a video: finding and reading them."""

import dataclasses
import functools
import glob
import itertools
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.media import images, names
from bubbletool.foam.media.picture import Choice, Picture
from bubbletool.outputs import PathLike

log = logging.getLogger(__name__)

Source = PathLike | Sequence[PathLike]


@dataclasses.dataclass(frozen=True)
class Frame:
    number: int  #: its place in the whole series, from 0
    path: Path
    picture: Picture
    page: int | None = None  #: its place in a stack or a video

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)"""
        return self.picture.shape

    @property
    def name(self) -> str:
        """What its label image and overlay are called, less the suffix."""
        return self.path.stem if self.page is None else f"{self.path.stem}_{self.page:05d}"

    @property
    def in_video(self) -> bool:
        return self.path.suffix.lower() in images.VIDEO_SUFFIXES

    def __str__(self) -> str:
        return str(self.path) if self.page is None else f"{self.path} (frame {self.page})"


def _listed(paths: Sequence[Path]) -> str:
    first_few = ", ".join(path.name for path in paths[:3])
    return f"{first_few} and {len(paths) - 3} more" if len(paths) > 3 else first_few


def _pattern(path: Path) -> str:
    return re.sub(names.NUMBER, "#", path.stem.lower())


def _is_our_figure(path: Path) -> bool:
    """The summary that `extract` wrote beside its settings, in the folder of the frames."""
    output = path.stem.removesuffix("_summary")
    return output != path.stem and path.with_name(f"{output}_settings.json").exists()


def _usable(paths: Iterable[Path], skip: Sequence[Path]) -> list[Path]:
    skipped = {path.resolve() for path in skip}
    found = [
        path
        for path in paths
        if path.suffix.lower() in images.IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and not path.is_dir()
        and path.resolve() not in skipped
        and not _is_our_figure(path)
    ]
    return names.in_order(found)


def _without_strays(paths: list[Path], folder: Path) -> list[Path]:
    """Where most pictures are numbered under one name, the odd ones out are no frames."""
    (main, count), *others = Counter(map(_pattern, paths)).most_common()
    if not others or count == 1:
        return paths
    rivals = [pattern for pattern, files in others if files > 1 and "#" in pattern]
    if rivals or count < len(paths) / 2:
        other = rivals[0] if rivals else others[0][0]
        raise InputError(
            f"{folder} holds pictures named in several ways ({main} and {other}). Choose with a glob, "
            f'such as "{folder / main.replace("#", "*")}.*", or take all with "{folder / "*"}".'
        )
    strays = [path for path in paths if _pattern(path) != main]
    log.warning("Left out, as not named like the frames: %s.", _listed(strays))
    return [path for path in paths if _pattern(path) == main]


def _several_files(source: Sequence[PathLike]) -> list[Path]:
    paths = [Path(item) for item in source]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give one folder, or several images.")
        if path.suffix.lower() in images.VIDEO_SUFFIXES:
            raise InputError(f"{path} is a video among other files. Give one video at a time.")
    return paths


def _files(source: Source, skip: Sequence[Path], series: bool) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        if len(source) == 1:
            return _files(source[0], skip, series)
        paths = _usable(_several_files(source), skip)
    elif Path(source).is_file():
        return [Path(source)]
    elif Path(source).is_dir():
        paths = _usable(Path(source).iterdir(), skip)
        if paths and series:
            paths = _without_strays(paths, Path(source))
    else:
        matches = glob.glob(str(Path(source).expanduser()), recursive=True)  # noqa: PTH207 (may be absolute)
        if not matches:
            raise InputError(f"{source} does not exist, and matches no file. Check the path.")
        paths = _usable(map(Path, matches), skip)
    if not paths:
        raise InputError(f"{source} holds no images. They may be {', '.join(images.IMAGE_SUFFIXES)}.")
    for one, other in itertools.pairwise(paths):
        if (one.parent, one.stem) == (other.parent, other.stem):
            raise InputError(
                f'{one} and {other.name} are the same frame. Choose with a glob, as in "*{one.suffix}".'
            )
    if not series:
        return paths
    names.check_layers(paths)
    return names.from_the_start(paths)


def _video_frames(path: Path, choice: Choice, before: int | None) -> list[Frame]:
    """Where the clock shows that frames were dropped, the later ones keep their places."""
    from bubbletool.foam.media import video

    pictures = video.describe(path, choice, before)
    clock = [picture.clock for picture in pictures]
    places = None if None in clock else names.intervals(np.array(clock))
    numbers = list(range(len(pictures))) if places is None else places.tolist()
    return [Frame(numbers[page], path, picture, page) for page, picture in enumerate(pictures)]


def find_frames(
    source: Source,
    skip: Sequence[Path] = (),
    choice: Choice | None = None,
    before: int | None = None,
    series: bool = True,
) -> list[Frame]:
    """All frames, in order. Files in `skip` are no frames. A video is not read from the frame `before` on.

    Pictures that are no `series` may be named in any way.
    """
    paths, choice = _files(source, skip, series), choice or Choice()
    if paths[0].suffix.lower() in images.VIDEO_SUFFIXES:
        return _video_frames(paths[0], choice, before)
    contents = [images.describe(path, choice) for path in paths]
    stacked = any(len(pictures) > 1 for pictures in contents)
    places = None if stacked else names.places([path.stem for path in paths])
    numbers = itertools.count() if places is None else iter(places.tolist())
    return [
        Frame(next(numbers), path, picture, page if len(pictures) > 1 else None)
        for path, pictures in zip(paths, contents, strict=True)
        for page, picture in enumerate(pictures)
    ]


def selected(selection: str | None) -> slice:
    """The numbers in `START:STOP:STEP`, or the one that is `NUMBER`."""
    text = ":" if selection is None else str(selection).replace(" ", "")
    match = re.fullmatch(r"(\d*)(?:(:)(\d*)(?::(0*[1-9]\d*)?)?)?", text)
    if not match:
        raise InputError(f"--frames is {selection!r}. Write it as START:STOP:STEP, such as 10:50 or ::2.")
    start, colon, stop, step = match.groups()
    first = int(start or 0)
    if not colon:
        return slice(first, first + 1, 1)
    return slice(first, int(stop) if stop else None, int(step or 1))


def chosen(frames: Sequence[Frame], selection: str | None) -> list[Frame]:
    first, last = frames[0].number, frames[-1].number
    wanted = range(last + 1)[selected(selection)]
    found = [frame for frame in frames if frame.number in wanted]
    if not found:
        raise InputError(f"--frames {selection} holds no frame. They run from {first} to {last}.")
    return found


def _name_numbers(frame: Frame) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", frame.name)))


def paired(frames: Sequence[Frame], others: Sequence[Frame], what: str = "picture") -> list[Frame]:
    """For each of `frames` the one of `others` with its name, or else with the numbers in its name.

    Two stacks or lone pictures of one length are paired in order. `what` is what `others` are.
    """
    keys: list[Callable[[Frame], object]] = [lambda frame: frame.name.lower(), _name_numbers]
    if len(frames) == len(others) and len({frame.path for frame in (*frames, *others)}) <= 2:
        keys = [lambda frame: frame.page]
    for key in keys:
        by_key = {key(other): other for other in others}
        wanted = {key(frame) for frame in frames}
        keys_are_distinct = len(by_key) == len(others) and len(wanted) == len(frames)
        if keys_are_distinct and wanted <= set(by_key):
            found = [by_key[key(frame)] for frame in frames]
            for frame, other in zip(frames, found, strict=True):
                if frame.shape != other.shape:
                    raise InputError(f"{other} and {frame} differ in size. Give the same frames, uncropped.")
            return found
    lone = next((frame for frame in frames if key(frame) not in by_key), frames[0])
    raise InputError(f"{lone} has no one {what} of the same name or number. Name the two sets alike.")


def _load(frame: Frame, labels: bool, pixels: np.ndarray | None = None) -> np.ndarray:
    if pixels is None:
        (pixels,) = images.read_planes(frame.path, [frame.picture.plane], labels)
    convert = images.to_values if labels else images.to_grey
    return convert(pixels, frame.picture.sample)


def loaders(frames: Sequence[Frame], labels: bool = False) -> Iterator[Callable[[], np.ndarray]]:
    """For each frame, a function that gives its pixels and that any thread may call.

    With `labels` they are the values of a label image, rather than brightness.
    """
    for path, group in itertools.groupby(frames, lambda frame: frame.path):
        own = list(group)
        planes = [frame.picture.plane for frame in own]
        stream: Iterable[np.ndarray | None] = [None]  # a lone picture is decoded by the thread that needs it
        if own[0].in_video:
            from bubbletool.foam.media import video

            stream = video.read(path, planes)
        elif len(own) > 1:
            stream = images.read_planes(path, planes, labels)
        for frame, pixels in zip(own, stream, strict=True):
            yield functools.partial(_load, frame, labels, pixels)
