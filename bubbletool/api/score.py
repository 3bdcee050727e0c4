"""`score`: a prediction against its reference, whatever their kind, and many results in one table."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from bubbletool.api.kinds import kind_of, name_of, naming
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.options import TableOptions
from bubbletool.metrics.settings import ScoreSettings
from bubbletool.outputs import PathLike
from bubbletool.settings import refuse_options, resolve, split

Source: TypeAlias = PathLike | xr.Dataset | pd.DataFrame


def _fields(
    prediction: Any, reference: Any, trained_on: Any, interpolate: bool, reading: dict[str, Any]
) -> dict[str, Any]:
    from bubbletool.api.compared import read_alike
    from bubbletool.flow.readers import read_fields
    from bubbletool.metrics.fields import score_fields

    truth = read_fields(reference, allow_line=True, **reading)
    predicted = read_alike(prediction, truth, reading)
    training = None if trained_on is None else read_alike(trained_on, truth, reading)
    with naming(prediction, reference):
        return score_fields(predicted, truth, interpolate=interpolate, training=training)


def _images(
    prediction: Any, reference: Any, mask: PathLike | None, settings: ScoreSettings
) -> dict[str, Any]:
    from bubbletool.foam.media.images import read_image
    from bubbletool.metrics.images import looks_labelled, score_images
    from bubbletool.metrics.labels import score_labels

    scores: dict[str, Any] = {}
    if Path(prediction).is_file() and Path(reference).is_file():
        pictures = read_image(prediction), read_image(reference)
        with naming(prediction, reference):
            scores = score_images(*pictures)
        if not (settings.labels or all(map(looks_labelled, pictures))):
            return scores
    return scores | score_labels(prediction, reference, mask=mask) | {"kind": "labels"}


def score(
    prediction: Source,
    reference: Source,
    *,
    trained_on: PathLike | xr.Dataset | None = None,
    mask: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compare two sets of fields, two tables of bubbles, two sets of labels or two pictures.

    The result is what `score --json` prints; its `kind` says which comparison it was. With `trained_on`,
    fields are scored only where that has no data, beside interpolation of it. `mask` limits labels to a
    region. `options` are those of the command.
    """
    kind = kind_of(prediction)
    if kind in ("run", "rule"):
        raise InputError(
            f"{name_of(prediction)} is a {kind}. Run predict on it first, and score what that writes."
        )
    if kind_of(reference) != kind:
        raise InputError(
            f"{name_of(prediction)} holds {kind} and {name_of(reference)} {kind_of(reference)}. "
            "Give two of a kind."
        )
    given = {"trained_on": trained_on, "mask": mask, **options}
    owners = {"fields": ["trained_on", "interpolate"], "bubbles": ["cell_size"], "images": ["mask", "labels"]}
    readers = {"fields": ReadOptions, "bubbles": TableOptions}
    foreign = [name for other, names in owners.items() if other != kind for name in names]
    refuse_options(given, kind, foreign, *(reader for other, reader in readers.items() if other != kind))
    own, reading = split(options, ScoreSettings)
    settings = resolve(ScoreSettings, own if kind in readers else options)
    if kind == "fields":
        return _fields(prediction, reference, trained_on, settings.interpolate, reading)
    if kind == "images":
        return _images(prediction, reference, mask, settings)
    from bubbletool.foam.table.reading import read_bubbles
    from bubbletool.metrics.bubbles import score_bubbles

    tables = [read_bubbles(source, **reading) for source in (prediction, reference)]
    return score_bubbles(tables[0], tables[1], settings.cell_size)


def is_result(path: Path) -> bool:
    """Whether `path` is a run or a JSON file, which hold scores already."""
    return kind_of(path) in ("run", "rule")


def _stored_scores(path: Path) -> dict[str, Any]:
    file = path / "metrics.json" if path.is_dir() else path
    if not file.exists():
        raise InputError(f"{path} is not a finished run: it has no metrics.json. Run train-pinn to its end.")
    try:
        scores = json.loads(file.read_bytes())
        scores = scores["test"].get("scores", {}) if "test" in scores else scores
        if "mae" in scores or "f1" in scores:
            return scores
    except (ValueError, AttributeError):
        pass
    raise InputError(f"{file} holds no scores. Give runs, rules or what score --json wrote.")


def gather_scores(results: Sequence[PathLike] | Mapping[str, dict[str, Any]]) -> pd.DataFrame:
    """A row for each result: a run, a rule, a file from `score --json`, or by name what `score` gave."""
    if not isinstance(results, Mapping):
        results = {str(path): _stored_scores(Path(path)) for path in results}
    rows = []
    for name, scores in results.items():
        row = {"result": name} | {
            key: scores[key] for key in ("scope", "precision", "recall", "f1") if key in scores
        }
        row |= {f"mae_{key}": value for key, value in scores.get("mae", {}).items()}
        baselines = (
            {"interpolation": scores["baseline"]} if "baseline" in scores else scores.get("baselines", {})
        )
        for baseline, own in baselines.items():
            row |= {f"{baseline}_{key}": value for key, value in own.get("mae", {}).items()}
        rows.append(row)
    return pd.DataFrame(rows)
