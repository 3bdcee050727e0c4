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

from bubbletool.api.options import Options
from bubbletool.settings import alternatives, described, flag

Command = Callable[..., None]

METAVARS = {int: "<int>", float: "<float>", str: "<str>", Path: "<path>"}


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind: Any = str if field.metadata["duration"] else alternatives(field.type)[0]
    item = kind
    if typing.get_origin(kind) is tuple:
        item = typing.get_args(kind)[0]
        kind = types.GenericAlias(list, item)
    name, text = flag(field.name), described(field)
    metavar = "<duration>" if field.metadata["duration"] else METAVARS.get(item)
    if typing.get_origin(item) is Literal:
        # In their own column, the choices would leave little room for the text.
        choices, metavar = list(map(str, typing.get_args(item))), "<name>"
        words = re.findall(r"[\w+-]+", field.metadata["help"])
        if not set(choices) <= set(words):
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


def with_options(options: Options) -> Callable[[Command], Command]:
    """Give a command the options of its function in the API, with their help.

    The command takes `**options`, which holds only those that the user gave.
    """

    def decorate(command: Command) -> Command:
        added = {name: _parameter(field) for name, field in options.fields.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            not_given = [name for name in added if given[name] in (None, [])]
            command(**{name: value for name, value in given.items() if name not in not_given})

        own = inspect.signature(command).parameters
        for name, text in options.own.items():
            own[name].annotation.__metadata__[0].help = text
        parameters = [*(each for each in own.values() if each.kind is not each.VAR_KEYWORD), *added.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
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
