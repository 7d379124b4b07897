"""All the signs of one message's sender, by the names in the catalogue.

Building raises SpamfilterError for a mistake in the settings. Finding signs raises nothing, and
its work is bounded by the reader's limits on fields and links.
"""

from collections.abc import Collection, Sequence
from itertools import islice

from spamfilterd.base.shipped import shipped_file
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender import form, identity, impersonation
from spamfilterd.checks.sender.catalogue import COHERENT
from spamfilterd.checks.sender.links import Links, link_signs
from spamfilterd.checks.sender.names import name_signs
from spamfilterd.checks.sender.profile import REPUTABLE, Sender
from spamfilterd.checks.sender.vocabulary import word_set
from spamfilterd.checks.standing import Standing, StandingTable
from spamfilterd.mail.addresses import domain_of, first_mailbox, normalise
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings

Signs = tuple[str, ...]

MAX_RECIPIENTS = 20  # whose domains count as the site's own

# A sender with any of these is not what it seems, or sends its readers somewhere doubtful.
_INCOHERENT = word_set("""
    FROM_SEVERAL FROM_ABUSED_TLD FROM_RANDOM_DOMAIN FROM_IMITATES_BRAND NAME_BORROWS_BRAND
    NAME_DISGUISED NAME_OF_A_DEPARTMENT NAME_HOLDS_OTHER_ADDRESS OWN_DOMAIN_IMITATED
    OWN_DOMAIN_IN_NAME OWN_DOMAIN_LEADS_AWAY PROTECTED_NAME REPLY_TO_FREE_MAIL LINK_NUMERIC
    LINKS_ONLY_TO_STRANGERS LINK_ABUSED_TLD LINK_TEXT_MISLEADS IMAGES_OF_OTHER_BRAND
    ATTACHED_WEB_PAGE ATTACHED_PROGRAM SUBJECT_DISGUISED
""")
_USUAL_FOR_OWN_MACHINES = word_set("""
    LINK_NUMERIC LINK_LITTLE_KNOWN LINKS_ONLY_TO_STRANGERS NAME_OF_A_DEPARTMENT NAME_UNRELATED
    NAME_HAS_SYMBOLS REPLY_TO_FREE_MAIL REPLY_TO_ELSEWHERE ADDRESSED_TO_SENDER FROM_ABUSED_TLD
    FROM_RANDOM_DOMAIN FROM_RANDOM_USER FROM_DIGITS_IN_DOMAIN FROM_DEEP_DOMAIN NO_RECIPIENT_SHOWN
""")


class SignFinder:
    def __init__(self, settings: Settings) -> None:
        self._table = StandingTable(settings.standing_file or shipped_file("standing.table"))
        self._local_domains = impersonation.read_local_domains(settings.local_domains)
        self._protected_names = impersonation.ProtectedNames(settings.protected_names)

    def signs(self, message: Message, facts: Facts, recipients: Sequence[str]) -> Signs:
        """Sorted, and without repeats. `recipients` are the envelope's, if there is one."""
        table = self._table
        sender = Sender(message, facts, table)
        links = Links(sender, message, table)
        shown_recipient = _first_address(message, b"to")
        reply_to = _first_address(message, b"reply-to")
        reply_host = domain_of(reply_to) if reply_to != sender.address else ""
        reply_sign = form.reply_sign(sender, reply_host, table)

        found = {
            reply_sign,
            *identity.address_signs(sender, message),
            *name_signs(sender),
            *link_signs(sender, links, message),
            *form.field_signs(sender, message, shown_recipient),
            *form.subject_signs(sender, message),
            *form.form_signs(sender, message),
            *impersonation.protected_name_signs(sender, facts, self._protected_names),
        }

        # Without settings, the site is whomever the mail went to, or is shown to go to.
        delivered_to = recipients or [_first_address(message, b"delivered-to") or shown_recipient]
        own = self._local_domains or self._domains_of(delivered_to)
        posed_as = self._local_domains or own | self._domains_of([shown_recipient])
        leads_away = (
            sender.domain in posed_as
            and sender.proof != "VERIFIED"
            and impersonation.leads_away(sender, links, bool(reply_sign), posed_as)
        )
        if sender.address and (sender.domain not in posed_as or leads_away):
            found.update(impersonation.stranger_signs(sender, message, posed_as))

        own_sign = impersonation.own_domain_sign(sender, facts) if sender.domain in own else ""
        if own_sign and leads_away:
            found |= {own_sign, "OWN_DOMAIN_LEADS_AWAY"}
        elif own_sign:
            found = found - _USUAL_FOR_OWN_MACHINES | {own_sign}
        elif sender.address:
            found.update(identity.standing_signs(sender), identity.failure_signs(sender, facts))

        if found.isdisjoint(_INCOHERENT) and (own_sign or _is_coherent(sender, links, found)):
            found.add(COHERENT)
        return tuple(sorted(found - {""}))

    def _domains_of(self, addresses: Collection[str]) -> frozenset[str]:
        """A free-mail provider's domain is not its users' own."""
        hosts = {domain_of(normalise(address)) for address in islice(addresses, MAX_RECIPIENTS)}
        return frozenset(
            registered_domain(host)
            for host in hosts
            if "." in host and self._table.of_host(host) is not Standing.FREE_MAIL
        )


def _first_address(message: Message, field: bytes) -> str:
    return first_mailbox(message.fields[field]).address if field in message.fields else ""


def _is_coherent(sender: Sender, links: Links, found: set[str]) -> bool:
    """Whether this is a firm or a person that writes in its own name, and about its own site."""
    if sender.is_vouched_for:
        return True
    if sender.standing in (Standing.FREE_MAIL, Standing.DISPOSABLE, Standing.SHARED_HOST):
        return False
    if sender.proof == "VERIFIED":
        return "NAME_UNRELATED" not in found or bool(links.own)
    # Without proof, only the links show who gains from the message.
    if links.doubtful or {"DMARC_FAIL", "NO_AUTHENTICATION"} <= found:
        return False
    return bool(links.own) or (sender.standing in REPUTABLE and "NAME_FITS_DOMAIN" in found)
