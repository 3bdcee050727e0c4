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
from natsort import natsorted, ns

from bubbletool.errors import InputError
from bubbletool.foam.media import images, video
from bubbletool.outputs import PathLike

log = logging.getLogger(__name__)

Source = PathLike | Sequence[PathLike]


@dataclasses.dataclass(frozen=True)
class Frame:
    number: int  #: its place in the whole series, from 0
    path: Path
    shape: tuple[int, int]  #: (rows, columns)
    page: int | None = None  #: in a TIFF stack or a video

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
    return ", ".join(path.name for path in paths[:3]) + (f" and {len(paths) - 3} more" if paths[3:] else "")


def _pattern(path: Path) -> str:
    return re.sub(r"\d+(\.\d+)?", "#", path.stem.lower())


def _in_order(paths: list[Path]) -> list[Path]:
    """Natural order. 0.25 is a decimal, unless names such as 1.1 and 1.10 show that it is two counters."""
    stems = [re.sub(r"(?<![\d.])(\d+)(?:\.(\d+))?(?![\d.])", _padded, path.stem) for path in paths]
    if len(set(stems)) < len({path.stem for path in paths}):
        stems = [path.stem for path in paths]
    keys = {path: (str(path.parent), stem) for path, stem in zip(paths, stems, strict=True)}
    return natsorted(paths, key=keys.__getitem__, alg=ns.IGNORECASE)


def _padded(number: re.Match[str]) -> str:
    return f"{number[1]}.{(number[2] or '').ljust(12, '0')}"


def _usable(paths: Iterable[Path], skip: Sequence[Path]) -> list[Path]:
    skipped = {path.resolve() for path in skip}
    found = (
        path
        for path in paths
        if path.suffix.lower() in images.IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and not path.is_dir()
        and path.resolve() not in skipped
    )
    return _in_order(list(found))


def _without_strays(paths: list[Path], folder: Path) -> list[Path]:
    """Where most pictures are numbered under one name, the odd ones out are no frames."""
    patterns = Counter(map(_pattern, paths))
    (main, count), *others = patterns.most_common()
    if not others or count == 1:
        return paths
    rivals = [pattern for pattern, files in others if files > 1 and "#" in pattern]
    if rivals or count < len(paths) / 2:
        names = " and ".join([main, (rivals or [others[0][0]])[0]])
        raise InputError(
            f"{folder} holds pictures named in several ways ({names}). Choose with a glob, "
            f'such as "{folder / main.replace("#", "*")}.*", or take all with "{folder / "*"}".'
        )
    log.warning(
        "Left out, as not named like the frames: %s.", _listed([p for p in paths if _pattern(p) != main])
    )
    return [path for path in paths if _pattern(path) == main]


def _files(source: Source, skip: Sequence[Path]) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        if len(source) == 1:
            return _files(source[0], skip)
        if missing := [item for item in source if not Path(item).is_file()]:
            raise InputError(f"{missing[0]} is not a file. Give one folder, or several images.")
        if videos := [item for item in source if Path(item).suffix.lower() in images.VIDEO_SUFFIXES]:
            raise InputError(f"{videos[0]} is a video among other files. Give one video at a time.")
        paths = _usable(map(Path, source), skip)
    elif Path(source).is_file():
        return [Path(source)]
    elif Path(source).is_dir():
        paths = _usable(Path(source).iterdir(), skip)
        paths = paths and _without_strays(paths, Path(source))
    elif matches := glob.glob(str(Path(source).expanduser()), recursive=True):  # noqa: PTH207 (may be absolute)
        paths = _usable(map(Path, matches), skip)
    else:
        raise InputError(f"{source} does not exist, and matches no file. Check the path.")
    if not paths:
        raise InputError(f"{source} holds no images. They may be {', '.join(images.IMAGE_SUFFIXES)}.")
    for one, other in itertools.pairwise(paths):
        if (one.parent, one.stem) == (other.parent, other.stem):
            raise InputError(
                f'{one} and {other.name} are the same frame. Choose with a glob, as in "*{one.suffix}".'
            )
    return paths


def _numbers(paths: Sequence[Path]) -> list[int]:
    """Places in the series. Where a counter in the names skips, a frame is missing and keeps its place."""
    counters = np.array([re.findall(r"\d{1,18}", path.stem)[-1:] or ["0"] for path in paths], int)[:, 0]
    steps = np.diff(counters)
    if (
        len(steps) < 3
        or len({re.sub(r"\d+(?=\D*$)", "", path.stem) for path in paths}) > 1
        or steps.min() < 1
    ):
        return list(range(len(paths)))
    step = steps.min()
    # A clock in the names, as in 115959 and 120000, skips with no frame missing.
    on_the_minute = (
        (counters[:-1] % 100 < 60) & (counters[:-1] % 100 + step >= 60) & ((steps - step) % 40 == 0)
    )
    steps[on_the_minute] = step
    if np.mean(steps == step) < 0.6 or (steps % step).any():
        return list(range(len(paths)))
    if after := [path for path, gap in zip(paths, steps, strict=False) if gap > step]:
        log.warning("Frames are missing after %s. Later frames keep their numbers and times.", _listed(after))
    return [0, *np.cumsum(steps // step).tolist()]


def find_frames(source: Source, skip: Sequence[Path] = ()) -> list[Frame]:
    """All frames, in natural order, from the files' headers alone. Files in `skip` are no frames."""
    paths = _files(source, skip)
    if paths[0].suffix.lower() in images.VIDEO_SUFFIXES:
        return [Frame(page, paths[0], shape, page) for page, (_, shape) in enumerate(video.scan(paths[0]))]
    frames: list[Frame] = []
    extra = 0
    for number, path in zip(_numbers(paths), paths, strict=True):
        shapes = images.page_shapes(path)
        for page, shape in enumerate(shapes):
            frames.append(Frame(number + extra + page, path, shape, page if len(shapes) > 1 else None))
        extra += len(shapes) - 1
    return frames


def chosen(frames: Sequence[Frame], selection: str | None) -> list[Frame]:
    """The frames whose numbers are in `START:STOP:STEP`, or the one that is `NUMBER`."""
    if selection is None:
        return list(frames)
    match = re.fullmatch(r"(\d*)(?:(:)(\d*)(?::(0*[1-9]\d*)?)?)?", str(selection).replace(" ", ""))
    if not match:
        raise InputError(f"--frames is {selection!r}. Write it as START:STOP:STEP, such as 10:50 or ::2.")
    start = int(match[1] or 0)
    wanted = range(
        start, int(match[3] or frames[-1].number + 1) if match[2] else start + 1, int(match[4] or 1)
    )
    if not (found := [frame for frame in frames if frame.number in wanted]):
        raise InputError(f"--frames {selection} holds no frame. They run from 0 to {frames[-1].number}.")
    return found


def loaders(frames: Sequence[Frame], labels: bool = False) -> Iterator[Callable[[], np.ndarray]]:
    """For each frame, a function that gives its pixels and that any thread may call.

    With `labels` they are the values of a label image, rather than brightness.
    """
    if frames[0].in_video:
        for pixels in video.read(frames[0].path, [frame.number for frame in frames]):
            yield functools.partial(images.to_grey, pixels)
    else:
        for frame in frames:
            yield functools.partial(
                images.read_label_values if labels else images.read_image, frame.path, frame.page or 0
            )
