"""Filling a store as a site would over some weeks, but in seconds."""

import random
import time
from collections.abc import Sequence

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.base import ids
from spamfilterd.checks.site import Site
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.entries import make_taught_entry
from spamfilterd.learning.held_mail import Details
from spamfilterd.learning.history import History
from spamfilterd.learning.history_entry import Entry
from spamfilterd.learning.outbound import note_sent
from spamfilterd.learning.records import SentMail
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled
from spamfilterd.store import ledger, quarantine

DAYS = 13  # one less than the history keeps
BATCH = 5000


def user_names(count: int) -> list[str]:
    return [f"user{number}@example.test" for number in range(count)]


def add_history(store: OpenStore, mail: Sequence[bytes], users: Sequence[str], count: int) -> None:
    """Entries with the Subjects, authors and evidence of `mail`, spread evenly over the days."""
    engine, chance = Engine(store.settings), random.Random(1)
    samples = [(one, engine.assess_stored(one)) for one in map(read_message, mail[::4])]
    writer, start = History(store.settings, store.database), time.time() - DAYS * 86400

    def invented(number: int) -> Entry:
        message, assessment = chance.choice(samples)
        return Entry(
            ids.id_text(ids.first_number_at(start + number * DAYS * 86400 / count)),
            *(("spam", "tag") if assessment.score >= 5 else ("ham", "accept")),
            queue_id=f"4Q{number:08}",
            message_id=message.header(b"message-id").decode("latin-1"),
            client="192.0.2.1",
            sender=f"bounce-{number}@{message.author.domain}",
            recipients=[chance.choice(users)],
            author=message.author.address,
            author_name=message.author.name,
            subject=message.subject[:320],
            score=assessment.score,
            required=5.0,
            evidence=assessment.evidence,
        )

    for first in range(0, count, BATCH):
        batch = list(map(invented, range(first, min(first + BATCH, count))))
        writer.add(msgspec.msgpack.encode(batch))


def add_labels(
    store: OpenStore, mail: Sequence[Labelled], teachers: Sequence[str], each: int
) -> None:
    site, chance = Site(store.settings), random.Random(0)
    entries = [make_taught_entry(site, read_message(one.raw), one.spam, "") for one in mail]
    for teacher in teachers:
        # Users seldom label the same message, so each of these stands for a new one.
        theirs = [
            entry._replace(fingerprint=chance.randbytes(len(entry.fingerprint) // 2).hex())
            for entry in chance.sample(entries, each)
        ]
        with store.database.write() as connection:
            ledger.record(connection, theirs, teacher)


def add_correspondents(store: OpenStore, users: Sequence[str], each: int) -> None:
    friends = [f"friend{number}@example.org" for number in range(each)]
    for some in ledger.batches(users, 500):
        note_sent(store.database, [SentMail(time.time(), one, [one], friends) for one in some])


def add_held_mail(
    store: OpenStore, mail: Sequence[bytes], users: Sequence[str], count: int
) -> None:
    chance, start = random.Random(2), time.time() - DAYS * 86400
    samples = []
    for raw in mail[:300]:
        message = read_message(raw)
        details = Details(
            envelope=Envelope(), author=message.author.address, subject=message.subject, score=12
        )
        samples.append({"size": len(raw), "details": msgspec.json.encode(details), "content": raw})
    with store.database.write_quietly() as connection:
        for number in range(count):
            user = chance.choice(users)
            quarantine.add(
                connection,
                {"id": f"{number:016x}", **chance.choice(samples)},
                {user: user},
                checksum=str(number),
                state=quarantine.HELD,
                time=start + number * DAYS * 86400 / count,
                queue_id=f"4H{number:08}",
            )
