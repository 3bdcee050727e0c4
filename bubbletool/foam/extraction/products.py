"""What `extract` writes from pictures besides its tables: label images, overlays and a phase field."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.extraction.linked import LinkedSeries
from bubbletool.foam.extraction.overlay import draw_overlay, grey_range, in_8_bits
from bubbletool.foam.footage import Footage
from bubbletool.foam.labels import label_folder
from bubbletool.foam.labels.label_folder import MOST_LABELS, LabelImage, Origin
from bubbletool.foam.media.images import VIDEO_SUFFIXES
from bubbletool.outputs import Outputs, PathLike, readable

PREVIEW = 1000  #: the longer side of the overlay in the summary figure, in pixels

#: Writes the draft of an output that has been claimed.
Product = Callable[[LinkedSeries], None]


def _for_each_frame(film: LinkedSeries, label: str, work: Callable[[Any], None], jobs: Iterable[Any]) -> None:
    results = film.series.each(work, jobs)
    with progress.task(label, len(film.frames)) as update, contextlib.closing(results):
        for done, _ in enumerate(results, 1):
            update(done, "")


def _claim_folder(outputs: Outputs, footage: Footage, path: PathLike, kind: str, names: list[str]) -> Path:
    name, count = Counter(frame.name for frame in footage.frames).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} frames are called {name}, so their pictures would be one file. Rename them."
        )
    # A run on some frames leaves the others' pictures. One on all leaves none of an earlier series.
    return outputs.folder(path, kind, names, keep=footage.partial)


def _write_labels(film: LinkedSeries, draft: Path, folder: Path) -> None:
    footage = film.series.footage

    def write(place: int) -> None:
        frame, result, tracks = film.frames[place], film.series.result(place), film.tracks[place]
        values = tracks if film.labels_are_tracks else result.measured.columns.get("label", tracks)
        if values.max(initial=0) > MOST_LABELS:
            values = np.arange(len(tracks)) + 1
        time = None if footage.times is None else float(footage.times[place])
        photograph = (footage.photographs or film.frames)[place]
        origin = Origin.of(frame.number, time, footage.pixel_size, photograph, folder)
        found, seen = result.segmentation(frame.shape), result.seen(frame.shape)
        LabelImage(found, values, tracks, seen, footage.rotation, origin).write(draft, frame)

    _for_each_frame(film, "Labels", write, range(len(film.frames)))


def claim_labels(outputs: Outputs, footage: Footage, path: PathLike) -> Product:
    names = [name for frame in footage.frames for name in label_folder.file_names(frame)]
    draft = _claim_folder(outputs, footage, path, "labels", names)
    return functools.partial(_write_labels, draft=draft, folder=Path(path))


def _overlay(film: LinkedSeries, place: int, pixels: np.ndarray, side: int | None = None) -> np.ndarray:
    result, levelling = film.series.result(place), film.levelling(place)
    grey = levelling.picture(in_8_bits(pixels, *grey_range(pixels)))
    outlines = levelling.outlines(result.outlines)
    return draw_overlay(grey, outlines, result.flags("border"), result.flags("hidden"), side)


def _write_overlays(film: LinkedSeries, draft: Path) -> None:
    def write(job: tuple[int, Callable[[], np.ndarray]]) -> None:
        place, load = job
        picture = cv2.cvtColor(_overlay(film, place, load()), cv2.COLOR_RGB2BGR)
        # OpenCV's default setting takes under half the time of Pillow's fastest.
        (draft / f"{film.frames[place].name}.png").write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    _for_each_frame(film, "Overlays", write, enumerate(film.pictures(range(len(film.frames)))))


def claim_overlay(outputs: Outputs, footage: Footage, path: PathLike) -> Product:
    """A movie if `path` is named as one, and else a folder of pictures."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*VIDEO_SUFFIXES, ".gif"):
        names = [f"{frame.name}.png" for frame in footage.frames]
        draft = _claim_folder(outputs, footage, path, "overlay", names)
        return functools.partial(_write_overlays, draft=draft)
    if suffix != ".mp4":
        raise InputError(f"The overlay's movie is MP4. Name it so, as in --overlay {Path(path).stem}.mp4.")
    if footage.unrelated:
        raise InputError("A movie is for a film, and these pictures are no series. Give --overlay a folder.")
    from bubbletool.foam.extraction.review import write_review

    return functools.partial(write_review, path=outputs.file(path, "overlay"))


def claim_phase_field(outputs: Outputs, footage: Footage, path: PathLike, tracks: Sequence[int]) -> Product:
    from bubbletool.flow.writers import claim_fields
    from bubbletool.foam.extraction.phase_field import film_fields

    if footage.unrelated:
        raise InputError("--fields is for a film, and these pictures are no series. Leave it out.")
    given = {"--pixel-size": footage.pixel_size, "--interval (or --times)": footage.times}
    needed = [name for name, value in given.items() if value is None]
    if needed:
        raise InputError(f"--fields writes millimetres and seconds. Give {' and '.join(needed)}.")
    write = claim_fields(outputs, path, footage.inputs)
    return lambda film: write(film_fields(film, tracks))


def preview(film: LinkedSeries) -> tuple[np.ndarray, str]:
    """For the figure: the overlay of the most doubted frame or the last with bubbles, and its title."""
    doubted = film.tables.verdict.doubted_frames
    if doubted:
        place = [frame.number for frame in film.frames].index(doubted[0])
    else:
        place = max(place for place, tracks in enumerate(film.tracks) if len(tracks))
    frame = film.frames[place]
    title = readable(frame.name) if film.series.footage.unrelated else f"Frame {frame.number}"
    if doubted:
        title += f": {film.tables.frames['verdict'].iat[place]}"
    (load,) = film.pictures([place])
    return _overlay(film, place, load(), PREVIEW), title
