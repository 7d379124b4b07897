"""Sets of IP networks. A look-up costs one probe per prefix length, however many entries there are.

IPv4 is held in its IPv6-mapped form, so both spellings of an address match.
"""

from collections.abc import Iterable, Iterator
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

from spamfilterd.base.errors import SpamfilterError

_BITS = 128
_IPV4_PREFIX = 96
_IPV4_MAPPED = 0xFFFF


class Networks:
    def __init__(self, entries: Iterable[str] = (), setting: str = "") -> None:
        """Raises SpamfilterError, naming `setting`, for an entry that is no network."""
        self._by_length: dict[int, set[int]] = {}
        for entry in entries:
            try:
                self.add(entry)
            except ValueError as error:
                raise SpamfilterError(f"{setting}: {error}") from None

    def __len__(self) -> int:
        return sum(map(len, self._by_length.values()))

    def __contains__(self, client: str | None) -> bool:
        return bool(self._by_length) and self.longest_match(client) >= 0

    def add(self, entry: str) -> None:
        """Add an address or a CIDR network, with or without Postfix's brackets."""
        address, slash, prefix = entry.strip().replace("[", "").replace("]", "").partition("/")
        number = _number(address)
        length = _BITS
        if slash:
            offset = 0 if ":" in address else _IPV4_PREFIX
            length = offset + int(prefix) if prefix.isdecimal() else _BITS + 1
        if number is None or length > _BITS:
            raise ValueError(f"{entry!r} is not an IP address or a network such as 192.0.2.0/24")
        if number % (1 << (_BITS - length)):
            raise ValueError(f"{entry!r} has host bits set: give the network's first address")
        self._by_length.setdefault(length, set()).add(number >> (_BITS - length))

    def packed(self) -> dict[int, list[bytes]]:
        """The entries as plain data, for `add_packed`."""
        return {
            length: [prefix.to_bytes(_BITS // 8) for prefix in prefixes]
            for length, prefixes in self._by_length.items()
        }

    def add_packed(self, packed: dict[int, list[bytes]]) -> None:
        for length, prefixes in packed.items():
            self._by_length.setdefault(length, set()).update(map(int.from_bytes, prefixes))

    def longest_match(self, client: str | None) -> int:
        """The prefix length of the narrowest network that holds `client`, or -1."""
        number = _number(client) if client and self._by_length else None
        return -1 if number is None else max(self._lengths_holding(number), default=-1)

    def shared(self, other: "Networks") -> Iterator[str]:
        """The entries that `other` has too."""
        for length, prefixes in self._by_length.items():
            for prefix in prefixes & other._by_length.get(length, set()):
                yield _text(prefix << (_BITS - length), length)

    def within(self, other: "Networks") -> Iterator[str]:
        """The entries that lie wholly in one of `other`'s."""
        for length, prefixes in self._by_length.items():
            for number in (prefix << (_BITS - length) for prefix in prefixes):
                if any(wider <= length for wider in other._lengths_holding(number)):
                    yield _text(number, length)

    def _lengths_holding(self, number: int) -> list[int]:
        widest = _IPV4_PREFIX if number >> 32 == _IPV4_MAPPED else 0
        return [
            length
            for length, prefixes in self._by_length.items()
            if length >= widest and number >> (_BITS - length) in prefixes
        ]


def is_loopback(client: str) -> bool:
    """For an address in the form that libmilter and the socket module give."""
    return client == "::1" or client.startswith(("127.", "::ffff:127."))


def _number(address: str) -> int | None:
    try:
        if ":" in address:
            return int.from_bytes(inet_pton(AF_INET6, address))
        return _IPV4_MAPPED << 32 | int.from_bytes(inet_pton(AF_INET, address))
    except (OSError, ValueError):
        return None


def _text(number: int, length: int) -> str:
    if number >> 32 == _IPV4_MAPPED:
        return f"{inet_ntop(AF_INET, number.to_bytes(16)[12:])}/{length - _IPV4_PREFIX}"
    return f"{inet_ntop(AF_INET6, number.to_bytes(16))}/{length}"
