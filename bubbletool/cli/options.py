"""Command options made from settings classes."""

import dataclasses
import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

import typer

from bubbletool.settings import flag, option

Command = Callable[..., None]


@dataclasses.dataclass(frozen=True)
class Replacing:
    overwrite: bool = option(False, "Replace files that something else wrote, or that have changed since.")


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind: Any = field.type
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is tuple:
        kind = types.GenericAlias(list, typing.get_args(kind)[0])
    name = flag(field.name)
    described = typer.Option(
        f"{name}/--no-{name[2:]}" if kind is bool and field.default else name,
        help=field.metadata["help"],
        show_default=False if field.default in (None, ()) or field.default is False else str(field.default),
        metavar="DURATION" if field.metadata["duration"] else None,
        rich_help_panel=field.metadata["panel"],
    )
    if field.metadata["duration"]:
        kind = str
    annotation = Annotated[kind | None, described]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(*kinds: type) -> Callable[[Command], Command]:
    """Give a command an option for each field of the settings classes.

    The command takes `**options`, which holds only those that the user gave. One that has an `output` gets
    `--overwrite` too.
    """

    def decorate(command: Command) -> Command:
        every = (*kinds, Replacing) if "output" in inspect.signature(command).parameters else kinds
        added = {field.name: _parameter(field) for kind in every for field in dataclasses.fields(kind)}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            command(**{k: v for k, v in given.items() if k not in added or v not in (None, [])})

        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = [*own, *added.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
