"""Claiming a command's outputs before its work, and putting them in place together after it."""

import contextlib
import dataclasses
import functools
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, overload

from bubbletool.errors import NO_ROOM, InputError
from bubbletool.outputs.files import PARTIAL, PathLike, flush, keep_permissions, real, write_failure
from bubbletool.outputs.kinds import result_kind, signed_kind
from bubbletool.outputs.locks import sole_writer
from bubbletool.outputs.publishing import Moves, remove_if_empty
from bubbletool.outputs.records import Record, read_record, record_path, recorded_kind
from bubbletool.provenance import digest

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
    names: list[str]  #: of the folder's files, or of the side files and then the file itself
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

    def is_main(self, name: str) -> bool:
        """Whether `name` is the file that the user named."""
        return not self.is_folder and name == self.path.name

    def place(self, name: str) -> Path:
        """Where a file goes. The one that the user named is written through a link."""
        return real(self.path) if self.is_main(name) else self.home / name

    def drafts(self) -> dict[str, Path]:
        """The files that were written, by their names, in the order in which they are to appear."""
        files = [path for path in sorted(self.staging.rglob("*")) if path.is_file()]
        found = {path.relative_to(self.staging).as_posix(): path for path in files}
        order = {name: index for index, name in enumerate(self.names)}
        return {name: found[name] for name in sorted(found, key=lambda name: order.get(name, -1))}

    def objection(self, name: str, hashes: Mapping[str, str]) -> str | None:
        """Why the file that is there may not be replaced, given the `hashes` of those that we wrote."""
        path = self.home / name
        if self.is_main(name) and path.is_file():
            is_empty = path.stat().st_size == 0
            if is_empty or (name not in hashes and signed_kind(path) == self.kind):
                return None
        if name not in hashes:
            return f"{path} exists, and there is no record that this command wrote it"
        if not path.is_file() or digest(path) != hashes[name]:
            return f"{path} has changed since it was written"
        return None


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
        for item in inputs:
            if isinstance(item, str | os.PathLike) and (identity := _identity(item)):
                self._inputs[identity] = Path(item)

    @overload
    def file(self, path: PathLike, kind: str, endings: Iterable[str] = ()) -> Path: ...
    @overload
    def file(self, path: None, kind: str, endings: Iterable[str] = ()) -> None: ...
    def file(self, path: PathLike | None, kind: str, endings: Iterable[str] = ()) -> Path | None:
        """The draft of a file that the user named. Write its side files at `beside(draft, ending)`."""
        if path is None:
            return None
        name = Path(path).name
        side_names = [beside(path, ending).name for ending in endings] if name else []
        return self._claim(Claim(Path(path), kind, False, [*side_names, name])) / name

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
            _check_file_or_folder(claim)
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
            self._held.callback(remove_if_empty, folder)

    def _check_not_input(self, path: Path) -> None:
        if _identity(path) in self._inputs:
            raise InputError(f"{path} is an input of this command. Choose another output.")

    def _check_kind(self, claim: Claim) -> None:
        """Refuse a file or folder that holds another kind of result."""
        path, found = claim.path, None
        if claim.is_folder and any(not entry.name.startswith(".") for entry in path.glob("*")):
            found = read_record(path, folder=True).kind or result_kind(path / "metrics.json")
        elif path.is_file():
            found = self._kind_of_owner(path) or result_kind(path) or recorded_kind(path)
        if found not in (None, claim.kind) and not self.overwrite:
            raise InputError(f"{path} holds another kind of result ({found}, not {claim.kind}). {REMEDY}")

    def _kind_of_owner(self, path: Path) -> str | None:
        """The kind of the output folder that a file is part of, which must be no input."""
        for folder in real(path).parents[:2]:
            record = read_record(folder, folder=True)
            if real(path).relative_to(folder).as_posix() in record.files:
                if source := self._inputs.get(_identity(folder)):
                    raise InputError(f"{path} is part of the input {source}. Choose another output.")
                return record.kind
        return None

    def _to_replace(self, claim: Claim, names: list[str]) -> tuple[list[str], dict[str, str]]:
        """The files that make way for `names`, and the hashes of the earlier ones that stay."""
        record = read_record(claim.path, claim.is_folder)
        hashes = record.files if record.kind == claim.kind else {}
        going = dict.fromkeys(names)
        if not claim.keep:
            going = dict.fromkeys(name for name in hashes if name not in going) | going
        present = [name for name in going if os.path.lexists(claim.place(name))]
        for name in present:
            path = claim.home / name
            self._check_not_input(path)
            if path.is_dir():
                raise InputError(f"{path} is a folder, and this output is a file. Choose another output.")
        if not self.overwrite:
            _refuse([claim.objection(name, hashes) for name in present])
        return present, {name: value for name, value in hashes.items() if name not in going}

    def _publish(self) -> None:
        """The first output claimed comes last, so it vouches for the rest."""
        moves = Moves()
        for claim in reversed(self.claims):
            if drafts := claim.drafts():
                self._plan(claim, drafts, moves)
        moves.make()

    def _plan(self, claim: Claim, drafts: Mapping[str, Path], moves: Moves) -> None:
        old, hashes = self._to_replace(claim, list(drafts))
        aside = Path(tempfile.mkdtemp(dir=claim.staging))
        for index, name in enumerate(old):
            moves.leaving.append((claim.place(name), aside / str(index)))
        for folder in {claim.place(name).parent for name in old}:
            self.afterwards.append(functools.partial(remove_if_empty, folder))
        for name, draft in drafts.items():
            flush(draft)
            hashes[name] = digest(draft)
            keep_permissions(draft, claim.place(name))
            moves.coming.append((draft, claim.place(name)))
        Record(claim.kind, hashes).write(aside / "record")
        moves.records.append((aside / "record", claim.record_file))


def _check_file_or_folder(claim: Claim) -> None:
    try:
        is_folder = stat.S_ISDIR(claim.path.stat().st_mode)
    except FileNotFoundError:
        return
    if is_folder != claim.is_folder:
        found, wanted = ("folder", "file") if is_folder else ("file", "folder")
        raise InputError(f"{claim.path} is a {found}, and this output is a {wanted}. Choose another name.")


def _refuse(objections: list[str | None]) -> None:
    raised = [objection for objection in objections if objection]
    if len(raised) > 1:
        raise InputError(f"{raised[0]} (and {len(raised) - 1} more would be lost). {REMEDY}")
    if raised:
        raise InputError(f"{raised[0]}. {REMEDY}")


def _is_about_a_draft(error: OSError) -> bool:
    return error.errno in NO_ROOM or PARTIAL in str(error.filename)
