"""The checks of an inferred flow, and the verdict that follows from them."""

from collections.abc import Iterator

import numpy as np

from bubbletool.infer.history import affected_times
from bubbletool.infer.settings import InferSettings
from bubbletool.infer.solution import MAX_IMBALANCE, Solution
from bubbletool.quantity import Quantity
from bubbletool.verdict import Doubt

#: Outlines that are further than this share of the radius from the smoothed ones are too noisy.
MAX_NOISE = 0.04
#: A change of volume that the flow leaves out may move the surface by this share of all its motion,
MAX_IGNORED = 0.1
#: and in a closed box may be this share of the volume.
MAX_ENCLOSED_CHANGE = 0.15
#: A bubble that fills the channel may outrun the stream by this share of its speed.
MAX_LEAD = 0.1
#: A learnt stream must be known to this share of the speeds involved.
MAX_STREAM_MARGIN = 0.3
#: Surfactants lower a liquid's surface tension to no less than this share.
LEAST_TENSION = 1 / 3
#: A known surface tension is contradicted if it is outside this many times the interval.
WIDENING = 1.5
#: A net force that is this many times as large across the buoyancy as along it is sideways.
SIDEWAYS = 2.0

CHECK_SCALE = "Check the pixel size, the time between frames and the fluids"


def _outline_doubts(solution: Solution) -> Iterator[Doubt]:
    seen = solution.seen
    if not any(motion.whole.any() for motion in seen.motions):
        yield Doubt(
            "No bubble is ever wholly in view, so the hidden parts were taken to be round.",
            "Use a wider view, or name the side that the bubble touches, as in --boundary bottom=wall.",
        )
    if seen.relative_noise > MAX_NOISE:
        yield Doubt(
            f"The outlines are too noisy: they jump by {seen.relative_noise:.0%} of the radius.",
            "Look at them with extract --overlay. A sharper film, or more pixels or frames, would help.",
        )
    unseen = affected_times(seen.motions, seen.film.times, solution.setup.fluids.liquid_diffusivity)["unseen"]
    if unseen.any():
        yield Doubt(
            "A bubble appears or vanishes within the view, and the flow then is a guess.",
            "If it was missed, look at the outlines with extract --overlay.",
            frames=tuple(np.flatnonzero(unseen).tolist()),
        )


def _volume_doubts(solution: Solution) -> Iterator[Doubt]:
    seen, ignored, moved = solution.seen, 0.0, 0.0
    for motion in seen.motions:
        speeds = motion.speeds(motion.times) + abs(solution.setup.stream.speed)
        moved += np.trapezoid(speeds, motion.times)
        if motion.growth and not motion.grows:
            ignored += motion.growth.change
    matters, change = ignored > MAX_IGNORED * moved, f"The gas's volume changes by {seen.volume_change:.1%}"
    if seen.film.outlets and matters:
        yield Doubt(
            f"{change}, which is much of its motion, yet too little to tell from a drift of the outlines.",
            "Use a film with more pixels in the bubble.",
        )
    elif not seen.film.outlets and (matters or seen.volume_change > MAX_ENCLOSED_CHANGE):
        remedy = "Make the side by which it leaves open, as in --boundary top=open."
        if not seen.film.about_axis:
            remedy += " A real bubble needs --axisymmetric."
        yield Doubt(f"{change}, and the liquid has no way out, so the flow leaves that out.", remedy)


