"""`extract`: from photographs, label images or a phase field to a table of tracked, measured bubbles."""

import contextlib
import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam import label_folder
from bubbletool.foam.extract_settings import PRESETS, ExtractSettings
from bubbletool.foam.footage import Footage, open_footage
from bubbletool.foam.media.frames import Source, selected
from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.segment.measure import of_one_kind
from bubbletool.foam.series import FrameResult, Series, Wanted
from bubbletool.foam.table.columns import write_bubbles
from bubbletool.foam.table.verdict import Verdict
from bubbletool.foam.tabulate import Tables, tabulate
from bubbletool.outputs import Outputs, PathLike, beside, readable, write_json
from bubbletool.provenance import provenance
from bubbletool.settings import refuse_options, resolve

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FOR_FIELDS = {field.name for kind in (PhaseSettings, ReadOptions) for field in dataclasses.fields(kind)}
_FOR_PICTURES = {field.name for field in dataclasses.fields(ExtractSettings)}
_FOR_BOTH = {"frames", "figure", "threads"}


@dataclasses.dataclass(frozen=True)
class Extraction:
    bubbles: pd.DataFrame  #: a row for each bubble and frame
    frames: pd.DataFrame  #: a row for each frame
    events: pd.DataFrame  #: a row for each vanishing, merger, break-up, neighbour swap and lost track
    settings: dict[str, Any]  #: as given, with what was worked out under "chosen"
    written: list[Path]
    verdict: Verdict  #: `.sound` is false if the extraction has failed, and its text says where


