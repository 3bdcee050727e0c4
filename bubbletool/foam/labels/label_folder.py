"""The folder that `--labels` writes, and reading it back once the user has corrected it.

Each label image has a record of what its pixels cannot hold: the sub-pixel outlines, the tracks, the area
that was used and the frame's origin. Editors drop what a PNG carries, and a copy may leave hidden files
behind, so the record is both inside the image and in a hidden file beside it. Only the hidden one has the
photograph's path.
"""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from bubbletool.errors import InputError
from bubbletool.foam.labels import label_images
from bubbletool.foam.measures.contacts import looked_up
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.media.picture import Picture, decoding
from bubbletool.foam.segmentation import Segmentation
from bubbletool.foam.tracking.numbering import KNOWN_TRACK, REPAINTED
from bubbletool.geometry.outlines import Outlines
from bubbletool.npz import read_arrays
from bubbletool.provenance import check_format_version

FORMAT_VERSION = 1
MOST_LABELS = 65535
#: Outlines are kept to this fraction of a pixel, in every run, so that a record holds them exactly.
FINE = 1024
#: The PNG chunk that holds the record. By the case of its letters it is optional, private and safe to copy.
CHUNK = b"buBl"
FEW = 3  #: if more bubbles than this, and most of a frame's, have other values, a program has renumbered them
_COLUMN = "column_"


@dataclasses.dataclass(frozen=True)
class Origin:
    """The frame that a label image was made from."""

    frame: int
    time: float | None = None
    pixel_size: float | None = None
    #: The photograph's file, as seen from the folder of labels and in full, then its plane and its sample.
    photograph: tuple[str, str, int, int | None] | None = None

    @classmethod
    def of(
        cls, frame: int, time: float | None, pixel_size: float | None, photograph: Frame, folder: Path
    ) -> "Origin":
        path, folder = photograph.path.resolve(), folder.resolve()
        relative = os.path.relpath(path, folder) if path.drive == folder.drive else str(path)
        picture = photograph.picture
        return cls(frame, time, pixel_size, (relative, str(path), picture.plane, picture.sample))

    @property
    def text(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})

    def photograph_of(self, labels: Frame) -> Frame | None:
        if self.photograph is None:
            return None
        relative, absolute, plane, sample = self.photograph
        for path in (labels.path.parent / relative, Path(absolute)):
            if os.path.isfile(path):  # noqa: PTH113 (a folder that may not be read is no error)
                return Frame(self.frame, path, Picture(labels.shape, plane, sample))
        return None


def file_names(frame: Frame) -> list[str]:
    """Those of a frame's label image and of its record."""
    return [f"{frame.name}.png", f".{frame.name}.npz"]


def record_path(frame: Frame) -> Path:
    return frame.path.with_name(file_names(frame)[1])


def _hidden_record(frame: Frame, names: Sequence[str] | None = None) -> dict[str, np.ndarray] | None:
    if frame.page is not None or not record_path(frame).is_file():
        return None
    try:
        return read_arrays(record_path(frame), names)
    except ValueError as error:
        raise InputError(f"{record_path(frame)} is damaged. Delete it, and run the command again.") from error


def _record(frame: Frame) -> dict[str, np.ndarray] | None:
    """That inside the image, which stays with it under any name, or else the hidden one."""
    if frame.picture.note:
        with decoding(frame.path), Image.open(frame.path) as image:
            for name, content, *_ in getattr(image, "private_chunks", ()):
                if name == CHUNK:
                    return read_arrays(content)
    return _hidden_record(frame)


def _parsed(text: str, frame: Frame) -> Origin:
    try:
        content = json.loads(text)
        check_format_version(content.pop("format_version"), FORMAT_VERSION, frame)
        return Origin(**content)
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The note in {frame} is damaged. Open it in an editor, and save it anew."
        ) from error


def _origin(frame: Frame) -> Origin | None:
    """A note stays with its image under any name, so it overrules a record that disagrees."""
    stored = _hidden_record(frame, ["origin"])
    recorded = _parsed(str(stored["origin"]), frame) if stored else None
    if not frame.picture.note:
        return recorded
    noted = _parsed(frame.picture.note, frame)
    return recorded if recorded and recorded.frame == noted.frame else noted


