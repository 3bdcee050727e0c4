"""Where a file came from: the command, the version and a hash of each input."""

import contextvars
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bubbletool import __version__
from bubbletool.errors import InputError

#: The command line, which the CLI sets.
command: contextvars.ContextVar[str] = contextvars.ContextVar("command", default="Python API")


def readable(text: object) -> str:
    """`text` as valid Unicode: a byte of a file's name that is not UTF-8 becomes an escape."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")


def digest(source: Any) -> str:
    """SHA-256 of a file, of the files in a folder, of a pandas table or of an xarray dataset."""
    total = hashlib.sha256()
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: total)
    elif hasattr(source, "variables"):
        for name in sorted(source.variables):
            total.update(name.encode() + source[name].values.tobytes())
    else:
        from pandas.util import hash_pandas_object

        total.update(repr(list(source)).encode() + hash_pandas_object(source, index=False).values.tobytes())
    return total.hexdigest()


def provenance(inputs: Iterable[Any] = ()) -> dict[str, Any]:
    """The record that fields, runs and rules carry. An input is anything that `digest` takes."""
    records = [
        {
            "name": readable(Path(item).name) if isinstance(item, str | os.PathLike) else "(in memory)",
            "sha256": digest(item),
        }
        for item in inputs
    ]
    return {"command": command.get(), "version": __version__, "inputs": records}


def check_format_version(found: object, newest: int, path: object) -> None:
    """Refuse a file that a later release wrote."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {found}; this release reads up to {newest}. Upgrade bubbletool."
        )
