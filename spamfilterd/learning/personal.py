"""Publishing each ordinary user's own labels, as the files that workers look a recipient up in.

A manifest says what the files hold, so a new label rewrites only its teacher's, even after a
restart. The manifest is written last. Raises StoreError or OSError.

A user's other addresses come from the fields of mail that they taught, which they can forge. So an
address never counts as theirs if it is known to be a colleague's.
"""

import pwd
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
from spamfilterd.store import ledger, outbound, recent
from spamfilterd.store.ownership import as_owner, make_folder
from spamfilterd.store.recent import Activity

FORMAT = 2
MAX_ADDRESSES = 100  # of one user, besides the login
# Debian gives these to people. Mail for other accounts, such as root, goes to somebody by an alias.
_PEOPLES_UIDS = range(1000, 60000)


class _User(msgspec.Struct, frozen=True, array_like=True):
    activity: Activity
    addresses: list[str]


class _Manifest(msgspec.Struct):
    version: tuple[int, int] = (0, 0)  # FORMAT, and the store's count of replacements
    users: dict[str, _User] = {}
    aliases: dict[str, list[str]] = {}  # the users behind each address


class PersonalPublisher:
    def __init__(self, settings: Settings) -> None:
        self._state_dir, self._trusted = settings.state_dir, trusted_teachers(settings.learning)
        self._files = PersonalFiles(settings.state_dir)
        self.manifest = self._files.folder / "manifest"

    def publish(self, connection: Connection, describer: Describer, replacements: int) -> None:
        old = self._read_manifest()
        new = _Manifest((FORMAT, replacements), {})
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
        new.aliases = self._aliases(connection, new.users)
        if new == old:
            return
        before, now = old.aliases, new.aliases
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
        claimed = list(dict.fromkeys(addresses))[:MAX_ADDRESSES]
        return [address for address in claimed if not _is_another_system_user(address, login)]

    def _aliases(self, connection: Connection, users: dict[str, _User]) -> dict[str, list[str]]:
        """The users behind each address. One that is somebody's login belongs to nobody else."""
        teachers = {*users, *self._trusted}
        claims = [
            (login, address, _as_login(address, login))
            for login, user in users.items()
            for address in user.addresses
            if address not in teachers
        ]
        logins = set(teachers)
        for names in ledger.batches(list({owner for _, _, owner in claims} - teachers)):
            logins.update(outbound.find_accounts(connection, names))
            logins.update(ledger.import_owners(connection, names))
        found = defaultdict(list)
        for login, address, owner in claims:
            if owner == login or owner not in logins:
                found[address].append(login)
        return dict(found)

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


def _as_login(address: str, like: str) -> str:
    """The login that would own this address. A site's logins are all addresses, or all names."""
    return address if "@" in like else address.rpartition("@")[0]


def _is_another_system_user(address: str, login: str) -> bool:
    name = address.rpartition("@")[0]
    if "@" in login or name == login:
        return False
    try:
        return pwd.getpwnam(name).pw_uid in _PEOPLES_UIDS
    except KeyError:
        return False
