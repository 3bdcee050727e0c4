"""The scores of many results in one table."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bubbletool.provenance import readable
from bubbletool.verdict import Verdict


def _row(scores: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
    """The errors of what `verdict` is against are left blank."""
    row = {key: scores[key] for key in ("scope", "precision", "recall", "f1") if key in scores}
    methods = {"mae": scores} | scores.get("baselines", {})
    if "baseline" in scores:
        methods["interpolation"] = scores["baseline"]
    for method, own in methods.items():
        for field, error in own.get("mae", {}).items():
            is_doubted = verdict.unusable or field in verdict.doubted_fields
            row[f"{method}_{field}"] = math.nan if is_doubted else error
    return row


def score_table(results: Mapping[str, Mapping[str, Any]], despite_verdict: bool) -> pd.DataFrame:
    """A row for each result, by its name. The last column is its verdict."""
    rows, headlines = [], []
    for name, scores in results.items():
        verdict = Verdict.restored(scores.get("verdict"))
        rows.append({"result": readable(name)} | _row(scores, Verdict() if despite_verdict else verdict))
        headlines.append(verdict.headline)
    return pd.DataFrame(rows).assign(verdict=headlines)
