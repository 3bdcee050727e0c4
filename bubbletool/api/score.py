"""`score`: a prediction against its reference, whatever their kind, and many results in one table."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from bubbletool.api.compared import read_compared_bubbles, read_compared_fields
from bubbletool.api.kinds import kind_of, name_of, naming, with_members
from bubbletool.errors import InputError
from bubbletool.flow.dataset import verdict_of
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.columns import table_verdict
from bubbletool.foam.table.options import TableOptions
from bubbletool.metrics.gathering import score_table
from bubbletool.metrics.settings import CompareOptions, ScoreSettings
from bubbletool.outputs import Outputs, PathLike, write_json
from bubbletool.settings import Trusting, refuse_options, resolve, split
from bubbletool.spreadsheets import write_table
from bubbletool.verdict import UnusableResult

Source: TypeAlias = PathLike | xr.Dataset | pd.DataFrame


def _fields(
    prediction: Any,
    reference: Any,
    trained_on: Any,
    interpolate: bool,
    reading: dict[str, Any],
    options_for: str | None,
) -> dict[str, Any]:
    from bubbletool.metrics.fields import score_fields

    predicted, truth, training = read_compared_fields(prediction, reference, reading, options_for, trained_on)
    with naming(prediction, reference):
        scores = score_fields(predicted, truth, interpolate=interpolate, training=training)
    return scores | {"verdict": verdict_of(predicted).stored()}


def _images(
    prediction: Any, reference: Any, mask: PathLike | None, settings: ScoreSettings
) -> dict[str, Any]:
    from bubbletool.foam.labels.label_images import are_labels
    from bubbletool.foam.media.frames import find_frames
    from bubbletool.foam.media.images import read_image
    from bubbletool.metrics.images import score_images
    from bubbletool.metrics.labels import score_labels

    scores: dict[str, Any] = {}
    if Path(prediction).is_file() and Path(reference).is_file():
        pictures = read_image(prediction), read_image(reference)
        with naming(prediction, reference):
            scores = score_images(*pictures)
        frames = [find_frames(path, series=False)[0] for path in (prediction, reference)]
        if not settings.labels and not are_labels(frames):
            return scores
    return scores | score_labels(prediction, reference, mask=mask) | {"kind": "labels"}


def _compare(
    prediction: Any, reference: Any, trained_on: Any, mask: PathLike | None, options: dict[str, Any]
) -> dict[str, Any]:
    column = options.get("column") or ()
    kind = kind_of(prediction, column)
    if kind in ("run", "rule"):
        raise InputError(
            f"{name_of(prediction)} is a {kind}. Run predict on it first, and score what that writes."
        )
    other_kind = kind_of(reference, column)
    if other_kind != kind:
        raise InputError(
            f"{name_of(prediction)} holds {kind} and {name_of(reference)} {other_kind}. Give two of a kind."
        )
    given = {"trained_on": trained_on, "mask": mask, **options}
    owners = {"fields": ["trained_on", "interpolate"], "bubbles": ["cell_size"], "images": ["mask", "labels"]}
    readers = {"fields": ReadOptions, "bubbles": TableOptions}
    foreign = [name for other, names in owners.items() if other != kind for name in names]
    refuse_options(given, kind, foreign, *(reader for other, reader in readers.items() if other != kind))
    own, reading = split(options, ScoreSettings)
    if kind == "images":
        return _images(prediction, reference, mask, resolve(ScoreSettings, split(options, Trusting)[1]))
    comparing, reading = split(reading, CompareOptions)
    settings, options_for = resolve(ScoreSettings, own), resolve(CompareOptions, comparing).options_for
    reading = {name: value for name, value in reading.items() if value is not None}
    if kind == "fields":
        return _fields(prediction, reference, trained_on, settings.interpolate, reading, options_for)
    from bubbletool.metrics.bubbles import score_bubbles

    predicted, truth = read_compared_bubbles(prediction, reference, reading, options_for)
    return score_bubbles(predicted, truth, settings.cell_size) | {
        "verdict": table_verdict(predicted).stored()
    }


def _claim(outputs: Outputs, output: PathLike | None) -> Path | None:
    if output is not None and Path(output).suffix.lower() not in (".json", ".csv"):
        raise InputError(f"{output}: scores are saved as .json or .csv. Use one of these endings.")
    return outputs.file(output, "scores")


def _save(content: Any, table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".json":
        write_json(content, path)
    else:
        write_table(table, path)


def score(
    prediction: Source,
    reference: Source,
    output: PathLike | None = None,
    *,
    trained_on: PathLike | xr.Dataset | None = None,
    mask: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Compare two sets of fields, two tables of bubbles, two sets of labels or two pictures.

    The result is what `score --json` prints; its `kind` says which comparison it was. `output` is a .json
    or .csv file.
    """
    with Outputs(with_members([prediction, reference, trained_on, mask]), overwrite) as outputs:
        draft = _claim(outputs, output)
        scores = _compare(prediction, reference, trained_on, mask, options)
        if draft:
            _save(scores, score_table({name_of(prediction): scores}, despite_verdict=True), draft)
    return scores


def is_result(path: Path) -> bool:
    """Whether `path` is a run or a JSON file, which hold scores already."""
    return kind_of(path) in ("run", "rule")


def _stored_scores(path: Path) -> dict[str, Any]:
    from bubbletool.pinn.run_folder import verdict_in

    file = path / "metrics.json" if path.is_dir() else path
    if not file.exists():
        raise InputError(f"{path} is not a finished run: it has no metrics.json. Run train-pinn to its end.")
    with contextlib.suppress(ValueError, AttributeError, TypeError, KeyError):
        scores = json.loads(file.read_bytes())
        if "test" in scores:  # a rule
            scores = scores["test"].get("scores", {})
        if "mae" in scores or "f1" in scores:
            return scores | {"verdict": verdict_in(scores).stored()}
    raise InputError(f"{file} holds no scores. Give runs, rules or what score --json wrote.")


def _compare_unless_failed(
    prediction: PathLike, reference: Any, trained_on: Any, mask: PathLike | None, options: dict[str, Any]
) -> dict[str, Any]:
    """One of many predictions that has failed gets only its verdict, and the others are still scored."""
    try:
        return _compare(prediction, reference, trained_on, mask, options)
    except UnusableResult as refusal:
        if Path(refusal.name) != Path(prediction):
            raise
        return {"verdict": refusal.verdict.stored()}


def gather_scores(
    results: Sequence[PathLike] | Mapping[str, dict[str, Any]],
    output: PathLike | None = None,
    *,
    reference: Source | None = None,
    trained_on: PathLike | xr.Dataset | None = None,
    mask: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A row for each result: a run, a rule, a file from `score --json`, or by name what `score` gave.

    With a `reference`, the results are predictions, and each is scored against it as by `score`.
    """
    paths = [] if isinstance(results, Mapping) else list(results)
    with Outputs(with_members([*paths, reference, trained_on, mask]), overwrite) as outputs:
        draft = _claim(outputs, output)
        if isinstance(results, Mapping):
            each = results
        elif reference is None:
            each = {str(path): _stored_scores(Path(path)) for path in paths}
        else:
            each = {
                str(path): _compare_unless_failed(path, reference, trained_on, mask, options)
                for path in paths
            }
        table = score_table(each, bool(options.get("despite_verdict")))
        if draft:
            _save(table.to_dict("records"), table, draft)
    return table
