"""How an operation reaches the store, whether or not the daemon runs. Raises SpamfilterError.

A running daemon is asked for its settings, so that a command given only the state directory cannot
work on another store, or learn by other rules. The right to administer is the right to open the
store's folder.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import msgspec

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.site import SITE_KEYS
from spamfilterd.learning.outbound_publisher import publish_keys, publish_suspects
from spamfilterd.learning.publisher import Publisher
from spamfilterd.settings.load import Settings
from spamfilterd.settings.sending import decode_settings
from spamfilterd.store import erasure, models
from spamfilterd.store.database import Database, read_state, store_exists
from spamfilterd.store.schema import STARTER

if TYPE_CHECKING:
    from spamfilterd.learning.refitting import Refitter

SYNC_SECONDS = 120.0

# Tells the person who is waiting what is going on.
Notify = Callable[[str], None]


class OpenStore:
    """An operation that changes the store calls `publish` or `settle` at the end."""

    def __init__(self, settings: Settings, database: Database, notify: Notify) -> None:
        self.settings, self.database, self.notify = settings, database, notify

    def daemon_runs(self) -> bool:
        return _daemon_settings(self.settings) is not None

    def publish(self) -> None:
        """Return once this host scores with the store's present state."""
        try:
            control.ask_learner(self.settings.state_dir, {"do": "sync"}, timeout=SYNC_SECONDS)
        except control.NotRunning:
            Publisher(self.settings, self.database).sync()
            publish_suspects(self.settings.state_dir, self.database)
            publish_keys(self.settings.state_dir, self.database)

    def settle(self) -> None:
        """Publish, rebuild the active model if its build was deleted, and erase deleted mail."""
        self.publish()
        while self.ensure_built(self._active()):  # one that is dropped gives way to another
            self.publish()
        if not erasure.finish(self.database):
            self.notify(erasure.PUT_OFF)

    def ensure_built(self, number: int) -> bool:
        """Build the model unless this host can use it as it is. True if that was needed."""
        with self.database.read() as connection:
            if number == STARTER or models.load(connection, number):
                return False
        self.notify(f"Rebuilding model {number} from the ledger")
        with self.refitter() as refitter:
            refitter.rebuild(number)
        return True

    @contextlib.contextmanager
    def refitter(self) -> Iterator["Refitter"]:
        """Become the store's only trainer, waiting for another if need be."""
        from spamfilterd.learning.refitting import Refitter

        for wait in (False, True):
            with self.database.trainer(wait) as held:
                if held:
                    yield Refitter(self.database, self.settings)
                    return
            self.notify("Waiting for another training run to end")

    def _active(self) -> int:
        with self.database.read() as connection:
            return int(read_state(connection).active)


@contextlib.contextmanager
def open_store(settings: Settings, notify: Notify, create: bool = False) -> Iterator[OpenStore]:
    if running := _daemon_settings(settings):
        settings = _combined(running, settings)
    if not create and not store_exists(settings):
        raise SpamfilterError(f"there is no store in {settings.state_dir} yet")
    with Database.open(settings) as database:
        notify(f"Store: {database.name}")
        yield OpenStore(settings, database, notify)


def _combined(running: Settings, own: Settings) -> Settings:
    """The daemon's settings, but for what the admin has just said about whom to believe."""
    defaults = Settings(state_dir=own.state_dir)
    said = {
        key: getattr(own, key)
        for key in SITE_KEYS
        if own.config == running.config or getattr(own, key) != getattr(defaults, key)
    }
    return msgspec.structs.replace(running, state_dir=own.state_dir, **said)


def _daemon_settings(settings: Settings) -> Settings | None:
    try:
        reply = control.ask_learner(settings.state_dir, {"do": "settings"})
    except control.NotRunning:
        return None
    if not isinstance(reply["settings"], str):
        raise SpamfilterError("the running daemon is of another release: restart it")
    return decode_settings(msgspec.convert(reply["settings"], bytes))
