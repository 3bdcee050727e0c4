"""What a file, folder or object holds, for the commands that take more than one kind."""

import contextlib
import errno
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from bubbletool.errors import InputError
from bubbletool.outputs import MANIFEST

Kind = Literal["fields", "bubbles", "images", "run", "rule"]

#: By the name of an object's class, since importing those of runs and rules takes long.
OBJECTS: dict[str, Kind] = {"Dataset": "fields", "DataFrame": "bubbles", "Run": "run", "Rule": "rule"}
RUN_FILES = {"metrics.json", "weights.npz", "checkpoint.npz"}


def _is_image(path: Path) -> bool:
    from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES

    return path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES


def _kind_of_folder(folder: Path) -> Kind:
    from bubbletool.flow.readers import holds_fields, refuse_unread

    stored = {entry.name for entry in folder.iterdir()}
    if stored & RUN_FILES or stored == {MANIFEST}:
        return "run"
    if holds_fields(folder):
        return "fields"
    if any(map(_is_image, folder.iterdir())):
        return "images"
    refuse_unread(folder)
    raise InputError(f"{folder} holds no run, fields or images. Check the path.")


def _kind_of_file(path: Path, column: object) -> Kind:
    if not path.exists() and not (_is_image(path) and glob.has_magic(str(path))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty. Write or export it again.")
    if path.suffix.lower() == ".json":
        return "rule"
    if _is_image(path):
        return "images"
    from bubbletool.flow.readers import holds_fields, refuse_unread
    from bubbletool.foam.table.reading import holds_bubbles

    refuse_unread(path)
    if holds_bubbles(path, named=bool(column)):
        return "bubbles"
    if holds_fields(path):
        return "fields"
    raise InputError(
        f"{path} is not fields, bubbles, an image, a run or a rule. Check the ending of its name."
    )


def kind_of(source: object, column: object = ()) -> Kind:
    """`column` is that option's value: a table for which it is given is one of bubbles."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return _kind_of_folder(path) if path.is_dir() else _kind_of_file(path, column)
    name = type(source).__name__
    if name not in OBJECTS:
        raise InputError(f"Cannot use a {name}. Give a path, a dataset, a table, a run or a rule.")
    return OBJECTS[name]


def with_members(sources: Iterable[object]) -> list[object]:
    """The sources, and for a folder of numbered fields its files."""
    from bubbletool.flow.readers import member_files

    sources = list(sources)
    paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
    return sources + [file for path in paths for file in member_files(path)]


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
