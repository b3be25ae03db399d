"""The `rpci` program: exit codes, signals, and the list of commands."""

import signal
import sys
from typing import Annotated

import typer

from rpci_cli.options import COMMANDS
from rpci_cli.runtime.errors import RpciError
from rpci_cli.runtime.messages import log, show_messages
from rpci_cli.runtime.process import prepare_to_leave, tune_process
from rpci_cli.runtime.version import __version__

HELP = """Integrate single-cell RNA-seq batches from files on disk, keeping real differences.

Exit codes: 0 done, 1 a bug, 2 usage or config, 3 bad data, 128+n a signal."""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rpci {__version__}")
        raise typer.Exit


def _compile(wanted: bool) -> None:
    if wanted:
        from rpci_cli.cli.rehearsal import compile_for_all

        compile_for_all()
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    compile: Annotated[
        bool,
        typer.Option(
            "--compile", callback=_compile, help="Compile now, for all users of this install."
        ),
    ] = False,
) -> None:
    """Typer needs a callback to hang these on."""


def build_app(wanted: str | None) -> typer.Typer:
    """Only the wanted command gets its options, so that starting imports nothing heavy."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help=HELP)(_top_level)
    for command, summary in COMMANDS.items():
        if command == wanted:
            from rpci_cli.cli.command import NoFlagTwice, command_function

            app.command(command, cls=NoFlagTwice)(command_function(command))
        else:
            app.command(command, help=summary)(lambda: None)
    return app


def _stop(number: int, _frame: object) -> None:
    # An exception, so that partial outputs and scratch space are removed on the way out.
    raise SystemExit(128 + number)


def invoke(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    show_messages()
    wanted = next((word for word in arguments if not word.startswith("-")), None)
    try:
        build_app(wanted)(arguments, prog_name="rpci")
    except RpciError as error:
        log.error("%s", error)
        return error.exit_code
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> None:
    tune_process()
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) is not signal.SIG_IGN:  # as under nohup
            signal.signal(name, _stop)
    code = invoke(sys.argv[1:])
    prepare_to_leave()
    sys.exit(code)
