"""The figure of a run: each loss term through the stages, and the held-out error beside interpolation's."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, StrMethodFormatter

from bubbletool.plots.figures import new_figure, style

COLOURS = {"u": "C0", "v": "C1", "p": "C2", "phi": "C3", "poisson": "C4"}
COLOURS |= {"momentum": "C5", "transport": "C6", "walls": "C7"}
NAMES = {"phi": "φ", "poisson": "∇²p"}
#: In inches: the width of the loss's panel, that of a column of errors, and the figure's height.
LOSS_WIDTH, ERROR_WIDTH, HEIGHT = 5.5, 3, 4.6
#: A stage is at least this wide, as a share of all the steps.
LEAST_WIDTH = 0.3


def _mark_stages(axes: Axes, history: pd.DataFrame) -> None:
    stages = history.groupby("stage", sort=False)
    spans = stages["place"].agg(["min", "max"])
    for start in spans["min"].iloc[1:]:
        axes.axvline(start, color="0.7", linewidth=0.8)
    steps = stages["step"].max() - stages["step"].min()
    axes.set_xticks(spans.mean(axis=1), [f"{name}\n{count:,} steps" for name, count in steps.items()])
    axes.tick_params(axis="x", length=0)
    axes.set(yscale="log", xlim=(0, spans["max"].max()))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
    axes.grid(axis="y", color="0.92")


def _placed(history: pd.DataFrame) -> pd.DataFrame:
    """Give each stage a width of its own: a few L-BFGS iterations would vanish beside Adam's steps."""
    step = history.groupby("stage", sort=False)["step"]
    first, length = step.transform("min"), step.transform("max") - step.transform("min")
    width = (length / max(history["step"].max(), 1)).clip(lower=LEAST_WIDTH)
    widths = width.groupby(history["stage"], sort=False).first()
    start = history["stage"].map(widths.cumsum() - widths)
    return history.assign(place=start + width * (history["step"] - first) / length.clip(lower=1))


@style()
def plot_run(history: pd.DataFrame, metrics: dict[str, Any]) -> Figure:
    # The trials of the momentum weight are too short for a label each.
    history = _placed(history.assign(stage=history["stage"].str.replace(r"^Weight .*", "Trials", regex=True)))
    tested = next(iter(metrics["errors"].values()))
    held = [name for name in tested if f"holdout_{name}" in history]
    columns = (len(held) + 1) // 2
    widths = [LOSS_WIDTH, *[ERROR_WIDTH] * columns]
    figure = new_figure(sum(widths), HEIGHT)
    grid = figure.add_gridspec(2 if len(held) > 1 else 1, len(widths), width_ratios=widths)
    axes = figure.add_subplot(grid[:, 0])
    axes.plot(history["place"], history["loss"], color="black", label="total")
    for name, colour in COLOURS.items():
        if f"loss_{name}" in history:
            axes.plot(
                history["place"],
                history[f"loss_{name}"].where(history[f"loss_{name}"] > 0),
                color=colour,
                linewidth=1,
                label=NAMES.get(name, name),
            )
    _mark_stages(axes, history)
    axes.set(ylabel="loss (scaled)", title="Training loss")
    axes.legend(ncols=3, frameon=False)
    for number, name in enumerate(held):
        axes = figure.add_subplot(grid[number % 2, 1 + number // 2])
        rows = history.dropna(subset=f"holdout_{name}")
        axes.plot(rows["place"], rows[f"holdout_{name}"], color=COLOURS[name], label="networks")
        if tested[name]["interpolation"]:
            axes.axhline(tested[name]["interpolation"], color="black", linestyle="--", label="interpolation")
        if tested[name]["model"] != tested[name]["networks"]:
            axes.axhline(tested[name]["model"], color=COLOURS[name], linestyle=":", label="with correction")
        _mark_stages(axes, rows)
        unit = metrics["units"].get(name, "1")
        axes.set(
            title=f"Held-out error of {NAMES.get(name, name)}",
            ylabel="MAE" if unit == "1" else f"MAE ({unit})",
        )
        axes.legend(frameon=False)
    return figure
