"""From settings to the frames and the true table of a raft."""

import dataclasses
import logging
import math
from pathlib import Path

import numpy as np
import pandas as pd

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.media.images import write_image
from bubbletool.runtime import cpu_allowance
from bubbletool.settings import flag
from bubbletool.simulate.raft.camera import View, photograph
from bubbletool.simulate.raft.coarsening import Raft, Snapshot
from bubbletool.simulate.raft.settings import RaftSettings
from bubbletool.simulate.raft.truth import measure
from bubbletool.threads import bounded_map

log = logging.getLogger(__name__)

MARGIN = 0.6  #: round the raft in a picture, in mean diameters
MOST_PIXELS = 50_000_000  #: in a frame
MOST_ROWS = 2_000_000  #: bubbles times frames
JPEG_QUALITY = 80
MOST_THREADS = 4  #: each holds several copies of a frame


def picture_names(frame: int, settings: RaftSettings) -> dict[str, str]:
    """The names of a frame's photograph and label image, for those that are asked for."""
    names = {
        "images": f"frames/frame_{frame:04d}.{settings.image_format}",
        "labels": f"labels/frame_{frame:04d}.png",
    }
    return {kind: name for kind, name in names.items() if getattr(settings, kind)}


def check_settings(settings: RaftSettings, pictures: bool) -> None:
    low, high = settings.diameter / 100, min(settings.diameter / 2.5, settings.gap / 2)
    if low > high:
        raise InputError(f"--gap must be at least a fiftieth of --diameter, {2 * low:g} mm.")
    for name in ("wet_radius", "dry_radius"):
        if not low <= getattr(settings, name) <= high:
            raise InputError(
                f"{flag(name)} is {getattr(settings, name):g} mm. With this --diameter and --gap it must be "
                f"from {low:g} to {high:g} mm."
            )
    if settings.dry_radius > settings.wet_radius:
        raise InputError(
            f"--dry-radius ({settings.dry_radius:g} mm) is above --wet-radius ({settings.wet_radius:g} mm). "
            "Lower it, or make them equal for a raft that does not dry."
        )
    if settings.bubbles * settings.frames > MOST_ROWS:
        raise InputError(f"--bubbles times --frames is above {MOST_ROWS:,}. Lower one of them.")
    finest = settings.diameter * math.sqrt(1.5 * (settings.bubbles + 10) / MOST_PIXELS)
    if pictures and not finest <= settings.pixel_size <= settings.diameter / 4:
        raise InputError(
            f"--pixel-size is {settings.pixel_size:g} mm. For this raft it must be from {finest:.2g} mm "
            f"({MOST_PIXELS // 10**6} megapixels) to {settings.diameter / 4:g} mm."
        )


def simulate(settings: RaftSettings) -> list[Snapshot]:
    snapshots = []
    with progress.task("Coarsening", settings.frames) as update:
        raft = Raft(settings)
        for frame in range(settings.frames):
            raft.advance(frame * float(settings.interval))
            if not raft.bubbles:
                log.warning(
                    "The last bubble emptied at %.0f s, so the frames end at %d.", raft.time, frame - 1
                )
                break
            snapshots.append(raft.snapshot())
            update(frame + 1, f"{raft.bubbles} bubbles")
    return snapshots


def record_frames(snapshots: list[Snapshot], settings: RaftSettings, folder: Path | None) -> pd.DataFrame:
    """Measure every snapshot, and write its pictures if there is a folder."""
    menisci = (shot.rings.points[: shot.rings.counts[0]] for shot in snapshots)
    view = View.of(menisci, settings.pixel_size, margin=MARGIN * settings.diameter)

    def record(frame: int) -> pd.DataFrame:
        # A copy, so that the index arrays that rings cache do not pile up.
        snapshot = dataclasses.replace(snapshots[frame], rings=dataclasses.replace(snapshots[frame].rings))
        names = picture_names(frame, settings)
        if folder and settings.images:
            image = photograph(
                snapshot, view, settings.noise, np.random.default_rng([settings.seed, 2, frame])
            )
            write_image(image, folder / names["images"], JPEG_QUALITY)
        if folder and settings.labels:
            write_image(view.paint(snapshot.rings, snapshot.track), folder / names["labels"])
        return measure(snapshot, frame, view.corner)

    if folder:
        for name in picture_names(0, settings).values():
            (folder / name).parent.mkdir()
    tables = []
    with progress.task("Frames", len(snapshots)) as update:
        for table in bounded_map(record, range(len(snapshots)), min(cpu_allowance(), MOST_THREADS)):
            tables.append(table)
            update(len(tables), "")
    return pd.concat(tables, ignore_index=True)
