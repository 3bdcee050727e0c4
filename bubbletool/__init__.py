"""Physics-informed models of bubbly flows and readable growth rules of foams.

The names in `__all__` are the public API. Each loads when it is first used.
"""

import importlib
from typing import Any

__version__ = "0.3.0"

#: The module of each public name. After a change here or in an option, `make stub` rewrites `__init__.pyi`.
_MODULES = {
    "convert": "api.convert",
    "coarsen": "api.coarsen",
    "train_pinn": "api.train_pinn",
    "infer": "api.infer",
    "extract": "api.extract",
    "extract_all": "api.extract",
    "train_segmenter": "api.train_segmenter",
    "learn_rules": "api.learn_rules",
    "predict": "api.predict",
    "measure": "api.measure",
    "score": "api.score",
    "gather_scores": "api.score",
    "plot": "api.plot",
    "simulate_flow": "api.simulate_flow",
    "simulate_raft": "api.simulate_raft",
    "read_fields": "flow.readers",
    "write_fields": "flow.writers",
    "read_bubbles": "foam.table.reading",
    "write_bubbles": "foam.table.columns",
    "verdict_of": "api.verdicts",
    "load_run": "pinn.run_folder",
    "load_rule": "rules.rule",
    "Extraction": "api.extract",
    "Verdict": "verdict",
    "Teaching": "api.train_segmenter",
    "Run": "pinn.run_folder",
    "Rule": "rules.rule",
    "Statistics": "foam.statistics.results",
    "Quantity": "quantity",
    "Measurements": "flow.measuring.measurements",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = list(_MODULES)

# `infer` is both a public function and a folder. Python binds a folder's name here when it is first imported,
# so import it now and give the name back to the function.
importlib.import_module(f"{__name__}.infer")
del globals()["infer"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    if not isinstance(found, type):
        importlib.import_module(f"{__name__}.api.keywords").spell_out(found)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
