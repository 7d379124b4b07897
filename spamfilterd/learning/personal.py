"""Publishing each ordinary user's own labels, as the files that workers look a recipient up in.

A manifest says what the files hold, so a new label rewrites only its teacher's, even after a
restart. The manifest is written last. Raises StoreError or OSError.
"""

from collections import defaultdict
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from spamfilterd.base.files import write_atomically
from spamfilterd.learning.corrections import MAX_LABELS
from spamfilterd.learning.describing import Describer
from spamfilterd.learning.influence import trusted_teachers
from spamfilterd.model.memory import remember
from spamfilterd.model.personal import Personal, PersonalFiles
from spamfilterd.settings.load import Settings
from spamfilterd.store import recent
from spamfilterd.store.ownership import as_owner, make_folder
from spamfilterd.store.recent import Activity

FORMAT = 1
MAX_ADDRESSES = 100  # of one user, besides the login


class _User(msgspec.Struct, frozen=True, array_like=True):
    activity: Activity
    addresses: list[str]


class _Manifest(msgspec.Struct):
    version: tuple[int, int] = (0, 0)  # FORMAT, and the store's count of replacements
    users: dict[str, _User] = {}
    trusted: list[str] = []


class PersonalPublisher:
    def __init__(self, settings: Settings) -> None:
        self._state_dir, self._trusted = settings.state_dir, trusted_teachers(settings.learning)
        self._files = PersonalFiles(settings.state_dir)
        self.manifest = self._files.folder / "manifest"

    def publish(self, connection: Connection, describer: Describer, replacements: int) -> None:
        old = self._read_manifest()
        new = _Manifest((FORMAT, replacements), {}, sorted(self._trusted))
        with as_owner(self._state_dir):
            make_folder(self._files.folder, 0o750)
        is_current = old.version == new.version
        for login, activity in recent.activity(connection).items():
            if login in self._trusted:
                continue
            known = old.users.get(login)
            if known is None or known.activity != activity or not is_current:
                known = _User(activity, self._write_user(connection, describer, login))
            new.users[login] = known
        if new == old:
            return
        before, now = _aliases(old), _aliases(new)
        for address, logins in now.items():
            if before.get(address) != logins or not is_current:
                self._write(self._files.path(address), Personal(logins=tuple(logins)))
        self._delete_all_but({*new.users, *now}, {*old.users, *before} if is_current else None)
        self._write(self.manifest, new)

    def _write_user(self, connection: Connection, describer: Describer, login: str) -> list[str]:
        """Returns the user's other addresses."""
        labels = recent.by_user(connection, login, MAX_LABELS)
        memory = remember(describer.describe(connection, labels, is_personal=True))
        self._write(self._files.path(login), Personal(memory))
        addresses = (address for label in labels for address in label.recipients.split())
        return list(dict.fromkeys(addresses))[:MAX_ADDRESSES]

    def _delete_all_but(self, names: set[str], earlier: set[str] | None) -> None:
        if earlier is None:  # we cannot tell what is there
            kept = {self.manifest, *(Path(self._files.path(name)) for name in names)}
            surplus = set(self._files.folder.iterdir()) - kept
        else:
            surplus = {Path(self._files.path(name)) for name in earlier - names}
        for path in surplus:
            path.unlink(missing_ok=True)

    def _read_manifest(self) -> _Manifest:
        try:
            return msgspec.msgpack.decode(self.manifest.read_bytes(), type=_Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            return _Manifest()

    def _write(self, path: Path | str, content: Personal | _Manifest) -> None:
        with as_owner(self._state_dir):
            write_atomically(Path(path), msgspec.msgpack.encode(content), 0o640)


def _aliases(manifest: _Manifest) -> dict[str, list[str]]:
    """The users behind each address. One that is a teacher's login belongs to nobody else."""
    found = defaultdict(list)
    for login, user in manifest.users.items():
        for address in user.addresses:
            if address not in manifest.users and address not in manifest.trusted:
                found[address].append(login)
    return found
