"""The accounts that seem to be stolen. Raises SpamfilterError."""

import time

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.accounts import cleared
from spamfilterd.mail.threads import person
from spamfilterd.store import outbound
from spamfilterd.store.outbound import Suspect


def suspects(store: OpenStore) -> list[Suspect]:
    with store.database.read() as connection:
        return outbound.suspects(connection)


def clear(store: OpenStore, name: str) -> None:
    """Let an account send again. Returns once this host does so."""
    with store.database.write() as connection:
        account = outbound.find_accounts(connection, [person(name)]).get(person(name))
        if account is None or account.suspect_since is None:
            raise SpamfilterError(f"{name} is not suspect: see `spamfilter account list`")
        outbound.put_accounts(connection, [cleared(account, time.time())])
    store.publish()
