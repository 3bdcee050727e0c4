"""A learnt rule: its forecasts and its file."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import FIRST
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.timeline import last_frame
from bubbletool.outputs import PathLike, write_json
from bubbletool.provenance import check_format_version
from bubbletool.rules.classical import Law, drives
from bubbletool.rules.eulerian.formula import grid_formula
from bubbletool.rules.eulerian.index import ranges
from bubbletool.rules.eulerian.model import GridModel
from bubbletool.rules.lagrangian.formula import bubble_formula
from bubbletool.rules.lagrangian.model import BubbleModel, Formula
from bubbletool.rules.lagrangian.quantities import OPTIONAL, QUANTITIES
from bubbletool.rules.lagrangian.terms import Term
from bubbletool.rules.settings import RuleSettings
from bubbletool.settings import resolve

FORMAT = "bubbletool rule"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Rule:
    unit: str  #: of length: "mm" or "px"
    settings: RuleSettings
    model: BubbleModel | GridModel = dataclasses.field(repr=False)
    laws: dict[str, Law]  #: the baselines, fitted to the same data
    history: list[dict[str, Any]] = dataclasses.field(
        repr=False
    )  #: a record of each step or epoch, on training data
    finished: bool = True  #: False if `max_time` ended the search
    test: dict[str, Any] = dataclasses.field(
        default_factory=dict, repr=False
    )  #: which `data`, and their `scores`
    example: dict[str, Any] = dataclasses.field(
        default_factory=dict, repr=False
    )  #: a forecast, for the figure
    fitted: list[str] = dataclasses.field(
        default_factory=list, repr=False
    )  #: a hash of each table learnt from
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

    def forecast(self, foam: pd.DataFrame, horizon: float) -> pd.DataFrame:
        """The foam `horizon` seconds after its last frame, with the baselines' areas. Names have no units."""
        seen = last_frame(foam)
        known = seen[["x", "y", "area", "perimeter", "sides"]].add_prefix("seen_")
        for name, drive in drives(seen, self.settings).items():
            if name in self.laws:
                gain = self.laws[name].rate_constant * drive * ~is_cut(seen) * horizon / 60
                known[f"{name}_area"] = np.maximum(seen["area"] + gain, 0.0)
        later = self.model.forecast(foam, horizon, self.settings)
        later = later.join(known.reindex(later.index, fill_value=0))  # the grid's new bubbles were not seen
        for axis in "xy":
            later[f"seen_{axis}"] = later[f"seen_{axis}"].where(later["seen_area"] > 0, later[axis])
        if "border" in seen:
            later["border"] = seen["border"].reindex(later.index, fill_value=False)
        (first_frame, frame), (first_time, time) = foam["frame"].iloc[[0, -1]], foam["time"].iloc[[0, -1]]
        frames = round(horizon * (frame - first_frame) / (time - first_time)) if time > first_time else 1
        later = later.assign(frame=frame + max(frames, 1), time=time + horizon, seen_time=time)
        return later[[*FIRST, *(name for name in later if name not in FIRST)]]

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


def _numbers(values: Any, *shape: int) -> None:
    if (
        not np.isfinite(np.array(values, float).reshape(shape)).all()
        or np.array(values).dtype.kind not in "if"
    ):
        raise ValueError("a parameter is not a number")


def _grid_model(content: dict[str, Any], settings: RuleSettings) -> GridModel:
    model = GridModel(**content)
    _numbers(model.links, len(ranges(settings)), 4)
    _numbers(model.time_link, 2 * (settings.time_link == "long"))
    _numbers(model.genes, len(model.errors), 4 * len(model.links) + len(model.time_link))
    return model


def _bubble_model(content: dict[str, Any]) -> BubbleModel:
    formulas = [
        Formula(**each | {"terms": [Term(**term) for term in each["terms"]]}) for each in content["formulas"]
    ]
    model = BubbleModel(formulas, content["rate_constant"], content["movement"], content["shape"])
    _numbers([model.rate_constant, *model.movement, *model.shape], 7)
    for formula in formulas:
        if unknown := formula.quantities - QUANTITIES.keys():
            raise ValueError(f"there is no quantity {min(unknown)!r}")
        _numbers([*formula.spread, formula.widening], 6)
        _numbers(formula.precision, *2 * [sum(len(term.parameters) for term in formula.terms)])
        for term in formula.terms:
            _numbers(
                [1 / term.scale, term.rate, term.damping, *term.span, *term.wetness_span],
                5 + 2 * bool(term.wetness),
            )
            _numbers(term.shape, 1 if term.is_linear else 4)
    if formulas[-1].quantities & OPTIONAL.keys():
        raise ValueError("its last formula needs optional columns")
    return model


def load_rule(source: PathLike | Rule) -> Rule:
    """Read a rule file. Only its numbers are used: its formula is never evaluated."""
    if isinstance(source, Rule):
        return source
    try:
        content = json.loads(Path(source).read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{source} is not a whole rule file. Make one with learn-rules.")
    check_format_version(content.get("format_version"), FORMAT_VERSION, source)
    try:
        settings = resolve(RuleSettings, content["settings"])
        model = (
            _grid_model(content["model"], settings)
            if settings.frame == "eulerian"
            else _bubble_model(content["model"])
        )
        laws = {
            name: Law(**{key: float(value) for key, value in law.items()})
            for name, law in content["laws"].items()
        }
        records = (
            content[name] for name in ("history", "finished", "test", "example", "fitted", "provenance")
        )
        return Rule(content["unit"], settings, model, laws, *records)
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{source} is damaged: {cause}. Learn the rule again.") from error
