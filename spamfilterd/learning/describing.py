"""From labels in the store to what a memory holds of them. Raises StoreError."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from spamfilterd.base.shipped import shipped_file
from spamfilterd.checks.authorship import vouches_for
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Site
from spamfilterd.checks.standing import Standing, StandingTable
from spamfilterd.learning.entries import stored_facts
from spamfilterd.mail.addresses import domain_of
from spamfilterd.mail.message import read_message
from spamfilterd.model.memory import Taught
from spamfilterd.model.traits import Traits, traits_of
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, recent
from spamfilterd.store.ledger import Label

MAX_CACHED = 3000  # messages

_ONE_OWNER = (Standing.LITTLE_KNOWN, Standing.ESTABLISHED, Standing.MAJOR)
_decode_traits = msgspec.msgpack.Decoder(Traits).decode
_decode_facts = msgspec.json.Decoder(Facts).decode


class Describer:
    """It caches messages, so make a new one when stored ones have been replaced."""

    def __init__(self, settings: Settings, site: Site) -> None:
        self._site = site
        self._standings = StandingTable(settings.standing_file or shipped_file("standing.table"))
        self._known: dict[str, tuple[Traits, bool]] = {}  # and whether the author is proven

    def describe(
        self, connection: Connection, labels: Sequence[Label], is_personal: bool = False
    ) -> list[Taught]:
        if len(self._known) > MAX_CACHED:
            self._known = {}
        self._fetch(connection, list({label.fingerprint for label in labels} - self._known.keys()))
        described = []
        for label in labels:
            traits, is_proven = self._known[label.fingerprint]
            # Reporting a forgery must not junk the mail of the one whom it imitates.
            covers_author = bool(traits.author) and (is_proven or not label.spam)
            covers_domain = (
                covers_author
                and is_personal
                and not label.spam
                and self._standings.of_host(domain_of(traits.author)) in _ONE_OWNER
            )
            teacher = label.teacher or "the admin"
            described.append(
                Taught(
                    label.id,
                    label.spam,
                    teacher,
                    label.taught,
                    traits,
                    covers_author,
                    covers_domain,
                )
            )
        return described

    def _fetch(self, connection: Connection, keys: list[str]) -> None:
        incomplete = []
        for key, traits, facts in recent.descriptions(connection, keys):
            if traits is None or facts is None:  # stored by an earlier release
                incomplete.append(key)
            else:
                self._note(key, _decode_traits(traits), _decode_facts(facts))
        for stored in ledger.contents(connection, incomplete):
            message = read_message(stored.raw)
            found = stored_facts(self._site, stored, message)
            self._note(stored.fingerprint, traits_of(message), found)

    def _note(self, key: str, traits: Traits, facts: Facts) -> None:
        self._known[key] = traits, vouches_for(facts, domain_of(traits.author))
