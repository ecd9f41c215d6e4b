"""The command group, and the one place where errors become messages and exit codes."""

import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

import click

from catfold import __version__
from catfold.errors import CatfoldError
from catfold.kernels.machine import UNLIMITED, address_space, cores

COMMANDS = (
    "encode",
    "apply",
    "rank",
    "report",
    "update",
    "forget",
    "drift",
    "export",
    "verify",
    "info",
)
_STOPS = [x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")]
_SECONDS_TO_CLEAN_UP = 30
EXAMPLES = """\b
Examples:
  catfold encode train.csv --target late -o train.parquet --save model.catfold
  catfold apply model.catfold test.csv -o test.parquet
"""


class Commands(click.Group):
    """Each command lives in the module of its name, and is imported only when it is used."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"catfold.cli.{name}"), name) if name in COMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        try:
            import pyarrow as pa

            pa.set_cpu_count(min(pa.cpu_count(), cores()))  # Arrow overlooks a container's quota
            with warnings.catch_warnings():
                show = cache(lambda text: click.echo(f"Warning: {text}", err=True))  # each once
                warnings.showwarning = lambda message, *_, **__: show(str(message))
                return super().invoke(context)
        except BrokenPipeError:
            # The reader has what it wanted. Without this, Python would complain as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
        except KeyboardInterrupt:
            _fail("interrupted. No partial file was kept.", 130)
        except MemoryError:
            _fail("out of memory. Encode fewer columns, or use a larger machine.")
        except (CatfoldError, ImportError) as error:
            _fail(str(error))
        except OSError as error:
            if error.filename:
                _fail(f"{error.strerror}: {error.filename!r}")
            _fail(f"a file could not be read or written: {error}")
        except pa.ArrowException as error:
            _fail(f"the table could not be processed: {error}")


def _fail(message: str, status: int = 2) -> NoReturn:
    # A library's message may quote a cell as it is.
    message = "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in message)
    with suppress(OSError):  # the terminal may have hung up
        click.echo(f"Error: {message}", err=True)
    raise SystemExit(status)


@click.group(
    cls=Commands,
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def main() -> None:
    """Turn categorical columns into numbers for machine learning, without leaking the label."""


def run() -> None:
    if address_space() < UNLIMITED:
        # Arrow's own allocator reserves a gigabyte, and Arrow hangs if a thread then cannot start.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stop in _STOPS:
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, _interrupt)
    # Text for people follows the console, which may lack a letter. Data goes out as UTF-8 bytes.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(prog_name="catfold", windows_expand_args=False)
    except Exception:  # Python's own status, 1, would be read as drift or a difference
        sys.excepthook(*sys.exc_info())
        raise SystemExit(2) from None


def _interrupt(*_: object) -> NoReturn:
    """Clean up as Ctrl-C does. A closing terminal signals twice, which must not cut that short."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.alarm(_SECONDS_TO_CLEAN_UP)  # which ends a process that is stuck
    raise KeyboardInterrupt
