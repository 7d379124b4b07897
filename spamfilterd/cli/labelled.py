"""The options by which `train` and `evaluate` are told where labelled mail is."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.moments import moment
from spamfilterd.cli.terminal import Problems, note
from spamfilterd.mailboxes.imap import Location
from spamfilterd.mailboxes.selection import Selection
from spamfilterd.mailboxes.sources import Sources
from spamfilterd.settings.load import read_text

PASSWORD_VARIABLE = "SPAMFILTERD_IMAP_PASSWORD"
_PATH = click.Path(readable=False, allow_dash=True)
_FILE = click.Path(readable=False, path_type=Path)


def with_sources(command: Callable[..., Any]) -> Callable[..., Any]:
    """Accept --ham, --spam, FOLDER and the options about them; pass them on as `sources`."""

    @click.option("--ham", multiple=True, type=_PATH, help="Wanted mail. Repeatable.")
    @click.option("--spam", multiple=True, type=_PATH, help="Unwanted mail. Repeatable.")
    @click.argument("folders", nargs=-1, metavar="[FOLDER]...", type=_PATH)
    @click.option(
        "--imap-password-file",
        type=_FILE,
        metavar="FILE",
        help=f"The password for imaps:// sources. Default: ${PASSWORD_VARIABLE}, else ask.",
    )
    @click.option("--imap-oauth", is_flag=True, help="That password is an OAuth 2.0 access token.")
    @click.option(
        "--imap-ca-file",
        type=_FILE,
        metavar="FILE",
        help="Certificates to trust for imaps:// sources. Default: the system's.",
    )
    @click.option(
        "--since",
        metavar="WHEN",
        callback=moment,
        help="Leave out older mail: a date such as 2026-01-31, or an age such as 90d.",
    )
    @click.option(
        "--sample",
        type=click.IntRange(min=1),
        metavar="N",
        help="Take at most N messages of each class, at random but the same in each run.",
    )
    @functools.wraps(command)
    def run(
        ham: tuple[str, ...],
        spam: tuple[str, ...],
        folders: tuple[str, ...],
        imap_password_file: Path | None,
        imap_oauth: bool,
        imap_ca_file: Path | None,
        since: float | None,
        sample: int | None,
        **arguments: Any,
    ) -> Any:
        passwords = _passwords(imap_password_file)
        sources = Sources(
            ham,
            spam,
            folders,
            Problems(),
            _left_out,
            passwords,
            imap_ca_file,
            imap_oauth,
            Selection(since, sample),
        )
        return command(sources=sources, **arguments)

    return run


def require_writable(path: Path | None) -> None:
    """Fail before the work, not after it."""
    if path is None:
        return
    if path.is_dir():
        raise SpamfilterError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        raise SpamfilterError(f"cannot write {path}: it is not a regular file")
    if not path.parent.is_dir():
        raise SpamfilterError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise SpamfilterError(f"cannot write {path}: no permission to write in {path.parent}")


def _left_out(what: str) -> None:
    note(f"Left out {what}")


def _passwords(file: Path | None) -> Callable[[Location], str]:
    hosts: set[str] = set()

    def password(location: Location) -> str:
        given = read_text(file).strip("\r\n") if file else os.environ.get(PASSWORD_VARIABLE)
        if given:
            hosts.add(location.host)
            if len(hosts) > 1:
                raise SpamfilterError(
                    f"one password will not be sent to several servers ({', '.join(sorted(hosts))})"
                    ": run on a terminal to be asked for each"
                )
            return given
        if file:
            raise SpamfilterError(f"{file} holds no password")
        if not sys.stdin.isatty():
            raise SpamfilterError(
                f"{location.account} needs a password: "
                f"give --imap-password-file or set {PASSWORD_VARIABLE}"
            )
        return str(click.prompt(f"Password for {location.account}", hide_input=True, err=True))

    return password
