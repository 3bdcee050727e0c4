"""`extract`: from photographs, label images or a phase field to a table of tracked, measured bubbles."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.extract_settings import ExtractSettings, picture_settings
from bubbletool.foam.extraction import products
from bubbletool.foam.extraction.kept import kept_beside
from bubbletool.foam.extraction.linked import link
from bubbletool.foam.extraction.series import Series, part_of
from bubbletool.foam.footage import Footage, open_footage
from bubbletool.foam.media.frames import Source, selected
from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.table.columns import write_bubbles
from bubbletool.foam.tabulate import Tables
from bubbletool.outputs import Outputs, PathLike, beside, readable, write_json
from bubbletool.provenance import provenance
from bubbletool.settings import refuse_options, resolve, split
from bubbletool.verdict import NAMED_FRAMES, Verdict

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FOR_FIELDS = {field.name for kind in (PhaseSettings, ReadOptions) for field in dataclasses.fields(kind)}
_FOR_PICTURES = {field.name for field in dataclasses.fields(ExtractSettings)}
_FOR_BOTH = {"frames", "figure", "threads"}


@dataclasses.dataclass(frozen=True)
class Extraction:
    """With `part` nothing is linked yet, so the tables are empty but for the numbers of the frames."""

    bubbles: pd.DataFrame  #: a row for each bubble and frame
    frames: pd.DataFrame  #: a row for each frame
    events: pd.DataFrame  #: a row for each event
    settings: dict[str, Any]  #: as given, with what was worked out under "chosen"
    written: list[Path]
    verdict: Verdict
    bubble_count: int = 0  #: how many bubbles there were, as `measure` counts them
    is_foam: bool = False

    @classmethod
    def of(cls, tables: Tables, settings: dict[str, Any], written: list[Path]) -> "Extraction":
        tables.bubbles.attrs["verdict"] = tables.verdict.stored()
        return cls(
            tables.bubbles,
            tables.frames,
            tables.events,
            settings,
            written,
            tables.verdict,
            tables.bubble_count,
            tables.is_foam,
        )


def _holds_fields(source: object) -> bool:
    """Plain pictures are told without loading the readers of fields."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        return False
    if isinstance(source, str | os.PathLike):
        entries = list(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]
        suffixes = [entry.suffix.lower() for entry in entries if not entry.name.startswith(".")]
        pictures = sum(suffix in IMAGE_SUFFIXES + VIDEO_SUFFIXES for suffix in suffixes)
        if pictures > len(suffixes) / 2:
            return False
    from bubbletool.api.kinds import kind_of

    try:
        return kind_of(source) == "fields"
    except (InputError, OSError):
        if isinstance(source, str | os.PathLike):
            return False  # the reader of pictures explains what is neither
        raise


def _endings(figure: bool) -> list[str]:
    tables = ["frames.csv", "events.csv", "outlines.npz", "settings.json"]
    return [*tables, "summary.png"] if figure else tables


def _files(output: PathLike | None, figure: bool) -> list[Path]:
    if output is None:
        return []
    if Path(output).suffix.lower() != ".csv":
        raise InputError(
            f"The bubbles table is CSV. Name it so, as in -o {Path(output).stem or 'bubbles'}.csv."
        )
    return [Path(output), *(beside(output, ending) for ending in _endings(figure))]


def _write_tables(tables: Tables, settings: dict[str, Any], inputs: Sequence[Any], draft: Path) -> None:
    write_bubbles(tables.bubbles, draft)
    write_bubbles(tables.frames, beside(draft, "frames.csv"))
    write_bubbles(tables.events, beside(draft, "events.csv"))
    tables.drawings.save(beside(draft, "outlines.npz"))
    record = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        # `look_at` is the name that the frames had in the first release.
        "verdict": tables.verdict.stored() | {"look_at": tables.verdict.doubted_frames[:NAMED_FRAMES]},
        "provenance": provenance(inputs),
    }
    write_json(record, beside(draft, "settings.json"))


def _write_figure(tables: Tables, draft: Path, overlay: np.ndarray | None = None, title: str = "") -> None:
    from bubbletool.plots.bubbles import plot_bubbles
    from bubbletool.plots.figures import save_figure
    from bubbletool.plots.sheet import mark_doubts

    figure = plot_bubbles(tables.bubbles, tables.drawings, overlay, title)
    mark_doubts(figure, tables.verdict)
    save_figure(figure, beside(draft, "summary.png"))


