"""Socket addresses, written as Postfix writes them: unix:PATH or inet:HOST:PORT."""

import ipaddress
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_UNIX_PATH_BYTES = 107
DNS_PORT = 53
_HOST_PORT = re.compile(r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_PORT_AT_HOST = re.compile(r"([0-9]+)@(.+)")


class Address(NamedTuple):
    """A unix socket's path, or a host and a port."""

    path: str = ""
    host: str = ""
    port: int = 0

    def __str__(self) -> str:
        return f"unix:{self.path}" if self.path else f"inet:{self.host_port}"

    @property
    def host_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def family(self) -> socket.AddressFamily:
        if self.path:
            return socket.AF_UNIX
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def target(self) -> str | tuple[str, int]:
        """What `bind` and `connect` take."""
        return self.path or (self.host, self.port)


def parse_address(text: str, base: Path = Path()) -> Address:
    """Read an address, with a relative path starting at `base`. Raises ValueError.

    A port alone is refused: libmilter would take it to mean every interface.
    """
    kind, _, rest = text.partition(":")
    if kind.lower() in ("unix", "local") and rest:
        path = os.path.abspath(base / os.path.expanduser(rest))
        if len(os.fsencode(path)) > MAX_UNIX_PATH_BYTES:
            raise ValueError(f"{path} is too long for a socket ({MAX_UNIX_PATH_BYTES} bytes)")
        return Address(path=path)
    if kind.lower() not in ("inet", "inet6"):
        rest = text
    if sendmail_style := _PORT_AT_HOST.fullmatch(rest):
        port, host = sendmail_style.groups()
        return parse_address(Address(host=host.strip("[]"), port=int(port)).host_port)
    match = _HOST_PORT.fullmatch(rest)
    if not match or not 0 < int(match["port"]) < 65536:
        raise ValueError(f"{text!r} is neither unix:PATH nor inet:HOST:PORT")
    return Address(host=match["v6"] or match["host"], port=int(match["port"]))


def parse_dns_server(text: str) -> Address:
    """Read an IP address, with or without a port. Raises ValueError."""
    host, port = text.strip().lower().replace("localhost", "127.0.0.1"), DNS_PORT
    if match := _HOST_PORT.fullmatch(host):
        host, port = match["v6"] or match["host"], int(match["port"])
    with suppress(ValueError):
        if 0 < port < 65536:
            return Address(host=str(ipaddress.ip_address(host.strip("[]"))), port=port)
    raise ValueError(f'{text!r} is not an IP address and a port, such as "127.0.0.1:53"')
