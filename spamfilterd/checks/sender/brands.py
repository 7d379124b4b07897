"""Whether a message uses the name of a brand that did not send it."""

from spamfilterd.checks.sender.profile import REPUTABLE, Sender, plain_words
from spamfilterd.checks.sender.vocabulary import (
    ABUSED_ENDINGS,
    AMBIGUOUS_BRANDS,
    BRANDS,
    OTHER_BRANDS_OF,
    ROLE_WORDS,
)
from spamfilterd.checks.standing import Standing

_BRAND_OPENINGS = frozenset(brand[:end] for brand in BRANDS for end in range(1, len(brand)))


def brands_among(words: list[str]) -> set[str]:
    """A brand may be written in up to three words, as Bank of America is."""
    found = set(BRANDS.intersection(words))
    for first in _BRAND_OPENINGS.intersection(words):
        at = words.index(first)
        found |= BRANDS & {"".join(words[at : at + 2]), "".join(words[at : at + 3])}
    return found


def borrowed_brands(sender: Sender, brands: set[str]) -> set[str]:
    """Those that are not the sender's. Only a domain with a standing can make a brand its own."""
    if not brands:
        return brands
    if sender.standing not in REPUTABLE:
        # A brand holds its own name in each country, even where no popular site lies under it.
        ending = sender.domain.rpartition(".")[2]
        is_national = len(ending) == 2 and ending not in ABUSED_ENDINGS
        return (
            brands - {sender.label}
            if is_national and sender.standing is Standing.LITTLE_KNOWN
            else brands
        )
    label = sender.label.replace("-", "")
    others = brands - OTHER_BRANDS_OF.get(label, frozenset())
    return {brand for brand in others if brand not in label and not brand.startswith(label)}


def brand_in_name(sender: Sender) -> bool:
    if sender.sends_for_another and sender.standing in REPUTABLE:
        return False
    brands = brands_among(sender.name_words)
    own_words = set(sender.name_words) - ROLE_WORDS
    if len(own_words) == 1 and (own_words <= AMBIGUOUS_BRANDS):
        brands |= {word for word in own_words if word not in sender.label}
    if sender.standing is Standing.FREE_MAIL:  # Yahoo and AOL write from their users' domains
        brands -= {sender.label}
    return bool(borrowed_brands(sender, brands))


def brand_in_address(sender: Sender) -> bool:
    is_anyones = sender.standing in (Standing.LITTLE_KNOWN, Standing.SHARED_HOST)
    words = plain_words(f"{sender.user} {sender.host[:100]}" if is_anyones else sender.user)
    # Short brands are also initials and parts of codes.
    return any(len(brand) > 4 for brand in borrowed_brands(sender, brands_among(words)))
