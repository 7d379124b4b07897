"""The `spamfilter` program.

A command's module is imported only when that command runs, so each pays for its own libraries
alone. A SpamfilterError or OSError ends the program with one line and exit status 1.
"""

import errno
import importlib
import io
import os
import sys
from typing import Any

import click

from spamfilterd import __version__
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.importing import lasting_imports
from spamfilterd.cli.options import settings_options
from spamfilterd.cli.terminal import printable

COMMAND_MODULES = {
    "train": "train",
    "scan": "scan",
    "explain": "scan",
    "evaluate": "evaluate",
    "quarantine": "quarantine",
    "senders": "senders",
    "console-link": "console_link",
    "learn": "learn",
    "status": "status",
    "history": "history",
    "report": "report",
    "model": "model",
    "ledger": "ledger",
    "account": "account",
    "check": "admin",
    "reload": "admin",
    "health": "admin",
    "doctor": "doctor",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        module = importlib.import_module(f"spamfilterd.cli.{COMMAND_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        with lasting_imports():
            return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # We spread work over processes. BLAS threads would only slow the start and fight them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):  # mail holds letters that a locale may lack
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SpamfilterError as error:
            raise click.ClickException(printable(str(error))) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly, as `| head` expects
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}")) from error


@click.group("spamfilter", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="spamfilter")
@settings_options
def main() -> None:
    """Train, query and administer the spamfilterd mail filter."""
