"""The model in use: --model, else the store's active model with its corrections, else the starter.

It is read from files in the state directory, never from the database, and a change is noticed
within CHECK_SECONDS. Scoring is safe from any thread. If the files turn unusable, the model already
loaded stays; with none, the starter scores and `tag_only` is set. Only the constructor raises: for
a bad --model, or a state directory that this user may not read.
"""

import logging
import time
from pathlib import Path
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.model.correction import Correction
from spamfilterd.model.file import ModelError, load_model, starter_path
from spamfilterd.model.linear import Model
from spamfilterd.model.published import LiveFiles, map_model, stamp
from spamfilterd.settings.load import Settings

CHECK_SECONDS = 0.1

log = logging.getLogger(__name__)


class ActiveModel(NamedTuple):
    base: Model
    correction: Correction | None = None
    tag_only: bool = False
    path: Path | None = None  # of the mapped base
    stamp: object = None


class LiveModel:
    def __init__(self, settings: Settings) -> None:
        self._files = LiveFiles(settings.state_dir)
        self._fixed = settings.model is not None
        self._seen: object = None
        self._next_check = 0.0
        self._loaded: ActiveModel
        if settings.model is not None:
            self._loaded = ActiveModel(load_model(settings.model))
            self._next_check = float("inf")
            return
        try:
            self._seen = stamp(self._files.current)
            self._loaded = self._load(None)
        except PermissionError:
            raise SpamfilterError(
                f"no permission to read the model in {self._files.folder}: "
                "run as root or in the daemon's group, or give --model"
            ) from None
        except (ModelError, OSError) as error:
            self._loaded = self._stand_in(error)

    @property
    def model(self) -> Model:
        """The base model."""
        return self.current().base

    @property
    def source(self) -> str:
        """Where the base model comes from: "file", "store" or "starter"."""
        if self._fixed:
            return "file"
        path = self.current().path
        return "store" if path and path.parent == self._files.folder else "starter"

    @property
    def tag_only(self) -> bool:
        return self.current().tag_only

    def refresh(self) -> None:
        """Take up newly published files now."""
        if self._fixed:
            return
        self._next_check = time.monotonic() + CHECK_SECONDS
        loaded, seen = self._loaded, stamp(self._files.current)
        # A mapped file that is overwritten changes under us. A deleted one stays intact.
        intact = loaded.path is None or stamp(loaded.path) in (loaded.stamp, None)
        if intact and seen == self._seen:
            return
        try:
            self._loaded = self._load(loaded if intact else None)
        except (ModelError, OSError) as error:
            if intact:
                log.error("keeping model %s: %s", loaded.base.id, error)
            else:
                self._loaded = self._stand_in(error)
        self._seen = seen

    def current(self) -> ActiveModel:
        """The base and its corrections, which belong together."""
        if time.monotonic() >= self._next_check:
            self.refresh()
        return self._loaded

    def _load(self, earlier: ActiveModel | None) -> ActiveModel:
        try:
            published = self._files.read()
        except (FileNotFoundError, NotADirectoryError):
            return earlier or ActiveModel(map_model(starter_path()))
        path = self._files.base_path(published)
        seen = stamp(path)
        reusable = earlier is not None and earlier.base.id == published.base_id
        base = earlier.base if earlier and reusable else map_model(path)
        # After an upgrade, the corrections on disk may belong to the previous starter.
        correction = published.correction if base.id == published.base_id else None
        return ActiveModel(base, correction, published.tag_only, path, seen)

    def _stand_in(self, error: Exception) -> ActiveModel:
        log.error("only tagging, on the starter model: %s", error)
        return ActiveModel(map_model(starter_path()), tag_only=True)
