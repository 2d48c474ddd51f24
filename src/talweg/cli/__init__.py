"""The `talweg` command. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import io
import logging
import sys
import warnings
from collections.abc import Sequence

import typer

from talweg import __version__
from talweg.cli.apply import evaluate, export, predict
from talweg.cli.design import optimum, suggest
from talweg.cli.display import say
from talweg.cli.parameters import with_groups
from talweg.cli.signals import ending_as_ctrl_c
from talweg.cli.train import compare, fit, sweep
from talweg.cli.understand import gallery, report

app = typer.Typer(
    help="Train neural networks on tables, with no learning rate to pick.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, predict, evaluate, report, optimum, suggest, export, sweep, compare, gallery):
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"talweg {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A fault in the input takes one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Looking for garbage among the libraries' objects would take a third of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    notices = logging.StreamHandler()
    logging.getLogger("talweg").addHandler(notices)
    try:
        with warnings.catch_warnings(), ending_as_ctrl_c() as signals:
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}", err=True)
            status = app(arguments, prog_name="talweg", standalone_mode=False) or 0
            return 128 + signals[0] if signals else status
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, MemoryError, ImportError) as error:
        return _fail(str(error) or "out of memory")
    finally:
        logging.getLogger("talweg").removeHandler(notices)


def _fail(message: str, status: int = 1) -> int:
    say(f"Error: {' '.join(message.splitlines())}", err=True)
    return status
