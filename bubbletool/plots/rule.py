"""Figures of a growth rule and of its forecasts."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from bubbletool.foam.table.columns import frame_rows, without_units
from bubbletool.foam.table.timeline import duration_text
from bubbletool.metrics.bubbles import Comparison, common_unit, compare
from bubbletool.metrics.perimeter_grid import bounding_box, local_ssim
from bubbletool.plots.figures import new_figure, style
from bubbletool.plots.foam import outlines
from bubbletool.rules.eulerian.index import ranges
from bubbletool.rules.eulerian.model import GridModel
from bubbletool.rules.lagrangian.model import BubbleModel
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.links import link
from bubbletool.rules.rule import Rule
from bubbletool.rules.settings import BASELINE_NAMES

WIDTH = 13.0


def _foam(axes: Axes, bubbles: pd.DataFrame, colour: str, norm: Normalize, title: str, label: str) -> None:
    """Each bubble as a disc of its area."""
    discs = PolyCollection(outlines(bubbles[["x", "y", "area"]], None))
    discs.set(array=bubbles[colour], norm=norm, edgecolor="0.25", linewidth=0.3)
    discs.set_cmap("RdBu_r" if isinstance(norm, CenteredNorm) else "viridis")
    axes.add_collection(discs, autolim=False)
    axes.set_title(title)
    axes.figure.colorbar(discs, ax=axes, label=label, location="bottom", shrink=0.8, ticks=MaxNLocator(4))


def _foam_panels(
    figure: Figure | SubFigure, comparison: Comparison, unit: str, when: str, cell_size: float | None
) -> None:
    """The real foam, the forecast, their local SSIM, and the forecast's growth rate if it has one."""
    forecast, real = comparison.forecast, comparison.real
    panels = figure.subplots(1, 3 + ("rate" in forecast), sharex=True, sharey=True)
    sizes = Normalize(0.0, max(real["area"].max(), forecast["area"].quantile(0.99)))
    _foam(panels[0], real, "area", sizes, f"Real foam at {when}", f"area ({unit}²)")
    _foam(panels[1], forecast, "area", sizes, "Forecast", f"area ({unit}²)")
    grid = comparison.grid(unit, cell_size)
    truth = grid.perimeters(real)
    similarity, (rows, columns) = local_ssim(grid.perimeters(forecast), truth), bounding_box(truth)
    x, y = (
        (np.arange(span.start, span.stop + 1) + first) * grid.cell
        for span, first in zip((columns, rows), grid.corner, strict=True)
    )
    cells = panels[2].pcolormesh(x, y, similarity, cmap="gray", vmin=0, vmax=1)
    panels[2].set_title(f"Local SSIM, mean {similarity.mean():.3f}")
    figure.colorbar(cells, ax=panels[2], label="SSIM of gridded perimeters", location="bottom", shrink=0.8)
    if "rate" in forecast:
        seen = forecast.assign(area=forecast["seen_area"])
        _foam(panels[3], seen, "rate", CenteredNorm(), "Forecast growth rate", f"dA/dt ({unit}²/min)")
    for axes in panels:
        axes.set(xlabel=f"x ({unit})", aspect="equal")
    left, top = np.minimum(forecast[["x", "y"]].min(), (x[0], y[0])) - grid.cell
    right, bottom = np.maximum(forecast[["x", "y"]].max(), (x[-1], y[-1])) + grid.cell
    panels[0].set(xlim=(left, right), ylim=(bottom, top), ylabel=f"y ({unit})")


def _foam_height(real: pd.DataFrame) -> float:
    shape = (np.ptp(real["y"]) + 1e-9) / (np.ptp(real["x"]) + 1e-9) if len(real) else 1.0
    return 1.6 + WIDTH / 4.4 * float(np.clip(shape, 0.3, 2.0))


@style()
def plot_forecast(forecast: pd.DataFrame, reference: pd.DataFrame) -> Figure:
    """The real and the forecast foam, their local SSIM and the growth-rate map, at the last time."""
    unit, later = common_unit(forecast, reference), without_units(forecast)
    later = later.iloc[list(frame_rows(later))[-1]]
    if "seen_time" in later:
        later = later.assign(
            rate=(later["area"] - later["seen_area"]) / (later["time"] - later["seen_time"]) * 60
        )
    comparison = compare(later, without_units(reference))
    figure = new_figure(WIDTH, _foam_height(comparison.real))
    _foam_panels(figure, comparison, unit, duration_text(later["time"].iloc[0]), None)
    return figure


def _bubble_links(figure: SubFigure, model: BubbleModel, unit: str) -> None:
    terms = model.formulas[0].terms
    panels = figure.subplots(1, max(len(terms), 1), sharey=True, squeeze=False)[0]
    for axes, term in zip(panels, terms, strict=False):
        quantity, x = QUANTITIES[term.quantity], np.linspace(min(term.span[0], 0), max(term.span[1], 0), 201)
        for wet in term.wetness_span or [0.0]:
            curve = term.growth(term.inputs({term.quantity: x, term.wetness or "": np.full_like(x, wet)}))
            axes.plot(x, curve, label=term.wetness and f"{QUANTITIES[term.wetness].symbol} = {wet:.2g}")
        if term.wetness:
            axes.legend(frameon=False)
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        axes.locator_params(axis="x", nbins=4)
        axes.set(
            title=term.quantity.replace("_", " "),
            xlabel=quantity.symbol + f" ({quantity.unit.format(unit)})" * bool(quantity.unit),
        )
    panels[0].set_ylabel(f"part of dA/dt ({unit}²/min)")


