"""Learning from outbound mail: whom users write to, and which accounts seem to be stolen.

Raises StoreError or OSError, and then nothing of the batch was kept. MAX_KEYS bounds the store.
"""

import logging
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from spamfilterd.learning import accounts
from spamfilterd.learning.records import SentMail
from spamfilterd.model.correspondence import key_of
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.store import outbound
from spamfilterd.store.database import Database, update_state
from spamfilterd.store.outbound import Account, Key

CORRESPONDENT_DAYS, MESSAGE_ID_DAYS, IDLE_ACCOUNT_DAYS = 365, 30, 180
MAX_KEYS = 5_000_000

log = logging.getLogger(__name__)


def note_sent(database: Database, mail: Sequence[SentMail]) -> None:
    """Take a batch of outbound messages, in their order."""
    with database.write_quietly() as connection:
        state = outbound.take_turn(connection)
        batch = _Batch(connection, state.secret, mail)
        for sent in mail:
            batch.take(sent)
        suspects = batch.store(state.key_serial)
        if suspects:  # so that every host hears of it at once
            update_state(connection, revision=state.revision + 1)
            database.backend.announce(connection)
    for account in suspects:
        log.error("the account %a seems to be stolen: %s", account.name, account.reason)


def expire(database: Database, now: float) -> None:
    with database.write_quietly() as connection:
        outbound.take_turn(connection)
        outbound.expire(connection, _day(now), MAX_KEYS, now - IDLE_ACCOUNT_DAYS * 86400)


class _Batch:
    def __init__(self, connection: Connection, secret: bytes, mail: Sequence[SentMail]) -> None:
        self._connection, self._secret = connection, secret
        self._accounts = outbound.find_accounts(connection, list({one.account for one in mail}))
        wanted = {key.key for one in mail for key in (*self._sent(one), *self._credits(one))}
        self._stored = outbound.expiries(connection, list(wanted))
        self._keys: dict[int, Key] = {}
        self._new_suspects: list[Account] = []

    def take(self, sent: SentMail) -> None:
        is_suspect = bool(sent.account) and self._judge(sent)
        keys = list(self._sent(sent))
        if not (is_suspect or sent.is_automatic or (sent.score or 0) >= SPAM_POINTS):
            keys += self._credits(sent)
        self._keys.update((key.key, key) for key in keys)

    def store(self, serial: int) -> list[Account]:
        """Returns the accounts that have just become suspect."""
        outbound.put_keys(self._connection, list(self._keys.values()), self._stored, serial)
        outbound.put_accounts(self._connection, list(self._accounts.values()))
        for account in self._new_suspects:  # the thief was at work before we noticed
            writer = key_of(self._secret, "account", account.name)
            outbound.delete_writers_keys(self._connection, writer, _day(account.updated) - 1)
        return self._new_suspects

    def _judge(self, sent: SentMail) -> bool:
        """Whether the account is suspect now."""
        strangers = sent.more_recipients + sum(
            not any(self._knows(key_of(self._secret, "wrote", user, to)) for user in sent.users)
            for to in sent.recipients
        )
        before = self._accounts.get(sent.account, Account(sent.account, sent.time))
        after = self._accounts[sent.account] = accounts.judge(before, sent, strangers)
        if after.suspect_since is not None and before.suspect_since is None:
            self._new_suspects.append(after)
        return after.suspect_since is not None

    def _knows(self, key: int) -> bool:
        return key in self._stored or key in self._keys

    def _sent(self, sent: SentMail) -> Iterator[Key]:
        """Whoever sent it, a bounce of it is a true one."""
        if sent.message_id:
            day = _day(sent.time)
            yield Key(key_of(self._secret, "sent", sent.message_id), 0, day, day + MESSAGE_ID_DAYS)

    def _credits(self, sent: SentMail) -> Iterator[Key]:
        secret, day = self._secret, _day(sent.time)
        writer = key_of(secret, "account", sent.account)
        for user in sent.users:
            for to in sent.recipients:
                yield Key(key_of(secret, "wrote", user, to), writer, day, day + CORRESPONDENT_DAYS)
            if sent.message_id:
                key = key_of(secret, "thread", user, sent.message_id)
                yield Key(key, writer, day, day + MESSAGE_ID_DAYS)


def _day(seconds: float) -> int:
    return int(seconds // 86400)
