"""SPF: whether a domain lets a client send its mail (RFC 7208).

Never raises. Work is bounded by the RFC's limits. A record's explanation (`exp=`) is not
fetched, since no mail is refused for SPF alone.
"""

from spamfilterd.checks.answers import Answer, Dns, NoAnswer, Records, RecordType, is_domain
from spamfilterd.checks.client import Client, parse_client
from spamfilterd.checks.spf_record import MAX_DNS_TERMS, Mechanism, SpfRecord, expand, parse_spf
from spamfilterd.mail.addresses import MAX_ADDRESS_CHARS, ascii_domain
from spamfilterd.mail.domains import MAX_NAME_CHARS, is_within

MAX_EMPTY_ANSWERS = 2
MAX_HOSTS = 10  # of one MX or PTR answer


class _PermanentError(Exception):
    pass


def spf_identity(sender: str, helo: str) -> tuple[str, str]:
    """The local part and the domain to check. A bounce has no sender, so its HELO name counts."""
    local, at, domain = sender.strip("<>").rpartition("@")
    if not at:
        return "postmaster", "" if domain else ascii_domain(helo)
    return local[:MAX_ADDRESS_CHARS] or "postmaster", ascii_domain(domain)


def check_spf(dns: Dns, client: Client, local: str, domain: str) -> str:
    """One of pass, fail, softfail, neutral, none, permerror and temperror."""
    if not is_domain(domain):
        return "none"
    try:
        return _Evaluation(dns, client, local, domain).check_host(domain)
    except NoAnswer:
        return "temperror"
    except _PermanentError:
        return "permerror"


class _Evaluation:
    def __init__(self, dns: Dns, client: Client, local: str, sender_domain: str) -> None:
        self._dns, self._client = dns, client
        self._local, self._sender_domain = local, sender_domain
        self._address_type: RecordType = "A" if client.bits == 32 else "AAAA"
        self._dns_terms = self._empty_answers = 0
        self._names: list[str] | None = None

    def check_host(self, domain: str) -> str:
        record = self._dns.ask(domain, "TXT").read(parse_spf)
        if record is None:
            return "none"
        if record.is_broken:
            raise _PermanentError
        try:
            for mechanism in record.mechanisms:
                if self._matches(mechanism, domain):
                    return mechanism.result
        except NoAnswer:
            self._expect_targets(record, domain)
            raise
        if not record.redirect:
            return "neutral"
        return self._check_other(self._begin_dns_term(record.redirect, domain))

    def _check_other(self, domain: str) -> str:
        if (result := self.check_host(domain)) == "none":
            raise _PermanentError
        return result

    def _matches(self, mechanism: Mechanism, domain: str) -> bool:
        name = mechanism.name
        if name in ("ip4", "ip6"):
            is_same_family = (name == "ip4") == (self._client.bits == 32)
            return is_same_family and self._is_near(mechanism.network, mechanism)
        if name == "all":
            return True

        target = self._begin_dns_term(mechanism.target, domain)
        if name == "include":
            return self._check_other(target) == "pass"
        if name == "exists":
            return bool(self._ask_for_term(target, "A").records)
        if name == "a":
            return self._holds_client(self._ask_for_term(target, self._address_type), mechanism)
        if name == "mx":
            return self._matches_mx(target, mechanism)
        self._ask_for_term(self._pointer_name(), "PTR")
        return any(is_within(host, target) for host in self._validated_names())

    def _matches_mx(self, target: str, mechanism: Mechanism) -> bool:
        hosts = self._ask_for_term(target, "MX").records
        if len(hosts) > MAX_HOSTS:
            raise _PermanentError
        for host in hosts:
            self._dns.expect(host, self._address_type)
        answers = (self._dns.ask(host, self._address_type) for host in hosts)
        return any(self._holds_client(answer, mechanism) for answer in answers)

    def _holds_client(self, addresses: Answer, mechanism: Mechanism) -> bool:
        return any(self._is_near(number, mechanism) for number in addresses.read(_numbers))

    def _is_near(self, number: int, mechanism: Mechanism) -> bool:
        """Whether the client shares as many leading bits with `number` as the mechanism asks."""
        bits = self._client.bits
        length = mechanism.ip4_length if bits == 32 else mechanism.ip6_length
        return not (number ^ self._client.number) >> (bits - length)

    def _begin_dns_term(self, target: str, domain: str) -> str:
        """Count a term that needs DNS, and return the name that it is about."""
        self._dns_terms += 1
        if self._dns_terms > MAX_DNS_TERMS:
            raise _PermanentError
        return expand(target, lambda letter: self._macro(letter, domain)) if target else domain

    def _ask_for_term(self, name: str, kind: RecordType) -> Answer:
        answer = self._dns.ask(name, kind)
        self._empty_answers += not answer.records
        if self._empty_answers > MAX_EMPTY_ANSWERS:
            raise _PermanentError
        return answer

    def _expect_targets(self, record: SpfRecord, domain: str) -> None:
        """While one term waits for DNS, the others' answers may as well be on their way."""
        kinds: dict[str, RecordType] = {"include": "TXT", "mx": "MX", "a": self._address_type}
        terms = [term for term in record.mechanisms if term.name in kinds]
        for term in terms[: MAX_DNS_TERMS - self._dns_terms + 1]:
            if "%" not in term.target:
                self._dns.expect(expand(term.target, str) or domain, kinds[term.name])

    def _pointer_name(self) -> str:
        return f"{self._client.reversed_name}.{self._macro('v', '')}.arpa"

    def _validated_names(self) -> list[str]:
        """The client's host names that lead back to its address.

        The RFC skips a name whose look-up fails. Here that is trouble, lest it cause a failure.
        """
        if self._names is None:
            hosts = self._dns.ask(self._pointer_name(), "PTR").records[:MAX_HOSTS]
            self._names = [
                host
                for host in hosts
                if self._client.number in self._dns.ask(host, self._address_type).read(_numbers)
            ]
        return self._names

    def _macro(self, letter: str, domain: str) -> str:
        if letter == "p":
            names = self._validated_names()
            within = sorted((name for name in names if is_within(name, domain)), key=len)
            return (within or names or ["unknown"])[0]
        return {
            "s": f"{self._local}@{self._sender_domain}",
            "l": self._local,
            "o": self._sender_domain,
            "d": domain,
            "i": ".".join(self._client.labels),
            "v": "in-addr" if self._client.bits == 32 else "ip6",
            "h": self._client.helo[:MAX_NAME_CHARS],
        }[letter]


def _numbers(addresses: Records) -> list[int]:
    return [client.number for client in map(parse_client, addresses) if client]
