"""Writing the history, and keeping it within its age and size.

Writing takes no turn among the store's writers and wakes no learner. Raises StoreError, and then
nothing of the batch was kept. One step of trimming deletes at most TRIM_ROWS entries.
"""

import threading
import time
from functools import lru_cache

import msgspec

from spamfilterd.base import ids
from spamfilterd.learning.history_entry import Entry
from spamfilterd.mail.addresses import domain_of
from spamfilterd.mail.threads import person
from spamfilterd.mail.unicode import normalise
from spamfilterd.settings.load import Settings
from spamfilterd.store import erasure, history
from spamfilterd.store.database import Database

TRIM_SECONDS = 600.0
TRIM_ROWS = 20_000
TRIM_AFTER_SHARE = 0.02  # of the size limit: when this much has been written, it is checked early
ROW_OVERHEAD_BYTES = 120  # what a database adds to an entry's two rows

decode_entry = msgspec.msgpack.Decoder(Entry).decode
_decode_batch = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def searchable(text: str) -> str:
    """The spelling in which text is stored and searched for: as read, and in one letter case."""
    if text.isascii() and text.isprintable():
        return " ".join(text.lower().split())
    return normalise(text)[0].casefold()


def person_word(address: str) -> str:
    """How one person's addresses stand among a row's recipients, which spaces part."""
    return searchable(person(address)).replace(" ", "_")


class History:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._days, self._most_bytes = settings.history_days, settings.history_megabytes << 20
        self._writing = threading.Lock()  # SQLite's own way to wait is to sleep and try again
        self._next_trim, self._written_bytes = 0.0, 0

    def add(self, batch: bytes) -> None:
        """Take a list of entries in MessagePack."""
        entries = list(map(bytes, _decode_batch(batch)))
        if not (entries and self._days):
            return
        summaries = [_summary(decode_entry(entry), len(entry)) for entry in entries]
        with self._writing, self._database.write_quietly() as connection:
            history.add(self._database.backend, connection, summaries, entries)
            self._written_bytes += sum([summary.size for summary in summaries])

    def trim_if_due(self) -> None:
        is_early = self._written_bytes > self._most_bytes * TRIM_AFTER_SHARE
        if is_early or time.monotonic() >= self._next_trim:
            self._written_bytes = 0
            has_more = self.trim(time.time())
            self._next_trim = time.monotonic() + (0 if has_more else TRIM_SECONDS)

    def trim(self, now: float) -> bool:
        """Delete the oldest entries that are past a limit. True if there may be more."""
        first_kept = ids.first_number_at(now - self._days * 86400)
        with self._database.read() as connection:
            excess = history.total_size(connection) - (self._most_bytes if self._days else 0)
            first_id = history.next_id(connection, 0)
            if first_id is None or (excess <= 0 and first_id >= first_kept):
                return False
            doomed = []
            for number, size in history.oldest(connection, TRIM_ROWS):
                if excess <= 0 and number >= first_kept:
                    break
                doomed.append(number)
                excess -= size
        if not self._days:
            return self._erase(doomed[-1])
        with self._writing, self._database.write_quietly() as connection:
            history.delete_through(connection, doomed[-1])
        return len(doomed) == TRIM_ROWS

    def _erase(self, last_id: int) -> bool:
        with self._database.write() as connection:
            if self._database.backend.shared:  # DELETE would leave the rows in PostgreSQL's files
                connection.exec_driver_sql("TRUNCATE history, history_entries")
            else:
                history.delete_through(connection, last_id)
                erasure.note_deletion(self._database, connection, None)
        return True


def _summary(entry: Entry, entry_bytes: int) -> history.Summary:
    known = [_spellings(address) for address in entry.recipients]
    recipients = f" {' '.join([words for words, _ in known])} "
    if entry.is_outbound:
        domains = _spellings(entry.sender or entry.login)[1]
    else:
        domains = " ".join(sorted({domain for _, domain in known}))
    author, sender = searchable(entry.author), searchable(entry.sender)
    senders = f"{searchable(entry.author_name)} <{author}>"
    if sender != author:
        senders += f" {sender}"
    subject = searchable(entry.subject)
    texts = len(recipients) + len(author) + len(subject) + len(senders) + len(domains)
    return history.Summary(
        int(entry.id, 16),
        entry.verdict,
        entry.action,
        entry.other,
        recipients,
        author or sender,
        subject,
        senders,
        entry.queue_id,
        domains,
        entry.is_outbound,
        entry_bytes + texts + ROW_OVERHEAD_BYTES,
    )


@lru_cache(maxsize=4096)
def _spellings(address: str) -> tuple[str, str]:
    """The words by which an address is found, and its domain."""
    word, written = person_word(address), searchable(address)
    return word if word == written else f"{word} {written}", domain_of(word)
