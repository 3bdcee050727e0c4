"""`extract`: from photographs, label images or a phase field to a table of tracked, measured bubbles."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bubbletool.api.extract_pictures import Findings, PictureJob, picture_settings
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.media.frames import Source, selected
from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.table.columns import write_bubbles
from bubbletool.outputs import Outputs, PathLike, beside, write_json
from bubbletool.provenance import provenance
from bubbletool.settings import refuse_options, resolve
from bubbletool.verdict import Verdict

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


def _write(found: Findings, table: Path, figure: bool) -> None:
    tables = found.tables
    write_bubbles(tables.bubbles, table)
    write_bubbles(tables.frames, beside(table, "frames.csv"))
    write_bubbles(tables.events, beside(table, "events.csv"))
    tables.drawings.save(beside(table, "outlines.npz"))
    verdict = tables.verdict.stored() | {"look_at": tables.verdict.doubted_frames}
    record = {"format_version": FORMAT_VERSION, "settings": found.settings, "verdict": verdict}
    write_json(record | {"provenance": provenance(found.inputs)}, beside(table, "settings.json"))
    if figure:
        from bubbletool.plots.bubbles import plot_bubbles
        from bubbletool.plots.figures import save_figure

        summary = plot_bubbles(tables.bubbles, tables.drawings, found.overlay, found.overlay_title)
        save_figure(summary, beside(table, "summary.png"))


def _find_in_fields(source: Any, settings: ExtractSettings, options: dict[str, Any]) -> Findings:
    from bubbletool.api.extract_fields import field_tables

    own = {name: value for name, value in options.items() if value is not None and name not in _FOR_BOTH}
    used = own | {"frames": settings.frames, "figure": settings.figure, "unrelated": False}
    return Findings(field_tables(source, own, selected(settings.frames)), used, [source])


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
    if of_fields := _holds_fields(given):
        from bubbletool.api.kinds import with_members

        own = {"labels": labels, "overlay": overlay, "fields": fields, "preset": preset}
        refuse_options(own | options, "fields", [*own, *sorted(_FOR_PICTURES - _FOR_FIELDS - _FOR_BOTH)])
        settings = resolve(ExtractSettings, {name: options.get(name) for name in _FOR_BOTH})
    else:
        refuse_options(options, "pictures", sorted(_FOR_FIELDS - _FOR_PICTURES))
        settings = picture_settings(options, preset)
    files = _files(output, settings.figure)
    job = None if of_fields else PictureJob(given, settings, files)
    with Outputs(job.protected if job else with_members([given]), overwrite) as outputs:
        table = outputs.file(output, "bubbles", _endings(settings.figure))
        if job:
            found = job.run(outputs, labels, overlay, fields, settings.figure and table is not None)
        else:
            found = _find_in_fields(given, settings, options)
        if table:
            _write(found, table, settings.figure)
    tables, written = found.tables, [*files, *(Path(path) for path in (labels, overlay, fields) if path)]
    return Extraction(tables.bubbles, tables.frames, tables.events, found.settings, written, tables.verdict)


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
