"""One training job: from fields and settings to a run."""

import dataclasses
import json
import logging
import math
import time
from typing import Any

import xarray as xr

from bubbletool.checkpoints import Checkpoints
from bubbletool.flow.dataset import domain_of, units_of, verdict_of
from bubbletool.outputs import to_json
from bubbletool.pinn.physics import about_axis, describe
from bubbletool.pinn.run_folder import Run, stored_support
from bubbletool.pinn.samples import check_trainable, choose_split
from bubbletool.pinn.settings import TrainSettings
from bubbletool.provenance import digest
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.verdict import Doubt, Verdict

log = logging.getLogger(__name__)

#: Share of a time budget that is kept for validating and writing.
RESERVE = 0.1


def _plain(value: Any) -> Any:
    """As it will be after a trip through a file."""
    return json.loads(to_json(value))


def _inherited(fields: xr.Dataset) -> list[Doubt]:
    """The doubts of data that is used despite them. A model mixes its times, so one spoils them all."""
    doubts = []
    for doubt in verdict_of(fields).doubts:
        spoilt = doubt.fields
        if {"u", "v"} & set(spoilt) and "p" not in fields:
            spoilt = (*spoilt, "p")
        doubts.append(Doubt(f"Its data was doubted. {doubt.cause}", doubt.remedy, spoilt))
    return doubts


class TrainingJob:
    """Making one checks the data and the settings, and needs no TensorFlow."""

    def __init__(
        self, fields: xr.Dataset, settings: TrainSettings, name: str, despite_verdict: bool = False
    ) -> None:
        self.inherited = _inherited(fields) if despite_verdict else []
        fields, self.settings = about_axis(fields, settings, name)
        check_trainable(fields, self.settings, name)
        self.flow = describe(fields, self.settings, name)
        self.split = choose_split(fields, self.settings, name, self.flow.noise, not self.flow.unresolved)
        data = {"data": digest(fields), "units": units_of(fields), "domain": domain_of(fields).attrs()}
        #: Everything that decides the result.
        self.key: dict[str, Any] = _plain(data | vars(self.settings))

    def _warn_of_misreading(self) -> None:
        """The verdict will say the same, but the user need not wait for it."""
        if self.flow.infers_pressure:
            radius = self.settings.radius if self.settings.axisymmetric else None
            if misreading := self.flow.divergence().misreading(radius):
                log.warning("%s %s", *misreading)

    def run(
        self, hardware: Hardware, checkpoints: Checkpoints, started: float, origin: dict[str, Any]
    ) -> Run:
        """Train, test and judge. The time budget counts from `started`, and `origin` is the provenance."""
        self._warn_of_misreading()
        device = start_tensorflow(hardware)
        from bubbletool.pinn.training.fit import fit

        flow, split = self.flow, self.split
        deadline = started + (1 - RESERVE) * (self.settings.max_time or math.inf)
        with running_on(device):
            fitted = fit(flow, split, self.settings, device.is_gpu, checkpoints, deadline)
        subnets, weights = fitted.model.stored()
        support = flow.support()
        description = {
            "provenance": origin,
            "job": self.key,
            "settings": dataclasses.asdict(fitted.settings),
            "units": flow.units,
            "domain": domain_of(flow.fields).attrs(),
            "nodes_are": support.attrs["nodes_are"],
            "liquid_only": flow.liquid_only,
            "subnets": subnets,
            "error_models": {name: dataclasses.asdict(own) for name, own in fitted.error_models.items()},
        }
        seen = stored_support(support) | {"held_nodes": split.nodes, "held_times": split.times}
        metrics = {
            "verdict": Verdict((*self.inherited, *fitted.doubts)).stored(),
            **fitted.metrics,
            "units": flow.units,
            "device": device.description,
            "seconds": time.monotonic() - started,
        }
        return Run(_plain(description), weights, seen, _plain(metrics), fitted.history, fitted.wild_vectors)
