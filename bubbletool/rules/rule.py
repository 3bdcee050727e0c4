"""A learnt rule: its formula, its forecasts, and saving it."""

import dataclasses
from typing import Any

import pandas as pd

from bubbletool.foam.table.columns import in_order
from bubbletool.foam.table.timeline import last_frame
from bubbletool.outputs import PathLike, write_json
from bubbletool.quantity import Quantity
from bubbletool.rules.classical import Law, forecast_areas
from bubbletool.rules.eulerian.formula import grid_formula
from bubbletool.rules.eulerian.model import GridModel
from bubbletool.rules.lagrangian.formula import bubble_formula, coefficients
from bubbletool.rules.lagrangian.model import BubbleModel
from bubbletool.rules.rule_file import FORMAT, FORMAT_VERSION, read_rule_file
from bubbletool.rules.settings import RuleSettings

#: The law is enough unless a rule has less than this share of its error, on data that neither was fitted to.
WORTHWHILE = 0.95


def _frame_after(foam: pd.DataFrame, horizon: float) -> int:
    """The number that the frame `horizon` seconds after the last would have, at the table's mean rate."""
    first_frame, last = foam["frame"].iloc[[0, -1]]
    duration = foam["time"].iat[-1] - foam["time"].iat[0]
    frames = round(horizon * (last - first_frame) / duration) if duration > 0 else 1
    return last + max(frames, 1)


@dataclasses.dataclass(frozen=True)
class Rule:
    unit: str  #: of length: "mm" or "px"
    settings: RuleSettings
    model: BubbleModel | GridModel = dataclasses.field(repr=False)
    laws: dict[str, Law]  #: the baselines, fitted to the same data
    #: A record of each step or epoch, on training data.
    history: list[dict[str, Any]] = dataclasses.field(repr=False)
    finished: bool = True  #: False if `max_time` ended the search
    #: Which `data`, and their `scores`.
    test: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    #: A forecast, for the figure.
    example: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    #: A hash of each table learnt from.
    fitted: list[str] = dataclasses.field(default_factory=list, repr=False)
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)

    def _written(self, latex: bool) -> str:
        if isinstance(self.model, GridModel):
            return grid_formula(self.model, self.settings, latex)
        return bubble_formula(self.model.formulas[0].terms, self.unit, self.settings.horizon, latex)

    @property
    def formula(self) -> str:
        return self._written(latex=False)

    @property
    def latex(self) -> str:
        return self._written(latex=True)

    @property
    def coefficients(self) -> dict[str, Quantity]:
        """The default rule's fitted numbers with their 95% intervals, by what each multiplies."""
        if isinstance(self.model, GridModel):
            return {}
        formula = self.model.formulas[0]
        return coefficients(formula.terms, formula.covariance)

    @property
    def law_is_enough(self) -> bool:
        """Whether the test finds this rule hardly better than von Neumann's law, or worse."""
        if not self.test:
            return False
        scores = self.test["scores"]
        return scores["mae"]["area"] >= WORTHWHILE * scores["baselines"]["von_neumann"]["mae"]["area"]

    def forecast(self, foam: pd.DataFrame, horizon: float) -> pd.DataFrame:
        """The foam `horizon` seconds after its last frame, with the baselines' areas. Names have no units."""
        seen = last_frame(foam)
        known = seen[["x", "y", "area", "perimeter", "sides"]].add_prefix("seen_")
        for name, area in forecast_areas(self.laws, foam, horizon, self.settings).items():
            known[f"{name}_area"] = area
        later = self.model.forecast(foam, horizon, self.settings)
        later = later.join(known.reindex(later.index, fill_value=0))  # the grid's new bubbles were not seen
        for axis in "xy":
            later[f"seen_{axis}"] = later[f"seen_{axis}"].where(later["seen_area"] > 0, later[axis])
        if "border" in seen:
            later["border"] = seen["border"].reindex(later.index, fill_value=False)
        time = foam["time"].iat[-1]
        later = later.assign(frame=_frame_after(foam, horizon), time=time + horizon, seen_time=time)
        return in_order(later)

    def save(self, path: PathLike) -> None:
        content = dataclasses.asdict(self)
        model, example = content.pop("model"), content.pop("example")
        head = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "formula": self.formula,
            "latex": self.latex,
        }
        write_json(head | content | {"model": model, "example": example}, path)


def load_rule(source: PathLike | Rule) -> Rule:
    """Read a rule file. Only its numbers are used: its formula is never evaluated."""
    return source if isinstance(source, Rule) else Rule(**read_rule_file(source))
