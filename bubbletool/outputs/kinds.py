"""Which kind of our results a file holds, told from its keys, columns or arrays."""

import contextlib
import json
import zipfile
from pathlib import Path

#: The first kind whose names a file has. Fields in formats that hold nothing else need no entry.
SIGNS = {
    ".json": [
        ("rule", {"format_version", "formula"}),
        ("settings", {"format_version", "settings"}),
        ("units", {"format_version", "units"}),
        ("run", {"scope", "mae", "stages"}),
        ("scores", {"kind", "mae"}),
        ("scores", {"kind", "f1"}),
        ("scores", {"result", "scope"}),
        ("scores", {"result", "f1"}),
        ("statistics", {"d32", "d10"}),
    ],
    ".csv": [
        ("forecast", {"frame", "seen_time_s"}),
        ("events", {"frame", "event", "track"}),
        ("frames", {"frame", "file", "count"}),
        ("bubbles", {"frame", "x_mm", "area_mm2"}),
        ("bubbles", {"frame", "x_px", "area_px2"}),
        ("run", {"stage", "step", "loss"}),
    ],
    ".npz": [("checkpoint", {"_header.npy"}), ("segmenter", {"about.npy"})],
}
#: Tables that are told by how they start.
FIRST_COLUMNS = {
    "fields": ("x,y,t,u", "x,y,t,v", "x,y,t,p"),
    "scores": ("result,mae_", "result,scope,", "result,precision,"),
}
#: Bytes that hold any header of ours, and that no JSON file of ours exceeds.
HEADER_BYTES, JSON_BYTES = 2**16, 2**27


def result_kind(path: Path) -> str | None:
    """None for a file that is not recognisably ours."""
    suffix, names = path.suffix.lower(), set()
    with contextlib.suppress(OSError, ValueError, TypeError, IndexError, RecursionError, zipfile.BadZipFile):
        if not path.is_file():
            return None
        if suffix == ".json" and path.stat().st_size < JSON_BYTES:
            content = json.loads(path.read_bytes())
            names = set(content[0] if isinstance(content, list) else content)
        elif suffix == ".npz":
            with zipfile.ZipFile(path) as arrays:
                names = set(arrays.namelist())
        elif suffix == ".csv":
            with path.open(encoding="utf-8", errors="replace") as stream:
                header = stream.readline(HEADER_BYTES).strip()
            for kind, starts in FIRST_COLUMNS.items():
                if header.startswith(starts):
                    return kind
            names = set(header.split(","))
    return next((kind for kind, signs in SIGNS.get(suffix, ()) if signs <= names), None)
