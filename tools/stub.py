"""Write `bubbletool/__init__.pyi`, from which type checkers and editors learn the API's keywords."""

import inspect
import sys
import typing
from pathlib import Path

import pandas
import xarray

import bubbletool
from bubbletool.settings import alternatives

EXPORTED = {name: getattr(bubbletool, name) for name in bubbletool.__all__}
CLASSES = {name: kind for name, kind in EXPORTED.items() if isinstance(kind, type)}


def spelled(kind: typing.Any, imports: set[str]) -> str:
    """An annotation as source code. The imports that it needs are added to `imports`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (None, type(None), ...):
        return "..." if kind is ... else "None"
    if alternatives(kind) != [kind]:
        return " | ".join(spelled(member, imports) for member in arguments)
    if origin is typing.Literal:
        imports.add("from typing import Literal")
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin:
        return f"{spelled(origin, imports)}[{', '.join(spelled(each, imports) for each in arguments)}]"
    package = kind.__module__.partition(".")[0]
    module = package if getattr(sys.modules[package], kind.__name__, None) is kind else kind.__module__
    if module not in ("builtins", "bubbletool"):
        imports.add(f"from {module} import {kind.__name__}")
    return kind.__name__


def definition(name: str, function: typing.Any, imports: set[str]) -> str:
    hints = typing.get_type_hints(function, localns=CLASSES | {"pd": pandas, "xr": xarray})
    parts = []
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parts.append(f"{key}: {spelled(hints.get(key, parameter.annotation), imports)}{default}")
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    body = f'\n    """{summary}"""' if summary else " ..."
    return f"def {name}({', '.join(parts)}) -> {spelled(hints['return'], imports)}:{body}"


def stub() -> str:
    imports, definitions = set(), []
    for name, item in EXPORTED.items():
        if hasattr(item, "__signature__") and name not in CLASSES:
            definitions.append(definition(name, item, imports))
        else:
            imports.add(f"from {item.__module__} import {name} as {name}")
    head = "# Written by `make stub` from the functions and their settings classes."
    return "\n".join([head, *sorted(imports), "__version__: str", *definitions])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stub() + "\n", encoding="utf-8")
