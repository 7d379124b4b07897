"""A page's links, images and form controls. Those that no reader can see are left out.

Raises TooMuchStyle, as the cascade does.
"""

import re
from itertools import islice

from turbohtml import Document, Element, Text

from spamfilterd.mail.html.cascade import Cascade, View
from spamfilterd.mail.html.declarations import parse_style
from spamfilterd.mail.html.geometry import Box
from spamfilterd.mail.html.lengths import pixels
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


def add_links(page: Document, cascade: Cascade, link_texts: list[Text], links: Links) -> list[str]:
    """Returns the text that attributes hold, which only some readers see."""
    base_element = page.select_one("base[href]")
    base = (base_element.attr("href") or "")[:MAX_URL_CHARS] if base_element else ""
    base = base if "//" in base else ""
    destinations: dict[str, list[str]] = {}
    for element in page.select(_LINKS):
        tag = element.tag
        url = _address(element, tag)
        cascade.spend(1 + len(url) // _CHARS_IN_A_STEP)
        if (hosts := destinations.get(url)) is None:
            hosts = destinations[url] = links.destinations(url, base)
        # One link in sight is enough for a host, which saves looking at most of them.
        if links.has_all(hosts) or tag in _LEAD_NOWHERE:
            continue
        if tag in _ACT_UNSEEN or _is_in_sight(cascade.view(element)):
            links.add(hosts)
    anchors = (text.parent.closest("a") for text in link_texts if text.parent)
    for anchor in filter(None, dict.fromkeys(anchors)):
        if hosts := destinations.get(_address(anchor, "a")):
            links.check_text(_link_text(anchor, cascade), hosts)
    return _add_images(page, cascade, base, links)


def _address(element: Element, tag: str) -> str:
    url = element.attr(_ADDRESS_IN.get(tag, "href")) or element.attr("xlink:href") or ""
    return refresh[1] if tag == "meta" and (refresh := _REFRESH.match(url)) else url


def _is_in_sight(view: View) -> bool:
    """Colours and the size of text do not matter, since a link may be an image."""
    return any(
        look.box < Box.OUT_OF_SIGHT and not look.invisible for look in (view.usual, view.other)
    )


def _link_text(anchor: Element, cascade: Cascade) -> str:
    nodes = list(islice(anchor.descendants, _LINK_TEXT_NODES))
    texts = [
        node.data
        for node in nodes
        if isinstance(node, Text) and cascade.view(node.parent).sight is not Sight.HIDDEN
    ]
    cascade.spend(len(nodes) + sum(map(len, texts)) // _CHARS_IN_A_STEP)
    return "".join(texts)


def _add_images(page: Document, cascade: Cascade, base: str, links: Links) -> list[str]:
    labels = []
    for element in page.select("img,input:not([type=hidden i])"):
        if element.tag == "input":
            host, label = "", element.attr("value") or element.attr("placeholder")
        else:
            host, label = links.image_host(element.attr("src") or "", base), element.attr("alt")
        if (label or (host and host not in links.image_hosts)) and _is_in_sight(
            cascade.view(element)
        ):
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
