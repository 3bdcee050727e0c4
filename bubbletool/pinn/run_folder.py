"""A run as it is stored. Reading one needs no TensorFlow. docs/formats.md describes the folder."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, Domain, make_fields
from bubbletool.npz import read_arrays
from bubbletool.outputs import PathLike, write_json
from bubbletool.provenance import check_format_version
from bubbletool.verdict import Doubt, Verdict

FORMAT_VERSION = 2
WILD_VECTORS = "wild_vectors.csv"
#: What a run's folder may hold. The last says that it is finished.
FILES = (
    "settings.json",
    "weights.npz",
    "observed.npz",
    "history.csv",
    "loss.png",
    WILD_VECTORS,
    "metrics.json",
)
#: The coordinates of `Run.support` that are stored if it has them, with their dimensions.
_EXTRAS = {"reach": ("node",), "gas": ("time", "node"), "dropped_x": ("dropped",), "dropped_y": ("dropped",)}


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """A trained model of a flow, with the record of its training."""

    description: dict[str, Any]  #: the settings, each subnet's scaling, the units and the provenance
    weights: dict[str, np.ndarray]
    observed: dict[str, np.ndarray]  #: the training mesh, where each field was known, and the split
    metrics: dict[str, Any]
    history: pd.DataFrame
    wild_vectors: pd.DataFrame | None = None  #: of noisy data: the velocities that were taken for errors

    def __repr__(self) -> str:
        return f"Run(mean absolute error on {self.metrics['scope']}: {self.metrics['mae']})"

    @property
    def verdict(self) -> Verdict:
        """Whether the run can be used, and if not, which of its fields cannot and why."""
        return verdict_in(self.metrics)

    @property
    def liquid_attrs(self) -> dict[str, float]:
        """The density and gravity that it was trained with, in SI, as the attributes of its predictions."""
        settings = self.description["settings"]
        if settings.get("liquid_density") is None:
            return {}
        return {"liquid_density": float(settings["liquid_density"]), "gravity": float(settings["gravity"])}

    @property
    def support(self) -> xr.Dataset:
        """The training nodes and times, with each field true where it was observed or inferred."""
        stored = self.observed
        masks = {name: stored[name] for name in FIELDS if name in stored}
        geometry = {
            "units": self.description["units"],
            "area": stored.get("area"),
            "cells": stored.get("cells"),
        }
        settings = self.description["settings"]
        # Format 1 stored no domain.
        domain = {"axisymmetric": settings["axisymmetric"] and settings["radius"] == "x"}
        geometry["domain"] = Domain.from_attrs(self.description.get("domain", domain))
        fields = make_fields(stored["x"], stored["y"], stored["time"], masks, **geometry)
        fields = fields.assign_coords(
            {key: (dims, stored[key]) for key, dims in _EXTRAS.items() if key in stored}
        )
        if "nodes_are" in self.description:
            fields = fields.assign_attrs(nodes_are=self.description["nodes_are"])
        return fields.assign_attrs(liquid_only=self.description.get("liquid_only", []))


def verdict_in(metrics: dict[str, Any]) -> Verdict:
    """That of a run's metrics. A run without one had a doubt against p among its notes."""
    if "verdict" in metrics:
        return Verdict.restored(metrics["verdict"])
    warnings = [note for note in metrics.get("notes", []) if "Do not trust p" in note]
    return Verdict(tuple(Doubt(note, fields=("p",)) for note in warnings))


def stored_support(support: xr.Dataset) -> dict[str, np.ndarray]:
    """The arrays from which `Run.support` is made."""
    names = ("x", "y", "time", "area", "cells", *_EXTRAS, *FIELDS)
    return {name: support[name].values for name in names if name in support.variables}


def write_run(run: Run, folder: Path) -> None:
    write_json({"format_version": FORMAT_VERSION, **run.description}, folder / "settings.json")
    np.savez(folder / "weights.npz", allow_pickle=False, **run.weights)
    np.savez_compressed(folder / "observed.npz", allow_pickle=False, **run.observed)
    run.history.to_csv(folder / "history.csv", index=False)
    if run.wild_vectors is not None:
        run.wild_vectors.to_csv(folder / WILD_VECTORS, index=False)
    write_json(run.metrics, folder / "metrics.json")


def load_run(folder: PathLike | Run) -> Run:
    """The finished run in `folder`."""
    if isinstance(folder, Run):
        return folder
    folder = Path(folder)
    if not (folder / "metrics.json").exists():
        raise InputError(
            f"{folder} is not a finished run: it has no metrics.json. Run train-pinn to its end."
        )
    try:
        description = json.loads((folder / "settings.json").read_bytes())
        metrics = json.loads((folder / "metrics.json").read_bytes())
        check_format_version(description.pop("format_version"), FORMAT_VERSION, folder)
        weights, observed = read_arrays(folder / "weights.npz"), read_arrays(folder / "observed.npz")
        wild = pd.read_csv(folder / WILD_VECTORS) if (folder / WILD_VECTORS).exists() else None
        return Run(description, weights, observed, metrics, pd.read_csv(folder / "history.csv"), wild)
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, FileNotFoundError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder} is damaged ({error}). Restore it, or run train-pinn with --restart."
        ) from error