def _imbalance_doubts(solution: Solution, settings: InferSettings) -> Iterator[Doubt]:
    balance = solution.balance
    if balance is None or solution.in_balance:
        return
    excess = balance.excess_buoyancy
    if balance.scatter > balance.imbalance and balance.scatter > 2 * MAX_IMBALANCE:
        likely = (
            "They vary as much from frame to frame, so the outlines are too noisy, the film is too short, or "
            "something else stirs the liquid."
        )
    elif not settings.gravity:
        likely = "Nothing drives them, since --gravity is 0. Give it, or give --stream if the liquid flows."
    elif balance.imbalance > SIDEWAYS * abs(excess):
        likely = (
            "The net force is not along gravity. Check --stream, the walls, and that the camera is level."
        )
    elif excess > 0:
        causes = ["a flow against them (--stream learn)", "walls near them (--boundary)"]
        if settings.surface == "clean":
            causes.append("surfactants (--surface rigid)")
        likely = f"They rise too slowly. Likely causes: {', '.join(causes)}. {CHECK_SCALE}."
    else:
        causes = ["a flow that lifts them, or another bubble's wake (--stream learn)"]
        if settings.surface == "rigid":
            causes.append("a surface that is clean (--surface clean)")
        likely = f"They rise too fast. Likely causes: {', '.join(causes)}. {CHECK_SCALE}."
    if not solution.seen.film.about_axis and not solution.setup.stream.developed:
        likely += " A real bubble needs --axisymmetric."
    yield Doubt(
        f"The forces on the bubbles are {min(balance.imbalance, 1):.0%} out of balance, so they would not "
        "move as observed.",
        likely,
    )


def _stream_doubts(solution: Solution, learnt: Quantity | None) -> Iterator[Doubt]:
    stream = solution.setup.stream.speed
    if len(solution.leads):
        lead = float(solution.leads.mean())
        if abs(lead) > MAX_LEAD * max(
            abs(stream + lead), *(each.top_speed() for each in solution.seen.motions)
        ):
            yield Doubt(
                f"A bubble that fills the channel goes at {stream + lead:.3g} m/s, not at {stream:.3g}.",
                "Give --stream learn. If liquid passes it, the gap between it and the wall must show.",
            )
    if learnt:
        size = max(abs(stream), *(motion.top_speed() for motion in solution.seen.motions))
        if not learnt.high - learnt.value < MAX_STREAM_MARGIN * size:
            yield Doubt(
                f"The film hardly tells the stream: it is from {learnt.low:.3g} to {learnt.high:.3g} m/s.",
                "Give --stream in m/s, or use a longer or sharper film.",
            )


def _tension_doubts(solution: Solution, settings: InferSettings, given: bool) -> Iterator[Doubt]:
    """Against the surface tension that was `given`, or else that of the named fluids."""
    known, tension, shown = settings.surface_tension, solution.tension, solution.shown_tension
    if known is None or tension is None or not solution.in_balance:
        return
    if shown:
        found, wide = f"{shown.value:.3g} N/m", shown.quantity(WIDENING)
        too_high, too_low = wide.low > known, shown.value < LEAST_TENSION * known
    elif tension.ceiling is not None and tension.ceiling < LEAST_TENSION * known:
        found, too_high, too_low = f"under {tension.ceiling:.2g} N/m", False, True
    else:
        return
    cause = f"The outlines suggest a surface tension of {found}"
    if given and (too_high or too_low or wide.high < known):
        yield Doubt(f"{cause}, not {known:g}.", f"{CHECK_SCALE}, or leave out --surface-tension.", ("p",))
    elif not given and (too_high or too_low):
        relation = "more than" if too_high else "under a third of"
        yield Doubt(
            f"{cause}, which is {relation} that of {settings.fluids}, {known:g}.",
            f"{CHECK_SCALE}: a pixel size that is wrong by 2 can change it eightfold. For another liquid, "
            "give its properties in place of --fluids.",
        )


def find_doubts(
    solution: Solution, settings: InferSettings, tension_given: bool, learnt: Quantity | None
) -> list[Doubt]:
    """Causes come before their effects."""
    return [
        *_outline_doubts(solution),
        *_volume_doubts(solution),
        *_stream_doubts(solution, learnt),
        *_imbalance_doubts(solution, settings),
        *_tension_doubts(solution, settings, tension_given),
    ]


def why_no_tension(solution: Solution) -> str:
    """Why a flow that can be used gives no estimate."""
    tension = solution.tension
    if tension is None:
        return "No bubble is seen whole for long enough to show the surface tension."
    if tension.margins["stream"] == max(tension.margins.values()):
        return "The stream is not known well enough to show the surface tension."
    if tension.ceiling is None:
        return "The bubbles are too round, beside the noise of their outlines, to show the surface tension."
    return (
        "The stress on the bubbles does not follow their curvature, so it shows no surface tension. The "
        "outlines may be too noisy, or the tension too small to matter."
    )