def field_tables(source: Any, options: Mapping[str, Any], frames: slice = np.s_[:]) -> Tables:
    """`options` are the fields of `PhaseSettings` and `ReadOptions`."""
    from bubbletool.api.kinds import name_of
    from bubbletool.flow.readers import read_fields
    from bubbletool.foam.phase.tabulation import phase_tables

    reading, own = split(options, ReadOptions)
    settings = resolve(PhaseSettings, own)
    return phase_tables(read_fields(source, **reading), settings, frames, name_of(source))


def _from_fields(
    source: Any, output: PathLike | None, overwrite: bool, options: dict[str, Any]
) -> Extraction:
    from bubbletool.api.kinds import with_members

    settings = resolve(ExtractSettings, {name: options.get(name) for name in _FOR_BOTH})
    files = _files(output, settings.figure)
    own = {name: value for name, value in options.items() if value is not None and name not in _FOR_BOTH}
    used = own | {"frames": settings.frames, "figure": settings.figure, "unrelated": False}
    with Outputs(with_members([source]), overwrite) as outputs:
        draft = outputs.file(output, "bubbles", _endings(settings.figure))
        tables = field_tables(source, own, selected(settings.frames))
        if draft:
            _write_tables(tables, used, [source], draft)
            if settings.figure:
                _write_figure(tables, draft)
    return Extraction.of(tables, used, files)


def _recorded(settings: ExtractSettings, footage: Footage) -> dict[str, Any]:
    used = {
        name: readable(value) if isinstance(value, str | Path) else value
        for name, value in vars(settings).items()
    }
    return used | {
        "pixel_size": footage.pixel_size,
        "unrelated": footage.unrelated,
        "rotate": footage.rotation,
    }


def _one_part(footage: Footage, settings: ExtractSettings, output: PathLike | None, part: str) -> Extraction:
    """A part claims no output, since it writes none, and so parts may run at once."""
    if output is None:
        raise InputError("--part keeps its results beside the output. Give one.")
    places = part_of(len(footage.frames), part)
    with kept_beside(output) as kept:
        Series(footage, settings, kept).find(places)
    frames = pd.DataFrame({"frame": [footage.frames[place].number for place in places]})
    used = _recorded(settings, footage)
    return Extraction(pd.DataFrame(), frames, pd.DataFrame(), used, [kept.folder], Verdict())


def _from_pictures(
    source: Source,
    output: PathLike | None,
    overwrite: bool,
    settings: ExtractSettings,
    labels: PathLike | None,
    overlay: PathLike | None,
    fields: PathLike | None,
) -> Extraction:
    if settings.track and not fields:
        raise InputError("--track chooses what --fields holds. Add --fields phi.nc, or leave it out.")
    files = _files(output, settings.figure)
    footage = open_footage(source, settings, files)
    if settings.part is not None:
        return _one_part(footage, settings, output, settings.part)
    with kept_beside(output) as kept, Outputs(footage.protected, overwrite) as outputs:
        draft = outputs.file(output, "bubbles", _endings(settings.figure))
        wanted = []
        if fields:
            wanted.append(products.claim_phase_field(outputs, footage, fields, settings.track))
        if labels:
            wanted.append(products.claim_labels(outputs, footage, labels))
        if overlay:
            wanted.append(products.claim_overlay(outputs, footage, overlay))
        outputs.afterwards.append(kept.discard)
        film = link(Series(footage, settings, kept), writes_labels=bool(labels))
        for write in wanted:
            write(film)
        used = _recorded(settings, footage) | {"chosen": film.chosen}
        if draft:
            _write_tables(film.tables, used, footage.inputs, draft)
            if settings.figure:
                _write_figure(film.tables, draft, *products.preview(film))
    written = [*files, *(Path(path) for path in (labels, overlay, fields) if path)]
    return Extraction.of(film.tables, used, written)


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
    refuse_options(options, "pictures", sorted(_FOR_FIELDS - _FOR_PICTURES))
    own = {name: value for name, value in options.items() if name not in _FOR_FIELDS - _FOR_PICTURES}
    return _from_pictures(given, output, overwrite, picture_settings(own, preset), labels, overlay, fields)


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
    The verdict is in the table's `verdict` column and its `attrs`, and any doubt is logged as a warning.
    """
    folders = {"labels": labels, "overlay": overlay, "fields": fields}
    result = extract_all(source, output, preset=preset, overwrite=overwrite, **folders, **options)
    if not result.verdict.sound:
        log.warning("Verdict: %s", result.verdict)
    return result.bubbles