def _grid_links(figure: SubFigure, model: GridModel, rule: Rule) -> None:
    *panels, total = figure.subplots(1, len(model.links) + 1)
    # About the largest index that one bubble of a cell's size can give.
    x = np.linspace(-1, 1, 401) * np.pi * rule.settings.cell_size / rule.settings.total_perimeter / 4
    for axes, shape, (space, time) in zip(panels, model.links, ranges(rule.settings), strict=True):
        axes.plot(x, link(x, shape))
        axes.set_title(f"L = {space:g} mm, T = {duration_text(time)}", pad=16)
    total.plot(x, sum(link(x, shape) for shape in model.links), color="black")
    total.set_title("Sum of the link functions", pad=16)
    for axes in (*panels, total):
        axes.set_xlabel("convolved index")
        axes.ticklabel_format(scilimits=(-2, 3))
    panels[0].set_ylabel("growth rate of the index")


def _epochs(errors: Axes, similarity: Axes, history: pd.DataFrame) -> None:
    epoch = np.arange(1, len(history) + 1)
    for column, label in (
        ("best_mae", "best organism"),
        ("no_change_mae", "no change"),
        ("empty_mae", "empty forecast"),
    ):
        errors.plot(epoch, history[column], ".-", label=label)
    similarity.plot(epoch, history["ssim"], ".-", epoch, history["no_change_ssim"], ".-")
    errors.set(
        title="Learning curve, on fitted targets",
        xlabel="epoch",
        ylabel="the paper's MAE",
        ylim=(0, 1.4 * errors.get_ylim()[1]),
    )
    similarity.set(title="SSIM, on fitted targets", xlabel="epoch", ylabel="SSIM")
    errors.legend(frameon=False, ncols=2, loc="upper right")
    for axes in (errors, similarity):
        axes.locator_params(axis="x", integer=True)


def _steps(errors: Axes, total: Axes, history: pd.DataFrame, rule: Rule) -> None:
    errors.plot(np.arange(1, len(history) + 1), history["area_mae"], ".-")
    names = history["step"].where(~history["step"].str.contains(" "), "").tolist()
    errors.set_xticks(
        np.arange(1, len(history) + 1),
        [f"{count} {name}".strip() for count, name in zip(history["parameters"], names, strict=True)],
        rotation=90,
    )
    errors.set(
        title="Learning curve, on fitted bubbles",
        xlabel="parameters after each step",
        ylabel=f"area error ({rule.unit}²)",
    )
    forecast = pd.DataFrame(rule.example["forecast"])
    total.plot(forecast["seen_sides"], forecast["rate"], ".", alpha=0.4, label="sum of the terms")
    sides = np.array([forecast["seen_sides"].min(), forecast["seen_sides"].max()])
    total.plot(
        sides,
        rule.laws["von_neumann"].rate_constant * (sides - 6),
        color="black",
        linewidth=1,
        label="K₀ (n − 6)",
    )
    total.locator_params(axis="x", integer=True)
    total.set(
        title="The whole rule, a point for each bubble", xlabel="sides", ylabel=f"dA/dt ({rule.unit}²/min)"
    )
    total.legend(frameon=False)


def _test(axes: Axes, rule: Rule) -> None:
    if not rule.test:
        axes.set_axis_off()
        return
    scores = rule.test["scores"]
    methods = {"rule": scores} | {BASELINE_NAMES[name]: each for name, each in scores["baselines"].items()}
    if isinstance(rule.model, GridModel):
        errors, label = (
            {name: each["grid"]["absolute_mae"] for name, each in methods.items()},
            f"grid error ({rule.unit})",
        )
    else:
        errors, label = (
            {name: each["mae"]["area"] for name, each in methods.items() if "mae" in each},
            f"area error ({rule.unit}²)",
        )
    bars = axes.barh(list(errors), list(errors.values()), color=["C0"] + ["0.7"] * (len(errors) - 1))
    axes.bar_label(bars, fmt="%.3g", padding=2)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set(
        title=f"Test on {rule.test['data']}",
        xlabel=f"mean absolute {label}",
    )


@style()
def plot_rule(rule: Rule) -> Figure:
    """Each link function and their sum, the learning curve, the test, and a forecast beside the truth."""
    forecast, real = pd.DataFrame(rule.example["forecast"]), pd.DataFrame(rule.example["real"])
    heights = [2.4, 3.0, _foam_height(real)]
    figure = new_figure(WIDTH, sum(heights))
    rows = figure.add_gridspec(3, 1, height_ratios=heights)
    top, middle, bottom = (figure.add_subfigure(rows[k]) for k in range(3))
    first, second, third = middle.subplots(1, 3)
    if isinstance(rule.model, GridModel):
        _grid_links(top, rule.model, rule)
        _epochs(first, second, pd.DataFrame(rule.history))
    else:
        _bubble_links(top, rule.model, rule.unit)
        _steps(first, second, pd.DataFrame(rule.history), rule)
    _test(third, rule)
    cell_size = rule.settings.cell_size if isinstance(rule.model, GridModel) else None
    shown = Comparison(forecast, real, forecast[:0], real[:0])
    _foam_panels(bottom, shown, rule.unit, duration_text(rule.example["time_s"]), cell_size)
    return figure
