"""Every sign of a sender: its name in `tests=`, what `explain` says of it, and its prior.

A prior is in log-odds of spam. It is where fitting starts, and its direction is never overruled:
labels can bring a sign of spam down to nothing, but cannot make it a reason to trust. What a
sender can freely choose has little weight towards ham. Names are stored in model files, so a name
keeps its meaning. No name may hold "yes", which Sieve rules look for in X-Spam-Status.
"""

from typing import NamedTuple


class Sign(NamedTuple):
    prior: float
    meaning: str


IDENTITY = {
    "SENDER_COHERENT": Sign(-0.5, "the sender's domain, name and links belong together"),
    "SENDER_VOUCHED_FOR": Sign(-2.0, "an established domain proves that this is its own mail"),
    "VERIFIED_MAJOR_DOMAIN": Sign(-1.5, "verified as sent by a very well-known domain"),
    "VERIFIED_ESTABLISHED_DOMAIN": Sign(-1.0, "verified as sent by an established domain"),
    "VERIFIED_LITTLE_KNOWN_DOMAIN": Sign(0.0, "verified, but the domain is little known"),
    "VERIFIED_FREE_MAIL": Sign(0.0, "verified as sent from a free-mail account"),
    "VERIFIED_OWN_DOMAIN": Sign(-2.0, "verified as sent by one of your own domains"),
    "UNVERIFIED_ESTABLISHED_DOMAIN": Sign(0.5, "an established domain that did not vouch for it"),
    "UNVERIFIED_LITTLE_KNOWN_DOMAIN": Sign(0.7, "a little-known domain that did not vouch for it"),
    "UNVERIFIED_FREE_MAIL": Sign(1.0, "a free-mail address that its provider did not vouch for"),
    "UNCHECKED_ESTABLISHED_DOMAIN": Sign(-0.7, "names an established domain; not checked"),
    "UNCHECKED_LITTLE_KNOWN_DOMAIN": Sign(0.0, "names a little-known domain; not checked"),
    "UNCHECKED_FREE_MAIL": Sign(0.0, "names a free-mail address; not checked"),
    "FROM_SHARED_HOST": Sign(1.2, "sent from a name that anyone can get at a hosting service"),
    "FROM_DISPOSABLE": Sign(2.0, "sent from a throw-away mail service"),
    "DMARC_FAIL": Sign(1.2, "the From domain's DMARC check failed"),
    "SPF_FAIL": Sign(1.2, "SPF says that this server may not send for the domain"),
    "SPF_SOFTFAIL": Sign(0.8, "SPF says that this server probably may not send for the domain"),
    "NO_AUTHENTICATION": Sign(1.0, "no domain at all vouched for it"),
}
ADDRESS = {
    "FROM_MALFORMED": Sign(1.0, "the From field is malformed"),
    "FROM_SEVERAL": Sign(3.0, "it has several From fields that differ"),
    "FROM_ABUSED_TLD": Sign(1.5, "the sender's top-level domain is one that is mostly abused"),
    "FROM_RANDOM_DOMAIN": Sign(1.5, "the sender's domain looks like random letters"),
    "FROM_DIGITS_IN_DOMAIN": Sign(0.6, "the sender's domain has several digits"),
    "FROM_DEEP_DOMAIN": Sign(0.8, "the sender's domain has many levels"),
    "FROM_RANDOM_USER": Sign(0.8, "the sender's user name looks random"),
    "FROM_NUMBERED_USER": Sign(0.5, "the sender's user name has several digits"),
    "FROM_IMITATES_BRAND": Sign(2.0, "the address holds a brand, but is not at the brand's domain"),
}
NAME = {
    "NAME_FITS_DOMAIN": Sign(-0.8, "the sender's name fits its domain"),
    "NAME_FITS_USER": Sign(-0.3, "the sender's name fits its user name"),
    "NAME_MISSING": Sign(0.0, "the sender gives no name"),
    "NAME_UNRELATED": Sign(0.8, "the sender's name has nothing to do with its address"),
    "NAME_OF_A_DEPARTMENT": Sign(1.2, "the name is a department's, of nobody in the address"),
    "NAME_BORROWS_BRAND": Sign(3.0, "the name is a brand's, but the address is not"),
    "NAME_HOLDS_OTHER_ADDRESS": Sign(1.2, "the name shows another address or domain"),
    "NAME_DISGUISED": Sign(2.5, "the name has look-alike, styled or invisible letters"),
    "NAME_HAS_SYMBOLS": Sign(0.9, "the name is dressed up with symbols"),
}
IMPERSONATION = {
    "OWN_DOMAIN_FORGED": Sign(1.5, "claims one of your own domains, and failed its checks"),
    "OWN_DOMAIN_UNVERIFIED": Sign(0.0, "claims one of your own domains, which did not vouch"),
    "OWN_DOMAIN_UNCHECKED": Sign(0.0, "names one of your own domains; not checked"),
    "OWN_DOMAIN_LEADS_AWAY": Sign(5.0, "unproven mail from your domain sends you to a stranger"),
    "OWN_DOMAIN_IMITATED": Sign(8.0, "the sender's domain imitates one of your own"),
    "OWN_DOMAIN_IN_NAME": Sign(6.0, "a stranger uses your domain in its name"),
    "PROTECTED_NAME": Sign(12.0, "a protected name, from an address that is not theirs"),
    "RECIPIENT_IN_SUBJECT": Sign(1.8, "a stranger puts your address or domain in the Subject"),
    "RECIPIENT_IN_TEXT": Sign(0.8, "a stranger opens with your address"),
}
FIELDS = {
    "REPLY_TO_FREE_MAIL": Sign(1.8, "replies go to another, free-mail address"),
    "REPLY_TO_ELSEWHERE": Sign(0.4, "replies go to another domain"),
    "NO_RECIPIENT_SHOWN": Sign(1.2, "no recipient is shown"),
    "ADDRESSED_TO_SENDER": Sign(0.7, "it is addressed to its own sender"),
    "MESSAGE_ID_OWN": Sign(-0.2, "the Message-ID is at the sender's domain"),
    "FREE_MAIL_SENT_ELSEWHERE": Sign(0.7, "a free-mail address, in mail written somewhere else"),
    "DATE_MALFORMED": Sign(1.0, "the Date field is not one that mail software writes"),
    "ANSWERS_A_MESSAGE": Sign(-0.5, "it answers and quotes an earlier message"),
    "ONE_CLICK_UNSUBSCRIBE": Sign(-0.2, "it offers one-click unsubscribing"),
    "HIGH_PRIORITY": Sign(0.7, "it is marked as urgent"),
    "FAKE_REPLY": Sign(0.9, "the Subject says Re:, but it answers no message"),
    "SUBJECT_BORROWS_BRAND": Sign(1.0, "the Subject names a brand that is not the sender"),
    "SUBJECT_DISGUISED": Sign(2.0, "the Subject has look-alike, styled or invisible letters"),
    "SUBJECT_SHOUTS": Sign(0.7, "the Subject is in capitals, or has a run of ! or $"),
    "SUBJECT_PADDED": Sign(1.0, "the Subject is padded with spaces or underscores"),
}
LINKS = {
    "LINKS_TO_OWN_SITE": Sign(-0.6, "it links to the sender's own site"),
    "LINKS_ALL_WELL_KNOWN": Sign(-0.5, "it links only to very well-known sites"),
    "LINKS_TO_ONE_OTHER_SITE": Sign(0.5, "all its links lead to one site that is not the sender's"),
    "LINKS_TO_OWN_ESTABLISHED_SITE": Sign(
        -1.5, "its links lead to the established domain it names"
    ),
    "LINK_LITTLE_KNOWN": Sign(0.8, "a link leads to someone else's little-known site"),
    "LINKS_ONLY_TO_STRANGERS": Sign(1.2, "no link leads to the sender or to an established site"),
    "LINK_SHARED_HOST": Sign(1.5, "a link leads to a page that anyone can put up"),
    "LINK_SHARED_DOCUMENT": Sign(0.4, "a link leads to a shared document or form"),
    "LINK_SHORTENED": Sign(1.0, "a link hides behind a shortener"),
    "LINK_NUMERIC": Sign(2.2, "a link leads to a bare IP address"),
    "LINK_ABUSED_TLD": Sign(1.3, "a link's top-level domain is one that is mostly abused"),
    "LINK_TEXT_MISLEADS": Sign(1.2, "a link shows one site and leads to a doubtful one"),
    "RETURNED_MAIL_LEADS_AWAY": Sign(1.0, "a bounce returns mail whose links lead to strangers"),
    "IMAGES_OF_OTHER_BRAND": Sign(1.0, "it shows images from a brand that is not the sender"),
}
FORM = {
    "LITTLE_TEXT": Sign(0.7, "it has a link or an image, and hardly any text"),
    "TEXT_SHOUTS": Sign(0.6, "its text has a run of exclamation marks"),
    "HTML_ONLY": Sign(0.4, "it has no plain-text version"),
    "HIDES_MUCH_TEXT": Sign(1.0, "it hides a lot of text"),
    "TEXT_DISGUISED": Sign(1.2, "its text has look-alike or styled letters"),
    "ATTACHED_WEB_PAGE": Sign(3.0, "a web page is attached"),
    "ATTACHED_PROGRAM": Sign(4.0, "a program or a disk image is attached"),
    "ATTACHED_ARCHIVE": Sign(0.9, "an archive is attached"),
}

SIGNS = IDENTITY | ADDRESS | NAME | IMPERSONATION | FIELDS | LINKS | FORM
