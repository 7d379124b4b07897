"""Links that carry another address: mail gateways' rewrites, click counters and open redirectors.

Nothing is fetched, so a carried address is only what the link says of itself. Anyone can write
that, which is why only a known gateway's word is taken for it. Never raises; time is linear.
"""

import re
from urllib.parse import unquote

from spamfilterd.mail.transfer import decode_base64

# Services that rewrite the links in their customers' mail. Names under .example and .test, which
# nobody can register, are known too, so that documents and trials can use them.
_GATEWAY = re.compile(
    r"(?:\A|\.)(?:safelinks\.protection\.outlook|urldefense|urldefense\.proofpoint"
    r"|linkprotect\.cudasvc|secure-web\.cisco|protection\.sophos|mimecastprotect"
    r"|protect-\w+\.mimecast|check\.trendmicro|clicktime\.symantec|protect2?\.fireeye"
    r"|protect\.checkpoint|urlsand\.esvalabs)\.(?:com|example|test)\Z"
    r"|\.safelinks\.protection\.office365\.us\Z|\Aurldefense\.us\Z"
)
# A parameter or a step of the path that is itself an address, percent-encoded or not.
_CARRIED = re.compile(r"https?(?<![^=/?_]http)(?<![^=/?_]https)(?::|%3[Aa]|%253[Aa])[^&]*")
_PROOFPOINT_2 = re.compile(r"/v2/url\?(?:.*&)??u=(https?-3A[^&]*)")
_IN_BASE64 = re.compile(r"=(aHR0c[\w%+/-]*)")  # "http", encoded
_NAMED_DOMAIN = re.compile(r"[?&]domain=([\w.-]+)")  # all that Mimecast says of its target
_FROM_PROOFPOINT = str.maketrans("-_", "%/")
_FROM_URL_SAFE = str.maketrans("-_", "+/")
_END_OF_HOST = re.compile(r"__[;.]")  # where Proofpoint's third form and Check Point's end it


def is_gateway(host: str) -> bool:
    return _GATEWAY.search(host) is not None


def carried_url(url: str, host: str) -> str:
    """The address that a link to `host` carries, or ""."""
    if url.find("http", 1) > 0:
        if found := _PROOFPOINT_2.search(url):
            return unquote(found[1].translate(_FROM_PROOFPOINT))
        if found := _CARRIED.search(url, len(url) - len(url.lstrip()) + 1):
            carried = unquote(found[0])
            carried = unquote(carried) if "%" in carried[:6] else carried
            return _END_OF_HOST.split(carried, 1)[0]
    if "=aHR0c" in url and (found := _IN_BASE64.search(url)):
        encoded = unquote(found[1]).translate(_FROM_URL_SAFE).encode(errors="replace")
        return decode_base64(encoded).decode(errors="replace")
    if "domain=" in url and is_gateway(host) and (found := _NAMED_DOMAIN.search(url)):
        return "https://" + found[1]
    return ""
