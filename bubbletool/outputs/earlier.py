"""Outputs that appear whole or not at all, and never replace an input or someone else's folder."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bubbletool.errors import InputError, RunError

PathLike = str | os.PathLike[str]

#: Lists what bubbletool wrote in a folder, so that only those files are ever replaced.
MANIFEST = ".bubbletool"
#: How the name of a folder starts in which an output is being built.
PARTIAL = ".partial-"


def _own_files(folder: Path) -> set[str]:
    manifest = folder / MANIFEST
    listed = json.loads(manifest.read_text() or "[]") if manifest.exists() else []
    return {MANIFEST, *(listed["files"] if isinstance(listed, dict) else listed)}


def check_output(path: PathLike, inputs: Iterable[object] = (), *, folder: bool = False) -> Path:
    """Refuse, before any work, an output that cannot or must not be written.

    `inputs` may hold anything; those that are paths are protected.
    """
    path = Path(path)
    for source in (Path(item) for item in inputs if isinstance(item, str | os.PathLike)):
        if path.exists() and source.exists():
            if path.samefile(source):
                raise InputError(f"{path} is an input of this command. Choose another output.")
            if path.resolve() in source.resolve().parents:
                raise InputError(f"{path} holds the input {source}. Choose another output.")
            if (
                source.is_dir()
                and path.resolve().parent == source.resolve()
                and path.name in _own_files(source)
            ):
                raise InputError(f"{path} is part of the input {source}. Choose another output.")
    if path.exists() and path.is_dir() != folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"{path} is a {found}, and this output is a {wanted}. Choose another name.")
    if folder and path.exists() and any(path.iterdir()) and not (path / MANIFEST).exists():
        raise InputError(f"{path} is a folder that bubbletool did not make. Choose a new or empty folder.")
    home = path if folder and path.exists() else path.resolve().parent
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"Cannot write in {home}: {error.strerror}. Choose another output.") from error
    return path


@contextlib.contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A place to build `path` under its own name, on the same file system."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=PARTIAL) as scratch:
            yield Path(scratch) / path.name
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror or error}. Earlier results are unchanged; "
            "free some space or choose another output."
        ) from error


@contextlib.contextmanager
def whole_folder(path: PathLike) -> Iterator[Path]:
    """Yield an empty temporary folder, which replaces `path` if the block succeeds.

    Files that the user added to an earlier `path` are kept.
    """
    path = check_output(path, folder=True).resolve()
    with _staging(path) as draft:
        draft.mkdir()
        yield draft
        (draft / MANIFEST).write_text(json.dumps(sorted(entry.name for entry in draft.iterdir())))
        if path.exists():
            ours = _own_files(path)
            for entry in path.iterdir():
                added = entry.name not in ours and not entry.name.startswith(PARTIAL)
                if added and not (draft / entry.name).exists():
                    (shutil.copytree if entry.is_dir() else shutil.copy2)(entry, draft / entry.name)
            path.rename(draft.with_name(f"{draft.name}.old"))
        draft.rename(path)
