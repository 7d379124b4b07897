"""The hosts that a message's links lead to, as a browser would read them (the WHATWG URL Standard).

Hosts are in ASCII and lower case. Nothing is raised. At most MAX_URLS addresses of one message are
parsed, and of each only the first MAX_URL_CHARS.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

from ada_url import URL

from spamfilterd.mail.domains import has_known_suffix, is_numeric, registered_domain
from spamfilterd.mail.limits import MAX_LINKS, MAX_URLS
from spamfilterd.mail.redirectors import carried_url, is_gateway

MAX_URL_CHARS = 4000
_MAX_HOST_CHARS = 253
_MAX_WRAPPERS = 4  # a forwarded link may have passed several gateways
_WEB_SCHEMES = ("http:", "https:", "ftp:")

_PLAIN_ORIGIN = re.compile(r"https?://[\w.-]{1,253}+(?=[/?#]|\Z)", re.ASCII)
# A browser changes only the case of such a host, which is no number and has no punycode to check.
_PLAIN_HOST = re.compile(
    r"https?://((?>(?![Xx][Nn]--)[\w-]{1,63}+\.){1,8}+[A-Za-z]{2,63}+)(?=[/?#]|\Z)", re.ASCII
)
_IGNORED_BY_BROWSERS = dict.fromkeys(b"\t\r\n")
_SPACE_AND_CONTROLS = "".join(map(chr, range(33)))
_USER_NAME = re.compile(r"(?<=//)[^/\\?#]*@")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+-]*+:")
_WRITTEN_URL = re.compile(r"://(?>[^\s/\\?#<>\"'@]*+@)*+([^\s/\\?#<>\"']++)([^\s<>\"]*+)")
_WRITTEN_WWW = re.compile(r"www\.(?<![/\w.]www\.)[\w.-]+")
_WRITTEN_HOST = re.compile(r"[\w.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]")
_ADDRESS_AS_TEXT = re.compile(r"(https?://)?((?>[\w-]++\.)++[\w-]++)\.?([/:?#]\S*)?")
# These are top-level domains too, but on its own `report.zip` is the name of a file.
_FILE_ENDINGS = (".zip", ".mov", ".md", ".py", ".sh", ".rs", ".ps", ".so", ".java", ".pub", ".one")


class Links:
    """Collects the hosts of one message's links, in the order met."""

    def __init__(self) -> None:
        self.hosts: dict[str, bool] = {}  # whether a browser is sure to go there
        self.image_hosts: dict[str, None] = {}
        self.pretended_hosts: set[str] = set()  # that the text of a misleading link names
        self.urls: dict[str, str] = {}  # every address that was met, seen or not, with its host
        self._urls_left = MAX_URLS

    def destinations(self, url: str, base: str = "") -> list[str]:
        """The link's host, then each that it says it redirects to. A gateway's is left out."""
        hosts: list[str] = []
        for _ in range(_MAX_WRAPPERS):
            self._urls_left -= 1
            if self._urls_left < 0 or not (host := link_host(url, base)):
                break
            self.urls[url] = host
            url, base = carried_url(url[:MAX_URL_CHARS], host), ""
            if not (url and is_gateway(host) and link_host(url)):
                hosts.append(host)
            if not url:
                break
        return hosts

    def add(self, destinations: list[str]) -> None:
        for place, host in enumerate(destinations):
            if len(self.hosts) < MAX_LINKS:
                self.hosts[host] = place == 0 or self.hosts.get(host, False)

    def has_all(self, destinations: list[str]) -> bool:
        return all(map(self.hosts.get, destinations))

    def image_host(self, url: str, base: str) -> str:
        self._urls_left -= 1
        # Without a scheme, an image's address is more likely a file's name than a site's.
        return link_host(url, base) if self._urls_left >= 0 and (base or "//" in url) else ""

    def add_image(self, host: str) -> None:
        if len(self.image_hosts) < MAX_LINKS:
            self.image_hosts[host] = None

    def add_written(self, text: str) -> None:
        """Add the addresses in a text that a client turns into links."""
        found = _WRITTEN_URL.findall(text) if "://" in text else []
        if "www." in text:
            found += [(host, "") for host in _WRITTEN_WWW.findall(text)]
        for authority, rest in dict.fromkeys(found):
            if self._urls_left <= 0:
                break
            # Punctuation of the sentence around an address is no part of its host.
            if host := _WRITTEN_HOST.match(unquote(authority[:800])):
                destinations = self.destinations(f"http://{host[0].strip('.')}{rest}")
                if self.pretended_hosts.isdisjoint(destinations):
                    self.add(destinations)

    def check_text(self, link_text: str, destinations: list[str]) -> None:
        """Note a link whose text is an address on a site that it does not lead to."""
        named = _named_host(link_text.strip()[:300].lower())
        if named and not is_gateway(destinations[-1]):
            site = registered_domain(named)
            if all(registered_domain(host) != site for host in destinations):
                self.pretended_hosts.add(named)


def link_host(url: str, base: str = "") -> str:
    """The host that a browser would go to, or "" for a link that has none."""
    if plain := _PLAIN_HOST.match(url):
        return plain[1][-_MAX_HOST_CHARS:].lower()
    if origin := _PLAIN_ORIGIN.match(url):
        return _host_of_origin(origin[0])
    # What browsers ignore goes first, so that no amount of it can push the host past the cut.
    url = url.strip(_SPACE_AND_CONTROLS)
    if len(url) > MAX_URL_CHARS or not url.isprintable():
        url = _USER_NAME.sub("", url.translate(_IGNORED_BY_BROWSERS), count=1)[:MAX_URL_CHARS]
    if _SCHEME.match(url):
        return _parsed_host(url) if url[:6].lower().startswith(_WEB_SCHEMES) else ""
    if base:
        return _parsed_host(url, base)
    if url.startswith(("//", "\\\\")):
        return _parsed_host("https:" + url)
    # A message has no address of its own, so clients take `example.org/a` for a site.
    return _named_host(url.lower())


def _parsed_host(url: str, base: str | None = None) -> str:
    try:
        parsed = URL(url, base)
    except ValueError:
        return ""
    host = parsed.hostname.rstrip(".") if parsed.protocol in _WEB_SCHEMES else ""
    return host[-_MAX_HOST_CHARS:]


_host_of_origin = lru_cache(maxsize=1024)(_parsed_host)


def _named_host(text: str) -> str:
    """The host, if a text in lower case is an address, with or without its scheme."""
    address = _ADDRESS_AS_TEXT.fullmatch(text)
    if not address or len(address[2]) > _MAX_HOST_CHARS:
        return ""
    scheme, name, path = address.groups()
    host = _host_of_origin("http://" + name)
    if scheme or name.startswith("www."):
        return host
    if is_numeric(host):  # a browser would take the price 9.99 for one too
        return host if host == name else ""
    return host if has_known_suffix(host) and (path or not name.endswith(_FILE_ENDINGS)) else ""