def _holds_fields(source: object) -> bool:
    """Plain pictures are told without loading the readers of fields."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        return False
    if isinstance(source, str | os.PathLike):
        entries = list(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]
        shown = [entry for entry in entries if not entry.name.startswith(".")]
        if 2 * sum(entry.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES for entry in shown) > len(shown):
            return False
    from bubbletool.api.kinds import kind_of

    # What is neither is left for the reader of pictures to explain.
    with contextlib.suppress(*((InputError, OSError) if isinstance(source, str | os.PathLike) else ())):
        return kind_of(source) == "fields"
    return False


def _endings(figure: bool) -> list[str]:
    return ["frames.csv", "events.csv", "outlines.npz", "settings.json", *["summary.png"] * figure]


def _files(output: PathLike | None, figure: bool) -> list[Path]:
    if output is None:
        return []
    if Path(output).suffix.lower() != ".csv":
        raise InputError(
            f"The bubbles table is CSV. Name it so, as in -o {Path(output).stem or 'bubbles'}.csv."
        )
    return [Path(output), *(beside(output, ending) for ending in _endings(figure))]


def _write(
    tables: Tables, table: Path, settings: dict[str, Any], inputs: Sequence[Any], *overlay: Any
) -> None:
    write_bubbles(tables.bubbles, table)
    write_bubbles(tables.frames, beside(table, "frames.csv"))
    write_bubbles(tables.events, beside(table, "events.csv"))
    tables.drawings.save(beside(table, "outlines.npz"))
    verdict = {"sound": tables.verdict.sound, "look_at": tables.verdict.worst, "text": str(tables.verdict)}
    record = {"format_version": FORMAT_VERSION, "settings": settings, "verdict": verdict}
    write_json(record | {"provenance": provenance(inputs)}, beside(table, "settings.json"))
    if settings["figure"]:
        from bubbletool.plots.bubbles import plot_bubbles
        from bubbletool.plots.figures import save_figure

        save_figure(plot_bubbles(tables.bubbles, tables.drawings, *overlay), beside(table, "summary.png"))


def _from_fields(
    source: Any, output: PathLike | None, overwrite: bool, options: dict[str, Any]
) -> Extraction:
    from bubbletool.api.extract_fields import field_tables
    from bubbletool.api.kinds import with_members

    settings = resolve(ExtractSettings, {name: options.pop(name, None) for name in _FOR_BOTH})
    options = {name: value for name, value in options.items() if value is not None}
    used = options | {"frames": settings.frames, "figure": settings.figure, "unrelated": False}
    files = _files(output, settings.figure)
    with Outputs(with_members([source]), overwrite) as outputs:
        table = outputs.file(output, "bubbles", _endings(settings.figure))
        tables = field_tables(source, options, selected(settings.frames))
        if table:
            _write(tables, table, used, [source])
    return Extraction(tables.bubbles, tables.frames, tables.events, used, files, tables.verdict)


def _as_text(name: str, value: Any) -> Any:
    """Python callers may give a crop or times as numbers, and files as paths."""
    if name not in ("crop", "times", "photographs") or value is None or np.isscalar(value):
        return value
    return os.fspath(value) if isinstance(value, os.PathLike) else ",".join(map(str, value))


def _picture_settings(options: dict[str, Any], preset: str | None) -> ExtractSettings:
    refuse_options(options, "pictures", sorted(_FOR_FIELDS - _FOR_PICTURES))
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
    outputs: Outputs, footage: Footage, labels: PathLike | None, overlay: PathLike | None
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
        labels=outputs.folder(labels, "labels", [name for pair in names for name in pair], keep=True),
        origins=[
            label_folder.Origin.of(frame.number, time, footage.pixel_size, photograph, Path(labels))
            for frame, time, photograph in zip(frames, times, footage.photographs or frames, strict=True)
            if labels
        ],
        overlay=outputs.folder(overlay, "overlay", [pair[0] for pair in names], keep=True),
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
    place = place if verdict.sound else [frame.number for frame in frames].index(verdict.worst[0])
    if (picture := results[place].preview) is None:
        picture = series.measure(Wanted(preview=place), [place])[0].preview
    name = readable(frames[place].name) if series.footage.unrelated else f"Frame {frames[place].number}"
    return picture, name if verdict.sound else f"{name}: {verdict.frames[place]}"


def extract_all(
    source: "Source | xr.Dataset",
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    overlay: PathLike | None = None,
    fields: PathLike | None = None,
    preset: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Extraction:
    """As `extract`, but returns the tables of frames and events, the verdict and the settings too."""
    given: Any = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if _holds_fields(given):
        own = {"labels": labels, "overlay": overlay, "fields": fields, "preset": preset}
        refuse_options(own | options, "fields", [*own, *sorted(_FOR_PICTURES - _FOR_FIELDS - _FOR_BOTH)])
        return _from_fields(given, output, overwrite, options)
    settings = _picture_settings(options, preset)
    files = _files(output, settings.figure)
    extras = [Path(path) for path in (settings.mask, getattr(settings, "model", None)) if path]
    footage = open_footage(given, settings, skip=[*extras, *files])
    extras += [Path(settings.times)] if settings.times and os.path.isfile(settings.times) else []  # noqa: PTH113
    inputs = [*dict.fromkeys(frame.path for frame in footage.frames), *extras]
    pictures = {*footage.files, *(frame.path for frame in footage.photographs or ())}
    with Outputs([*extras, *pictures, *{path.parent for path in pictures}], overwrite) as outputs:
        table = outputs.file(output, "bubbles", _endings(settings.figure))
        wanted = _claim_pictures(outputs, footage, labels, overlay)
        write_phase_field = _claim_phase_field(outputs, footage, fields, inputs) if fields else None
        preview = len(footage.frames) - 1 if table and settings.figure else None
        series = Series(footage, settings)
        results = series.measure(dataclasses.replace(wanted, outlines=bool(fields), preview=preview))
        tables = _tabulated(series, wanted, results)
        used = {
            k: readable(str(v)) if isinstance(v, str | Path) else v for k, v in vars(settings).items()
        } | {
            "pixel_size": footage.pixel_size,
            "unrelated": footage.unrelated,
            "chosen": [result.chosen for result in (results if footage.unrelated else results[:1])],
        }
        if write_phase_field:
            write_phase_field(series, results)
        if table:
            _write(
                tables,
                table,
                used,
                inputs,
                *(_overlay(series, results, tables.verdict) if settings.figure else ()),
            )
    written = [*files, *(Path(path) for path in (labels, overlay, fields) if path)]
    return Extraction(tables.bubbles, tables.frames, tables.events, used, written, tables.verdict)


def extract(
    source: "Source | xr.Dataset",
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    overlay: PathLike | None = None,
    fields: PathLike | None = None,
    preset: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Find, measure and track the bubbles in photographs, label images or fields. Returns the bubbles table.

    `source` is an image, a folder, a glob, a list of images, a stack, a video, or fields with a phase. With
    `output`, a CSV file, the tables of frames and events, the settings and a figure are written beside it.
    A failed extraction is logged as a warning, and marked in the table's `verdict` column.
    """
    folders = {"labels": labels, "overlay": overlay, "fields": fields}
    result = extract_all(source, output, preset=preset, overwrite=overwrite, **folders, **options)
    if not result.verdict.sound:
        log.warning("Verdict: %s", result.verdict)
    return result.bubbles
