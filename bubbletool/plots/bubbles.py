"""Figures of a bubbles table."""

import dataclasses
import functools

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import BoundaryNorm, Normalize
from matplotlib.figure import Figure

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import length_unit, without_units
from bubbletool.foam.table.drawings import Drawings
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.plots.figures import style
from bubbletool.plots.scene import Scene, chosen_times
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import lay_out, scaled_label, ticks

EARLY_TO_LATE = ("#e69f00", "#009e73", "#3b3b98")
BY_SIDES = ScalarMappable(BoundaryNorm(np.arange(2.5, 10), 256, extend="both"), "RdBu_r")
MOST_STEPS = 60  #: frames of a track that are drawn, and frames whose liquid fraction is estimated


@dataclasses.dataclass(frozen=True)
class Foam:
    """A bubbles table without the units in its column names, and with time in a handy unit."""

    rows: pd.DataFrame
    unit: str
    time_unit: str
    seconds: float  #: in that unit

    @classmethod
    def of(cls, table: pd.DataFrame, like: "Foam | None" = None) -> "Foam":
        rows = without_units(table)
        rows = rows if "time" in rows else rows.assign(time=rows["frame"])
        latest = rows["time"].max()
        time_unit, seconds = (
            ("h", 3600.0) if latest >= 4 * 3600 else ("min", 60.0) if latest >= 300 else ("s", 1.0)
        )
        if like:
            time_unit, seconds = like.time_unit, like.seconds
        rows = rows[rows["area"] > 0].assign(time=lambda rows: rows["time"] / seconds)
        return cls(rows, length_unit(table), time_unit, seconds)

    @functools.cached_property
    def times(self) -> np.ndarray:
        return np.unique(self.rows["time"])

    @functools.cached_property
    def whole(self) -> pd.DataFrame:
        """The rows of bubbles that the image's border does not cut."""
        return self.rows[~self.rows["border"]] if "border" in self.rows else self.rows

    def ends(self) -> list[tuple[pd.DataFrame, str, str]]:
        """The whole bubbles of the first and last frames, each with a label and a colour."""
        colours = {self.times[0]: EARLY_TO_LATE[0], self.times[-1]: EARLY_TO_LATE[-1]}
        ends = [
            (self.whole[self.whole["time"] == t], f"{t:.4g} {self.time_unit}", c) for t, c in colours.items()
        ]
        return [end for end in ends if len(end[0])]

    def some_frames(self) -> pd.DataFrame:
        chosen = np.linspace(0, len(self.times) - 1, min(len(self.times), MOST_STEPS)).round().astype(int)
        return self.rows[self.rows["time"].isin(self.times[chosen])]


def _liquid_fraction(foam: Foam) -> pd.Series:
    """The share of the interior that is not gas, from the power diagram of the bubbles."""
    frames = foam.some_frames().groupby("time")
    return pd.Series(
        {t: contacts(f[["x", "y"]].to_numpy(), f["area"].to_numpy()).liquid_fraction for t, f in frames}
    )


def _over_time(axes: Axes, name: str, foam: Foam, reference: Foam | None) -> None:
    label, unit, series = {
        "count": ("Bubbles", None, lambda foam: foam.rows.groupby("time").size()),
        "area": ("Mean area", f"{foam.unit}²", lambda foam: foam.whole.groupby("time")["area"].mean()),
        "liquid": ("Liquid fraction", "%", lambda foam: 100 * _liquid_fraction(foam).clip(lower=0)),
    }[name]
    if reference:
        axes.plot(series(reference), color="0.65", lw=2, label="Reference")
    axes.plot(series(foam), color=EARLY_TO_LATE[-1], lw=1.2, marker="o" * (len(foam.times) < 15), ms=3)
    if reference:
        axes.legend()
    axes.yaxis.set_major_locator(ticks(2.4, integer=name == "count"))
    axes.set_ylabel(scaled_label(axes.yaxis, label, unit, np.abs(axes.get_ylim()).max()))
    axes.set_xlabel(f"Time ({foam.time_unit})")


