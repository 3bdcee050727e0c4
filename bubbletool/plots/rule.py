"""Figures of a growth rule and of its forecasts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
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
FORECASTERS = {"rule": "The rule", "von_neumann": "Von Neumann's law"}


def _map(
    axes: Axes, shapes: list[np.ndarray], values: pd.Series, norm: Normalize, title: str, label: str
) -> None:
    """Bubbles coloured by `values`, and grey where there is none."""
    colours = colormaps["RdBu_r" if isinstance(norm, CenteredNorm) else "viridis"].with_extremes(bad="0.7")
    bubbles = PolyCollection(shapes, array=values, norm=norm, cmap=colours, edgecolor="0.25", linewidth=0.3)
    axes.add_collection(bubbles)
    axes.set_title(title)
    axes.figure.colorbar(bubbles, ax=axes, label=label, location="bottom", shrink=0.8, ticks=MaxNLocator(4))


def _discs(bubbles: pd.DataFrame) -> list[np.ndarray]:
    return outlines(bubbles[["x", "y", "area"]], None)


def _foam_panels(
    figure: Figure | SubFigure, comparison: Comparison, unit: str, when: str, cell_size: float | None
) -> None:
    """The real foam, the forecast, their local SSIM, and the forecast's growth rate if it has one."""
    forecast, real = comparison.forecast, comparison.real
    panels = figure.subplots(1, 4 if "rate" in forecast else 3, sharex=True, sharey=True)
    sizes = Normalize(0.0, max(real["area"].max(), forecast["area"].quantile(0.99)))
    _map(panels[0], _discs(real), real["area"], sizes, f"Real foam at {when}", f"area ({unit}²)")
    _map(panels[1], _discs(forecast), forecast["area"], sizes, "Forecast", f"area ({unit}²)")
    grid = comparison.grid(unit, cell_size)
    truth = grid.perimeters(real)
    similarity = local_ssim(grid.perimeters(forecast), truth)
    rows, columns = bounding_box(truth)
    first_column, first_row = grid.corner
    x = (first_column + np.arange(columns.start, columns.stop + 1)) * grid.cell
    y = (first_row + np.arange(rows.start, rows.stop + 1)) * grid.cell
    cells = panels[2].pcolormesh(x, y, similarity, cmap="gray", vmin=0, vmax=1)
    panels[2].set_title(f"Local SSIM, mean {similarity.mean():.3f}")
    figure.colorbar(cells, ax=panels[2], label="SSIM of gridded perimeters", location="bottom", shrink=0.8)
    if "rate" in forecast:
        seen = forecast.assign(area=forecast["seen_area"])
        _map(
            panels[3],
            _discs(seen),
            seen["rate"],
            CenteredNorm(),
            "Forecast growth rate",
            f"dA/dt ({unit}²/min)",
        )
    for axes in panels:
        axes.set(xlabel=f"x ({unit})", aspect="equal")
    left, top = np.minimum(forecast[["x", "y"]].min(), (x[0], y[0])) - grid.cell
    right, bottom = np.maximum(forecast[["x", "y"]].max(), (x[-1], y[-1])) + grid.cell
    panels[0].set(xlim=(left, right), ylim=(bottom, top), ylabel=f"y ({unit})")


def _growth_maps(figure: SubFigure, example: Mapping[str, Any], unit: str) -> None:
    """The foam as last seen, coloured by how each bubble then grew and by the rule's forecast of that."""
    forecast = pd.DataFrame(example["forecast"], dtype=float)
    seen = forecast.assign(x=forecast["seen_x"], y=forecast["seen_y"], area=forecast["seen_area"])
    shapes = [np.array(text.split(), float).reshape(-1, 2) for text in example["outlines"]] or _discs(seen)
    rate = forecast["rate"].where(forecast["real_rate"].notna())
    maps = {
        f"Real growth until {duration_text(example['time_s'])}": forecast["real_rate"],
        "The rule's forecast": rate,
        "Forecast less real": rate - forecast["real_rate"],
    }
    scale = CenteredNorm(halfrange=forecast["real_rate"].abs().quantile(0.99))
    panels = figure.subplots(1, len(maps), sharex=True, sharey=True)
    for axes, (title, values) in zip(panels, maps.items(), strict=True):
        _map(axes, shapes, values, scale, title, f"dA/dt ({unit}²/min); grey if cut or lost")
        axes.set(xlabel=f"x ({unit})", aspect="equal")
        axes.autoscale_view()
    panels[0].set_ylabel(f"y ({unit})")
    panels[0].invert_yaxis()


