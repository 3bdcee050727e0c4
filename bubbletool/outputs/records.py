"""Who wrote an output, and what its files held then."""

import contextlib
import dataclasses
import json
from pathlib import Path

#: The name of a folder's record, and the ending of a file's.
MANIFEST = ".bubbletool"


@dataclasses.dataclass(frozen=True)
class Record:
    kind: str | None = None
    files: dict[str, str] = dataclasses.field(default_factory=dict)  #: each one's SHA-256, by relative path

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")


def record_path(output: Path, folder: bool) -> Path:
    return output / MANIFEST if folder else output.with_name(f".{output.name}{MANIFEST}")


def _leads_outside(name: str) -> bool:
    return Path(name).is_absolute() or ".." in Path(name).parts


def read_record(output: Path, folder: bool) -> Record:
    """A record that is missing or damaged vouches for nothing."""
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
        record = Record(**json.loads(record_path(output, folder).read_bytes()))
        if not any(_leads_outside(name) for name in dict.keys(record.files)):
            return record
    return Record()


def recorded_kind(path: Path) -> str | None:
    """The kind of the output that `path` is, or is a side file of, by the records beside it."""
    for record_file in path.parent.glob(f".*{MANIFEST}"):
        output = record_file.name[1:].removesuffix(MANIFEST)
        if output and path.name.startswith(Path(output).stem):
            record = read_record(path.with_name(output), folder=False)
            if output == path.name or path.name in record.files:
                return record.kind
    return None
