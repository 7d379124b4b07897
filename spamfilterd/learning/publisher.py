"""From the store to the files that this host scores with.

`sync` is safe from any thread or process, and costs one query when nothing has changed. If the
active model has no usable build, the host keeps the base it has; with none, it only tags, on the
starter. Raises StoreError or OSError, and then every published file is still whole.
"""

import contextlib
import logging
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from spamfilterd.checks.site import Site
from spamfilterd.learning.corrections import Corrector
from spamfilterd.learning.describing import Describer
from spamfilterd.learning.personal import PersonalPublisher
from spamfilterd.model.file import ModelError, parse_model
from spamfilterd.model.linear import Model
from spamfilterd.model.published import LiveFiles, Published, map_model, stamp
from spamfilterd.settings.load import Settings
from spamfilterd.store import models
from spamfilterd.store.database import Database, StoreState, read_state
from spamfilterd.store.ownership import as_owner, locked_folder
from spamfilterd.store.schema import STARTER

log = logging.getLogger(__name__)


class Synced(NamedTuple):
    state: StoreState
    published: Published
    base: Model
    needs_build: bool
    judged_through: int  # the last label that has been before the gate


class _Stamps(NamedTuple):
    """Of the published files, to notice when something else has changed them."""

    current: object = None
    base: object = None
    personal: object = None


class Publisher:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._site = Site(settings)
        self._files = LiveFiles(settings.state_dir)
        self._personal = PersonalPublisher(settings)
        self._forget_messages()
        self._stamps = _Stamps()
        self.last: Synced | None = None

    def sync(self) -> Synced:
        """Publish the store's present state, if it is not published yet."""
        alone = locked_folder(self._settings.state_dir, self._files.folder)
        with alone, self._database.read() as connection:
            state, last = read_state(connection), self.last
            stamps = self._stamp(last.published) if last else _Stamps()
            if last and last.state.revision == state.revision and stamps == self._stamps:
                self.last = last._replace(state=state)
                return self.last
            if last and last.state.replacements != state.replacements:
                self._forget_messages()
            intact = last if last and stamps.base == self._stamps.base else None
            active = models.recipe(connection, state.active)
            published, base, needs_build = self._base(connection, active, intact)
            # Taken before the slow part, so that a base replaced meanwhile is noticed next time.
            base_stamp = (stamps if intact and base is intact.base else self._stamp(published)).base
            known_through = 0 if published.starter else active.fitted_through
            correction = self._corrector.fit(connection, base, known_through)
            published = msgspec.structs.replace(published, correction=correction)
            if not (last and last.published == published and stamps == self._stamps):
                with as_owner(self._settings.state_dir):
                    self._files.write(published)
            self._personal.publish(connection, self._describer, state.replacements)
            judged_through = models.judged_through(state, active)
            self.last = Synced(state, published, base, needs_build, judged_through)
            self._stamps = self._stamp(published)._replace(base=base_stamp)
            return self.last

    def _forget_messages(self) -> None:
        self._describer = Describer(self._settings, self._site)
        self._corrector = Corrector(self._settings, self._site, self._describer)

    def _stamp(self, published: Published) -> _Stamps:
        paths = self._files.current, self._files.base_path(published), self._personal.manifest
        return _Stamps(*map(stamp, paths))

    def _base(
        self, connection: Connection, active: models.Recipe, intact: Synced | None
    ) -> tuple[Published, Model, bool]:
        """The base to score with, now on disk, and whether the active one needs building."""

        def load(published: Published) -> Model:
            same = intact and self._files.base_path(intact.published)
            if intact and same == self._files.base_path(published):
                return intact.base
            return map_model(self._files.base_path(published))

        def starter(tag_only: bool) -> tuple[Published, Model, bool]:
            base = load(Published(base_id="", starter=True, tag_only=tag_only))
            return Published(base_id=base.id, starter=True, tag_only=tag_only), base, tag_only

        if active.number == STARTER:
            return starter(tag_only=False)
        if active.model_id is not None:
            wanted = Published(base_id=active.model_id, starter=False, tag_only=False)
            with contextlib.suppress(ModelError, FileNotFoundError):
                return wanted, load(wanted), False
            try:
                content = models.content(connection, active.number) or b""
                parse_model(content)
            except ModelError as error:
                log.error("model %d in the store is unusable: %s", active.number, error)
            else:
                with as_owner(self._settings.state_dir):
                    self._files.write_base(wanted, content)
                return wanted, map_model(self._files.base_path(wanted)), False
        with contextlib.suppress(ModelError, FileNotFoundError):
            cached = self._files.read()
            if not cached.starter:
                kept = Published(base_id=cached.base_id, starter=False, tag_only=False)
                return kept, load(kept), True
        return starter(tag_only=True)
