"""The allow and block lists of single addresses and domains, and those from the store.

Building raises SpamfilterError for a mistake. Matching is linear in the recipients.
"""

from functools import cache
from typing import NamedTuple

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.lists import Listing, Lists
from spamfilterd.checks.stored_lists import SITE, StoredLists
from spamfilterd.mail import addresses
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings


class JointListing(NamedTuple):
    listing: Listing | None  # for the one copy that all recipients get
    is_wanted: bool = False  # whether some of them allow it, although the listing does not


class RecipientLists:
    def __init__(self, settings: Settings) -> None:
        self._stored = StoredLists(settings)
        self._lists: dict[str, Lists] = {}
        for name, own in settings.recipients.items():
            if own.allow or own.block:
                entries = {"allow": own.allow, "block": own.block}
                alone = msgspec.structs.replace(settings, allow_files=(), block_files=(), **entries)
                try:
                    self._lists[addresses.table_key(name)] = Lists(alone)
                except (SpamfilterError, ValueError) as error:
                    raise SpamfilterError(f'recipients."{name}": {error}') from None

    def match(
        self, message: Message, envelope: Envelope, facts: Facts, general: Listing | None
    ) -> JointListing:
        """For each recipient the narrowest list that matches wins, and `general` comes last.

        Where the recipients differ, only `general` holds.
        """
        stored = self._stored.current()
        if not (self._lists or stored):
            return JointListing(general)

        @cache
        def listing_in(lists: Lists | None) -> Listing | None:
            return lists.match(message, envelope, facts) if lists else None

        for_everybody = listing_in(stored.get(SITE) if stored else None)
        general = max(filter(None, (general, for_everybody)), default=None)
        each = []
        for recipient in envelope.recipients:
            keys = _scopes(recipient)
            admins = next(filter(None, (listing_in(self._lists.get(key)) for key in keys)), general)
            # Users write their stored lists, so those cannot lift a block of the admin's.
            if stored and not (admins and admins.blocked):
                own = (listing_in(stored.get(key)) for key in keys)
                each.append(next(filter(None, own), admins))
            else:
                each.append(admins)
        outcomes = {listing and listing.blocked for listing in each}
        if len(outcomes) == 1:
            return JointListing(each[0])
        # One recipient's own list must neither junk nor open the copy that the others get.
        return JointListing(general, is_wanted=False in outcomes)


def _scopes(recipient: str) -> list[str]:
    address = addresses.normalise(recipient)
    # An MTA may deliver any other kind of address to someone else.
    return addresses.lookup_keys(address) if addresses.is_plain_address(address) else []
