"""Which kind of our results a file holds, told from its keys, columns, arrays or provenance."""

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
    suffix = path.suffix.lower()
    names: set[str] = set()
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


def _has_provenance_attribute(path: Path) -> bool:
    import h5py

    with path.open("rb") as stream, h5py.File(stream) as file:
        return set(json.loads(file.attrs["provenance"])) == {"command", "version", "inputs"}


def _has_our_variable(path: Path) -> bool:
    from scipy.io.matlab import MatReadError, whosmat

    with contextlib.suppress(MatReadError, NotImplementedError):  # the latter for MATLAB 7.3
        return any(name == "bubbletool" for name, *_ in whosmat(path, appendmat=False))
    return False


def _has_our_xml_attribute(path: Path) -> bool:
    with path.open("rb") as stream:
        return b' bubbletool="' in stream.read(HEADER_BYTES)


#: The formats of fields that hold their provenance, and how to see that it is ours.
SIGNATURES = {".nc": _has_provenance_attribute, ".mat": _has_our_variable, ".pvd": _has_our_xml_attribute}


def signed_kind(path: Path) -> str | None:
    """The kind of a file that has our provenance inside it, and None for any other."""
    is_signed = SIGNATURES.get(path.suffix.lower())
    if is_signed is None:
        kind = result_kind(path)
        return kind if kind in ("rule", "segmenter") else None
    with contextlib.suppress(OSError, KeyError, ValueError, TypeError, IndexError):
        if is_signed(path):
            return "fields"
    return None
