import pytest

from spamfilterd.mail.message import read_message


def page(markup):
    return read_message(f"Content-Type: text/html; charset=utf-8\n\n{markup}".encode())


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="DISPLAY : none !important">{}</div>',
        '<div style="display:/**/none"><p style="display:block">{}</p></div>',
        "<div hidden>{}</div>",
        '<div style="d\\69splay:none;display:bogus">{}</div>',
        '<div style="transform:scale(0)">{}</div>',
        '<div style="transform:translateX(-9999px)">{}</div>',
        '<div style="margin-left:-9999px">{}</div>',
        '<div style="clip-path:inset(100%)">{}</div>',
        '<div style="position:absolute;clip:rect(0,0,0,0)">{}</div>',
        '<div style="opacity:.2"><p style="opacity:.2">{}</p></div>',
        '<span style="display:inline-block;width:0;overflow:hidden">{}</span>',
        '<span style="-webkit-text-fill-color:white">{}</span>',
        "<style>.a p{{display:none}}</style><div class=a><p>{}</p></div>",
        "<style>div > [x]:first-child{{display:none}}</style><div><p x>{}</p></div>",
        "<style>@media (min-width:1px){{.a{{display:none}}}}</style><p class=a>{}</p>",
        "<style>@media not print{{.a{{display:none}}}}</style><p class=a>{}</p>",
        '<style>[title="a]b"]{{color:white}}</style><p title="a]b">{}</p>',
        '<style>[title="a],.b"]{{color:white}}</style><p title="a],.b">{}</p>',
        '<style>u:not([title=") .x"]){{display:none}}</style><u>{}</u>',
        "<style>.a{{opacity:.6}}</style>" + "<b class=a>" * 6 + "{}" + "</b>" * 6,
        '<b style="font-size:75%">' * 8 + "{}" + "</b>" * 8,
        "<details>{}</details>",
        "<details><summary></summary><p>{}</p></details>",
        '<span style="visibility:hidden">{}</span>',
        '<span style="opacity:0">{}</span>',
        '<span style="font-size:1px">{}</span>',
        '<span style="font:0/0 a">{}</span>',
        '<div style="font-size:0"><b style="font-size:2em">{}</b></div>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<div style="text-indent:-999em">{}</div>',
        '<font color="#FFFFFF">{}</font>',
        '<font color="fefefe">{}</font>',
        '<span style="color:transparent">{}</span>',
        '<span style="color:rgba(0,0,0,0)">{}</span>',
        '<span style="color:hsl(0,0%,100%)">{}</span>',
        '<div style="background:#000"><p>{}</p></div>',
        '<table bgcolor=navy><tr><td><i style="color:rgb(0, 0, 128)">{}</i></td></tr></table>',
        '<style>.a, #b {{ color: white }}</style><p class="x A">{}</p>',
        "<p id=b>{}</p><style><!-- p#b{{display:none}} --></style>",
        "<style>@media screen {{ u {{ font-size: 0 }} }}</style><u>{}</u>",
        '<style>.a{{display:none!important}}</style><p class=a style="display:block">{}</p>',
        "<style>.a{{display:none}} @media print{{.a{{display:block}}}}</style><p class=a>{}</p>",
    ],
)
def test_hidden_text_stays_out_of_the_words_and_is_evidence(markup):
    message = page(f"<p>one</p>{markup.format('secret')}<p>two</p>")
    assert (message.text, message.tricks) == ("one two", ["hidden-text"])


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="background:#000;color:#fff">{}</div>',
        '<body bgcolor="black" text="white">{}',
        '<table><tr><td background="a.png" bgcolor=navy style="color:#fff">{}',
        '<span style="overflow:hidden;height:0">{}</span>',
        '<span style="text-indent:-9999px">{}</span>',
        '<span style="transform:scale(0)">{}</span>',
        '<div style="text-indent:-9999px"><p style="text-indent:0">{}</p></div>',
        '<table><td style="overflow:hidden;height:0">{}',
        '<p style="color:none">{}',
        '<p style="color:#000;color:#fffff">{}',
        '<p style="display:none block">{}',
        '<p style="font-size:-1px">{}',
        '<p style="font:0px">{}',
        """<p style="font-family:'a;display:none;'">{}""",
        '<p style="background:linear-gradient(navy,blue);color:#fff">{}',
        "<style>@media (max-width:1px){{p{{display:none}}}}</style><p>{}",
        "<style>p::before{{display:none}}</style><p>{}",
        "<!DOCTYPE html><style>.a{{display:none}}</style><p class=A>{}",
        "<details open><summary></summary>{}</details>",
        "<details><summary>{}</summary></details>",
        '<div style="background:rebeccapurple;color:#fff">{}</div>',
        '<div style="color:#fff"><a href="#">{}</a></div>',
        '<div style="font-size:0"><p style="font-size:large">{}</p></div>',
        '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
        '<div style="height:0">{}</div>',
        '<div style="mso-hide:all;border-color:#fff;line-height:0">{}</div>',
        '<div style="display:none;display:block">{}</div>',
        "<style>.a{{display:none}} .b{{display:block}}</style><p class='b a'>{}",
        '<style>.a{{display:none}}</style><p class=a style="display:block">{}',
        "<style>.a{{display:none}} div .a{{display:block}}</style><div><p class=a>{}",
        "<style>.other .a{{display:none}}</style><p class=a>{}",
        "<style media=print>p{{display:none}}</style><p>{}",
        "<style>td.a{{background:#000}}</style><table><td class=a><font color=white>{}",
        "<!-- <style>p{{display:none}}</style> --><p>{}",
        "<p hidden><p>{}",
        "<ul><li hidden><li>{}",
        "<table><tr><td hidden><td>{}",
        "<table><tr hidden><td><tr><td>{}",
        "<a hidden><a>{}",
        "<h1 hidden></h2>{}",
        "<div hidden><b><i></div>{}",
        "<td hidden>{}",
        "<table hidden>{}</table>",
        "<img hidden><br hidden>{}",
        "<noscript><b>{}</b></noscript>",
        "<html><head><title>t</title><script>a<b</script></head><body></body></html>{}",
        "<!-->{}",
        '<a title="a>b">{}',
    ],
)
def test_text_that_can_be_seen_is_read(markup):
    message = page(markup.format("visible"))
    assert (message.text, message.tricks) == ("visible", [])


