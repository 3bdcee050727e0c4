"""`bubbletool.simulate_raft`"""

import dataclasses
from typing import Any

import pandas as pd

from bubbletool.foam.table.columns import write_bubbles
from bubbletool.outputs import Outputs, PathLike, write_json
from bubbletool.provenance import provenance
from bubbletool.settings import resolve
from bubbletool.simulate.raft.run import check_settings, picture_names, record_frames, simulate
from bubbletool.simulate.raft.settings import RaftSettings

FORMAT_VERSION = 1


def simulate_raft(output: PathLike | None = None, *, overwrite: bool = False, **options: Any) -> pd.DataFrame:
    """Simulate a raft that coarsens from wet to dry, and return its true bubbles table.

    `options` are the fields of `RaftSettings`. With `output`, that folder receives `frames/`, `truth.csv`,
    `settings.json` and, if asked for, `labels/`.
    """
    settings = resolve(RaftSettings, options)
    check_settings(settings, pictures=output is not None and (settings.images or settings.labels))
    with Outputs(overwrite=overwrite) as outputs:
        pictures = (
            name for frame in range(settings.frames) for name in picture_names(frame, settings).values()
        )
        folder = outputs.folder(output, "raft", [*pictures, "settings.json", "truth.csv"])
        table = record_frames(simulate(settings), settings, folder)
        if folder:
            write_bubbles(table, folder / "truth.csv")
            record = {"settings": dataclasses.asdict(settings), "provenance": provenance()}
            write_json({"format_version": FORMAT_VERSION, **record}, folder / "settings.json")
    return table
