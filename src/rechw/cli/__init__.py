"""The `rechw` command. Heavy libraries load inside the commands, so that help is instant."""

import io
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import rechw
from rechw.cli.loading import with_flags
from rechw.cli.options import with_option_groups
from rechw.cli.output import notice
from rechw.errors import InputError

COMMANDS = (
    "fit",
    "predict",
    "choose_k",
    "score",
    "generate",
    "compare",
    "reproduce",
    "fetch",
    "compile",
)
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

app = typer.Typer(
    name="rechw",
    help=rechw.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for _name in COMMANDS:
    app.command()(with_option_groups(getattr(import_module(f"{__name__}.{_name}"), _name)))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rechw {rechw.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and turn each error that a user can cause into a short message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold any character.
        sys.stdout.reconfigure(errors="backslashreplace")
    # These signals raise SystemExit, so that half-written files are removed as after Ctrl-C.
    # A signal that is already ignored, as under nohup, is left alone.
    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]
    for number in handled:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notice(f"Warning: {message}")
            app(arguments, prog_name="rechw", windows_expand_args=False)
    except InputError as error:
        _fail(with_flags(str(error)))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
    except MemoryError:
        _fail("there is not enough memory for this data")
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _fail(message: object) -> NoReturn:
    notice(f"Error: {message}")
    sys.exit(1)
