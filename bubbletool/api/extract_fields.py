"""`extract` from a phase field."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bubbletool.api.kinds import name_of
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.foam.phase.tabulation import phase_tables
from bubbletool.foam.tabulate import Tables
from bubbletool.settings import resolve, split


def field_tables(source: Any, options: Mapping[str, Any], frames: slice = np.s_[:]) -> Tables:
    """`options` are the fields of `PhaseSettings` and `ReadOptions`."""
    reading, own = split(options, ReadOptions)
    settings = resolve(PhaseSettings, own)
    return phase_tables(read_fields(source, **reading), settings, frames, name_of(source))
