"""The allow and block lists of single addresses and domains, and those from the store.

Building raises SpamfilterError for a mistake. Matching is linear in the recipients.
"""

from typing import NamedTuple

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.lists import Listing, Lists
from spamfilterd.checks.stored_lists import SITE, OwnersLists, StoredLists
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

        def listing_in(lists: Lists | None) -> Listing | None:
            return lists.match(message, envelope, facts) if lists else None

        for_everybody = listing_in(stored.get(SITE) if stored else None)
        general = max(filter(None, (general, for_everybody)), default=None)
        if general and general.blocked:  # users write the stored lists, and cannot overrule that
            stored = None
        scopes = [self._scopes(recipient, stored) for recipient in envelope.recipients]
        matched = {}
        for key in set().union(*scopes):
            configured = listing_in(self._lists.get(key))
            matched[key] = configured or listing_in(stored.get(key) if stored else None)
        each = [next(filter(None, map(matched.get, keys)), general) for keys in scopes]
        outcomes = {listing and listing.blocked for listing in each}
        if len(outcomes) == 1:
            return JointListing(each[0])
        # One recipient's own list must neither junk nor open the copy that the others get.
        return JointListing(general, is_wanted=False in outcomes)

    def _scopes(self, recipient: str, stored: OwnersLists | None) -> list[str]:
        address = addresses.normalise(recipient)
        if not addresses.is_plain_address(address):  # an MTA may deliver it to someone else
            return []
        keys = addresses.lookup_keys(address)
        return [key for key in keys if key in self._lists or (stored and stored.get(key))]