@pytest.mark.parametrize(
    "markup",
    [
        "<!--[if mso]><p>{}</p><![endif]-->",
        "<!--[if gte mso 9]><xml>96</xml><v:rect><center>{}</center></v:rect><![endif]-->",
        '<img src="a.png" alt="{}">',
        '<input type="submit" value="{}">',
        "<style>p::after{{content:'{}'}}</style>",
        '<table><tr><td background="a.png" style="color:#fff">{}</table>',
        '<div style="background:url(a.png) #fff;color:#fff">{}</div>',
        '<b style="background:linear-gradient(red,blue);background-clip:text;color:#0000">{}</b>',
        '<p style="background-image:linear-gradient(#000,red);background-color:#fff">{}</p>',
        '<p style="color:var(--ink)">{}</p>',
        '<p style="font-size:calc(1px - 1em)">{}</p>',
        '<p style="opacity:0;animation:appear 1s forwards">{}</p>',
        '<p style="transform:matrix(0,0,0,0,0,0)">{}</p>',
        '<p style="font-size:1">{}</p>',
        '<p style="height:0;overflow:hidden;padding-bottom:40px">{}</p>',
        '<p style="text-indent:-9999px;text-align:right">{}</p>',
        '<div style="height:0;overflow:hidden"><p style="position:absolute">{}</p></div>',
        "<font color=white><table><td>{}</table></font>",
        "<style>@media (max-width:600px){{.a{{display:none}}}}</style><p class=a>{}</p>",
        "<style>.a{{display:none}}@media(color){{.a{{display:block}}}}</style><u class=a>{}</u>",
        "<style>.a{{display:none}} body:hover .a{{display:block}}</style><p class=a>{}</p>",
        "<style>.a{{display:none}} u + .body .a{{display:block}}</style><p class=a>{}</p>",
        "<style>.a, u:bogus{{display:none}}</style><p class=a>{}</p>",
        "<style>@supports (a:b){{.a{{display:none}}}}</style><p class=a>{}</p>",
    ],
)  # fmt: skip
def test_text_that_only_some_readers_see_is_doubtful(markup):
    message = page(f"<p>one</p>{markup.format('maybe')}<p>two</p>")
    assert (message.text, message.doubtful_text, message.tricks) == ("one two", "maybe", [])


