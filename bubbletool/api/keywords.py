"""The options of each command, as the keywords that `help()` and editors show for its function."""

import dataclasses
import functools
import inspect
import operator
import os
import textwrap
import types
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bubbletool.api.options import OPTIONS
from bubbletool.settings import alternatives, described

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
    if field.metadata["duration"]:
        kinds.append(str)
    return functools.reduce(operator.or_, [*kinds, None])


def spell_out(function: Callable[..., Any]) -> None:
    """Replace `**options` by the keywords in the signature of `function`, and list them in its docstring."""
    signature = inspect.signature(function)
    parameters = dict(signature.parameters)
    if parameters.pop("options", None) is None:
        return
    options = OPTIONS[function.__name__]
    texts = {**options.own, **{name: described(field) for name, field in options.fields.items()}}
    for field in options.fields.values():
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
