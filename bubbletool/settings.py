"""Settings are frozen dataclasses: one definition gives the API's keywords and the command's options.

A module that defines settings imports nothing heavy, because `--help` loads it.
"""

import dataclasses
import math
import os
import re
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from bubbletool.errors import InputError
from bubbletool.units import factor

Settings = TypeVar("Settings")

#: No option needs a number beyond this or its inverse, and within them no square or cube overflows.
LARGEST = 1e30
LARGEST_WHOLE = 2**63 - 1
KIND_NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def seconds(duration: str | float) -> float:
    """Seconds in `30s`, `2.5 min` or `1h`. A bare number is seconds."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*(\w*)\s*", str(duration).lower())
    scale = match and factor(match[2] or "s", "s")
    if not match or not scale:
        raise InputError(f"{duration!r} is not a duration. Write it as 500ms, 30s, 6min or 2h.")
    return float(match[1]) * scale


def option(
    default: Any,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    above: float = -math.inf,
    duration: bool = False,
    panel: str | None = None,
) -> Any:
    """A field of a settings class, with its help text and its range (`low` and `high` are inclusive).

    A `duration` is held in seconds and may be given as text. A `tuple[X, ...]` is a repeated option.
    """
    metadata = {"help": help, "range": (low, high, above), "duration": duration, "panel": panel}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Replacing:
    """The option of every command that has an output."""

    overwrite: bool = option(False, "Replace files that something else wrote, or that have changed since.")


@dataclasses.dataclass(frozen=True)
class Trusting:
    """The option of every command that reads a result."""

    despite_verdict: bool = option(False, "Use a result though the command that made it doubted it.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, less None."""
    union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return [kind for kind in typing.get_args(annotation) if kind is not type(None)] if union else [annotation]


def _as_kind(kind: Any, value: Any) -> Any:
    """`value` as a plain value of that kind, or None if it is not one."""
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if typing.get_origin(kind) is Literal:
        return value if isinstance(value, str | int) and value in typing.get_args(kind) else None
    if kind is bool:
        return bool(value) if isinstance(value, int) and value in (0, 1) else None
    if kind is int:
        return int(value) if number and value % 1 == 0 else None
    if kind is float and number:
        # A huge whole number would overflow. The check of its range refuses it.
        return float(value) if abs(value) <= LARGEST else value
    if kind is float:
        return None
    if kind is str:
        return str(value) if number or isinstance(value, str) else None
    if kind is Path:
        return Path(value) if isinstance(value, str | os.PathLike) else None
    return value if isinstance(value, typing.get_origin(kind) or kind) else None


def _in_range(name: str, value: float, low: float, high: float, above: float) -> None:
    # The limits of all numbers are named only to one that passes them.
    largest = LARGEST_WHOLE if isinstance(value, int) else LARGEST
    if value > largest:
        high = min(high, largest)
    elif not value >= -largest:  # or NaN
        low = max(low, -largest)
    if above == 0 and 0 < value < 1 / LARGEST:
        low, above = max(low, 1 / LARGEST), -math.inf
    if not (low <= value <= high and above < value):
        limits = zip(("at least", "above", "at most"), (low, above, high), strict=True)
        wanted = " and ".join(f"{word} {limit:g}" for word, limit in limits if math.isfinite(limit))
        raise InputError(f"{name} is {value}. It must be {wanted}.")


def _checked(field: dataclasses.Field[Any], annotation: Any, value: Any) -> Any:
    name, kinds = flag(field.name), alternatives(annotation)
    if hasattr(value, "tolist"):  # a NumPy number or array
        value = value.tolist()
    if typing.get_origin(kinds[0]) is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
        return tuple(_checked(field, typing.get_args(kinds[0])[0], item) for item in items)
    if field.metadata["duration"]:
        value = seconds(value)
    # Text comes last, since any number can be written as text.
    plain = (_as_kind(kind, value) for kind in sorted(kinds, key=lambda kind: kind is str))
    result = next((each for each in plain if each is not None), None)
    if result is None:
        if typing.get_origin(kinds[0]) is Literal:
            choices = ", ".join(map(str, typing.get_args(kinds[0])))
            raise InputError(f"{name} is {value!r}. Choose from {choices}.")
        wanted = " or ".join(KIND_NAMES[kind] for kind in kinds if kind in KIND_NAMES)
        raise InputError(f"{name} is {value!r}. It must be {wanted}.")
    if isinstance(result, int | float):
        _in_range(name, result, *field.metadata["range"])
    return result


def described(field: dataclasses.Field[Any]) -> str:
    """An option's help, with its default."""
    default, text = field.default, field.metadata["help"]
    if default is None or default is False or default in ((), ""):
        return text
    if default is True:
        return f"{text} On by default."
    values = default if isinstance(default, tuple) else [default]
    shown = ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    unit = "s" if field.metadata["duration"] else ""
    return f"{text} Default: {shown}{unit}."


def resolve(
    kind: type[Settings],
    given: Mapping[str, Any],
    preset: str | None = None,
    presets: Mapping[str, Mapping[str, Any]] | None = None,
) -> Settings:
    """The defaults of `kind`, then the preset's values, then those `given` (None means not given)."""
    presets = presets or {}
    if preset is not None and preset not in presets:
        raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(presets)}.")
    fields = {field.name: field for field in dataclasses.fields(typing.cast(Any, kind))}
    if unknown := sorted(set(given) - set(fields)):
        raise InputError(f"There is no option {unknown[0]!r}. Choose from {', '.join(fields)}.")
    values = dict(presets[preset]) if preset else {}
    for name, value in given.items():
        if value is not None:
            values[name] = _checked(fields[name], fields[name].type, value)
    return kind(**values)


def split(given: Mapping[str, Any], kind: type) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are fields of `kind`, and the rest."""
    names = {field.name for field in dataclasses.fields(kind)}
    own = {name: value for name, value in given.items() if name in names}
    rest = {name: value for name, value in given.items() if name not in names}
    return own, rest


def refuse_options(given: Mapping[str, Any], subject: str, names: list[str], *kinds: type) -> None:
    """Refuse those options of a command that belong to another kind of input than `subject`."""
    for name in names + [field.name for kind in kinds for field in dataclasses.fields(kind)]:
        if given.get(name) is not None and not hasattr(Trusting, name):
            raise InputError(f"{flag(name)} does not apply to {subject}. Leave it out.")
