import base64

import pytest

from spamfilterd.mail.headers import decode_header, parameters
from spamfilterd.mail.message import read_message
from spamfilterd.mail.unicode import normalise


def labelled(label, content, subject=b"", media_type=b"text/plain"):
    head = b"Subject: %s\nContent-Type: %s; charset=%s\n\n" % (subject, media_type, label.encode())
    return read_message(head + content)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-2022-JP", "iso2022_jp", "会議は木曜日です"),
        ("iso-2022-kr", "iso2022_kr", "회의는 목요일"),
        ("hz-gb-2312", "hz", "会议在周四"),
        ("unicode-1-1-utf-7", "utf-7", "café ouvert"),
        ("Shift_JIS", "cp932", "髙橋の会議"),
        ("ks_c_5601-1987", "cp949", "똠방 회의"),
        ("euc-kr", "cp949", "똠방 회의"),
        ("gb2312", "gb18030", "會議 𠀀"),
        ("big5", "big5", "會議記錄"),
        ("iso-8859-1", "cp1252", "œuvre à 5€"),
        ("us-ascii", "utf-8", "naïve café"),
        ("us-ascii", "cp1252", "naïve café"),
        ('"x-unknown"', "utf-8", "привет"),
        ("DEFAULT_CHARSET", "cp1252", "déjà vu"),
        ("cp-850", "cp850", "déjà vu"),
        ("'windows-1251'", "cp1251", "привет"),
        ("utf-16", "utf-16", "wide text"),
        ("utf-8", "utf-8-sig", "marked text"),
        ("punycode", "ascii", "not-a-charset"),
        ("unicode_escape", "ascii", r"\x41"),
    ],
)
def test_a_label_is_read_as_clients_read_it(label, codec, text):
    assert labelled(label, text.encode(codec)).text == text


def test_html_may_name_its_own_charset():
    page = '<meta charset="koi8-r"><p>привет'.encode("koi8-r")
    assert read_message(b"Content-Type: text/html\n\n" + page).text == "привет"


@pytest.mark.parametrize(
    ("label", "text"), [("koi8-r", "Счёт"), ("gbk", "发票"), ("iso-2022-jp", "請求書")]
)
def test_a_raw_subject_is_in_utf8_or_the_bodys_charset(label, text):
    assert labelled(label, b"x", text.encode(label)).subject == text
    assert labelled(label, b"x", text.encode()).subject == text


@pytest.mark.parametrize("cut", range(1, 20))
def test_an_encoded_word_may_be_cut_at_any_byte(cut):
    data = "Grüße für 東京 ab".encode()
    halves = data[:cut], data[cut:]
    for strip in (b"", b"="):
        words = [b"=?UTF-8?B?%s?=" % base64.b64encode(half).rstrip(strip) for half in halves]
        assert decode_header(b"\r\n ".join(words)) == "Grüße für 東京 ab"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?utf-8?q?Gr=C?= =?utf-8?Q?3=BC=C3=9Fe?=", "Grüße"),
        (b"=?utf-8?b?R3LDv?= =?utf-8?b?MOfZQ==?=", "Grüße"),
        (b"=?utf-8?q?Gr=C3?= =?utf-8?b?vMOfZQ==?=", "Grüße"),
        (b"=?iso-8859-1?q?caf=E9?= =?koi8-r?q?_=C4=C1?=", "café да"),
        (b"a=?utf-8*en?q?b c?=d", "ab cd"),
        (b"=?utf-8?q?really??= yes", "really? yes"),
        (b"=?nonsense?q?caf=C3=A9?=", "café"),
        (b"=?utf-8?x?kept?=", "=?utf-8?x?kept?="),
    ],
)
def test_odd_encoded_words(value, text):
    assert decode_header(value) == text


def test_parameters_in_every_spelling():
    value = b"a/b; CHARSET = utf-8 (why);\n\tname*1*=%E9.pdf; name*0*=latin1''caf; x=\"q;r\"; y*"
    assert parameters(value) == {b"charset": b"utf-8", b"name": "café.pdf".encode(), b"x": b"q;r"}


@pytest.mark.parametrize(
    ("written", "read", "disguised"),
    [
        ("РауРаl ассоunt", "PayPal account", True),
        ("Αpple", "Apple", True),
        ("ＦＲＥＥ 𝓬𝓪𝓼𝓱 ⓝⓞⓦ", "FREE cash now", False),
        ("🅵🆁🅴🅴 ɢɪғᴛ", "FREE gift", True),
        ("f\u0336r\u0336e\u0336e", "free", False),
        ("cafe\u0301", "café", False),
        ("pa\u200dss\U000e0041wo\x00rd \u200c \u3164 x", "password x", False),
        ("сорок роса και το", "сорок роса και το", False),
        ("пpивет", "пpивет", False),
        ("Windows-сервер 5 μm", "Windows-сервер 5 μm", False),
    ],
)
def test_disguises_are_folded_and_real_scripts_are_not(written, read, disguised):
    assert normalise(written) == (read, disguised)
