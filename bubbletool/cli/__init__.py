"""The command line: parse, call the API, print. Modules here import the library only when they run."""

import errno
import gc
import importlib
import io
import logging
import os
import shlex
import signal
import sys
from typing import Annotated

import typer

from bubbletool import __version__, progress, provenance
from bubbletool.cli import console
from bubbletool.cli.options import tidy_help
from bubbletool.errors import NO_ROOM, InputError, RunError
from bubbletool.provenance import readable

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
WRONG_PATH = {
    errno.ENOENT,
    errno.EACCES,
    errno.EPERM,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
}
#: The modules of the commands, in the order of `--help`: each pipeline's steps, then what they share.
COMMANDS = [
    "convert",
    "coarsen",
    "train_pinn",
    "infer",
    "extract",
    "train_segmenter",
    "learn_rules",
    "predict",
    "measure",
    "score",
    "plot",
    "doctor",
    "simulate",
]


def _add_commands() -> None:
    """A module has a `command`, or an `app` of subcommands."""
    for module_name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{module_name}")
        name = module_name.replace("_", "-")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)


_add_commands()
tidy_help(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bubbletool {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Physics-informed models of bubbly flows and readable growth rules of foams.

    Flow: coarsen, train-pinn, predict, score. Foam: extract, learn-rules, predict, score.
    """


def _call(arguments: list[str]) -> int:
    status = 0
    try:
        app(arguments, prog_name="bubbletool")
    except SystemExit as end:
        status = int(end.code or 0)
    sys.stdout.flush()
    return status


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    log, handler = logging.getLogger("bubbletool"), console.LogHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    command = provenance.command.set(readable(shlex.join(["bubbletool", *arguments])))
    display = progress.display.set(console.show_progress)
    try:
        return _call(arguments)
    except (InputError, RunError) as error:
        console.remark(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        if error.errno in WRONG_PATH:
            console.remark(f"Error: {error.filename}: {error.strerror}. Check the path.")
            return 2
        if error.errno in NO_ROOM:
            console.remark(f"Error: cannot write {error.filename or 'the report'}: {error.strerror}.")
            return 1
        raise
    except MemoryError:
        console.remark("Error: out of memory. Use less data, or ask for more memory.")
        return 1
    finally:
        log.removeHandler(handler)
        provenance.command.reset(command)
        progress.display.reset(display)


def _drop_unwritable_output() -> None:
    """Otherwise Python would try again as it exits, and print a traceback."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    # Leaving by an exception removes half-written outputs.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    status = run(sys.argv[1:])
    _drop_unwritable_output()
    gc.freeze()  # with TensorFlow loaded, the last collection would take a second
    sys.exit(status)
