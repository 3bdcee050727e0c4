"""Putting the drafts of a command in place of its earlier outputs, all together."""

import contextlib
import dataclasses
import os
import shutil
from pathlib import Path

Move = tuple[Path, Path]  #: from, to


@dataclasses.dataclass
class Moves:
    """The old files leave before the new ones come, so that a kill never leaves a mixture.

    The records change in between, so that whatever a kill leaves is still known to be ours. The file that
    comes last leaves first, so it vouches for the rest.
    """

    leaving: list[Move] = dataclasses.field(default_factory=list)
    records: list[Move] = dataclasses.field(default_factory=list)
    coming: list[Move] = dataclasses.field(default_factory=list)

    def make(self) -> None:
        if not self.coming:
            return
        last_draft, last_output = self.coming[-1]
        os.utime(last_draft)  # for make, the output that vouches for the rest is the newest
        if len(self.coming) == 1 and all(old == last_output for old, _ in self.leaving):
            # One file is replaced in one step, so a reader never finds it missing.
            for source, target in (*self.coming, *self.records):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(source, target)
        else:
            _move_all([*reversed(self.leaving), *self.records, *self.coming])


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _move_all(moves: list[Move]) -> None:
    """Make every move in turn, or after an error or a signal, none."""
    tried = []
    try:
        for source, target in moves:
            if target.is_file():  # a record, which is replaced in one step
                tried.append((target, Path(shutil.copy2(target, source.with_name("earlier")))))
            tried.append((source, target))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
    except BaseException:
        for source, target in reversed(tried):
            if os.path.lexists(target) and not os.path.lexists(source):
                shutil.move(target, source)
        raise
