"""What was true when a message arrived, and cannot be worked out from its bytes later.

Facts are stored with labels, so training asks no DNS. A new field needs a default.
"""

from msgspec import Struct

# A method that was not tried, or that DNS trouble kept from an answer. This is never a failure.
UNKNOWN = ""


class Facts(Struct, frozen=True, omit_defaults=True):
    """Results are those of RFC 8601, and domains are in lower-case ASCII."""

    dkim: str = UNKNOWN  # pass, if any signature is valid; fail; or none, for unsigned mail
    dkim_domains: tuple[str, ...] = ()  # of the valid signatures
    spf: str = UNKNOWN  # pass, fail, softfail, neutral, none or permerror
    spf_domain: str = ""  # the envelope sender's; empty if only HELO was checked
    dmarc: str = UNKNOWN  # pass; fail; or none, for a domain without a policy
    dmarc_domain: str = ""  # the From domain that it is about
    forwarded: bool = False  # by a forwarder or a list that is itself authenticated
    blocklists: tuple[str, ...] = ()  # the zones that list the client or a link
    dmarc_policy: str = ""  # where DMARC failed: none, quarantine or reject, if that is known
    incomplete: bool = False  # DNS had trouble, so a pass may be missing beside those given

    def authenticated_domains(self) -> set[str]:
        """The domains that passed DKIM, SPF or DMARC."""
        domains = set(self.dkim_domains)
        if self.spf == "pass":
            domains.add(self.spf_domain)
        if self.dmarc == "pass":
            domains.add(self.dmarc_domain)
        return domains - {""}
