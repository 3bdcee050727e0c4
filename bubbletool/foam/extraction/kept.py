"""The results of single frames, kept on disk until the job is done.

Each process appends records to a file of its own, so that parts of a job need no lock. A record is found by a
key that stands for everything that decided it, so it is never taken for that of other settings or frames.
"""

import contextlib
import struct
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from bubbletool.errors import RunError
from bubbletool.outputs import PathLike

SUFFIX = ".kept"
HEADER = struct.Struct("<32sQI")  #: before each record: its key, its length and its CRC-32


def folder_of(output: PathLike) -> Path:
    return Path(f"{output}.parts")


class KeptResults:
    """One thread may add records, and any may read them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own = folder / f"{uuid.uuid4().hex}{SUFFIX}"
        self._places: dict[bytes, tuple[Path, int, int]] = {}  #: the file, start and length of each record

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{SUFFIX}"))

    def look_for(self, keys: Iterable[bytes]) -> None:
        """Find those of the records that earlier or parallel calls have written whole."""
        wanted = set(keys)
        for path in self.files():
            with contextlib.suppress(FileNotFoundError):
                self._scan(path, wanted)

    def _scan(self, path: Path, wanted: set[bytes]) -> None:
        size = path.stat().st_size
        with path.open("rb") as stream:
            while len(header := stream.read(HEADER.size)) == HEADER.size:
                key, length, checksum = HEADER.unpack(header)
                start = stream.tell()
                if start + length > size:  # a kill cut it short
                    return
                if key in wanted and length > 0 and zlib.crc32(stream.read(length)) == checksum:
                    self._places[key] = (path, start, length)
                stream.seek(start + length)

    def add(self, key: bytes, content: bytes) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._own.open("ab") as stream:
                stream.write(HEADER.pack(key, len(content), zlib.crc32(content)))
                start = stream.tell()
                stream.write(content)
        except OSError as error:
            raise RunError(
                f"Could not write in {self.folder}: {error.strerror}. Earlier results are unchanged; "
                "free some space and repeat the command, or choose another output."
            ) from error
        self._places[key] = (self._own, start, len(content))

    def read(self, key: bytes) -> bytes:
        path, start, length = self._places[key]
        with path.open("rb") as stream:
            stream.seek(start)
            return stream.read(length)

    def discard_own(self) -> None:
        """Remove the records that this call has added."""
        self._remove([self._own])

    def discard(self) -> None:
        """Remove every record, also those of other settings. Files that are not ours stay."""
        self._remove(self.files())

    def _remove(self, files: Iterable[Path]) -> None:
        for path in files:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()


@contextlib.contextmanager
def kept_beside(output: PathLike | None) -> Iterator[KeptResults]:
    """The kept results of the job that writes `output`. With no output, they last as long as the block."""
    if output is not None:
        yield KeptResults(folder_of(output))
        return
    with tempfile.TemporaryDirectory(prefix="bubbletool-") as folder:
        yield KeptResults(Path(folder))
