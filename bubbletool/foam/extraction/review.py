"""The movie of `--overlay review.mp4`, in which a user can check the tracks."""

import collections
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from bubbletool import progress
from bubbletool.foam.extraction.linked import LinkedSeries
from bubbletool.foam.extraction.overlay import Colour, draw_lines, grey_range, in_8_bits, resized
from bubbletool.foam.media.video import write_video
from bubbletool.foam.table.columns import SOUND
from bubbletool.geometry.outlines import Outlines
from bubbletool.subsets import even_subset

FRAMES_A_SECOND = 10
#: The longer side of the picture is brought within these, so that numbers can be read and any player copes.
SHORTEST, LONGEST = 960, 1920
TRAIL = 6  #: frames
#: Neighbouring numbers get different colours, so that a change of track shows as a change of colour.
COLOURS: list[Colour] = [
    (255, 120, 20),
    (40, 170, 255),
    (0, 220, 140),
    (255, 225, 40),
    (255, 110, 210),
    (170, 140, 255),
    (60, 235, 235),
]
STILL, DOUBTED, WHITE, BLACK = (200, 200, 200), (215, 25, 25), (255, 255, 255), (0, 0, 0)
FONT, NUMBER_SCALE, CAPTION_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0.55
CAPTION_HEIGHT, CAPTION_WIDTH = 28, 480  #: pixels; a narrower picture is padded to that width
DOUBT_FRAME = 6  #: pixels: the width of the red line round a doubted frame


def _write_number(
    picture: np.ndarray, track: int, polygon: np.ndarray, colour: Colour, crowded: bool
) -> None:
    """In the bubble if it fits, and else beside it, unless that would be in another."""
    (width, height), _ = cv2.getTextSize(str(track), FONT, NUMBER_SCALE, 1)
    low, high = polygon.min(axis=0), polygon.max(axis=0)
    x, y = (low + high) / 2
    fits = high[0] - low[0] > width + height
    left = round(x - width / 2 if fits or crowded else high[0] + 3)
    bottom = round(y + height / 2)
    if fits or not crowded or high[0] - low[0] > width:
        cv2.rectangle(picture, (left - 1, bottom - height - 1), (left + width, bottom + 1), BLACK, cv2.FILLED)
        cv2.putText(picture, str(track), (left, bottom), FONT, NUMBER_SCALE, colour, 1, cv2.LINE_AA)


def _captioned(picture: np.ndarray, caption: str, cause: str) -> np.ndarray:
    padding = max(CAPTION_WIDTH - picture.shape[1], 0)
    page = cv2.copyMakeBorder(picture, CAPTION_HEIGHT, 0, 0, padding, cv2.BORDER_CONSTANT, value=BLACK)
    if cause != SOUND:
        caption += f"   DOUBTED: {cause}"
        page[:CAPTION_HEIGHT] = DOUBTED
        cv2.rectangle(page, (0, 0), page.shape[1::-1], DOUBTED, 2 * DOUBT_FRAME)  # half lies outside
    cv2.putText(page, caption, (8, CAPTION_HEIGHT - 9), FONT, CAPTION_SCALE, WHITE, 1, cv2.LINE_AA)
    return page


class _Painter:
    """Draws the frames of a film in turn, and remembers where each track has been."""

    def __init__(self, film: LinkedSeries) -> None:
        self.film = film
        table = film.tables.bubbles
        self.still = set(table.loc[table["still"], "track"]) if "still" in table else set()
        self.side = min(max(*film.frames[0].shape, SHORTEST), LONGEST)
        # One range for all frames, so that the movie does not flicker as bubbles come and go.
        ranges = np.array([grey_range(load()) for load in film.pictures(even_subset(len(film.frames), 5))])
        self.low, self.high = ranges[:, 0].min(), ranges[:, 1].max()
        #: For each of the last frames, the centre of each track.
        self.recent: collections.deque[dict[int, np.ndarray]] = collections.deque(maxlen=TRAIL)

    def _colour(self, track: int) -> Colour:
        return STILL if track in self.still else COLOURS[track % len(COLOURS)]

    def _caption(self, place: int) -> str:
        caption, times = f"Frame {self.film.frames[place].number}", self.film.series.footage.times
        return caption if times is None else f"{caption}   {times[place]:.6g} s"

    def draw(self, place: int, load: Callable[[], np.ndarray]) -> np.ndarray:
        film, levelling = self.film, self.film.levelling()
        grey = levelling.picture(in_8_bits(load(), self.low, self.high))
        grey, outlines = resized(grey, levelling.outlines(film.series.result(place).outlines), self.side)
        picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        tracks = film.tracks[place].tolist()
        self.recent.append(dict(zip(tracks, np.column_stack(outlines.moments()[1:]), strict=True)))
        colours = [self._colour(track) for track in tracks]
        trails = Outlines.of([np.array([at[track] for at in self.recent if track in at]) for track in tracks])
        for colour in dict.fromkeys(colours):
            own = np.array([each == colour for each in colours])
            draw_lines(picture, outlines.select(own), colour)
            draw_lines(picture, trails.select(own), colour, closed=False)
        for track, polygon, colour in zip(tracks, outlines.polygons(), colours, strict=True):
            _write_number(picture, track, polygon, colour, film.tables.is_foam)
        return _captioned(picture, self._caption(place), film.tables.frames["verdict"].iat[place])


def write_review(film: LinkedSeries, path: Path) -> None:
    painter, places = _Painter(film), range(len(film.frames))

    def pages() -> Iterator[np.ndarray]:
        with progress.task("Movie", len(places)) as update:
            for place, load in zip(places, film.pictures(places), strict=True):
                yield painter.draw(place, load)
                update(place + 1, "")

    write_video(pages(), path, FRAMES_A_SECOND)
