"""Writing one file whole."""

import contextlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bubbletool.errors import RunError

PathLike = str | os.PathLike[str]

#: How the name of a folder starts in which an output is being built.
PARTIAL = ".partial-"


def real(path: PathLike) -> Path:
    """`path` with its links followed. Unlike `Path.resolve`, this leaves a loop for `stat` to report."""
    return Path(os.path.realpath(path))


def write_failure(path: PathLike, error: OSError) -> RunError:
    final = Path(*(part for part in Path(path).parts if not part.startswith(PARTIAL)))
    return RunError(
        f"Could not write {final}: {error.strerror or error}. Earlier results are unchanged; "
        "free some space or choose another output."
    )


def flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def keep_permissions(draft: Path, target: Path) -> None:
    """Give a draft the mode and the group of the file that it will replace, if there is one."""
    with contextlib.suppress(OSError):
        shutil.copymode(target, draft)
        if hasattr(os, "chown"):
            os.chown(draft, -1, target.stat().st_gid)


def _scratch_prefix(target: Path) -> str:
    return f"{PARTIAL}{zlib.crc32(os.fsencode(target.name)):08x}-"


def remove_leftovers(path: PathLike) -> None:
    """Remove what a kill left of `whole_file(path)`. Call it only under the lock on `path`'s output."""
    target = real(path)
    for scratch in list(target.parent.glob(f"{_scratch_prefix(target)}*")):
        shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` if the block succeeds."""
    target = real(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=_scratch_prefix(target)) as scratch:
            draft = Path(scratch) / Path(path).name
            yield draft
            flush(draft)
            keep_permissions(draft, target)
            draft.replace(target)
    except OSError as error:
        raise write_failure(target, error) from error


def to_json(content: Any) -> str:
    """Strict JSON of plain and NumPy values; a number that is not finite becomes null."""
    lenient = json.dumps(content, default=lambda item: item.tolist())
    finite = json.loads(lenient, parse_constant=lambda _: None)
    text = json.dumps(finite, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode


def write_json(content: Any, path: PathLike) -> None:
    with whole_file(path) as draft:
        draft.write_text(to_json(content) + "\n", encoding="utf-8")
