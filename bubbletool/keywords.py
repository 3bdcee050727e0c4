"""The options of each command, as the keywords that `help()` and editors show for its function."""

import dataclasses
import functools
import importlib
import inspect
import operator
import os
import textwrap
import types
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bubbletool.settings import Replacing, alternatives, described

#: Where a function's options are defined, unless by the command of the same name.
SOURCES = {
    "extract_all": "cli.extract:command",
    "gather_scores": "cli.score:command",
    "simulate_flow": "simulate.two_phase.settings:FlowSettings",
    "read_fields": "flow.read_options:ReadOptions",
    "read_bubbles": "foam.table.options:TableOptions",
}
#: What `extract` takes in place of the text of these options.
ALSO = {"crop": Iterable[int], "times": Iterable[float] | os.PathLike[str], "photographs": os.PathLike[str]}
WIDTH = 100


def _accepted(field: dataclasses.Field[Any]) -> Any:
    """What `settings.resolve` takes for an option. None is the same as leaving it out."""
    kinds = []
    for kind in alternatives(field.type):
        if typing.get_origin(kind) is tuple:
            item = typing.get_args(kind)[0]
            item = str | float if field.metadata["duration"] else item
            kinds += [item, types.GenericAlias(Iterable, item)]
        else:
            kinds.append(str | os.PathLike[str] if kind is Path else kind)
    if str in kinds and field.name in ALSO:
        kinds.append(ALSO[field.name])
    return functools.reduce(operator.or_, [*kinds, *[str] * field.metadata["duration"], None])


def _options(name: str) -> tuple[list[dataclasses.Field[Any]], dict[str, str]]:
    """The fields of a function's settings classes, and the help of those and of its command's own options."""
    module, _, member = SOURCES.get(name, f"cli.{name}:command").partition(":")
    source = getattr(importlib.import_module(f"bubbletool.{module}"), member)
    if isinstance(source, type):
        kinds, texts = [source], {field.name: described(field) for field in dataclasses.fields(Replacing)}
    else:
        own = inspect.signature(source.__wrapped__).parameters.values()
        options = {
            each.name: each.annotation.__metadata__[0] for each in own if each.kind is not each.VAR_KEYWORD
        }
        kinds, texts = source.settings, {key: option.help for key, option in options.items() if option.help}
    fields = {field.name: field for kind in kinds for field in dataclasses.fields(kind)}
    return list(fields.values()), texts | {key: described(field) for key, field in fields.items()}


def spell_out(function: Callable[..., Any]) -> None:
    """Replace `**options` by the keywords in the signature of `function`, and list them in its docstring."""
    signature = inspect.signature(function)
    parameters = dict(signature.parameters)
    if parameters.pop("options", None) is None:
        return
    fields, texts = _options(function.__name__)
    for field in fields:
        added = inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_accepted(field)
        )
        parameters.setdefault(field.name, added)
    entries = [
        textwrap.fill(f"{name}: {texts[name]}", WIDTH, initial_indent="    ", subsequent_indent=" " * 8)
        for name, parameter in parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name in texts
    ]
    function.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords:", *entries])