def _filled_in(known: Sequence[float | None], along: np.ndarray) -> np.ndarray | None:
    """`known` with its gaps filled, if the rest lies on a line along `along`."""
    values = np.array(known, float)
    have = ~np.isnan(values)
    if have.all():
        return values
    if have.sum() < 2:
        return None
    line = np.polyval(np.polyfit(along[have], values[have], 1), along)
    if not np.allclose(line[have], values[have], atol=1e-6):
        return None
    return np.where(have, values, line.round(6))


def origins(frames: Sequence[Frame]) -> list[Origin] | None:
    """Where each of our own label images came from, or None if these are not those of one series.

    One that has lost its origin is placed among the others by the number in its name.
    """
    found = [_origin(frame) for frame in frames]
    some = [origin for origin in found if origin]
    if not some or len({origin.frame for origin in some}) < len(some):
        return None
    places = np.array([frame.number for frame in frames], float)
    numbers = _filled_in([origin.frame if origin else None for origin in found], places)
    if numbers is None or numbers.min() < 0 or (numbers % 1).any():
        bare = frames[found.index(None)]
        raise InputError(
            f"{bare} does not say which frame it is, as the other label images do. "
            f"Copy the hidden file {file_names(bare)[1]} to its folder too, or remove it."
        )
    times = _filled_in([origin.time if origin else None for origin in found], numbers)
    return [
        dataclasses.replace(
            origin or Origin(int(numbers[index]), pixel_size=some[0].pixel_size),
            time=None if times is None else float(times[index]),
        )
        for index, origin in enumerate(found)
    ]


def _fingerprints(labels: np.ndarray, count: int) -> np.ndarray:
    """For each label from 1, a number that changes if any of its pixels does; -1 if it has none."""
    from scipy.ndimage import find_objects

    prints = np.full(count, -1, np.int64)
    for index, box in enumerate(find_objects(labels, count) if count else ()):
        if box:
            rows, columns = box
            # The upper half of the bits is a hash of where its box is, and the lower of its pixels there.
            place = (rows.start * labels.shape[1] + columns.start) * 31 + columns.stop
            pixels = zlib.crc32((labels[box] == index + 1).tobytes())
            prints[index] = (place % 2**31) << 32 | pixels
    return prints


def _zipped(arrays: dict[str, np.ndarray], start: bytes = b"") -> bytes:
    """As `np.savez_compressed` writes them, but faster, and after those of the archive `start`."""
    stream = io.BytesIO(start)
    with zipfile.ZipFile(stream, "a") as archive:
        for name, array in arrays.items():
            content = io.BytesIO()
            np.save(content, array, allow_pickle=False)
            # A ZipInfo has a fixed date, so the same arrays give the same bytes.
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), zipfile.ZIP_DEFLATED, 1)
    return stream.getvalue()


@dataclasses.dataclass(frozen=True)
class LabelImage:
    """What is written of one frame."""

    found: Segmentation  #: in pixels of the whole frame
    values: np.ndarray  #: of each bubble in the image
    tracks: np.ndarray
    seen: np.ndarray  #: the pixels that were used
    rotation: float  #: degrees, as `--rotate` gave them
    origin: Origin

    def _arrays(self) -> dict[str, np.ndarray]:
        found = self.found
        points = np.round(found.outlines.points * FINE).astype(np.int32)
        arrays = {
            "shape": np.array(self.seen.shape),
            "seen": np.packbits(self.seen),
            "air": np.packbits(np.zeros_like(self.seen) if found.air is None else found.air),
            "rotation": np.array(self.rotation),
            "steps": np.diff(points, axis=0, prepend=np.int32(0)),
            "counts": found.outlines.counts,
            "fingerprints": _fingerprints(found.labels, len(found.outlines)),
            "unexplained": np.array(found.unexplained),
            "labels": self.values,
            "tracks": self.tracks,
        }
        own = [name for name in found.columns if name not in ("label", KNOWN_TRACK, REPAINTED)]
        return arrays | {_COLUMN + name: found.columns[name] for name in own}

    def write(self, folder: Path, frame: Frame) -> None:
        if len(self.values) > MOST_LABELS:
            raise InputError(f"{frame} has more than the {MOST_LABELS} bubbles of a label image. Use --crop.")
        image_name, record_name = file_names(frame)
        record = _zipped(self._arrays())
        (folder / record_name).write_bytes(_zipped({"origin": np.array(self.origin.text)}, record))
        notes = PngImagePlugin.PngInfo()
        notes.add_text(images.NOTE_KEY, dataclasses.replace(self.origin, photograph=None).text)
        notes.add(CHUNK, record)
        pixels = np.append(0, self.values).astype(np.uint16)[self.found.labels]
        Image.fromarray(pixels).save(folder / image_name, compress_level=1, pnginfo=notes)


