"""A page's links, images and form controls. Those that no reader can see are left out.

Raises TooMuchStyle, as the page does.
"""

import re
from itertools import islice

from turbohtml import Element, Text

from spamfilterd.mail.html.declarations import parse_style
from spamfilterd.mail.html.lengths import pixels
from spamfilterd.mail.html.page import Page
from spamfilterd.mail.html.visibility import Sight
from spamfilterd.mail.links import MAX_URL_CHARS, Links

# The attribute that holds the address. Any other element, such as a VML shape, may have an href.
_ADDRESS_IN = {
    "form": "action", "button": "formaction", "input": "formaction", "iframe": "src",
    "frame": "src", "embed": "src", "object": "data", "meta": "content",
}  # fmt: skip
_LINKS = (
    r"[href],[xlink\:href],form,[formaction],iframe,frame,embed,object,meta[http-equiv=refresh i]"
)
_LEAD_NOWHERE = frozenset({"link", "base", "image", "use"})
_ACT_UNSEEN = frozenset({"meta", "iframe", "frame"})
_REFRESH = re.compile(r"""[\s\d.]*+[;,]?\s*+(?:url\s*+=\s*+)?["']?([^"']*)""", re.IGNORECASE)
_CHARS_IN_A_STEP = 500
_SPECK_PIXELS = 3  # an image this small shows none of its alt text
_LINK_TEXT_NODES = 100


def add_links(page: Page, anchors: list[Element], links: Links) -> list[str]:
    """Returns the text in attributes. `anchors` are the links whose text might be an address."""
    base_element = page.tree.select_one("base[href]")
    base = (base_element.attr("href") or "")[:MAX_URL_CHARS] if base_element else ""
    base = base if "//" in base else ""
    destinations: dict[str, list[str]] = {}
    for element in page.tree.select(_LINKS):
        tag = element.tag
        url = _address(element, tag)
        page.spend(1 + len(url) // _CHARS_IN_A_STEP)
        if (hosts := destinations.get(url)) is None:
            hosts = destinations[url] = links.destinations(url, base)
        # One link in sight is enough for a host, which saves looking at most of them.
        if links.has_all(hosts) or tag in _LEAD_NOWHERE:
            continue
        if tag in _ACT_UNSEEN or page.is_in_sight(element):
            links.add(hosts)
    for anchor in dict.fromkeys(anchors):
        if hosts := destinations.get(_address(anchor, "a")):
            links.check_text(_link_text(anchor, page), hosts)
    return _add_images(page, base, links)


def _address(element: Element, tag: str) -> str:
    url = element.attr(_ADDRESS_IN.get(tag, "href")) or element.attr("xlink:href") or ""
    return refresh[1] if tag == "meta" and (refresh := _REFRESH.match(url)) else url


def _link_text(anchor: Element, page: Page) -> str:
    nodes = list(islice(anchor.descendants, _LINK_TEXT_NODES))
    texts = [
        node.data
        for node in nodes
        if isinstance(node, Text) and page.sight(node.parent) is not Sight.HIDDEN
    ]
    page.spend(len(nodes) + sum(map(len, texts)) // _CHARS_IN_A_STEP)
    return "".join(texts)


def _add_images(page: Page, base: str, links: Links) -> list[str]:
    labels = []
    for element in page.tree.select("img,input:not([type=hidden i])"):
        if element.tag == "input":
            host, label = "", element.attr("value") or element.attr("placeholder")
        else:
            host, label = links.image_host(element.attr("src") or "", base), element.attr("alt")
        if (label or (host and host not in links.image_hosts)) and page.is_in_sight(element):
            if host:
                links.add_image(host)
            if label and not _is_speck(element):
                labels.append(label)
    return labels


def _is_speck(image: Element) -> bool:
    style = parse_style(image.attr("style") or "").normal
    for size in ("width", "height"):
        for value in (style.get(size) or (image.attr(size) or "")[:20], style.get("max-" + size)):
            if value and value[0] in "0123" and 0 <= (pixels(value) or 0) <= _SPECK_PIXELS:
                return pixels(value) is not None
    return False
