"""The quick first pass over a page may only spare work: it must agree with the full cascade."""

import random

from spamfilterd.mail.html import risks
from spamfilterd.mail.html.page import Page
from spamfilterd.mail.html.visibility import Sight
from spamfilterd.mail.limits import Budget


def declaration(chance):
    grey = chance.choice([0, 255, chance.randrange(256)])
    colour = f"rgba({grey},{grey},{grey},{chance.choice([1, 1, 1, 0.8, 0.4, 0.2])})"
    return chance.choice(
        [
            f"color:{colour}",
            f"background-color:{colour}",
            f"background:{colour}",
            f"background:linear-gradient({colour},red)",
            f"background-image:linear-gradient({colour},red)",
            "background-image:none",
            f"opacity:{chance.choice([1, 0.9, 0.6, 0.6, 0.3])}",
            f"font-size:{chance.choice(['6px', '7px', '16px', '75%', '.9em', '50%', '120%'])}",
            f"filter:{chance.choice(['grayscale(1)', 'opacity(0)', 'blur(9px)', 'progid:a()'])}",
            f"zoom:{chance.choice([0.2, 0.5, 1])}",
        ]
    ) + " !important" * (chance.random() < 0.1)


def nested_page(chance):
    def block():
        return ";".join(declaration(chance) for _ in range(chance.randint(0, 2)))

    def rule(name):
        text = f".{name}{{{block()}}}"
        return f"@media (max-width:600px){{{text}}}" if chance.random() < 0.3 else text

    tags = (f'<div class={chance.choice("abcd")} style="{block()}">x' for _ in range(4))
    return f"<!DOCTYPE html><style>{''.join(map(rule, 'aab'))}</style>{''.join(tags)}"


def test_text_that_the_quick_pass_calls_plain_is_shown():
    chance, plain = random.Random(1), 0
    for _ in range(4000):
        html = nested_page(chance)
        page = Page(html, Budget())
        for element in page.tree.select("div"):
            if risks.is_plain(page.state(element)):
                plain += 1
                assert page.view(element).sight is Sight.SHOWN, html
    assert plain > 3000  # or the pass would be safe, and of no use


def test_common_decorations_need_no_closer_look():
    page = Page(
        "<style>.tile:hover, .tile img:hover{opacity:.7}"
        "@media(max-width:600px){p{zoom:.8}}</style>"
        '<p style="background:linear-gradient(#003,#006);color:#fff;opacity:.8;font-size:90%">'
        '<b class=tile style="filter:progid:DXImageTransform.Microsoft.gradient()">text<img></b>',
        Budget(),
    )
    assert all(risks.is_plain(page.state(element)) for element in page.tree.select("p, b, img"))
