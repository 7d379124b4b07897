"""Signs from where a message's links lead, and whose images it shows."""

from collections.abc import Iterator

from spamfilterd.checks.sender.brands import borrowed_brands
from spamfilterd.checks.sender.identity import has_abused_ending
from spamfilterd.checks.sender.profile import REPUTABLE, Sender, is_named_after
from spamfilterd.checks.sender.vocabulary import BRANDS
from spamfilterd.checks.standing import Standing, StandingTable
from spamfilterd.mail.domains import is_numeric, registered_domain
from spamfilterd.mail.message import Message

MAX_IMAGE_HOSTS = 10

_DOUBTFUL_STANDINGS = {
    Standing.LITTLE_KNOWN: "LINK_LITTLE_KNOWN",
    Standing.DISPOSABLE: "LINK_LITTLE_KNOWN",
    Standing.SHARED_HOST: "LINK_SHARED_HOST",
    Standing.FILE_SHARING: "LINK_SHARED_DOCUMENT",
    Standing.SHORTENER: "LINK_SHORTENED",
}


class Links:
    """A message's links, sorted by whose they are. A mail service's may lead anywhere."""

    def __init__(self, sender: Sender, message: Message, table: StandingTable) -> None:
        self.own = self.major = self.established = self.tracked = 0
        self.doubtful: dict[str, str] = {}  # host: its sign
        for host in message.link_hosts:
            standing, domain = table.of_host(host), registered_domain(host)
            if is_numeric(host):
                self.doubtful[host] = "LINK_NUMERIC"
            elif _is_senders(sender, domain, standing):
                # Anyone can write the sender's site into a redirector's address.
                self.own += host not in message.carried_hosts
            elif standing in _DOUBTFUL_STANDINGS:
                self.doubtful[host] = _DOUBTFUL_STANDINGS[standing]
            elif standing is Standing.MAIL_SERVICE:
                self.tracked += 1
            elif standing is Standing.ESTABLISHED:
                self.established += 1
            else:
                self.major += 1
        self.lead_to_namesake = self._lead_to_namesake(sender, message, table)
        self.are_only_doubtful = 0 < len(self.doubtful) == len(message.link_hosts)
        self.mislead = "misleading-link" in message.tricks and not self.tracked

    def _lead_to_namesake(self, sender: Sender, message: Message, table: StandingTable) -> bool:
        """Whether they lead to the site that the sender is named after, or else to major ones."""
        if self.doubtful or self.tracked or self.own or sender.standing is Standing.FREE_MAIL:
            return False
        others = [
            host
            for host in message.link_hosts
            if not is_named_after(sender.name_words, registered_domain(host).partition(".")[0])
        ]
        has_namesake = len(others) < len(message.link_hosts)
        return has_namesake and all(table.of_host(host) is Standing.MAJOR for host in others)


def link_signs(sender: Sender, links: Links, message: Message) -> Iterator[str]:
    if links.are_only_doubtful:
        yield "LINKS_ONLY_TO_STRANGERS"
    # Spam is sent in its victim's name to an address that bounces, and so comes from a good server.
    is_bounce = "multipart/report" in message.media_types or sender.is_mail_system
    if is_bounce and links.doubtful and not links.established:
        yield "RETURNED_MAIL_LEADS_AWAY"
    if sender.is_vouched_for:  # well-known firms' mail links to all sorts of places
        if not links.own:
            yield from set(links.doubtful.values()) - {"LINK_LITTLE_KNOWN"}
        return

    yield from set(links.doubtful.values())
    if any(map(has_abused_ending, links.doubtful)):
        yield "LINK_ABUSED_TLD"
    if links.mislead and (links.doubtful or links.established):
        yield "LINK_TEXT_MISLEADS"
    if links.own and sender.standing in REPUTABLE and not (links.doubtful or links.mislead):
        yield "LINKS_TO_OWN_ESTABLISHED_SITE"
    elif links.own:
        yield "LINKS_TO_OWN_SITE"
    elif links.major and links.major == len(message.link_hosts):
        yield "LINKS_ALL_WELL_KNOWN"
    elif len(message.link_hosts) == 1 and not links.doubtful:
        yield "LINKS_TO_ONE_OTHER_SITE"

    images = message.image_hosts[:MAX_IMAGE_HOSTS]
    owners = {registered_domain(host).partition(".")[0] for host in images}
    if (
        not (links.own or links.tracked)
        and links.doubtful
        and borrowed_brands(sender, owners & BRANDS)
    ):
        yield "IMAGES_OF_OTHER_BRAND"


def _is_senders(sender: Sender, domain: str, standing: Standing) -> bool:
    if sender.standing is Standing.FREE_MAIL or standing is Standing.SHARED_HOST:
        return False
    if domain == sender.domain:
        return True
    # Anyone can register a namesake of an established domain, such as bank.xyz for bank.com.
    return sender.owns(domain) and (standing in REPUTABLE or sender.standing not in REPUTABLE)
