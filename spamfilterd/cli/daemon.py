"""The `spamfilterd` program. A fault in the set-up ends it with one line and exit status 1."""

import contextlib
import signal
import socket
from functools import partial
from pathlib import Path
from typing import Any

import click

from spamfilterd import __version__
from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.importing import lasting_imports
from spamfilterd.cli.terminal import printable
from spamfilterd.server import process
from spamfilterd.server.sockets import Sockets
from spamfilterd.settings.load import Settings, load_settings

_PATH = click.Path(path_type=Path, readable=False)


def _serve_console(settings: Settings, listener: socket.socket) -> None:
    from spamfilterd.console.serving import serve  # so that only its own process loads all this

    serve(settings, listener)


@click.command("spamfilterd", context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--config", type=_PATH, metavar="FILE", help="The settings file.")
@click.option(
    "--socket",
    metavar="unix:PATH | inet:HOST:PORT",
    help="Where the MTA reaches the milter. Default: inet:127.0.0.1:8894.",
)
@click.option(
    "--model",
    type=_PATH,
    metavar="FILE",
    help="A model file. Default: the store's active model, else the starter model.",
)
@click.option("--workers", type=int, metavar="N", help="Default: one for each core, up to 8.")
@click.option(
    "--metrics",
    metavar="HOST:PORT | off",
    help="Where /metrics and /healthz are served. Default: 127.0.0.1:9894.",
)
@click.option(
    "--spamd",
    metavar="unix:PATH | inet:HOST:PORT",
    help="Also speak the spamd protocol, for Exim and spamc. Default: off.",
)
@click.option("--state-dir", type=_PATH, metavar="DIR", help="Where the store and models are kept.")
@click.version_option(__version__, prog_name="spamfilterd")
def main(**flags: Any) -> None:
    """Filter mail for Postfix, Sendmail or Exim.

    The daemon stays in the foreground and logs to standard error. SIGHUP reloads the settings and
    the model. SIGTERM lets the messages in flight finish.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    process.prepare()
    log.capture_logging()
    try:
        with contextlib.ExitStack() as closing:
            settings = load_settings(**flags)
            sockets = Sockets(settings, closing)
            with lasting_imports():
                from spamfilterd.server.supervisor import Supervisor
            Supervisor(settings, sockets, partial(load_settings, **flags), _serve_console).run()
    except SpamfilterError as error:
        raise click.ClickException(printable(str(error))) from error
    log.event("info", "stopped")


if __name__ == "__main__":
    main()
