"""The learner's side of the quarantine: it stores held mail, expires it, and sends the digests.

`hold` returns once the message is durable, and raises SpamfilterError otherwise. The rounds run on
a thread of their own, so a slow MTA delays no learning. A round that fails is logged and repeated.
"""

import logging
import secrets
import threading
import time

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.held_mail import HoldRequest
from spamfilterd.mail.addresses import normalise
from spamfilterd.mail.threads import person
from spamfilterd.settings.load import Settings
from spamfilterd.store import journal, quarantine, tokens
from spamfilterd.store.database import Database, read_state

ROUND_SECONDS = 60.0
COPIES_AT_ONCE = 200  # deleted in one transaction, so that nothing waits long for the store
SPARE_SHARE = 0.5  # of the room: past this, rejected and released copies give way

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._room = settings.quarantine_megabytes << 20
        self._used = 0  # bytes: counted in each round, and added to between them
        self._storing = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._run_rounds, daemon=True).start()

    def hold(self, request: HoldRequest, content: bytes) -> None:
        details = msgspec.json.encode(request.details)
        message = {
            "id": request.details.history_id or secrets.token_hex(8),
            "size": len(content),
            "details": details,
            "content": content,
        }
        # Rejected mail may run over its share between two rounds, but never fills the room.
        room = self._room * (1 + SPARE_SHARE) / 2 if request.is_rejected else self._room
        with self._storing:
            if self._used + len(content) > room:
                raise SpamfilterError("the quarantine is full: raise quarantine_megabytes")
            with self._database.write_quietly() as connection:
                quarantine.add(
                    connection,
                    message,
                    {recipient: person(recipient) for recipient in request.recipients},
                    checksum=request.checksum,
                    state=quarantine.REJECTED if request.is_rejected else quarantine.HELD,
                    time=time.time(),
                    queue_id=request.queue_id,
                )
                if read_state(connection).moved_to:
                    raise SpamfilterError("the store has moved: set `store` and reload the daemon")
                if time.time() > request.deadline:
                    raise SpamfilterError("the store was busy for too long")
            self._used += len(content)

    def spend_pass(self, token: str, recipient: str) -> bool:
        with self._database.write_quietly() as connection:
            holder = tokens.spend(connection, "pass", token)
        return holder is not None and normalise(holder) == normalise(recipient)

    def tidy(self) -> None:
        database, oldest = self._database, time.time() - self._settings.quarantine_days * 86400
        with database.write_quietly() as connection:
            tokens.expire(connection)
            journal.expire(connection)
        deleted = COPIES_AT_ONCE
        while deleted == COPIES_AT_ONCE:
            with database.write_quietly() as connection:
                deleted = quarantine.expire(connection, oldest, COPIES_AT_ONCE)
        deleted = COPIES_AT_ONCE
        while self._count_bytes() > self._room * SPARE_SHARE and deleted:
            with database.write_quietly() as connection:
                deleted = quarantine.delete_oldest_spare(connection, COPIES_AT_ONCE)

    def _count_bytes(self) -> int:
        with self._database.read() as connection:
            self._used = quarantine.stored_bytes(connection)
        return self._used

    def _run_rounds(self) -> None:
        last_problem = ""
        while True:
            try:
                self.tidy()
                self._send_digests()
                last_problem = ""
            except Exception as error:
                if str(error) != last_problem:
                    log.error("the quarantine's expiry and digests are on hold: %s", error)
                last_problem = str(error)
            time.sleep(ROUND_SECONDS)

    def _send_digests(self) -> None:
        if self._settings.digest_hour != "off":
            from spamfilterd.admin.quarantine import digest  # slow to import

            store = OpenStore(self._settings, self._database, log.warning)
            if sent := digest.send_all(store, digest.last_due(self._settings.digest_hour)):
                log.info("sent %d digests of held mail", sent)
