"""Reading a rule file of any format version. msgspec checks its structure against the types here."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import msgspec
import numpy as np

from bubbletool.errors import InputError
from bubbletool.outputs import PathLike
from bubbletool.provenance import check_format_version
from bubbletool.rules.classical import Law
from bubbletool.rules.eulerian.index import ranges
from bubbletool.rules.eulerian.model import GridModel, gene_count, time_link_genes
from bubbletool.rules.lagrangian.model import BubbleModel
from bubbletool.rules.lagrangian.quantities import OPTIONAL, QUANTITIES
from bubbletool.rules.lagrangian.terms import GrowthTerm
from bubbletool.rules.settings import RuleSettings
from bubbletool.settings import resolve

FORMAT = "bubbletool rule"
FORMAT_VERSION = 3
#: How the films of every rule of format version 1 move.
FIRST_MECHANICS = {"shortest": 0.15, "mobility": 3.3, "matched": False}


class StoredExample(TypedDict):
    time_s: float
    forecast: dict[str, list[float | None]]
    real: dict[str, list[float | None]]
    outlines: NotRequired[list[str]]
    growth: NotRequired[dict[str, list[float | None]]]


class StoredRule(TypedDict):
    unit: Literal["mm", "px"]
    settings: dict[str, Any]
    model: dict[str, Any]
    laws: dict[Literal["von_neumann", "wet_law"], Law]
    history: list[dict[str, str | int | float | None]]
    finished: bool
    test: dict[str, Any]
    example: StoredExample
    fitted: list[str]
    provenance: dict[str, Any]


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _check_grid_model(model: GridModel, settings: RuleSettings) -> None:
    links, clock = len(ranges(settings)), time_link_genes(settings)
    shapes = np.shape(model.links), len(model.time_link), np.shape(model.genes)
    wanted = (links, 4), clock, (len(model.errors), gene_count(settings))
    _require(shapes == wanted and settings.gap, "its parameters do not fit its settings")


def _is_whole(term: GrowthTerm) -> bool:
    if len(term.shape) not in (1, 4) or len(term.span) != 2 or term.scale == 0:
        return False
    if term.wetness:
        return len(term.wetness_span) == 2 and term.wetness_span[1] != 0
    return not term.wetness_span


def _check_bubble_model(model: BubbleModel) -> None:
    _require(model.formulas and len(model.movement) == len(model.shape) == 3, "its model is incomplete")
    _require(not model.formulas[-1].quantities & OPTIONAL.keys(), "its last formula needs optional columns")
    _require(model.mechanics.shortest > 0, "its films never flip")
    for formula in model.formulas:
        for name in formula.quantities:
            _require(name in QUANTITIES, f"there is no quantity {name!r}")
        count = sum(len(term.parameters) for term in formula.terms)
        square = [count] * count
        _require(list(map(len, formula.precision)) == square, "a formula is incomplete")
        _require(list(map(len, formula.covariance)) in (square, []), "a formula is incomplete")
        _require(len(formula.spread) == 5, "a formula is incomplete")
        for term in formula.terms:
            _require(_is_whole(term), f"{term.quantity} is incomplete")


def _fields(content: dict[str, Any]) -> dict[str, Any]:
    stored: Any = msgspec.convert(content, StoredRule)
    settings, model, laws = resolve(RuleSettings, stored["settings"]), stored["model"], stored["laws"]
    _require("von_neumann" in laws, "it lacks von Neumann's law")
    if content["format_version"] == 1:
        model["mechanics"] = FIRST_MECHANICS
        if "wet_law" in laws:
            laws["wet_law"] = dataclasses.replace(laws["wet_law"], gap=settings.gap, frozen=True)
    if settings.frame == "eulerian":
        model = msgspec.convert(model, GridModel)
        _check_grid_model(model, settings)
    else:
        model = msgspec.convert(model, BubbleModel)
        _check_bubble_model(model)
    return {**stored, "settings": settings, "model": model}


def read_rule_file(source: PathLike) -> dict[str, Any]:
    """The fields of a `Rule`."""
    try:
        content = msgspec.json.decode(Path(source).read_text("utf-8-sig"), type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        content = {}
    if content.get("format") != FORMAT:
        raise InputError(f"{source} is not a whole rule file. Make one with learn-rules.")
    check_format_version(content.get("format_version"), FORMAT_VERSION, source)
    try:
        return _fields(content)
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{source} is damaged: {str(error).rstrip('.')}. Learn the rule again.") from error
