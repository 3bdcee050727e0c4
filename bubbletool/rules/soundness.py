"""Whether a table of bubbles is sound enough to learn from."""

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.fates import Fate, fates, is_cut
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.foam.table.timeline import INSTANT, duration_text, foam_at, last_frame

#: Share of the bubbles that may be lost at each frame. Sound tables of rafts lose under 0.001, and a real
#: tissue whose K₀ came out with the wrong sign lost 0.2.
MOST_LOST = 0.1
#: And within a horizon. Beyond it, the bubbles whose outcome is known are mostly those that vanish early.
MOST_LOST_AHEAD = 0.75
#: Bubbles in one layer cannot cover their ground more often than this.
MOST_COVER = 1.5


def check_tracks(foam: pd.DataFrame, horizon: float) -> None:
    """Refuse a table whose tracks break too often, or whose bubbles lie on top of one another."""
    name, fate, time = source_name(foam), fates(foam), foam["time"].to_numpy()
    last = last_frame(foam)
    cover = 1 - contacts(last[["x", "y"]].to_numpy(), last["area"].to_numpy()).liquid_fraction
    if cover > MOST_COVER:
        raise InputError(
            f"{name}: its bubbles cover their ground {cover:.2g} times over, so they are not one layer. "
            "Keep one experiment in a file, and check that sizes and positions have the same unit."
        )
    lost, steps = np.count_nonzero(fate == Fate.LOST), np.count_nonzero(time < time[-1] - INSTANT)
    if lost > MOST_LOST * steps:
        raise InputError(
            f"{name} has {lost} lost tracks: at each frame, {lost / steps:.0%} of the bubbles end while too "
            f"large to have vanished, and learning allows {MOST_LOST:.0%}. Correct the outlines, or take "
            "frames closer together."
        )
    ahead = foam_at(foam, time[0] + horizon).loc[foam.loc[time == time[0], "track"]]
    whole = ~is_cut(ahead)
    unknown = ahead["lost"] & whole
    if unknown.sum() > MOST_LOST_AHEAD * whole.sum():
        raise InputError(
            f"{name} has {lost} lost tracks, and {unknown.sum()} of its first {len(ahead)} bubbles are lost "
            f"within {duration_text(horizon)}. Shorten --horizon."
        )
