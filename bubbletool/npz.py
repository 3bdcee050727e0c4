"""Reading NumPy's .npz files, which hold our runs, checkpoints, segmenters and outlines."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, or only those of `names` that it has.

    A file that is damaged, of another format or holds a pickle raises ValueError.
    """
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
            return {name: stored[name] for name in names or stored if name in stored}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} is no sound .npz file: {error}") from error