def test_a_word_with_doubtful_letters_is_doubtful_as_a_whole():
    unsure = '<b style="color:var(--a)">{}</b>'.format
    assert page(f"<p>l{unsure('o')}t{unsure('t')}ery</p><p>news").doubtful_text == "lottery"


def test_a_responsive_layout_with_a_dark_mode_is_in_no_doubt():
    message = page(
        "<style>@media (max-width:600px){.a{width:100%!important;font-size:14px!important}}"
        "@media (prefers-color-scheme:dark){.a{background:#000!important}p{color:#fff!important}}"
        "</style><div class=a style='background:#fff'><p style='color:#222'>News"
    )
    assert (message.text, message.doubtful_text) == ("News", "")


@pytest.mark.parametrize("size", ["width=1 height=1", 'style="width:1px"', "hidden"])
def test_an_image_that_cannot_be_seen_has_no_alt_text(size):
    assert page(f'<img {size} alt="decoy">').doubtful_text == ""


@pytest.mark.parametrize(
    "markup",
    [
        "<bdo dir=rtl>drow<b>ssap</b></bdo>",
        '<p style="unicode-bidi:bidi-override;direction:rtl">drowssap</p>',
        "pass&#x202e;drow",
    ],
)
def test_reversed_text_is_read_as_it_is_shown(markup):
    assert page(markup).text == "password"


def test_words_join_across_inline_tags_and_part_at_blocks():
    markup = (
        "V<b>i</b><x></div>a<wbr>g<div hidden></div>ra<br>a<div>b</div>c<table><td>d<td>e&amp;f"
    )
    assert page(markup).text == "Viagra a b c d e&f"


def test_a_preheader_is_no_trick_unless_it_is_long():
    preheader = '<div style="display:none">{}' + "&zwnj;&nbsp;" * 300 + "</div><p>News"
    assert page(preheader.format("Read about our week")).tricks == []
    stuffed = page(preheader.format("meeting agenda " * 40))
    assert (stuffed.text, stuffed.tricks) == ("News", ["hidden-text", "much-hidden-text"])


@pytest.mark.parametrize(
    "selectors",
    [
        ".absent, #Here",
        "#absent p,.HERE",
        ".here:not(.absent)",
        '[title=".absent"]',
        ".ExternalClass .here",
        "u + #body .here",
    ],
)
def test_a_rule_is_passed_over_only_if_the_page_lacks_a_name_that_it_needs(selectors):
    sheet = f"<style>{selectors}{{display:none}}</style>"
    assert page(f"{sheet}<p>kept</p>").text == "kept"
    assert page(f"{sheet}<p>kept<p class='HERE here' id=Here title=.absent>decoy").text == "kept"


@pytest.mark.parametrize(
    ("sheet", "style", "hosts"),
    [
        ("", "visibility:hidden", []),
        ("", "visibility:hidden;visibility:visible", ["a.test"]),
        ("", "visibility:visible!important;visibility:hidden", ["a.test"]),
        ("", "visibility:hidden;animation:reveal 1s", ["a.test"]),
        ("img{visibility:visible}", "visibility:hidden", []),
        ("img{VISIBILITY:visible!important}", "visibility:hidden", ["a.test"]),
        ("img{v\\69sibility:visible!important}", "visibility:hidden", ["a.test"]),
    ],
)
def test_an_invisible_image_is_left_out_unless_something_may_reveal_it(sheet, style, hosts):
    markup = f'<style>{sheet}</style><img src="https://a.test/" style="{style}">'
    assert page(markup).image_hosts == hosts


def test_of_two_like_links_a_rule_may_reveal_only_one():
    links = "<a style=display:none>decoy</a> <a style=display:none class=b>kept</a>"
    assert page(f"<style>.b{{display:block!important}}</style>{links}").text == "kept"


def test_no_style_shows_the_content_of_a_template():
    assert page("kept <template style=display:block><p>decoy</p></template>").text == "kept"
