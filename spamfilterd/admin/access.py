"""How a command reaches the store, whether or not the daemon runs. Raises SpamfilterError.

A running daemon is asked which store it uses, so that a command given only the state directory
cannot work on another. The right to administer is the right to open the store's folder.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.publisher import Publisher
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from spamfilterd.store import models
from spamfilterd.store.database import Database, read_state, store_exists
from spamfilterd.store.schema import STARTER

if TYPE_CHECKING:
    from spamfilterd.learning.refitting import Refitter

SYNC_SECONDS = 120.0

Report = Callable[[str], None]


class StoreSettings(msgspec.Struct, frozen=True):
    """The settings that the store's code needs, in a form that can be sent."""

    state_dir: str
    store: str | None
    password_file: str | None
    learning: LearningSettings

    @classmethod
    def of(cls, settings: Settings) -> "StoreSettings":
        password_file = str(settings.store_password_file) if settings.store_password_file else None
        return cls(str(settings.state_dir), settings.store, password_file, settings.learning)

    def over(self, settings: Settings) -> Settings:
        return msgspec.structs.replace(
            settings,
            store=self.store,
            store_password_file=Path(self.password_file) if self.password_file else None,
            learning=self.learning,
        )


class Session:
    """An open store. A command that changes it calls `publish` or `settle` at the end."""

    def __init__(self, settings: Settings, database: Database, report: Report) -> None:
        self.settings, self.database, self._report = settings, database, report

    def daemon_runs(self) -> bool:
        try:
            return bool(control.ask_learner(self.settings.state_dir, {"do": "settings"}))
        except control.NotRunning:
            return False

    def publish(self) -> None:
        """Return once this host scores with the store's present state."""
        try:
            control.ask_learner(self.settings.state_dir, {"do": "sync"}, timeout=SYNC_SECONDS)
        except control.NotRunning:
            Publisher(self.settings, self.database).sync()

    def settle(self) -> None:
        """Publish, and rebuild the active model if its build was deleted."""
        self.publish()
        with self.database.read() as connection:
            active = read_state(connection).active
        if self.ensure_built(active):
            self.publish()

    def ensure_built(self, number: int) -> bool:
        """Build the model unless this host can use it as it is. True if that was needed."""
        with self.database.read() as connection:
            if number == STARTER or models.load(connection, number):
                return False
        self._report(f"Rebuilding model {number} from the ledger")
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
                    yield Refitter(self.database, self.settings.learning)
                    return
            self._report("Waiting for another training run to end")


@contextlib.contextmanager
def open_session(settings: Settings, report: Report, create: bool = False) -> Iterator[Session]:
    with contextlib.suppress(control.NotRunning):
        reply = control.ask_learner(settings.state_dir, {"do": "settings"})
        settings = msgspec.convert(reply["settings"], StoreSettings).over(settings)
    if not create and not store_exists(settings):
        raise SpamfilterError(f"there is no store in {settings.state_dir} yet")
    with Database.open(settings) as database:
        report(f"Store: {database.name}")
        yield Session(settings, database, report)
