"""`bubbletool.plot`"""

import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bubbletool.api.kinds import kind_of, name_of, naming
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.options import TableOptions
from bubbletool.outputs import PathLike, check_output
from bubbletool.plots.figures import PICTURES, save_figure
from bubbletool.plots.scene import MOVIES, Scene, save_movie
from bubbletool.plots.settings import PlotSettings
from bubbletool.settings import flag, resolve, split


def plot(source: Any, output: PathLike | None = None, *, reference: Any = None, **options: Any) -> Figure:
    """Draw fields, a bubbles table, a forecast, a run or a rule, given as a path or in memory.

    Fields and bubbles can be compared with a `reference`. The suffix of `output` chooses a picture (.png,
    .svg, .pdf) or a movie over time (.gif, .mp4), for which the figure returned shows the last frame.
    `options` are the fields of `PlotSettings`, `ReadOptions` and `TableOptions`.
    """
    reading, options = split(options, ReadOptions)
    tabular, options = split(options, TableOptions)
    settings = resolve(PlotSettings, options)
    suffix = "" if output is None else Path(output).suffix.lower()
    movie = suffix in MOVIES
    if output is not None:
        if suffix not in PICTURES + MOVIES:
            raise InputError(f"{output}: cannot write that format. End it in {', '.join(PICTURES + MOVIES)}.")
        check_output(output, [source, reference])
    if movie and settings.time is not None:
        raise InputError(f"{output} is a movie, which shows every time. Leave out --time, or write a .png.")

    kind = kind_of(source)
    if kind == "images":
        raise InputError(f"{name_of(source)} holds images. Run bubbletool extract on it, and plot the table.")
    if reference is not None and (kind not in ("fields", "bubbles") or kind_of(reference) != kind):
        raise InputError(
            f"{name_of(source)} ({kind}) cannot go with {name_of(reference)} ({kind_of(reference)}). "
            "--reference compares fields with fields, and bubbles with bubbles."
        )
    if kind == "fields":
        drawn: Scene | Figure = _fields(source, reference, reading, settings, movie)
    elif kind == "bubbles":
        drawn = _bubbles(source, reference, tabular, settings, movie)
    else:
        _refuse_choices(f"{name_of(source)} is a {kind}", settings, movie)
        drawn = _model(source, kind)

    if output is not None and movie and isinstance(drawn, Scene):
        save_movie(drawn, output, settings.fps, settings.resolution(movie))
    figure = drawn.picture() if isinstance(drawn, Scene) else drawn
    if output is not None and not movie:
        save_figure(figure, output, settings.resolution(movie))
    return figure


def _refuse_choices(what: str, settings: PlotSettings, movie: bool) -> None:
    if movie:
        raise InputError(f"{what}, which makes no movie. Write .png, .svg or .pdf.")
    for name in ("show", "time"):
        if getattr(settings, name) not in (None, ()):
            raise InputError(f"{what}, which has one figure. Leave out {flag(name)}.")


def _fields(
    source: Any, reference: Any, reading: dict[str, Any], settings: PlotSettings, movie: bool
) -> Scene:
    from bubbletool.api.compared import read_alike
    from bubbletool.flow.readers import read_fields
    from bubbletool.plots.fields import fields_scene

    if reference is None:
        fields, other = read_fields(source, allow_line=True, **reading), None
    else:
        other = read_fields(reference, allow_line=True, **reading)
        fields = read_alike(source, other, reading)
    with naming(source, reference):
        return fields_scene(fields, other, settings, movie)


def _bubbles(
    source: Any, reference: Any, tabular: dict[str, Any], settings: PlotSettings, movie: bool
) -> Scene | Figure:
    from bubbletool.foam.table.reading import read_bubbles
    from bubbletool.plots.bubbles import bubbles_scene

    table = read_bubbles(source, **tabular)
    other = None if reference is None else read_bubbles(reference, **tabular)
    if other is not None and "seen_time_s" in table:
        from bubbletool.plots.rule import plot_forecast

        _refuse_choices(f"{name_of(source)} is a forecast beside its reference", settings, movie)
        return plot_forecast(table, other)
    with naming(source, reference):
        return bubbles_scene(table, other, settings, movie)


def _model(source: Any, kind: str) -> Figure:
    if kind == "run":
        from bubbletool.pinn.run_folder import load_run
        from bubbletool.plots.run import plot_run

        run = load_run(source)
        return plot_run(run.history, run.metrics)
    from bubbletool.plots.rule import plot_rule
    from bubbletool.rules import load_rule

    return plot_rule(load_rule(source) if isinstance(source, str | os.PathLike) else source)
