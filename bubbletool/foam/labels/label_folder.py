"""The folder that `--labels` writes, and reading it back once the user has corrected it.

Beside each label image is a hidden record of what its pixels cannot hold: the sub-pixel outlines, the tracks,
the region that was used and the frame's origin. Editors drop the note that a PNG carries, and a copy may
leave the records behind, so the origin is in both. Only the record has the photograph's path.
"""

import dataclasses
import json
import logging
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.labels import label_images
from bubbletool.foam.measures.contacts import looked_up
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.media.picture import Picture
from bubbletool.foam.segmentation import Segmentation
from bubbletool.foam.tracking.numbering import KNOWN_TRACK
from bubbletool.geometry.outlines import Outlines
from bubbletool.provenance import check_format_version

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MOST_LABELS = 65535
FINE = (
    1024  #: outlines are kept to this fraction of a pixel, in every run, so that a record holds them exactly
)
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
        cls, frame: int, time: float | None, pixel_size: float | None, photograph: Frame | None, folder: Path
    ) -> "Origin":
        if photograph is None:
            return cls(frame, time, pixel_size)
        path, picture = photograph.path.resolve(), photograph.picture
        seen = os.path.relpath(path, folder.resolve()) if path.drive == folder.resolve().drive else str(path)
        return cls(frame, time, pixel_size, (seen, str(path), picture.plane, picture.sample))

    @property
    def text(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})

    def photograph_of(self, labels: Frame) -> Frame | None:
        if self.photograph is None:
            return None
        *places, plane, sample = self.photograph
        paths = (labels.path.parent / str(place) for place in places)
        path = next(filter(os.path.isfile, paths), None)
        return Frame(self.frame, path, Picture(labels.shape, plane, sample)) if path else None


def file_names(frame: Frame) -> list[str]:
    """Those of a frame's label image and of its record."""
    return [f"{frame.name}.png", f".{frame.name}.npz"]


def _stored(frame: Frame, *only: str) -> dict[str, np.ndarray] | None:
    path = frame.path.with_name(file_names(frame)[1])
    try:
        with np.load(path) as record:
            return {name: record[name] for name in only or record.files}
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged. Delete it, and {frame} is measured from its pixels.") from error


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
    stored = _stored(frame, "origin") if frame.page is None else None
    recorded = _parsed(str(stored["origin"]), frame) if stored else None
    noted = _parsed(frame.picture.note, frame) if frame.picture.note else None
    return recorded if noted is None or (recorded and recorded.frame == noted.frame) else noted


def _filled_in(known: np.ndarray, along: np.ndarray) -> np.ndarray | None:
    """`known` with its NaNs filled, if the rest lies on a line along `along`."""
    have = ~np.isnan(known)
    if have.all() or have.sum() < 2:
        return known if have.all() else None
    line = np.polyval(np.polyfit(along[have], known[have], 1), along)
    return np.where(have, known, line.round(6)) if np.allclose(line[have], known[have], atol=1e-6) else None


def origins(frames: Sequence[Frame]) -> list[Origin] | None:
    """Where each of our own label images came from, or None if these are not those of one series.

    One that has lost its origin is placed among the others by the number in its name.
    """
    found = [_origin(frame) for frame in frames]
    some = [origin for origin in found if origin]
    if not some or len({origin.frame for origin in some}) < len(some):
        return None
    places = np.array([frame.number for frame in frames], float)
    numbers = _filled_in(np.array([origin and origin.frame for origin in found], float), places)
    if numbers is None or numbers.min() < 0 or (numbers % 1).any():
        bare = frames[found.index(None)]
        raise InputError(
            f"{bare} does not say which frame it is, as the other label images do. "
            f"Copy the hidden file {file_names(bare)[1]} to its folder too, or remove it."
        )
    times = _filled_in(np.array([origin and origin.time for origin in found], float), numbers)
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
            place = (box[0].start * labels.shape[1] + box[1].start) * 31 + box[1].stop
            prints[index] = (place % 2**31) << 32 | zlib.crc32((labels[box] == index + 1).tobytes())
    return prints


