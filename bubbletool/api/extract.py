"""`extract`: from photographs of a foam to a table of tracked, measured bubbles."""

import contextlib
import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import PRESETS, ExtractSettings
from bubbletool.foam.media.frames import Frame, Source, chosen, find_frames
from bubbletool.foam.media.times import frame_times
from bubbletool.foam.series import measure_series
from bubbletool.foam.table.columns import write_bubbles
from bubbletool.foam.tabulate import tabulate
from bubbletool.outputs import PathLike, check_output, whole_folder, write_json
from bubbletool.provenance import provenance
from bubbletool.settings import resolve

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Extraction:
    bubbles: pd.DataFrame  #: a row for each bubble and frame
    frames: pd.DataFrame  #: a row for each frame
    events: pd.DataFrame  #: a row for each vanishing, rupture and neighbour swap
    settings: dict[str, Any]  #: as given, with what was worked out under "chosen"
    written: list[Path]


def _output_files(output: PathLike | None, figure: bool) -> dict[str, Path]:
    if output is None:
        return {}
    table = Path(output)
    if table.suffix.lower() != ".csv":
        raise InputError(f"The bubbles table is CSV. Name it so, as in -o {table.stem or 'bubbles'}.csv.")
    beside = ["frames.csv", "events.csv", "settings.json", *(["summary.png"] if figure else [])]
    return {"bubbles": table} | {
        name.split(".")[0]: table.with_name(f"{table.stem}_{name}") for name in beside
    }


def _check_outputs(
    files: Sequence[Path], folders: Sequence[Path], frames: Sequence[Frame], inputs: list[object]
) -> None:
    for folder in folders:
        others = [path for path in (*files, *folders) if path is not folder]
        if inner := [path for path in others if path.resolve().is_relative_to(folder.resolve())]:
            raise InputError(f"The outputs {folder} and {inner[0]} overlap. Give each a place of its own.")
        check_output(folder, inputs, folder=True)
    for path in files:
        check_output(path, inputs)
    name, count = Counter(frame.name for frame in frames).most_common(1)[0]
    if folders and count > 1:
        raise InputError(
            f"{count} frames are called {name}, so their pictures would be one file. Rename them."
        )


def _write(result: Extraction, files: dict[str, Path], inputs: Sequence[Path]) -> None:
    """The bubbles table comes last, so that it vouches for the rest."""
    write_bubbles(result.frames, files["frames"])
    write_bubbles(result.events, files["events"])
    record = {"format_version": FORMAT_VERSION, "settings": result.settings, "provenance": provenance(inputs)}
    write_json(record, files["settings"])
    if "summary" in files:
        from bubbletool.plots.bubbles import plot_bubbles
        from bubbletool.plots.figures import save_figure

        save_figure(plot_bubbles(result.bubbles), files["summary"])
    write_bubbles(result.bubbles, files["bubbles"])


def _as_text(name: str, value: Any) -> Any:
    """Python callers may give a crop or times as numbers, and a file of times as a path."""
    if name not in ("crop", "times") or value is None:
        return value
    return os.fspath(value) if isinstance(value, str | os.PathLike) else ",".join(map(str, value))


def extract_all(
    source: Source,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    overlay: PathLike | None = None,
    preset: str | None = None,
    **options: Any,
) -> Extraction:
    """As `extract`, but returns the tables of frames and events and the chosen settings too."""
    settings = resolve(ExtractSettings, {k: _as_text(k, v) for k, v in options.items()}, preset, PRESETS)
    if settings.median % 2 == 0:
        raise InputError(f"--median is {settings.median}. It must be odd.")
    if settings.method != "threshold" and any(options.get(k) for k in ("enlarge", "median", "threshold")):
        raise InputError(
            "--enlarge, --median and --threshold are for --method threshold. Add that, or drop them."
        )
    files = _output_files(output, settings.figure)
    masks = [Path(settings.mask)] if settings.mask else []
    every = find_frames(source, skip=[*masks, *files.values()])
    frames = chosen(every, settings.frames)
    if not settings.unrelated and len({frame.shape for frame in frames}) > 1:
        odd = next(frame for frame in frames if frame.shape != frames[0].shape)
        log.warning("%s differs in size from %s, so the pictures are not tracked.", odd, frames[0])
        settings = dataclasses.replace(settings, unrelated=True)
    time_of = dict(zip(every, frame_times(every, settings.interval, settings.times), strict=True))
    inputs = [*dict.fromkeys(frame.path for frame in frames), *masks]
    folders = [None if folder is None else Path(folder) for folder in (labels, overlay)]
    protected: list[object] = [*{frame.path for frame in every}, *masks]
    protected += [settings.times] if settings.times and len(settings.times) < 255 else []
    _check_outputs(list(files.values()), list(filter(None, folders)), frames, protected)

    with contextlib.ExitStack() as stack:
        drafts = [folder and stack.enter_context(whole_folder(folder)) for folder in folders]
        measured, plans = measure_series(frames, settings, *drafts)
        empty = [frame for frame, result in zip(frames, measured, strict=True) if not result.count]
        if len(empty) == len(frames):
            raise InputError(
                f"Found no bubbles in {frames[0]}{' or the frames after it' * (len(frames) > 1)}. "
                "If there are some, set --polarity, --film-scale or --min-area, or --crop to the foam."
            )
        if empty:
            log.warning(
                "Found no bubbles in %d of %d frames, first in %s.", len(empty), len(frames), empty[0]
            )
        tables = tabulate(
            [frame.number for frame in frames],
            pd.Series([time_of[frame] for frame in frames]).to_numpy(),
            measured,
            pixel_size=settings.pixel_size,
            memory=settings.memory,
            unrelated=settings.unrelated,
            files=[frame.path.name for frame in frames],
        )
    used = dataclasses.asdict(settings) | {
        "mask": settings.mask and str(settings.mask),
        "chosen": [dataclasses.asdict(plan) for plan in (plans if settings.unrelated else plans[:1])],
    }
    result = Extraction(
        tables.bubbles, tables.frames, tables.events, used, [*files.values(), *filter(None, folders)]
    )
    if files:
        _write(result, files, inputs)
    return result


def extract(
    source: Source,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    overlay: PathLike | None = None,
    preset: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Find, measure and track the bubbles in photographs or label images. Returns the bubbles table.

    `source` is an image, a folder, a glob, a list of images, a multi-page TIFF or a video. With `output`, a
    CSV file, the tables of frames and events, the settings and a figure are written beside it. `labels` and
    `overlay` are folders for a picture of each frame. `options` are the fields of `ExtractSettings`, such as
    `pixel_size=0.0125` (mm) and `interval="30s"`.
    """
    return extract_all(source, output, labels=labels, overlay=overlay, preset=preset, **options).bubbles
