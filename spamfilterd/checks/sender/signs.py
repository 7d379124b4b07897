"""All the signs of one message's sender, by the names in the catalogue.

Building raises SpamfilterError for a mistake in the settings. Finding signs raises nothing, and
its work is bounded by the reader's limits on fields and links.
"""

from collections.abc import Sequence

from spamfilterd.base.shipped import shipped_file
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender import form, identity, impersonation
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
    ATTACHED_WEB_PAGE ATTACHED_PROGRAM SUBJECT_DISGUISED RETURNED_MAIL_LEADS_AWAY
""")
_OTHER_NAMES = word_set("""
    NAME_BORROWS_BRAND NAME_UNRELATED NAME_OF_A_DEPARTMENT NAME_HOLDS_OTHER_ADDRESS
    FROM_IMITATES_BRAND SUBJECT_BORROWS_BRAND
""")
# A site's printers, web servers and scheduled jobs write carelessly, and link to internal hosts.
_USUAL_FOR_OWN_MACHINES = word_set("""
    LINK_NUMERIC LINK_LITTLE_KNOWN LINKS_ONLY_TO_STRANGERS NAME_OF_A_DEPARTMENT NAME_UNRELATED
    NAME_HAS_SYMBOLS REPLY_TO_FREE_MAIL REPLY_TO_ELSEWHERE ADDRESSED_TO_SENDER FROM_ABUSED_TLD
    FROM_RANDOM_DOMAIN FROM_RANDOM_USER FROM_DIGITS_IN_DOMAIN FROM_DEEP_DOMAIN NO_RECIPIENT_SHOWN
    FROM_NUMBERED_USER DATE_MALFORMED
""")


class SignFinder:
    def __init__(self, settings: Settings) -> None:
        self._table = StandingTable(settings.standing_file or shipped_file("standing.table"))
        self._local_domains = impersonation.read_local_domains(settings.local_domains)
        self._protected_names = impersonation.ProtectedNames(settings.protected_names)

    def signs(self, message: Message, facts: Facts, recipients: Sequence[str]) -> Signs:
        """Sorted, and without repeats. `recipients` are the envelope's, if there is one."""
        sender = Sender(message, facts, self._table)
        links = Links(sender, message, self._table)
        shown_recipient = _first_address(message, b"to")
        reply_sign = form.reply_sign(sender, _first_address(message, b"reply-to"), self._table)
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
        # A firm has many names and brands. If the links stay with it, nobody gains by a lie.
        stays_with_firm = "LINKS_TO_OWN_ESTABLISHED_SITE" in found or links.lead_to_namesake
        if stays_with_firm and not reply_sign and sender.proof != "UNVERIFIED":
            found -= _OTHER_NAMES

        own = self._own_domains(message, recipients, shown_recipient)
        if sender.domain in own:
            found.add(impersonation.own_domain_sign(sender, facts))
            if not impersonation.leads_away(sender, links, bool(reply_sign), own):
                found -= _USUAL_FOR_OWN_MACHINES
            elif sender.proof != "VERIFIED":
                found.update(impersonation.forger_signs(sender, message, facts, own))
        elif sender.address:
            found.update(identity.standing_signs(sender), identity.failure_signs(sender, facts))
            # A phisher poses as the domain that its reader sees, wherever the mail is forwarded.
            posed_as = self._local_domains or own | self._domains_of([shown_recipient])
            found.update(impersonation.stranger_signs(sender, message, posed_as - {sender.domain}))

        is_own = sender.domain in own
        if found.isdisjoint(_INCOHERENT) and (is_own or _is_coherent(sender, links, found)):
            found.add("SENDER_COHERENT")
        return tuple(sorted(found - {""}))

    def _own_domains(
        self, message: Message, recipients: Sequence[str], shown_recipient: str
    ) -> frozenset[str]:
        """Without settings, the site is whomever the mail went to, or is shown to go to."""
        if self._local_domains:
            return self._local_domains
        if recipients:
            return self._domains_of(list(map(normalise, recipients[:MAX_RECIPIENTS])))
        return self._domains_of([_first_address(message, b"delivered-to") or shown_recipient])

    def _domains_of(self, addresses: list[str]) -> frozenset[str]:
        """A free-mail provider's domain is not its users' own."""
        return frozenset(
            registered_domain(host)
            for host in map(domain_of, addresses)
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
