"""What a rule file keeps of its test, from which its figure is drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.outlines import drawings_beside
from bubbletool.foam.table.timeline import last_frame, until
from bubbletool.metrics.bubbles import Comparison
from bubbletool.subsets import even_subset

DRAWN_BUBBLES = 2000  #: the most on a map, and in a chart
MAP_COLUMNS = (
    "x",
    "y",
    "area",
    "perimeter",
    "seen_x",
    "seen_y",
    "seen_area",
    "seen_perimeter",
    "rate",
    "real_rate",
)


def _listed(values: pd.Series | np.ndarray) -> list[float | None]:
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in values]


def _growth(bubbles: pd.DataFrame, later_area: pd.Series, horizon: float) -> np.ndarray:
    return (later_area.to_numpy() - bubbles["seen_area"].to_numpy()) / (horizon / 60)


def _middle(table: pd.DataFrame, centre: pd.Series) -> pd.DataFrame:
    distance = (table[["x", "y"]] - centre).abs().max(axis=1).to_numpy()
    return table.iloc[np.argsort(distance, kind="stable")[:DRAWN_BUBBLES]]


def _outlines(foam: pd.DataFrame, forecast: pd.DataFrame) -> list[str]:
    """Each bubble's outline when last seen, as "x y x y …". Empty unless `extract` kept them all."""
    kept = drawings_beside(source_name(foam))
    seen = last_frame(until(foam, forecast["seen_time"].iat[0])).set_index("track")
    if kept is None or not forecast["track"].isin(seen.index).all():
        return []
    polygons = kept.polygons(seen.loc[forecast["track"]].reset_index()) or []
    return [" ".join(f"{value:.5g}" for value in polygon.ravel()) for polygon in polygons]


def mapped_forecast(foam: pd.DataFrame, comparison: Comparison, horizon: float) -> dict[str, Any]:
    """The middle of one forecast of `foam`, and of what happened, to five digits."""
    forecast, scored = comparison.forecast, comparison.scored
    real_rate = pd.Series(_growth(scored, comparison.outcome["area"], horizon), scored.index)
    forecast = forecast.assign(rate=_growth(forecast, forecast["area"], horizon), real_rate=real_rate)
    centre = forecast[["x", "y"]].median()
    tables = {"forecast": _middle(forecast, centre), "real": _middle(comparison.real, centre)}
    columns = {
        name: {column: _listed(table[column]) for column in MAP_COLUMNS if column in table}
        for name, table in tables.items()
    }
    outlines = _outlines(foam, tables["forecast"])
    return {"time_s": float(forecast["time"].iat[0]), **columns, "outlines": outlines}


def tested_growth(comparisons: Sequence[Comparison], horizon: float) -> dict[str, list[float | None]]:
    """The growth of some of the bubbles of a test: the real one, the rule's and von Neumann's."""
    scored = pd.concat(comparison.scored for comparison in comparisons)
    outcome = pd.concat(comparison.outcome for comparison in comparisons)
    areas = {"real": outcome["area"], "rule": scored["area"], "von_neumann": scored["von_neumann_area"]}
    some = even_subset(len(scored), DRAWN_BUBBLES)
    return {name: _listed(_growth(scored, area, horizon)[some]) for name, area in areas.items()}