def _distribution(axes: Axes, name: str, foam: Foam, reference: Foam | None) -> None:
    groups = foam.ends() + [
        (rows, "Reference", "0.65") for rows, _, _ in (reference.ends()[-1:] if reference else [])
    ]
    column = "area" if name == "sizes" else "sides"
    every = np.concatenate([[1.0], *(rows[column] for rows, _, _ in groups)])[bool(groups) :]
    if name == "sizes":
        edges = np.linspace(
            0, every.max() * 1.001, int(np.clip(np.sqrt(len(every) / max(len(groups), 1)), 6, 30)) + 1
        )
        axes.set_xlabel(scaled_label(axes.xaxis, "Area", f"{foam.unit}²", edges[-1]))
    else:
        edges = np.arange(every.min() - 0.5, every.max() + 1)
        axes.set_xlabel("Sides")
    axes.xaxis.set_major_locator(ticks(3.0 if name == "sides" else 2.0, integer=name == "sides"))
    for rows, label, colour in groups:
        share = 100 * np.histogram(rows[column], edges)[0] / len(rows)
        axes.stairs(share, edges, color=colour, lw=1.2, label=label)
        axes.stairs(share, edges, color=colour, fill=True, alpha=0.12)
    axes.set_ylabel("Bubbles (%)")
    if groups:
        axes.legend(handlelength=1, borderaxespad=0)


def _growth(axes: Axes, foam: Foam) -> None:
    """Median and quartiles of dA/dt for each number of sides, early to late, and von Neumann's line."""
    rows = foam.whole
    ahead = rows.groupby("track")[["time", "area"]].shift(-1)
    rows = rows.assign(rate=(ahead["area"] - rows["area"]) / (ahead["time"] - rows["time"])).dropna(
        subset="rate"
    )
    rows = rows[rows.groupby("sides")["rate"].transform("size") >= max(3, len(rows) / 1000)]
    spans = np.array_split(foam.times[:-1], 3 if len(foam.times) > 9 else 1)
    for number, (span, colour) in enumerate(zip(spans[::-1], EARLY_TO_LATE[::-1], strict=False)):
        rates = rows[rows["time"].between(span[0], span[-1])].groupby("sides")["rate"]
        low, middle, high = (rates.quantile(share) for share in (0.25, 0.5, 0.75))
        place = middle.index + (0.16 * (1 - number) if len(spans) > 1 else 0)
        label = f"from {span[0]:.3g} {foam.time_unit}" if len(spans) > 1 else None
        axes.vlines(place, low, high, colour, lw=0.8)
        axes.plot(place, middle, "o", ms=3, color=colour, label=label)
    by_sides = rows.groupby("sides")["rate"].agg(["median", "size"])
    excess = by_sides.index.to_numpy() - 6.0
    if excess.any():
        slope = np.sum(by_sides["size"] * by_sides["median"] * excess) / np.sum(by_sides["size"] * excess**2)
        axes.plot(excess + 6, slope * excess, color="0.2", lw=0.8, zorder=1)
        law = f"von Neumann\nK₀ = {slope:.2g} {foam.unit}²/{foam.time_unit}"
        axes.text(1, 0.02, law, ha="right", va="bottom", size=7, transform=axes.transAxes)
    axes.axhline(0, color="0.85", lw=0.6, zorder=0)
    axes.xaxis.set_major_locator(ticks(3.0, integer=True))
    largest = np.abs(axes.get_ylim()).max()
    axes.set(
        xlabel="Sides", ylabel=scaled_label(axes.yaxis, "dA/dt", f"{foam.unit}²/{foam.time_unit}", largest)
    )
    if len(spans) > 1:
        axes.legend(
            loc="upper left", reverse=True, handlelength=0.6, borderaxespad=0, labelspacing=0.2, fontsize=7
        )


def _draw_foam(axes: Axes, rows: pd.DataFrame) -> None:
    """Each bubble as the disc of its area."""
    rows = rows.sort_values("area", ascending=False)
    size = 2 * np.sqrt(rows["area"].to_numpy() / np.pi)
    discs = EllipseCollection(
        size, size, 0, units="xy", offsets=rows[["x", "y"]].to_numpy(), offset_transform=axes.transData
    )
    colours = BY_SIDES.to_rgba(rows["sides"].to_numpy())
    discs.set(facecolor=colours, edgecolor="0.25", linewidth=min(0.4, 10 / np.sqrt(len(rows))))
    axes.add_collection(discs, autolim=False)


