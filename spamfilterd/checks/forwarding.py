"""Whether a message came by way of a forwarder or a mailing list, which break SPF and DKIM.

Header fields alone never show that, because anyone can add them. Never raises.
"""

import re
from collections.abc import Sequence

from spamfilterd.checks.answers import Dns, NoAnswer
from spamfilterd.checks.dkim import Signature
from spamfilterd.checks.results import FORWARDED, TROUBLE, Result, best
from spamfilterd.mail.addresses import domain_of, normalise
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message

_LIST_FIELDS = (b"list-id", b"list-post")
_LIST_HOST = re.compile(rb"<(?:mailto:[^@>]*+@)?([\w.-]++)[?>]")
_MAX_LIST_FIELD_BYTES = 1000
# The envelope senders of the Sender Rewriting Scheme, and of Microsoft's and Google's forwarding.
_REWRITTEN = re.compile(r"srs[01][=+-]|[^@+]*+\+(?:srs|caf_)=")


def check_forwarding(
    dns: Dns,
    message: Message,
    sender: str,
    results: Sequence[Result],
    signatures: Sequence[Signature],
) -> Result | None:
    """`results` are those of SPF, DKIM and DMARC, and `sender` is the envelope's."""
    author = registered_domain(message.author.domain)
    passed = {
        registered_domain(one.domain)
        for one in results
        if one.result == "pass" and one.method != "dmarc"
    }
    if author in passed:
        is_spf_broken = best(results, "spf").result in ("fail", "softfail")
        is_forwarded = is_spf_broken and best(results, "dmarc").result != "fail"
        return Result(FORWARDED, "pass", reason="signature intact") if is_forwarded else None
    if passed.isdisjoint(_claimed_forwarders(message, sender)):
        return None
    dmarc = best(results, "dmarc")
    if dmarc.result != "fail" or dmarc.policy == "none":
        return Result(FORWARDED, "pass", reason="authenticated forwarder or list")

    # Forgers can authenticate a domain of their own and call it a list. So where the author's
    # domain asks for protection, there must also be proof that it sent the message to begin with.
    own = (one for one in signatures if registered_domain(one.domain) == author)
    try:
        if not any(signature.was_signed_before_a_list(dns) for signature in own):
            return None
    except NoAnswer:
        return Result(FORWARDED, TROUBLE)
    return Result(FORWARDED, "pass", reason="author signed the header")


def _claimed_forwarders(message: Message, sender: str) -> list[str]:
    """The registered domains of whatever says that it passed the message on."""
    hosts = [
        match[1].decode().lower()
        for name in _LIST_FIELDS
        if (match := _LIST_HOST.search(message.header(name), 0, _MAX_LIST_FIELD_BYTES))
    ]
    if _REWRITTEN.match(address := normalise(sender)):
        hosts.append(domain_of(address))
    return [registered_domain(host) for host in hosts if host]
