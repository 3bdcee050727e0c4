"""Claiming a command's outputs before its work, and putting them in place together after it."""

import contextlib
import dataclasses
import errno
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, overload

from bubbletool.errors import InputError
from bubbletool.outputs.files import PARTIAL, PathLike, flush, real, sole_writer, write_failure
from bubbletool.outputs.kinds import result_kind
from bubbletool.outputs.records import Record, read_record, record_path, recorded_kind
from bubbletool.provenance import digest

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
REMEDY = "Choose another output, or add --overwrite."


def beside(output: PathLike, ending: str) -> Path:
    """A side file: `beside("exp.csv", "frames.csv")` is `exp_frames.csv`."""
    return Path(output).with_name(f"{Path(output).stem}_{ending}")


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        found = Path(path).stat()
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


@dataclasses.dataclass(frozen=True)
class Claim:
    """A folder, or a file with its side files."""

    path: Path
    kind: str
    is_folder: bool
    names: list[str]  #: of the folder's files or of the side files
    keep: bool = False  #: whether the files of an earlier call stay, if this one does not write them

    @property
    def home(self) -> Path:
        return self.path if self.is_folder else self.path.parent

    @property
    def staging(self) -> Path:
        """Where the drafts are written, on the same file system. It is only used under the lock."""
        target = real(self.path)
        return target / PARTIAL if self.is_folder else target.with_name(PARTIAL + target.name)

    @property
    def record_file(self) -> Path:
        return record_path(self.path, self.is_folder)