def begin(folder: Path, frame: Frame, found: Segmentation, seen: np.ndarray, origin: Origin) -> None:
    """Write a frame's bubbles, which are in pixels of the whole frame, before their tracks are known.

    `seen` is the part of the frame that was used.
    """
    if len(found.outlines) > MOST_LABELS:
        raise InputError(f"{frame} has more than the {MOST_LABELS} bubbles of a label image. Use --crop.")
    image, record = (folder / name for name in file_names(frame))
    images.write_image(found.labels.astype(np.uint16), image)
    steps = np.diff(np.round(found.outlines.points * FINE).astype(np.int32), axis=0, prepend=np.int32(0))
    own = {
        _COLUMN + name: values for name, values in found.columns.items() if name not in ("label", KNOWN_TRACK)
    }
    arrays = {
        "origin": np.array(origin.text),
        "shape": np.array(seen.shape),
        "seen": np.packbits(seen),
        "air": np.packbits(np.zeros_like(seen) if found.air is None else found.air),
        "steps": steps,
        "counts": found.outlines.counts,
        "fingerprints": _fingerprints(found.labels, len(found.outlines)),
        "unexplained": np.array(found.unexplained),
    }
    _add(record, arrays | own)


def _add(record: Path, arrays: dict[str, np.ndarray]) -> None:
    """As `np.savez_compressed`, but faster, and to a file that may hold other arrays."""
    with zipfile.ZipFile(record, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def finish(folder: Path, frame: Frame, labels: np.ndarray, tracks: np.ndarray, origin: Origin) -> None:
    """Give the bubbles that `begin` wrote their values in the image, `labels`, and their tracks."""
    image, record = (folder / name for name in file_names(frame))
    pixels = looked_up(np.append(0, labels).astype(np.uint16), images.read_image(image).copy())
    images.write_image(pixels, image, note=dataclasses.replace(origin, photograph=None).text)
    _add(record, {"labels": labels, "tracks": tracks})


def restore(frame: Frame, values: np.ndarray) -> tuple[Segmentation, np.ndarray] | None:
    """The bubbles of a label image that has a record, and the part of the frame that they were sought in.

    Those whose pixels are unchanged get back their outlines, columns and tracks.
    """
    stored = _stored(frame) if frame.page is None else None
    if stored is None or tuple(stored["shape"]) != values.shape or values.dtype.kind not in "iu":
        return None
    if values.min() < 0 or values.max() > MOST_LABELS:
        return None
    prints = _fingerprints(values, int(values.max()))
    intact = (stored["fingerprints"] >= 0) & np.isin(stored["fingerprints"], prints)
    if len(intact) > 2 and not intact.any():  # another tool's labels under our name, or a mask made of ours
        return None
    order = np.argsort(prints)
    own_values = order[np.searchsorted(prints, stored["fingerprints"][intact], sorter=order)] + 1
    numbers = np.zeros(len(prints) + 1, np.int32)
    numbers[own_values] = np.arange(len(own_values)) + 1
    columns = {
        name.removeprefix(_COLUMN): stored[name][intact] for name in stored if name.startswith(_COLUMN)
    }
    seen, air = (
        np.unpackbits(stored[name], count=values.size).reshape(values.shape) > 0 for name in ("seen", "air")
    )
    found = Segmentation(
        Outlines(np.cumsum(stored["steps"], axis=0) / FINE, stored["counts"]).select(intact),
        looked_up(numbers, values.astype(np.int32)),
        air if air.any() else None,
        columns | {"label": own_values, KNOWN_TRACK: stored["tracks"][intact]},
        float(stored["unexplained"]),
    )
    changed = values * (found.labels == 0)
    if changed.any():
        regions, new_values = label_images.regions_of(changed)
        tracks = dict(
            zip(stored["labels"][~intact].tolist(), stored["tracks"][~intact].tolist(), strict=True)
        )
        unknown = {
            name: np.full(len(new_values), np.nan if old.dtype.kind == "f" else 0, old.dtype)
            for name, old in columns.items()
        }
        known = {"label": new_values, KNOWN_TRACK: np.array([tracks.get(value, 0) for value in new_values])}
        redrawn = dataclasses.replace(label_images.from_labels(regions), columns=unknown | known)
        found = dataclasses.replace(found.plus(redrawn), unexplained=0.0)
    return found, seen | (values > 0)