def _unpacked(record: dict[str, np.ndarray], name: str) -> np.ndarray:
    return np.unpackbits(record[name], count=record["shape"].prod()).reshape(record["shape"]) > 0


def remembered_view(frames: Sequence[Frame]) -> tuple[np.ndarray, float] | None:
    """The pixels that were used and the rotation, from the first of these label images that has a record."""
    for frame in frames:
        record = _record(frame)
        if record and tuple(record["shape"]) == frame.shape:
            return _unpacked(record, "seen"), float(record.get("rotation", 0))
    return None


def _tracks_of(values: np.ndarray, record: dict[str, np.ndarray]) -> np.ndarray:
    """The track that each value stands for, or 0."""
    if np.array_equal(record["labels"], record["tracks"]):
        return values.astype(int)
    tracks = dict(zip(record["labels"].tolist(), record["tracks"].tolist(), strict=True))
    return np.array([tracks.get(value, 0) for value in values.tolist()], int)


def _untouched(values: np.ndarray, record: dict[str, np.ndarray]) -> Segmentation:
    """The recorded bubbles whose pixels are unchanged, though they may have been given another value."""
    prints = _fingerprints(values, int(values.max()))
    intact = (record["fingerprints"] >= 0) & np.isin(record["fingerprints"], prints)
    order = np.argsort(prints)
    own_values = order[np.searchsorted(prints, record["fingerprints"][intact], sorter=order)] + 1
    numbers = np.zeros(len(prints) + 1, np.int32)
    numbers[own_values] = np.arange(len(own_values)) + 1

    repainted = own_values != record["labels"][intact]
    if np.count_nonzero(repainted) > max(FEW, len(repainted) / 2):
        repainted[:] = False
    tracks = np.where(repainted, _tracks_of(own_values, record), record["tracks"][intact])
    columns = {
        name.removeprefix(_COLUMN): record[name][intact] for name in record if name.startswith(_COLUMN)
    }
    air = _unpacked(record, "air")
    return Segmentation(
        Outlines(np.cumsum(record["steps"], axis=0) / FINE, record["counts"]).select(intact),
        looked_up(numbers, values.astype(np.int32)),
        air if air.any() else None,
        columns | {"label": own_values, KNOWN_TRACK: tracks, REPAINTED: repainted},
        float(record["unexplained"]),
    )


def restore(frame: Frame, values: np.ndarray) -> tuple[Segmentation, np.ndarray] | None:
    """The bubbles of a label image that has a record, and the pixels in which they were sought.

    Those whose pixels are unchanged get back their outlines and columns. The others are outlined anew.
    """
    record = _record(frame)
    if record is None or tuple(record["shape"]) != values.shape or values.dtype.kind not in "iu":
        return None
    if values.min() < 0 or values.max() > MOST_LABELS:
        return None
    found = _untouched(values, record)
    if len(record["counts"]) > 2 and not len(found.outlines):
        return None  # another tool's labels under our name, or a mask made of ours
    changed = np.where(found.labels == 0, values, 0)
    if changed.any():
        regions, new_values = label_images.regions_of(changed)
        columns = {
            name: np.full(len(new_values), np.nan if old.dtype.kind == "f" else 0, old.dtype)
            for name, old in found.columns.items()
        }
        columns["label"] = new_values
        columns[KNOWN_TRACK] = _tracks_of(new_values, record)
        columns[REPAINTED] = np.ones(len(new_values), bool)
        redrawn = dataclasses.replace(label_images.from_labels(regions), columns=columns)
        found = dataclasses.replace(found.plus(redrawn), unexplained=0.0)
    return found, _unpacked(record, "seen")
