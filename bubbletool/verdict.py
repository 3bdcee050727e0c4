"""Whether a result can be used. Each command that judges its result stores a `Verdict` in the result's file.

A doubt is against some frames, some fields or the whole. What reads the result leaves out the frames and
fields, and stops at a doubt against the whole. docs/commands.md gives the rule.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from bubbletool.errors import InputError

#: An extraction has failed when more than this share of its frames are doubted.
MOST_DOUBTED = 0.25
NAMED_FRAMES = 5  #: the most that the text of one doubt names


@dataclasses.dataclass(frozen=True)
class Doubt:
    """One reason not to use a result. With no `fields` and no `frames`, it is against the whole."""

    cause: str  #: a sentence
    remedy: str = ""  #: what to try, as a sentence
    fields: tuple[str, ...] = ()
    frames: tuple[int, ...] = ()  #: their numbers, the worst first

    @property
    def is_against_whole(self) -> bool:
        return not self.fields and not self.frames

    def __str__(self) -> str:
        parts = [self.cause]
        if self.frames:
            noun = "frame" if len(self.frames) == 1 else "frames"
            named = ", ".join(str(frame) for frame in self.frames[:NAMED_FRAMES])
            parts.append(f"Look at {noun} {named}.")
        if self.remedy:
            parts.append(self.remedy)
        return " ".join(parts)


@dataclasses.dataclass(frozen=True)
class Verdict:
    doubts: tuple[Doubt, ...] = ()
    frame_count: int = 0  #: how many frames were judged, for a result that has frames

    @property
    def sound(self) -> bool:
        """Whether nothing at all is doubted."""
        return not self.doubts

    @property
    def doubted_fields(self) -> list[str]:
        return list(dict.fromkeys(field for doubt in self.doubts for field in doubt.fields))

    @property
    def doubted_frames(self) -> list[int]:
        return list(dict.fromkeys(frame for doubt in self.doubts for frame in doubt.frames))

    @property
    def unusable(self) -> bool:
        """Whether nothing is left once what is doubted has been left out."""
        every_frame = 0 < self.frame_count <= len(self.doubted_frames)
        return every_frame or any(doubt.is_against_whole for doubt in self.doubts)

    @property
    def failed(self) -> bool:
        """Whether the command that made the result ends with exit status 3."""
        too_many_frames = len(self.doubted_frames) > MOST_DOUBTED * self.frame_count
        return self.unusable or too_many_frames or bool(self.doubted_fields)

    @property
    def headline(self) -> str:
        """In a few words, for a table's cell or a figure."""
        if self.sound:
            return "ok"
        if self.unusable:
            return "failed"
        if self.doubted_fields:
            return f"failed for {', '.join(self.doubted_fields)}"
        share = f"{len(self.doubted_frames)} of {self.frame_count} frames"
        return f"failed in {share}" if self.failed else f"ok but for {share}"

    @property
    def reasons(self) -> str:
        return " ".join(str(doubt) for doubt in self.doubts)

    def __str__(self) -> str:
        if self.sound:
            return "no sign of failure."
        if self.unusable:
            use = "Do not use this result."
        elif self.doubted_fields:
            use = "Any other field can be used."
        else:
            use = "The rest can be used."
        return f"{self.headline}. {use} {self.reasons}"

    def refuse_if_unusable(self, name: str) -> None:
        """What a reader does first, unless it was given `--despite-verdict`."""
        if self.unusable:
            raise UnusableResult(name, self)

    def stored(self) -> dict[str, Any]:
        """As JSON holds it. Only `doubts` and `frame_count` are read back; the rest is for other programs."""
        return {"sound": self.sound, "failed": self.failed, "text": str(self), **dataclasses.asdict(self)}

    @classmethod
    def restored(cls, stored: Mapping[str, Any] | None) -> "Verdict":
        """A result that was stored without a verdict is taken as sound."""
        stored = stored or {}
        doubts = tuple(
            Doubt(doubt["cause"], doubt["remedy"], tuple(doubt["fields"]), tuple(doubt["frames"]))
            for doubt in stored.get("doubts", ())
        )
        return cls(doubts, stored.get("frame_count", 0))


class UnusableResult(InputError):
    """An input whose verdict is against the whole of it."""

    def __init__(self, name: str, verdict: Verdict) -> None:
        super().__init__(name, verdict)
        self.name, self.verdict = name, verdict

    def __str__(self) -> str:
        remedy = "To use it anyway, add --despite-verdict."
        return f"{self.name} has failed its verdict. {self.verdict.reasons} {remedy}"
