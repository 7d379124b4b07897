"""The manual's links must lead somewhere, in a checkout and in the installed package."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
SHIPPED_BESIDE_DOCS = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
PAGES = [*SHIPPED_BESIDE_DOCS, ROOT / "models/README.md", *sorted(DOCS.glob("*.md"))]
FOR_A_CHECKOUT = ("architecture.md", "measurements.md")


def prose(page):
    """The page without its fenced code, where a # starts a comment and not a heading."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """Each relative link as it is written, with the file and the anchor that it names."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    inline = re.findall(r"\]\(\s*<?([^\s)>]+)", text)
    by_reference = re.findall(r"(?m)^\[[^\]]+\]:\s*<?([^\s>]+)", text)
    in_html = re.findall(r'\b(?:href|src)="([^"]+)"', text)
    for link in inline + by_reference + in_html:
        parts = urlsplit(link)
        if not parts.scheme:
            target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            yield link, target, unquote(parts.fragment)


def anchors(page):
    """As GitHub makes them from the headings. It numbers those that repeat."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#{1,6} +(.*\S)", prose(page)):
        shown = re.sub(r"\]\([^)]*\)", "", heading)
        name = re.sub(r"[^\w -]", "", shown.lower()).replace(" ", "-")
        yield f"{name}-{seen[name]}" if seen[name] else name
        seen[name] += 1


def broken_links(page):
    return [
        link
        for link, target, anchor in links(page)
        if not target.exists()
        or (anchor and target.suffix == ".md" and anchor not in anchors(target))
    ]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


@pytest.mark.parametrize(
    "page",
    [one for one in PAGES if one.parent == DOCS and one.name not in FOR_A_CHECKOUT],
    ids=name_of,
)
def test_an_admins_page_links_only_to_what_the_package_has(page):
    outside = [
        link
        for link, target, _ in links(page)
        if not target.is_relative_to(DOCS) and target not in SHIPPED_BESIDE_DOCS
    ]
    assert outside == []


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `scan` and users' mail\n## Twice\n## Twice\n```sh\n# comment\n[code](none.md)\n```\n"
        "[a](#scan-and-users-mail) [b](page.md#twice-1) [c](https://example.org/) `[d](none.md)`\n"
        "[`e`](gone.md) [over\ntwo lines](#comment) ![f](gone.png)\n\n[g]: page.md#twice-2\n"
    )
    assert broken_links(page) == ["gone.md", "#comment", "gone.png", "page.md#twice-2"]