class Outputs:
    """All that one command writes. docs/commands.md gives the rule.

    `file` and `folder` check and lock an output, and return a draft to write in its place. When the block
    ends without an error the drafts replace the outputs. An output that has no draft by then is untouched.
    `inputs` may hold anything; those that are paths are never replaced, even with `overwrite`.
    """

    def __init__(self, inputs: Iterable[object] = (), overwrite: bool = False) -> None:
        if overwrite not in (True, False):
            raise InputError(f"--overwrite is {overwrite!r}. It must be True or False.")
        self.overwrite = overwrite
        self.started = time.monotonic()
        self.claims: list[Claim] = []
        self.afterwards: list[Callable[[], None]] = []  #: called once the outputs are in place
        self._inputs: dict[tuple[int, int] | None, Path] = {}
        self._held = contextlib.ExitStack()
        self.protect(inputs)

    def protect(self, inputs: Iterable[object]) -> None:
        """Add inputs, before the outputs are claimed."""
        paths = (Path(item) for item in inputs if isinstance(item, str | os.PathLike))
        self._inputs |= {identity: path for path in paths if (identity := _identity(path))}

    @overload
    def file(self, path: PathLike, kind: str, endings: Iterable[str] = ()) -> Path: ...
    @overload
    def file(self, path: None, kind: str, endings: Iterable[str] = ()) -> None: ...
    def file(self, path: PathLike | None, kind: str, endings: Iterable[str] = ()) -> Path | None:
        """The draft of a file that the user named. Write its side files at `beside(draft, ending)`."""
        if path is None:
            return None
        names = [beside(path, ending).name for ending in endings] if Path(path).name else []
        return self._claim(Claim(Path(path), kind, False, names)) / Path(path).name

    @overload
    def folder(self, path: PathLike, kind: str, names: Iterable[str], keep: bool = False) -> Path: ...
    @overload
    def folder(self, path: None, kind: str, names: Iterable[str], keep: bool = False) -> None: ...
    def folder(
        self, path: PathLike | None, kind: str, names: Iterable[str], keep: bool = False
    ) -> Path | None:
        """The empty draft of a folder that will get the files `names`, of which the last appears last.

        The files that an earlier call wrote and this one does not are removed, unless `keep` is true.
        """
        return None if path is None else self._claim(Claim(Path(path), kind, True, list(names), keep))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        with self._held:
            if error is None:
                try:
                    self._publish()
                except OSError as failure:
                    raise write_failure(self.claims[0].path, failure) from failure
                for action in self.afterwards:
                    action()
            elif isinstance(error, OSError) and self.claims and _is_about_a_draft(error):
                raise write_failure(self.claims[0].path, error) from error

    def _claim(self, claim: Claim) -> Path:
        path = claim.path
        for other in self.claims:
            if real(path).is_relative_to(real(other.path)) or real(other.path).is_relative_to(real(path)):
                raise InputError(f"The outputs {other.path} and {path} overlap. Give each its own place.")
        self._check_not_input(path)
        try:
            with contextlib.suppress(FileNotFoundError):
                if path.stat() and path.is_dir() != claim.is_folder:
                    found, wanted = ("file", "folder") if claim.is_folder else ("folder", "file")
                    raise InputError(
                        f"{path} is a {found}, and this output is a {wanted}. Choose another name."
                    )
            self._make_folder(claim.staging.parent)
            self._held.enter_context(sole_writer(path))
            self._held.callback(shutil.rmtree, claim.staging, ignore_errors=True)
            shutil.rmtree(claim.staging, ignore_errors=True)  # a killed job's
            claim.staging.mkdir()
            self._check_kind(claim)
            self._to_replace(claim, claim.names)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another output.") from error
        self.claims.append(claim)
        return claim.staging

    def _make_folder(self, folder: Path) -> None:
        """Make `folder`, and remove it at the end if it is still empty."""
        if not folder.exists():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            self._held.callback(_remove_if_empty, folder)

    def _check_not_input(self, path: Path) -> None:
        if _identity(path) in self._inputs:
            raise InputError(f"{path} is an input of this command. Choose another output.")

    def _check_kind(self, claim: Claim) -> None:
        """Refuse a file or folder that holds another kind of result."""
        path, found = claim.path, None
        if claim.is_folder and any(not entry.name.startswith(".") for entry in path.glob("*")):
            found = read_record(path, folder=True).kind
        elif path.is_file():
            # Any figure is of the same kind as another.
            found = result_kind(path) or (None if claim.kind == "figure" else recorded_kind(path))
            for folder in real(path).parents[:2]:
                record = read_record(folder, folder=True)
                if real(path).relative_to(folder).as_posix() in record.files:
                    if _identity(folder) in self._inputs:
                        source = self._inputs[_identity(folder)]
                        raise InputError(f"{path} is part of the input {source}. Choose another output.")
                    found = record.kind
        if found not in (None, claim.kind) and not self.overwrite:
            raise InputError(f"{path} holds another kind of result ({found}, not {claim.kind}). {REMEDY}")

    def _to_replace(self, claim: Claim, names: list[str]) -> tuple[list[Path], dict[str, str]]:
        """The files that make way for `names`, and the record of the earlier ones that stay."""
        record = read_record(claim.path, claim.is_folder)
        ours = record.files if record.kind == claim.kind else {}
        going = dict.fromkeys(names if claim.keep else [*ours, *names])
        paths = {name: claim.home / name for name in going if os.path.lexists(claim.home / name)}
        refused = []
        for name, path in paths.items():
            self._check_not_input(path)
            if path.is_dir():
                raise InputError(f"{path} is a folder, and this output is a file. Choose another output.")
            if self.overwrite:
                continue
            if name not in ours:
                refused.append(f"{path} exists, and this command did not write it")
            elif not path.is_file() or digest(path) != ours[name]:
                refused.append(f"{path} has changed since it was written")
        if refused:
            more = f" (and {len(refused) - 1} more would be lost)" * (len(refused) > 1)
            raise InputError(f"{refused[0]}{more}. {REMEDY}")
        return list(paths.values()), {name: value for name, value in ours.items() if name not in going}

    def _publish(self) -> None:
        """Take the old files away and then bring the new ones, so that a kill never leaves a mixture.

        The first output claimed goes first and comes last, so it vouches for the rest. The records change
        in between, so that whatever a kill leaves is still known to be ours.
        """
        leaving: list[tuple[Path, Path]] = []
        records: list[tuple[Path, Path]] = []
        coming: list[tuple[Path, Path]] = []
        for claim in reversed(self.claims):
            drafts = {
                path.relative_to(claim.staging).as_posix(): path
                for path in sorted(claim.staging.rglob("*"))
                if path.is_file()
            }
            if not drafts:
                continue
            for draft in drafts.values():
                flush(draft)
            main = None if claim.is_folder else drafts.pop(claim.path.name)
            place = {name: index for index, name in enumerate(claim.names)}
            names = sorted(drafts, key=lambda name: place.get(name, -1))
            old, kept = self._to_replace(claim, names)
            last = claim.home / names[-1] if claim.is_folder else real(claim.path)
            old = [path for path in old if path != last] + [last] * os.path.lexists(last)
            aside = Path(tempfile.mkdtemp(dir=claim.staging))
            leaving += [(path, aside / str(index)) for index, path in enumerate(old)]
            self.afterwards += [
                functools.partial(_remove_if_empty, each) for each in {path.parent for path in old}
            ]
            coming += [(drafts[name], claim.home / name) for name in names]
            coming += [(main, last)] if main else []
            if names or claim.record_file.exists():
                Record(claim.kind, kept | {name: digest(drafts[name]) for name in names}).write(aside / "new")
                records.append((aside / "new", claim.record_file))
        if coming:
            os.utime(coming[-1][0])  # for make, the first output is the newest
        if len(coming) == 1 and len(leaving) <= 1 and not records:
            coming[0][0].replace(coming[0][1])
        else:
            _move_all(leaving[::-1], records, coming)


def _is_about_a_draft(error: OSError) -> bool:
    return error.errno in NO_ROOM or PARTIAL in str(error.filename)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _move_all(*stages: list[tuple[Path, Path]]) -> None:
    """Make every (source, target) move in turn, or after an error or a signal, none."""
    tried = []
    try:
        for source, target in (move for stage in stages for move in stage):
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