def _draw_tracks(axes: Axes, rows: pd.DataFrame, by_time: ScalarMappable) -> None:
    before = rows.groupby("track")[["x", "y"]].shift()
    linked = before["x"].notna()
    steps = np.stack([before[linked].to_numpy(), rows.loc[linked, ["x", "y"]].to_numpy()], axis=1)
    colours = by_time.to_rgba(rows.loc[linked, "time"].to_numpy())
    lines = LineCollection(
        list(steps), colors=colours, lw=0.9, capstyle="round", rasterized=len(steps) > 5000
    )
    axes.add_collection(lines, autolim=False)


@style()
def bubbles_scene(
    table: pd.DataFrame, other: pd.DataFrame | None, settings: PlotSettings, movie: bool = False
) -> Scene:
    """`table` has the standard columns, in order of time. `other` is a reference for its charts."""
    foam = Foam.of(table)
    reference = None if other is None else Foam.of(other, like=foam)
    if foam.rows.empty:
        raise InputError("every bubble in it has vanished. Choose an earlier time or a shorter horizon.")
    if reference and reference.unit != foam.unit:
        raise InputError("one is in pixels and the other in mm. Give --pixel-size.")
    times = foam.times
    indices = chosen_times(times * foam.seconds, "s", len(times) - 1, settings, movie)
    possible = ["foam", "tracks", "count", "area", "liquid", "sizes", "sides", "growth"]
    possible = possible if len(times) > 1 else ["foam", "sizes", "sides"]
    shown = settings.panels(possible, ["foam", "count", "area", "liquid"] if movie else possible)
    maps = [name for name in shown if name in ("foam", "tracks")]
    charts = [name for name in shown if name not in maps]

    x, y, room = foam.rows["x"], foam.rows["y"], 1.2 * np.sqrt(foam.rows["area"] / np.pi)
    box = ((x - room).min(), (x + room).max(), (y - room).min(), (y + room).max())
    height = settings.width * (0.4 if len(charts) > 3 else 0.55)
    sheet = lay_out(
        box,
        foam.unit,
        [True] * len(maps),
        len(charts),
        width=settings.width,
        map_height=height,
        heading=False,
    )
    by_time = ScalarMappable(Normalize(times[0], times[-1]), colormaps["viridis_r"])
    for name, axes, bar in zip(maps, sheet.maps, sheet.bars, strict=True):
        axes.invert_yaxis()  # as in the image
        if name == "foam":
            sheet.figure.colorbar(BY_SIDES, cax=bar, label="Sides", ticks=[3, 6, 9]).minorticks_off()
        else:
            sheet.figure.colorbar(by_time, cax=bar, label=f"Time ({foam.time_unit})")
    for name, axes in zip(charts, sheet.charts, strict=True):
        if name == "growth":
            _growth(axes, foam)
        else:
            (_distribution if name in ("sizes", "sides") else _over_time)(axes, name, foam, reference)

    def draw(index: int) -> None:
        now = times[index]
        for name, axes in zip(maps, sheet.maps, strict=True):
            if name == "foam":
                _draw_foam(axes, foam.rows[foam.rows["time"] == now])
            else:
                _draw_tracks(axes, foam.some_frames().query("time <= @now"), by_time)
            title = f"{'Bubbles at' if name == 'foam' else 'Tracks to'} {now:.4g} {foam.time_unit}"
            axes.annotate(title, (0, 1), (0, 4), "axes fraction", "offset points", va="baseline")
        for name, axes in zip(charts, sheet.charts, strict=True):
            if maps and name in ("count", "area", "liquid") and (movie or settings.time is not None):
                axes.axvline(now, color="0.3", lw=0.6, ls=":")

    return Scene(sheet.figure, indices, draw)


def plot_bubbles(
    table: pd.DataFrame,
    drawings: Drawings | None = None,
    overlay: np.ndarray | None = None,
    overlay_title: str = "",
) -> Figure:
    """The last frame and the tracks; count, mean area and liquid fraction; sizes, sides and growth."""
    return bubbles_scene(table, None, PlotSettings()).picture()
