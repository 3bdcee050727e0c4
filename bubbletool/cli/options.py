"""Command options made from settings classes."""

import dataclasses
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperGroup

from bubbletool.settings import Replacing, alternatives, described, flag

Command = Callable[..., None]

METAVARS = {int: "<int>", float: "<float>", str: "<str>", Path: "<path>"}


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind: Any
    kind = item = str if field.metadata["duration"] else alternatives(field.type)[0]
    if typing.get_origin(kind) is tuple:
        item = typing.get_args(kind)[0]
        kind = types.GenericAlias(list, item)
    name, text = flag(field.name), described(field)
    metavar = "<duration>" if field.metadata["duration"] else METAVARS.get(item)
    if typing.get_origin(item) is Literal:
        # In their own column, the choices would leave little room for the text.
        choices, metavar = list(map(str, typing.get_args(item))), "<name>"
        if not all(
            re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", field.metadata["help"]) for each in choices
        ):
            text = f"{' | '.join(choices)}. {text}"
    option = typer.Option(
        f"{name}/--no-{name[2:]}" if kind is bool and field.default else name,
        help=text,
        show_default=False,
        metavar=metavar,
        rich_help_panel=field.metadata["panel"],
    )
    annotation: Any = Annotated[kind | None, option]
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
        wrapper.settings = every  # type: ignore[attr-defined]
        return wrapper

    return decorate


def _tidied(parameters: list[Any]) -> list[Any]:
    """Typer would show `<bool>` after a switch."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _tidied(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _tidied(super().get_params(ctx))


def tidy_help(app: typer.Typer) -> None:
    app.info.cls = _Group
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        tidy_help(typing.cast(typer.Typer, group.typer_instance))
