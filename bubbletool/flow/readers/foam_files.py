"""One file of an OpenFOAM case: plain, gzipped, or a block of a collated one. foamlib parses it."""

import dataclasses
import gzip
import re
from pathlib import Path
from typing import Any

from bubbletool.flow.readers.source import parsing

_HEADER = re.compile(rb"FoamFile\s*\{[^}]*\}")
_BLOCK = re.compile(rb"\n\s*(\d+)\s*\(")  #: its length in bytes


@dataclasses.dataclass(frozen=True)
class CaseFile:
    path: Path
    block: int | None

    def _read(self, size: int = -1) -> bytes:
        with (gzip.open if self.path.suffix == ".gz" else open)(self.path, "rb") as stream:
            if self.block is None:
                return stream.read(size)
            start, header = 0, b""
            for index in range(self.block + 1):
                stream.seek(start)
                if not (found := _BLOCK.search(stream.read(4096))):
                    raise ValueError(f"it has no block for processor {index}")
                stream.seek(start + found.end())
                start += found.end() + int(found[1])
                if index == 0 and self.block:  # only the first block has a header
                    header = b"".join(_HEADER.findall(stream.read(4096))[:1])
            content = stream.read(int(found[1]) if size < 0 else min(size, int(found[1])))  # type: ignore[index]
            return content if _HEADER.search(content[:4096]) else header + b"\n" + content

    def head(self) -> str:
        with parsing(self.path, "an OpenFOAM file"):
            return self._read(4096).decode(errors="replace")

    def entry(self, key: str | None, default: Any = None) -> Any:
        from foamlib import FoamFile

        with parsing(self.path, "an OpenFOAM file"):
            entries: Any = FoamFile.loads(self._read(), include_header=True)
            return entries[key] if default is None else entries.get(key, default)


def stored(path: Path, block: int | None) -> CaseFile | None:
    files = (path, path.with_name(f"{path.name}.gz"))
    return next((CaseFile(file, block) for file in files if file.is_file()), None)
