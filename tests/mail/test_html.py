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
        '<table><tr><td background="a.png" style="color:#fff">{}',
        '<div style="background:url(a.png) #fff;color:#fff">{}</div>',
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
        "<style>@media (max-width:600px){{.a{{display:none}}}}</style><p class=a>{}",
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


def test_link_hosts_and_alt_text_are_kept():
    message = page(
        '<a href=" HTTPS://bank.example@%65vil.test:8/a">go</a> <a href="mailto:a@b.test">'
        '<img src="//cdn.test/a.png" alt="Big sale"></a> see www.other.test, http://192.0.2.1/x'
    )
    assert sorted(message.link_hosts) == ["192.0.2.1", "evil.test", "www.other.test"]
    assert message.image_hosts == ["cdn.test"]
    assert message.text.startswith("go Big sale see")


@pytest.mark.parametrize(
    ("text", "tricks"),
    [
        ("https://<b>bank</b>.co.uk/login", ["misleading-link"]),
        ("www.shop.co.uk", []),
        ("Sign in.", []),
    ],
)
def test_a_link_whose_text_names_another_site(text, tricks):
    assert page(f'<a href="https://click.shop.co.uk/1">{text}</a>').tricks == tricks
