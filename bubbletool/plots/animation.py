"""A figure that can be drawn at any of several times: once for a picture, or in turn for a movie."""

import dataclasses
import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.domain.observed import nearest_time
from bubbletool.outputs import PathLike, whole_file
from bubbletool.plots.figures import style
from bubbletool.plots.settings import PlotSettings
from bubbletool.settings import seconds
from bubbletool.units import factor

log = logging.getLogger(__name__)

MOVIES = (".gif", ".mp4")


@dataclasses.dataclass(frozen=True)
class Animation:
    figure: Figure  #: with all that does not change in time
    indices: list[int]  #: of the times to draw
    draw: Callable[[int], None]  #: adds what belongs to the time of that index

    def picture(self) -> Figure:
        with style():
            self.draw(self.indices[-1])
        return self.figure


def chosen_times(
    times: np.ndarray, unit: str | None, usual: int, settings: PlotSettings, movie: bool
) -> list[int]:
    """Indices into the sorted `times`: those of a movie, the nearest to `--time`, or else the `usual` one."""
    if movie:
        if len(times) < 2:
            raise InputError("it has one time, which makes no movie. Write .png, .svg or .pdf.")
        stride = math.ceil(len(times) / settings.max_frames)
        if stride > 1:
            log.info("The movie shows one time in %d; --max-frames changes that.", stride)
        return list(range(0, len(times), stride))
    if settings.time is None:
        return [usual]
    try:
        wanted = float(settings.time)
    except ValueError:
        per_second = factor("s", unit or "")
        if not per_second:
            raise InputError("its times have no known unit. Give --time as a bare number.") from None
        wanted = seconds(settings.time) * per_second
    return [nearest_time(times, wanted, unit)]


def last_fullest(counts: np.ndarray) -> int:
    """The index of the last time that has the most of (time,) `counts`."""
    return int(np.flatnonzero(counts == counts.max())[-1])


def _artists(figure: Figure) -> list[Artist]:
    return [*(artist for axes in figure.axes for artist in axes.get_children()), *figure.texts]


def _frames(scene: Animation, dpi: float) -> Iterator[np.ndarray]:
    """(height, width, 3) images. Axes and labels take most of the time to draw, so they are drawn once."""
    figure, canvas = scene.figure, cast(FigureCanvasAgg, scene.figure.canvas)
    figure.set_dpi(dpi)
    canvas.draw()
    background, fixed = canvas.copy_from_bbox(figure.bbox), set(_artists(figure))
    with progress.task("Movie", len(scene.indices)) as update:
        for done, index in enumerate(scene.indices, 1):
            scene.draw(index)
            canvas.restore_region(background)
            added = [artist for artist in _artists(figure) if artist not in fixed]
            spines = [spine for axes in figure.axes if axes.images for spine in axes.spines.values()]
            for artist in sorted(added + spines, key=Artist.get_zorder):
                figure.draw_artist(artist)
            yield np.asarray(canvas.buffer_rgba())[..., :3].copy()
            for artist in added:
                artist.remove()
            update(done, "")


def _write_gif(frames: Iterator[np.ndarray], path: Path, fps: float) -> None:
    from PIL import Image

    images = (Image.fromarray(frame).quantize() for frame in frames)
    next(images).save(path, "GIF", save_all=True, append_images=images, duration=1000 / fps, loop=0)


def save_movie(scene: Animation, path: PathLike, fps: float, dpi: float) -> None:
    from bubbletool.foam.media.video import write_video

    write = _write_gif if Path(path).suffix.lower() == ".gif" else write_video
    with whole_file(path) as draft, style():
        write(_frames(scene, dpi), draft, fps)
