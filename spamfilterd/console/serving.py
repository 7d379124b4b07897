"""The console's process. It answers THREADS requests at a time, and ends on SIGTERM."""

import logging
import signal
import socket
import sys
from urllib.parse import urlsplit

import waitress

from spamfilterd.admin.access import OpenStore
from spamfilterd.console.app import MAX_REQUEST_BYTES, create_app
from spamfilterd.settings.load import Settings
from spamfilterd.store.database import Database

THREADS = 4
IDLE_SECONDS = 30

log = logging.getLogger(__name__)


def serve(settings: Settings, listener: socket.socket) -> None:
    """Raises SpamfilterError only if the store's settings are wrong or its folder is not ours."""
    # Waitress then gives the requests under way, such as a release, five seconds to finish.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short wait is no news
    with Database.open(settings) as database:
        waitress.create_server(
            create_app(OpenStore(settings, database, log.info)),
            sockets=[listener],
            threads=THREADS,
            ident="spamfilterd",
            url_prefix=urlsplit(settings.console_url).path,
            max_request_body_size=2 * MAX_REQUEST_BYTES,  # up to here, we explain the limit
            channel_timeout=IDLE_SECONDS,
            asyncore_use_poll=True,
        ).run()
