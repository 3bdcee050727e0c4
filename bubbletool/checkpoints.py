"""Checkpoints of a long job: named arrays and a JSON state in one .npz file, without pickle."""

import contextlib
import json
import logging
import math
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.npz import read_arrays
from bubbletool.outputs import Outputs, to_json, whole_file
from bubbletool.outputs.claims import REMEDY
from bubbletool.outputs.files import remove_leftovers
from bubbletool.outputs.kinds import result_kind
from bubbletool.outputs.records import Record
from bubbletool.provenance import check_format_version

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.npz"
INTERVAL = 10.0  #: seconds between checkpoints


class Checkpoints:
    """The newest checkpoint at `path`, the one before it in case that is damaged, and the job's deadline.

    `job` holds whatever decides the result: the settings and a hash of the data. A checkpoint of
    another job is refused. `due` turns true `interval` seconds after the last save. With no `path`,
    nothing is saved.
    """

    def __init__(
        self,
        path: Path | None,
        job: Mapping[str, Any],
        interval: float = INTERVAL,
        deadline: float = math.inf,
    ) -> None:
        self.path = path
        self.files = [path, path.with_suffix(".earlier.npz")] if path else []
        self.job = json.loads(to_json(job))
        self.interval = interval
        self.deadline = deadline  #: by `time.monotonic`
        self.keep = False  #: set it if the result is unfinished, so that the same command can go on
        self.saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return bool(self.files) and time.monotonic() - self.saved_at >= self.interval

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def exist(self) -> bool:
        return any(map(Path.exists, self.files))

    def save(self, state: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        if not self.files:
            return
        newest, earlier = self.files
        header = json.dumps({"format_version": FORMAT_VERSION, "job": self.job, "state": state})
        with whole_file(newest) as draft:
            np.savez(draft, allow_pickle=False, _header=np.frombuffer(header.encode(), np.uint8), **arrays)
            with contextlib.suppress(FileNotFoundError):
                newest.replace(earlier)
        self.saved_at = time.monotonic()

    def load(self) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        """The state and arrays of the newest readable checkpoint, or None."""
        for path in filter(Path.exists, self.files):
            try:
                arrays = read_arrays(path)
                header = json.loads(arrays.pop("_header").tobytes())
            except (ValueError, KeyError):
                log.warning("%s is damaged, so the job goes on from before it.", path)
                path.unlink()
                continue
            check_format_version(header["format_version"], FORMAT_VERSION, path)
            if changed := [key for key in self.job if header["job"].get(key) != self.job[key]]:
                raise InputError(
                    f"{path} is from an unfinished job that differs in: {', '.join(changed)}. "
                    "Add --restart to discard it, or choose another output."
                )
            return header["state"], arrays
        return None

    def discard(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)

    def finish(self) -> None:
        if not self.keep:
            self.discard()


def resumable(
    outputs: Outputs,
    job: Mapping[str, Any],
    *,
    restart: bool = False,
    max_time: float | None = None,
    interval: float = INTERVAL,
) -> Checkpoints:
    """The checkpoints of the first output claimed, under its lock. They go once the outputs are in place.

    `restart` discards those of an earlier call, and `max_time` counts from when `outputs` was made.
    """
    path = None
    if outputs.claims:
        claim = outputs.claims[0]
        path = claim.home / (CHECKPOINT if claim.is_folder else f"{claim.path.name}.{CHECKPOINT}")
    deadline = math.inf if max_time is None else outputs.started + max_time
    checkpoints = Checkpoints(path, job, interval, deadline)
    for file in checkpoints.files:
        remove_leftovers(file)
        if zipfile.is_zipfile(file) and result_kind(file) != "checkpoint" and not outputs.overwrite:
            raise InputError(f"{file} exists, and this command did not write it. {REMEDY}")
    if path and claim.is_folder and not claim.record_file.exists():
        # An unfinished job's folder is ours too.
        with whole_file(claim.record_file) as draft:
            Record(claim.kind).write(draft)
    if restart:
        checkpoints.discard()
    outputs.afterwards.append(checkpoints.finish)
    return checkpoints
