"""Who wrote the files of a folder, or those beside an output, and what they held then."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path

from bubbletool.outputs.kinds import result_kind
from bubbletool.provenance import digest

#: The name of a folder's record, and the ending of that of a file's side files.
MANIFEST = ".bubbletool"
#: Seconds that version 0.1.0 may have taken between writing a figure and the file that dates it.
FIGURE_LAG = 60
PNG_DEPTH = 24  #: the byte in which a PNG file gives its bits per sample


@dataclasses.dataclass(frozen=True)
class Record:
    kind: str | None = None
    #: Each file's SHA-256 by its relative path; empty for a file that is known to have changed.
    files: dict[str, str] = dataclasses.field(default_factory=dict)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")


def record_path(output: Path, folder: bool) -> Path:
    return output / MANIFEST if folder else output.with_name(f".{output.name}{MANIFEST}")


def read_record(output: Path, folder: bool) -> Record:
    """A record that is missing or damaged vouches for nothing."""
    path = record_path(output, folder)
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        if not folder and not path.exists():
            return _side_files_by_date(output)
        content = json.loads(path.read_bytes() or "[]")
        record = _folder_by_date(output, content) if isinstance(content, list) else Record(**content)
        if not any(Path(name).is_absolute() or ".." in Path(name).parts for name, _ in record.files.items()):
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


def _dated(path: Path, latest: float) -> str:
    return digest(path) if path.stat().st_mtime <= latest else ""


def _is_16_bit_png(path: Path) -> bool:
    with path.open("rb") as stream:
        return path.suffix == ".png" and stream.read(PNG_DEPTH + 1)[PNG_DEPTH:] == bytes([16])


def _folder_by_date(folder: Path, listed: list[str]) -> Record:
    """Version 0.1.0's marker is a list of names, written after them, and empty for an unfinished run."""
    paths = [folder / name for name in listed if (folder / name).is_file()]
    if "truth.csv" in listed:
        kind = "raft"
        pictures = (path for name in listed for path in (folder / name).glob("frame_*"))
        paths += [path for path in pictures if re.fullmatch(r"frame_\d+\.(png|jpg)", path.name)]
    elif not listed or "metrics.json" in listed:
        kind = "run"
    elif listed[0].endswith(".vtu"):
        kind = "fields"
    elif paths:
        kind = "labels" if any(map(_is_16_bit_png, paths)) else "overlay"
    else:
        return Record()
    written = (folder / MANIFEST).stat().st_mtime
    files = {path.relative_to(folder).as_posix(): _dated(path, written) for path in paths}
    if "metrics.json" in files and result_kind(folder / "metrics.json") == "run":
        files["metrics.json"] = digest(folder / "metrics.json")  # repeating a finished job touched it
    return Record(kind, files)


def _side_files_by_date(output: Path) -> Record:
    """Version 0.1.0 wrote a figure just before a rule or a table, and its other side files before that."""
    figure, settings = (output.with_name(f"{output.stem}_{end}") for end in ("summary.png", "settings.json"))
    if output.suffix.lower() == ".json" and result_kind(output) == "rule":
        written = output.stat().st_mtime
        first_format = json.loads(output.read_bytes())["format_version"] == 1
        ours = first_format and figure.stat().st_mtime >= written - FIGURE_LAG
        return Record("rule", {figure.name: _dated(figure, written)} if ours else {})
    if output.suffix.lower() != ".csv" or result_kind(settings) != "settings":
        return Record()
    written = settings.stat().st_mtime
    tables = [output.with_name(f"{output.stem}_{name}.csv") for name in ("frames", "events")]
    latest = dict.fromkeys(tables, written)
    # Nothing was written after the table, so that dates the settings file and the figure.
    last = min(written + FIGURE_LAG, output.stat().st_mtime if output.exists() else float("inf"))
    latest[settings] = last
    if figure.exists() and figure.stat().st_mtime >= written:
        latest[figure] = last
    return Record(
        "bubbles", {path.name: _dated(path, time) for path, time in latest.items() if path.exists()}
    )
