"""What the last frames say of the bubbles last seen, and of how the foam dries. Rates are per minute."""

import warnings

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.timeline import INSTANT

MOST_FRAMES = 25  #: a longer memory is thinned to this many frames


def recent(
    foam: pd.DataFrame, bubbles: pd.DataFrame, memory: float, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Minutes (frames,) and values (names, frames, bubbles) within the memory, but of two frames at least."""
    time = foam["time"].to_numpy()
    previous = time[max(np.searchsorted(time, time[-1]) - 1, 0)]
    first_row = np.searchsorted(time, min(time[-1] - memory, previous) - INSTANT)
    window = foam.iloc[first_row:]
    times = window["time"].unique()
    stride = int(np.ceil(len(times) / MOST_FRAMES))
    times = times[(len(times) - 1) % stride :: stride]  # ends at the last frame
    frame = pd.Index(times).get_indexer(window["time"])
    bubble = pd.Index(bubbles["track"]).get_indexer(window["track"])
    known = (frame >= 0) & (bubble >= 0) & ~is_cut(window)
    values = np.full((len(names), len(times), len(bubbles)), np.nan)
    values[:, frame[known], bubble[known]] = window[names].to_numpy(float)[known].T
    return times / 60, values


def slope(minutes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The median slope between frames half the memory apart, which one bad frame does not move."""
    lag = max(len(minutes) // 2, 1)
    return np.nanmedian((values[lag:] - values[:-lag]) / (minutes[lag:] - minutes[:-lag])[:, None], axis=0)


def mean_ahead(drying: float) -> float:
    """The mean over the horizon, as a share of its value now, of what falls by the factor exp(-drying)."""
    return float(-np.expm1(-drying) / drying) if drying > 0 else 1.0


def border_radius_ahead(
    foam: pd.DataFrame, bubbles: pd.DataFrame, horizon: float, memory: float
) -> pd.Series:
    """Each bubble's mean border radius over the horizon, if the foam goes on drying as it lately has."""
    minutes, (past,) = recent(foam, bubbles, memory, ["border_radius"])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # what is unknown is NaN
        drying = -np.nanmedian(slope(minutes, np.log(past))) * horizon / 60
        return bubbles["border_radius"].fillna(bubbles["border_radius"].median()) * mean_ahead(drying)
