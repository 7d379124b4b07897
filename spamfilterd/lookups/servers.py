"""Which resolvers to ask: those of `dns_servers`, or else the system's. Never raises."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from spamfilterd.settings.address import Address, parse_dns_server

RESOLV_CONF = Path("/etc/resolv.conf")
REREAD_SECONDS = 10  # DHCP and VPNs rewrite that file while we run
MAX_SYSTEM_SERVERS = 3  # as in the C library


class Servers:
    def __init__(self, configured: Sequence[str]) -> None:
        self._servers = [parse_dns_server(text) for text in configured]
        self._reread_at = float("inf") if configured else 0.0

    def in_order(self) -> list[Address]:
        if monotonic() >= self._reread_at:
            self._reread_at = monotonic() + REREAD_SECONDS
            if set(servers := system_servers()) != set(self._servers):
                self._servers = servers
        return self._servers

    def prefer(self, server: Address) -> None:
        """The server that answered last is asked first, so a dead one delays few questions."""
        if server != self._servers[0]:
            self._servers = sorted(self._servers, key=lambda other: other != server)


def system_servers() -> list[Address]:
    servers = []
    with suppress(OSError):
        for words in map(str.split, RESOLV_CONF.read_text(errors="replace").splitlines()):
            if len(words) > 1 and words[0] == "nameserver":
                with suppress(ValueError):
                    servers.append(parse_dns_server(words[1]))
    return servers[:MAX_SYSTEM_SERVERS] or [parse_dns_server("127.0.0.1")]