def _foam_height(real: pd.DataFrame, panels: int = 4) -> float:
    shape = (np.ptp(real["y"]) + 1e-9) / (np.ptp(real["x"]) + 1e-9) if len(real) else 1.0
    return 1.6 + WIDTH / (1.1 * panels) * float(np.clip(shape, 0.3, 2.0))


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


def _term_parts(figure: SubFigure, model: BubbleModel, unit: str) -> None:
    terms = model.formulas[0].terms
    panels = figure.subplots(1, max(len(terms), 3), sharey=True)
    for axes in panels[len(terms) :]:
        axes.set_axis_off()
    for axes, term in zip(panels, terms, strict=False):
        quantity = QUANTITIES[term.quantity]
        x = np.linspace(min(term.span[0], 0), max(term.span[1], 0), 201)
        for wet in term.wetness_span or [0.0]:
            curve = term.growth(term.inputs({term.quantity: x, term.wetness or "": np.full_like(x, wet)}))
            axes.plot(x, curve, label=term.wetness and f"{QUANTITIES[term.wetness].symbol} = {wet:.2g}")
        if term.wetness:
            axes.legend(frameon=False)
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        axes.locator_params(axis="x", nbins=4)
        axes.set(
            title=term.quantity.replace("_", " "),
            xlabel=quantity.with_unit(quantity.symbol, unit),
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


def _against_real(panels: Sequence[Axes], rule: Rule) -> None:
    """The forecast growth of the test's bubbles against their real growth, by the rule and by the law."""
    growth = pd.DataFrame(rule.example.get("growth"), dtype=float)
    for axes, (column, title) in zip(panels, FORECASTERS.items(), strict=True):
        if growth.empty:
            axes.set_axis_off()
            continue
        ends = growth.min(axis=None), growth.max(axis=None)
        axes.plot(ends, ends, color="black", linewidth=0.8)
        axes.plot(growth["real"], growth[column], ".", markersize=3, alpha=0.4)
        axes.locator_params(nbins=5)
        axes.set(
            title=f"{title}, on {rule.test['data']}",
            xlabel=f"real dA/dt ({rule.unit}²/min)",
            ylabel=f"forecast dA/dt ({rule.unit}²/min)",
        )


def _test(axes: Axes, rule: Rule) -> None:
    if not rule.test:
        axes.set_axis_off()
        return
    scores = rule.test["scores"]
    methods = {"rule": scores} | {BASELINE_NAMES[name]: each for name, each in scores["baselines"].items()}
    if isinstance(rule.model, GridModel):
        errors = {name: each["grid"]["absolute_mae"] for name, each in methods.items()}
        label = f"grid error ({rule.unit})"
    else:
        errors = {name: each["mae"]["area"] for name, each in methods.items() if "mae" in each}
        label = f"area error ({rule.unit}²)"
    colours = ["C0" if name == "rule" else "0.7" for name in errors]
    bars = axes.barh(list(errors), list(errors.values()), color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=2)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set(
        title=f"Test on {rule.test['data']}",
        xlabel=f"mean absolute {label}",
    )


@style()
def plot_rule(rule: Rule) -> Figure:
    """Each term's part, the test, and a forecast beside the truth; for the paper's, the evolution too."""
    forecast, real = (pd.DataFrame(rule.example[name], dtype=float) for name in ("forecast", "real"))
    # Files before format version 3 do not say how each bubble really grew.
    maps_growth = isinstance(rule.model, BubbleModel) and "real_rate" in forecast
    heights = [2.4, 3.0, _foam_height(real, 3 if maps_growth else 4)]
    figure = new_figure(WIDTH, sum(heights))
    rows = figure.add_gridspec(3, 1, height_ratios=heights)
    top, middle, bottom = (figure.add_subfigure(rows[k]) for k in range(3))
    first, second, third = middle.subplots(1, 3)
    _test(third, rule)
    cell_size = None
    if isinstance(rule.model, GridModel):
        _grid_links(top, rule.model, rule)
        _epochs(first, second, pd.DataFrame(rule.history))
        cell_size = rule.settings.cell_size
    else:
        _term_parts(top, rule.model, rule.unit)
        _against_real((first, second), rule)
    if maps_growth:
        _growth_maps(bottom, rule.example, rule.unit)
    else:
        shown = Comparison(forecast, real, forecast[:0], real[:0])
        _foam_panels(bottom, shown, rule.unit, duration_text(rule.example["time_s"]), cell_size)
    return figure
