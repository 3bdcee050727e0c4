"""`extract` from photographs or label images."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import PRESETS, ExtractSettings
from bubbletool.foam.footage import Footage, open_footage
from bubbletool.foam.labels import label_folder
from bubbletool.foam.measures.measure import of_one_kind
from bubbletool.foam.media.frames import Source
from bubbletool.foam.series import FrameResult, Series, Wanted
from bubbletool.foam.tabulate import Tables, tabulate
from bubbletool.outputs import Outputs, PathLike, readable
from bubbletool.settings import resolve
from bubbletool.verdict import Verdict


@dataclasses.dataclass(frozen=True)
class Findings:
    tables: Tables
    settings: dict[str, Any]  #: as they are recorded
    inputs: list[Any]
    overlay: np.ndarray | None = None  #: for the summary figure
    overlay_title: str = ""


def _as_text(name: str, value: Any) -> Any:
    """Python callers may give a crop or times as numbers, and files as paths."""
    if name not in ("crop", "times", "photographs") or value is None or np.isscalar(value):
        return value
    return os.fspath(value) if isinstance(value, os.PathLike) else ",".join(map(str, value))


def picture_settings(options: dict[str, Any], preset: str | None) -> ExtractSettings:
    given = {name: _as_text(name, value) for name, value in options.items() if value is not None}
    settings = resolve(ExtractSettings, given, preset, PRESETS)
    if settings.median % 2 == 0:
        raise InputError(f"--median is {settings.median}. It must be odd.")
    if settings.method != "threshold" and any(options.get(k) for k in ("enlarge", "median", "threshold")):
        raise InputError(
            "--enlarge, --median and --threshold are for --method threshold. Add that, or drop them."
        )
    return settings


def _claim_pictures(
    outputs: Outputs, footage: Footage, labels: PathLike | None, overlay: PathLike | None, keep: bool
) -> Wanted:
    frames = footage.frames
    name, count = Counter(frame.name for frame in frames).most_common(1)[0]
    if (labels or overlay) and count > 1:
        raise InputError(
            f"{count} frames are called {name}, so their pictures would be one file. Rename them."
        )
    names = [label_folder.file_names(frame) for frame in frames]
    times = [None] * len(frames) if footage.times is None else footage.times.tolist()
    return Wanted(
        labels=outputs.folder(labels, "labels", [name for pair in names for name in pair], keep),
        origins=[
            label_folder.Origin.of(frame.number, time, footage.pixel_size, photograph, Path(labels))
            for frame, time, photograph in zip(frames, times, footage.photographs or frames, strict=True)
            if labels
        ],
        overlay=outputs.folder(overlay, "overlay", [pair[0] for pair in names], keep),
    )


def _claim_phase_field(
    outputs: Outputs, footage: Footage, path: PathLike, inputs: Sequence[Path]
) -> Callable[[Series, Sequence[FrameResult]], None]:
    from bubbletool.flow.writers import claim_fields
    from bubbletool.foam.phase_field import phase_fields

    times, pixel_size, shape = footage.times, footage.pixel_size, footage.frames[0].shape
    if footage.unrelated:
        raise InputError("--fields is for a film, and these pictures are no series. Leave it out.")
    if times is None or pixel_size is None:
        needed = ["--pixel-size"] * (pixel_size is None) + ["--interval (or --times)"] * (times is None)
        raise InputError(f"--fields writes millimetres and seconds. Give {' and '.join(needed)}.")
    write = claim_fields(outputs, path, inputs)

    def write_results(series: Series, results: Sequence[FrameResult]) -> None:
        outlines = [result.outlines for result in results if result.outlines is not None]
        write(phase_fields(outlines, times, shape, series.regions[shape].window, pixel_size))

    return write_results


def _tabulated(series: Series, wanted: Wanted, results: Sequence[FrameResult]) -> Tables:
    footage, frames = series.footage, series.footage.frames
    measured = [result.measured for result in results]
    if not any(result.count for result in measured):
        raise InputError(
            f"Found no bubbles in {frames[0]}{' or the frames after it' * (len(frames) > 1)}. "
            "If there are some, check --min-area and --max-area, or --crop to them."
        )
    tables = tabulate(
        [frame.number for frame in frames],
        footage.times,
        measured if footage.unrelated else of_one_kind(measured),
        pixel_size=footage.pixel_size,
        memory=series.settings.memory,
        unrelated=footage.unrelated,
        files=[readable(frame.path.name) for frame in frames],
    )
    if series.finish_labels(wanted, measured, tables.drawings.track):
        tables.bubbles["label"] = tables.bubbles["track"]
    return tables


def _overlay(
    series: Series, results: Sequence[FrameResult], verdict: Verdict
) -> tuple[np.ndarray | None, str]:
    """For the summary figure: that of the frame that is most in doubt, or else of the last with bubbles."""
    frames = series.footage.frames
    place = max(place for place, result in enumerate(results) if result.measured.count)
    place = place if verdict.sound else [frame.number for frame in frames].index(verdict.doubted_frames[0])
    if (picture := results[place].preview) is None:
        picture = series.measure(Wanted(preview=place), [place])[0].preview
    name = readable(frames[place].name) if series.footage.unrelated else f"Frame {frames[place].number}"
    return picture, name if verdict.sound else f"{name}: {verdict.doubts[0].cause}"


class PictureJob:
    """Made before the outputs are claimed, which must spare its `protected` files."""

    def __init__(self, source: Source, settings: ExtractSettings, skip: Sequence[Path]) -> None:
        named = (settings.mask, settings.model, settings.times)
        extras = [Path(path) for path in named if path and os.path.isfile(path)]  # noqa: PTH113 (may be a long list)
        self.settings, self.footage = settings, open_footage(source, settings, [*extras, *skip])
        self.inputs = [*dict.fromkeys(frame.path for frame in self.footage.frames), *extras]
        pictures = {*self.footage.files, *(frame.path for frame in self.footage.photographs or ())}
        self.protected = [*extras, *pictures, *{path.parent for path in pictures}]
        whole = self.footage.frames[0].page is not None or (
            isinstance(source, str | Path) and Path(source).is_dir()
        )
        #: A run on some frames leaves the others' pictures. One on all leaves none of an earlier series.
        self.partial = settings.frames is not None or not whole

    def run(
        self,
        outputs: Outputs,
        labels: PathLike | None,
        overlay: PathLike | None,
        fields: PathLike | None,
        figure: bool,
    ) -> Findings:
        footage = self.footage
        wanted = _claim_pictures(outputs, footage, labels, overlay, self.partial)
        write_phase_field = _claim_phase_field(outputs, footage, fields, self.inputs) if fields else None
        series, preview = Series(footage, self.settings), len(footage.frames) - 1 if figure else None
        results = series.measure(dataclasses.replace(wanted, outlines=bool(fields), preview=preview))
        tables = _tabulated(series, wanted, results)
        if write_phase_field:
            write_phase_field(series, results)
        used = {
            k: readable(str(v)) if isinstance(v, str | Path) else v for k, v in vars(self.settings).items()
        }
        used |= {"pixel_size": footage.pixel_size, "unrelated": footage.unrelated}
        used["chosen"] = [result.chosen for result in (results if footage.unrelated else results[:1])]
        picture, title = _overlay(series, results, tables.verdict) if figure else (None, "")
        return Findings(tables, used, self.inputs, picture, title)
