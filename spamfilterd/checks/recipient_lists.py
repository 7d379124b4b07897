"""The allow and block lists of single addresses and domains, under `[recipients]`.

Building raises SpamfilterError for a mistake. Matching is linear in the recipients.
"""

from typing import NamedTuple

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.lists import Listing, Lists
from spamfilterd.mail import addresses
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings


class JointListing(NamedTuple):
    listing: Listing | None  # for the one copy that all recipients get
    is_wanted: bool = False  # whether some of them allow it, although the listing does not


class RecipientLists:
    def __init__(self, settings: Settings) -> None:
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
        if not self._lists:
            return JointListing(general)
        scopes = [self._scopes(recipient) for recipient in envelope.recipients]
        matched = {
            key: self._lists[key].match(message, envelope, facts) for key in set().union(*scopes)
        }
        each = [next(filter(None, map(matched.get, keys)), general) for keys in scopes]
        outcomes = {listing and listing.blocked for listing in each}
        if len(outcomes) == 1:
            return JointListing(each[0])
        # One recipient's own list must neither junk nor open the copy that the others get.
        return JointListing(general, is_wanted=False in outcomes)

    def _scopes(self, recipient: str) -> list[str]:
        address = addresses.normalise(recipient)
        if not addresses.is_plain_address(address):  # an MTA may deliver it to someone else
            return []
        return [key for key in addresses.lookup_keys(address) if key in self._lists]
