"""What is left of fields once their stored verdict is heeded."""

import dataclasses
import json
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import DERIVED, FIELDS
from bubbletool.flow.readers.source import Request, parsing
from bubbletool.verdict import Verdict

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Trusted:
    names: list[str]  #: of the variables that are kept
    times: np.ndarray  #: the indices of the times that are kept
    attrs: dict[str, Any]  #: with the verdict on what is kept


def _stored_verdict(attrs: Mapping[str, Any], request: Request) -> Verdict:
    with parsing(request.path, "as bubbletool wrote it"):
        return Verdict.restored(json.loads(attrs["verdict"]))


def _without_doubted_fields(names: list[str], verdict: Verdict, request: Request) -> list[str]:
    doubted = set(verdict.doubted_fields)
    if doubted & {"u", "v"}:
        doubted |= set(DERIVED)
    # p_error goes with p.
    kept = [name for name in names if name.partition("_")[0] not in doubted]
    left_out = ", ".join(name for name in names if name not in kept)
    reasons = " ".join(str(doubt) for doubt in verdict.doubts if doubt.fields)
    if left_out and not set(kept) & {*FIELDS, *DERIVED}:
        raise InputError(
            f"{request.path} has only {left_out}, which its verdict doubts. {reasons} "
            "To use it anyway, add --despite-verdict."
        )
    if left_out:
        log.warning("%s: left out %s, which its verdict doubts. %s", request.path, left_out, reasons)
    return kept


def trusted(attrs: Mapping[str, Any], names: list[str], time_count: int, request: Request) -> Trusted:
    """Refuse fields that failed as a whole. The frames of a doubt are indices along the time axis."""
    kept = Trusted(names, np.arange(time_count), dict(attrs))
    if "verdict" not in attrs or request.positions_only:
        return kept
    verdict = _stored_verdict(attrs, request)
    if request.options.despite_verdict:
        return kept
    verdict.refuse_if_unusable(str(request.path))
    kept.names = _without_doubted_fields(names, verdict, request)
    if not verdict.doubted_frames:
        return kept

    reasons = " ".join(str(doubt) for doubt in verdict.doubts if doubt.frames)
    if verdict.frame_count != time_count:
        raise InputError(
            f"{request.path} has {time_count} times, and its verdict doubts some of the "
            f"{verdict.frame_count} that it had. {reasons} Read the whole, or add --despite-verdict."
        )
    kept.times = np.setdiff1d(kept.times, verdict.doubted_frames)
    share = f"{time_count - len(kept.times)} of {time_count}"
    log.warning("%s: left out %s times, which its verdict doubts. %s", request.path, share, reasons)
    remaining = Verdict(tuple(doubt for doubt in verdict.doubts if not doubt.frames))
    kept.attrs["verdict"] = json.dumps(remaining.stored())
    return kept


def at_every(stride: int, attrs: dict[str, Any], request: Request) -> dict[str, Any]:
    """`attrs` for every `stride`-th time, whose indices differ from those in the verdict."""
    if stride == 1 or "verdict" not in attrs:
        return attrs
    verdict = _stored_verdict(attrs, request)
    doubts = []
    for doubt in verdict.doubts:
        frames = tuple(frame // stride for frame in doubt.frames if frame % stride == 0)
        if frames or not doubt.frames:
            doubts.append(dataclasses.replace(doubt, frames=frames))
    frame_count = len(range(0, verdict.frame_count, stride))
    return attrs | {"verdict": json.dumps(Verdict(tuple(doubts), frame_count).stored())}
