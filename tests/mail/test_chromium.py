"""The HTML reader against a real browser, on seeded random pages."""

import os
import random
from itertools import count

from spamfilterd.mail.message import read_message
from tests.support.chromium import seen_words

PAGES = int(os.environ.get("CHROMIUM_PAGES", 2000))
SEED = int(os.environ.get("CHROMIUM_SEED", 1))
WIDTHS = (400, 1200)

DECLARATIONS = """
    display:none | display:block | display:inline | display:inline-block | display:bogus
    visibility:hidden | visibility:visible | opacity:0 | opacity:1 | opacity:.9 | opacity:none
    color:#fff | color:black | color:none | color:inherit | color:transparent | color:fff
    color:rgb(0,0,128) | color:rgb(255 255 255) | color:#12345 | -webkit-text-fill-color:#fff
    background:#000 | background:none | background-color:white | background-color:navy
    background:red bogus | font-size:0 | font-size:1px | font-size:14px | font-size:1.2em
    font-size:1 | font-size:-1px | font-size:inherit | font:0 a | font:bold 12px/1 serif
    font:0px | height:0;overflow:hidden | max-height:0;overflow:hidden | overflow:hidden
    width:0;overflow:hidden | height:auto | max-height:none | text-indent:-9999px | text-indent:0
    position:absolute;left:-9999px | position:relative;top:-9999px | left:-9999px
    transform:scale(0) | transform:scale(1) | transform:none | transform:translateX(-9999px)
    display:block;clip-path:inset(100%) | clip:rect(0,0,0,0) | text-align:right
    font-family:'a;display:none' | /* display:none */ | padding:4px | color:var(--none)
"""
DECLARATIONS = [one.strip() for line in DECLARATIONS.strip().split("\n") for one in line.split("|")]
SELECTORS = """
    .a | .b | .C | p | span | td | a | #i | div .a | .a > span | .b p | div.a | .a.b | p + p
    .a, .b | [title] | p:first-child | :not(.a) > b | div ~ p | .a::before | .a, p:bogus | body .b *
"""
SELECTORS = [one.strip() for line in SELECTORS.strip().split("\n") for one in line.split("|")]
MEDIA = ["screen", "print", "(max-width:600px)", "(min-width:601px)", "(min-width:0)", "not print"]
TAGS = ["div", "div", "p", "span", "span", "b", "a href=#", "font color=white", "details", "center"]
ATTRIBUTES = [
    "class=a",
    "class=b",
    "class='a b'",
    "class=c",
    "id=i",
    "title=t",
    "hidden",
    "",
    "",
    "",
]


def random_page(chance):
    numbers = count()

    def block():
        return ";".join(
            chance.choice(DECLARATIONS) + " !important" * (chance.random() < 0.15)
            for _ in range(chance.randint(1, 2))
        )

    def rule():
        text = f"{chance.choice(SELECTORS)}{{{block()}}}"
        return f"@media {chance.choice(MEDIA)}{{{text}}}" if chance.random() < 0.3 else text

    def content(depth):
        if depth == 0 or chance.random() < 0.25:
            return f" w{next(numbers)} "
        attributes = chance.choice(ATTRIBUTES) + f' style="{block()}"' * (chance.random() < 0.5)
        inner = "".join(content(depth - 1) for _ in range(chance.randint(1, 2)))
        if chance.random() < 0.15:
            colour = chance.choice(["", "bgcolor=black", "bgcolor=white"])
            return f"<table {colour}><tr><td {attributes}>{inner}</td></tr></table>"
        tag = chance.choice(TAGS)
        return f"<{tag} {attributes}>{inner}" + f"</{tag.split()[0]}>" * (chance.random() < 0.95)

    doctype = "<!DOCTYPE html>" * (chance.random() < 0.7)
    sheet = "".join(rule() for _ in range(chance.randint(0, 3)))
    return f"{doctype}<style>{sheet}</style><body>" + "".join(content(3) for _ in range(2))


def test_what_chromium_shows_is_read_and_what_it_hides_never_counts_as_shown(tmp_path):
    chance = random.Random(SEED)
    pages = [random_page(chance) for _ in range(PAGES)]
    lost, decoys, sure, seen_by_all = [], [], 0, 0
    for page, by_width in zip(pages, seen_words(pages, WIDTHS, tmp_path), strict=True):
        message = read_message(f"Content-Type: text/html\n\n{page}".encode())
        shown, doubtful = set(message.text.split()), set(message.doubtful_text.split())
        narrow, wide = map(set, by_width)
        if words := (narrow | wide) - shown - doubtful:
            lost.append((len(page), sorted(words), page))
        if words := shown - (narrow & wide):
            decoys.append((len(page), sorted(words), page))
        sure, seen_by_all = sure + len(shown), seen_by_all + len(narrow & wide)
    assert not lost, min(lost)
    assert not decoys, min(decoys)
    assert sure > 0.85 * seen_by_all  # calling everything doubtful would be safe, and useless
