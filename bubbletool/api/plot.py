"""`bubbletool.plot`"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bubbletool.api.compared import read_compared_bubbles, read_compared_fields
from bubbletool.api.kinds import kind_of, name_of, naming, with_members
from bubbletool.errors import InputError
from bubbletool.flow.dataset import verdict_of
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.options import TableOptions
from bubbletool.metrics.settings import CompareOptions
from bubbletool.outputs import Outputs, PathLike
from bubbletool.plots.animation import MOVIES, Animation, save_movie
from bubbletool.plots.figures import PICTURES, save_figure
from bubbletool.plots.settings import PlotSettings
from bubbletool.plots.sheet import mark_doubts
from bubbletool.settings import flag, resolve, split
from bubbletool.verdict import Verdict

if TYPE_CHECKING:
    from bubbletool.pinn.run_folder import Run
    from bubbletool.rules.rule import Rule


def plot(
    source: "PathLike | xr.Dataset | pd.DataFrame | Run | Rule",
    output: PathLike | None = None,
    *,
    reference: PathLike | xr.Dataset | pd.DataFrame | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Figure:
    """Draw fields, a bubbles table, a forecast, a run or a rule, given as a path or in memory.

    The suffix of `output` chooses a picture (.png, .svg, .pdf) or a movie over time (.gif, .mp4), for which
    the figure returned shows the last frame.
    """
    own, reading = split(options, PlotSettings)
    settings = resolve(PlotSettings, own)
    suffix = "" if output is None else Path(output).suffix.lower()
    movie = suffix in MOVIES
    if output is not None and suffix not in PICTURES + MOVIES:
        raise InputError(f"{output}: cannot write that format. End it in {', '.join(PICTURES + MOVIES)}.")
    if movie and settings.time is not None:
        raise InputError(f"{output} is a movie, which shows every time. Leave out --time, or write a .png.")
    with Outputs(with_members([source, reference]), overwrite) as outputs:
        draft = outputs.file(output, "figure")
        drawn = _drawn(source, reference, reading, settings, movie)
        if draft and movie and isinstance(drawn, Animation):
            save_movie(drawn, draft, settings.fps, settings.resolution(movie))
        figure = drawn.picture() if isinstance(drawn, Animation) else drawn
        if draft and not movie:
            save_figure(figure, draft, settings.resolution(movie))
    return figure


def _drawn(
    source: Any, reference: Any, options: dict[str, Any], settings: PlotSettings, movie: bool
) -> Animation | Figure:
    reading, options = split(options, ReadOptions)
    tabular, options = split(options, TableOptions)
    options_for = resolve(CompareOptions, options).options_for
    reading["despite_verdict"] = tabular["despite_verdict"] = True  # a doubted result is drawn, and marked
    column = tabular.get("column") or ()
    kind = kind_of(source, column)
    if kind == "images":
        raise InputError(f"{name_of(source)} holds images. Run bubbletool extract on it, and plot the table.")
    if reference is not None and (kind not in ("fields", "bubbles") or kind_of(reference, column) != kind):
        raise InputError(
            f"{name_of(source)} ({kind}) cannot go with {name_of(reference)} ({kind_of(reference, column)}). "
            "--reference compares fields with fields, and bubbles with bubbles."
        )
    if kind == "fields":
        return _fields(source, reference, reading, options_for, settings, movie)
    if not settings.weight:
        raise InputError(f"{name_of(source)} has no pressure to draw. Leave out --no-weight.")
    if kind == "bubbles":
        return _bubbles(source, reference, tabular, options_for, settings, movie)
    _refuse_choices(f"{name_of(source)} is a {kind}", settings, movie)
    return _model(source, kind)


def _refuse_choices(what: str, settings: PlotSettings, movie: bool) -> None:
    if movie:
        raise InputError(f"{what}, which makes no movie. Write .png, .svg or .pdf.")
    for name in ("show", "time"):
        if getattr(settings, name) not in (None, ()):
            raise InputError(f"{what}, which has one figure. Leave out {flag(name)}.")


def _fields(
    source: Any,
    reference: Any,
    reading: dict[str, Any],
    options_for: str | None,
    settings: PlotSettings,
    movie: bool,
) -> Animation:
    from bubbletool.flow.readers import read_fields
    from bubbletool.plots.fields import fields_scene, less_weight
    from bubbletool.plots.probes import curves_scene, makes_curves

    if reference is None:
        fields, other = read_fields(source, allow_line=True, **reading), None
    else:
        fields, other, _ = read_compared_fields(source, reference, reading, options_for)
    curves = any(each is not None and makes_curves(each) for each in (fields, other))
    curves &= "nodes" not in settings.panels_asked()
    make_scene = curves_scene if curves else fields_scene
    with naming(source, reference):
        if not settings.weight:
            fields, other = less_weight(fields, other, settings)
        scene = make_scene(fields, other, settings, movie)
    mark_doubts(scene.figure, verdict_of(fields), None if other is None else verdict_of(other))
    return scene


def _bubbles(
    source: Any,
    reference: Any,
    tabular: dict[str, Any],
    options_for: str | None,
    settings: PlotSettings,
    movie: bool,
) -> Animation | Figure:
    from bubbletool.foam.table.outlines import drawings_beside
    from bubbletool.foam.table.reading import read_tables
    from bubbletool.plots.bubbles import bubbles_scene

    if reference is None:
        (table,), other = read_tables([source], estimate=False, **tabular), None
    else:
        table, other = read_compared_bubbles(source, reference, tabular, options_for)
    verdicts = [Verdict.restored(each.attrs.get("verdict")) for each in (table, other) if each is not None]
    if other is not None and "seen_time_s" in table:
        from bubbletool.plots.rule import plot_forecast

        _refuse_choices(f"{name_of(source)} is a forecast beside its reference", settings, movie)
        figure = plot_forecast(table, other)
        mark_doubts(figure, *verdicts)
        return figure
    with naming(source, reference):
        scene = bubbles_scene(table, other, settings, movie, drawings_beside(source))
    mark_doubts(scene.figure, *verdicts)
    return scene


def _model(source: Any, kind: str) -> Figure:
    if kind == "run":
        from bubbletool.pinn.run_folder import load_run
        from bubbletool.plots.run import plot_run

        run = load_run(source)
        return plot_run(run.history, run.metrics)
    from bubbletool.plots.rule import plot_rule
    from bubbletool.rules.rule import load_rule

    return plot_rule(load_rule(source) if isinstance(source, str | os.PathLike) else source)
