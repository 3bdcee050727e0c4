"""What a file, folder or object holds, for the commands that take more than one kind."""

import contextlib
import errno
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import pandas as pd
import xarray as xr

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS
from bubbletool.foam.table.header import candidates, is_sizes_header
from bubbletool.outputs import MANIFEST

Kind = Literal["fields", "bubbles", "images", "run", "rule"]


def _kind_of_table(path: Path) -> Kind:
    """A table of fields may have cell areas, and one of bubbles may have velocities."""
    from bubbletool.flow.readers.names import USUAL, matching

    header = dict.fromkeys(tables.column_names(path, is_sizes_header) or (), "")
    only_of_bubbles = candidates(list(header)).keys() & {"track", "perimeter", "diameter", "sides"}
    has_fields = any(matching(header, USUAL[name]) for name in FIELDS)
    return "bubbles" if header and (only_of_bubbles or not has_fields) else "fields"


def _is_image(path: Path) -> bool:
    from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES

    return path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES


def kind_of(source: object) -> Kind:
    if not isinstance(source, str | os.PathLike):
        kinds: dict[str, Kind] = {
            xr.Dataset.__name__: "fields",
            pd.DataFrame.__name__: "bubbles",
            "Run": "run",
            "Rule": "rule",
        }
        if type(source).__name__ not in kinds:
            raise InputError(
                f"Cannot use a {type(source).__name__}. Give a path, a dataset, a table, a run or a rule."
            )
        return kinds[type(source).__name__]
    from bubbletool.flow.readers import holds_fields

    path, suffix = Path(source), Path(source).suffix.lower()
    if path.is_dir():
        stored = {entry.name for entry in path.iterdir()}
        if stored & {"metrics.json", "weights.npz", "checkpoint.npz"} or stored == {MANIFEST}:
            return "run"
        if holds_fields(path):
            return "fields"
        if any(map(_is_image, path.iterdir())):
            return "images"
        raise InputError(f"{path} holds no run, fields or images. Check the path.")
    if not path.exists() and not (_is_image(path) and glob.has_magic(str(path))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty. Write or export it again.")
    if suffix == ".json":
        return "rule"
    if suffix in tables.SUFFIXES:
        return _kind_of_table(path)
    if _is_image(path):
        return "images"
    if holds_fields(path):
        return "fields"
    raise InputError(
        f"{path} is not fields, bubbles, an image, a run or a rule. Check the ending of its name."
    )


def with_members(sources: Iterable[object]) -> list[object]:
    """The sources, and for a folder of numbered fields its files."""
    from bubbletool.flow.readers import member_files

    sources = list(sources)
    folders = [Path(each) for each in sources if isinstance(each, str | os.PathLike) and Path(each).is_dir()]
    for folder in folders:
        sources += member_files(folder)
    return sources


def name_of(source: object) -> str:
    """What to call an input in a message."""
    return str(source) if isinstance(source, str | os.PathLike) else f"The {type(source).__name__.lower()}"


@contextlib.contextmanager
def naming(*sources: object) -> Iterator[None]:
    """Put the inputs' names before an error about their contents."""
    try:
        yield
    except InputError as error:
        names = " against ".join(name_of(source) for source in sources if source is not None)
        raise InputError(f"{names}: {error}") from None
