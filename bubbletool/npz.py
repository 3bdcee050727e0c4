"""Reading NumPy's .npz files, which hold our runs, checkpoints, segmenters and outlines."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def read_arrays(source: Path | bytes, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays of an .npz file or of its bytes, or only those of `names` that it has.

    A file that is damaged, of another format or holds a pickle raises ValueError.
    """
    stream = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    try:
        with stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
            return {name: stored[name] for name in names or stored if name in stored}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is no sound .npz file: {error}") from error
