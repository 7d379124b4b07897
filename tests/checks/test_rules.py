"""What the admin's rules match, and the mistakes that are found in them."""

import base64
import io
import json
import zipfile

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.rules.matching import Rules
from spamfilterd.checks.rules.values import Mail
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import load_settings

MESSAGE = (
    "From: =?utf-8?q?J=C3=B6rg_Payroll?= <Jo@mail.Bücher.example>\nTo: list@example.test\n"
    "Subject: [SPAM] =?utf-8?q?Ihre_RECHNUNG_f=C3=BCr?=\n Mai?\nX-Mailer: Super\n\tBulk 2\n"
    "Content-Type: text/html; charset=utf-8\n\n"
    "<p>Buy 12 gi\u200bft\n<b>c\u0430rds</b> СРОЧНО <img alt='only in alt' src=x>"
    "<a href='HTTPS://u:p@Go.Short.example:8443/d/%41b?x=1'>here</a> http://text.example/w/a.ru"
).encode()
ENVELOPE = Envelope("192.0.2.1", sender="bounce@esp.example", recipients=["Ann+x@example.test"])


@pytest.fixture
def load(tmp_path):
    def rules(text):
        (tmp_path / "settings.toml").write_text(text)
        return Rules(load_settings(tmp_path / "settings.toml").rules)

    return rules


@pytest.fixture
def matches(load):
    def match(part, pattern, raw=MESSAGE, points=1, envelope=ENVELOPE, **facts):
        rules = load(f"[[rules]]\nname='R'\npoints={points}\n{part}=[{json.dumps(pattern)}]")
        return bool(rules.match(Mail(read_message(raw), envelope, Facts(**facts))))

    return match


@pytest.mark.parametrize(
    ("part", "fitting", "others"),
    [
        (
            "from",
            [
                "bücher.example",
                "@esp.example",
                "JO@*",
                "jo@",
                "esp.*",
                "*.example",
                "*@*.bücher.example",
            ],
            ["sp.example", "jo@bücher.example", "o@*", "*.exam", "sp.*", "/example.bounce/"],
        ),
        ("from_name", ["JÖRG *", "*payroll", "j?rg payroll", "/JÖRG/i"], ["jörg", "/(?-i)jörg/"]),
        ("to", ["ann@example.test", "ann+x@*", "example.test"], ["list@example.test"]),
        (
            "subject",
            ["ihre rechnung FÜR mai\\?", "[spam]*", "*", r"/\Aihre/", "*rechnung*"],
            ["rechnung", "rechnung*", "*\\*", "/^$/"],
        ),
        (
            "text",
            ["gift  cards", "*buy*cards*", "срочно", r"/\bbuy \d+ gift/", "in alt", r"/\d\d/"],
            ["<b>", "cards*buy", r"/\d{5}/", "rechnung"],
        ),
        (
            "header",
            [
                "x-mailer:*super bulk*",
                "X-Mailer",
                "X-*: super*",
                "subject: *für*",
                "/^to: list/",
                "/^to: x|bulk/",
                "/^t:?o/",
            ],
            ["X-Mail", "X-Mailer: bulk*", "To: *super*", r"/test\ssubject/"],
        ),
        (
            "link",
            ["short.example", "*.short.*", "http://short.example/d/ab*", r"/^https:\/\/go\./"],
            ["hort.example", "*.ru", "short.example/e/*", "text.example/d/*"],
        ),
        ("attachment", [], ["*", "/.*/"]),
    ],
)
def test_each_part_is_matched_as_it_is_read(matches, part, fitting, others):
    assert [pattern for pattern in fitting + others if matches(part, pattern)] == fitting


def attached(fields, content=b"MZ"):
    return (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee the file.\n--b\n%s\n"
        b"Content-Transfer-Encoding: base64\n\n%s\n--b--\n" % (fields, base64.encodebytes(content))
    )


@pytest.mark.parametrize(
    "fields",
    [
        b"Content-Disposition: attachment; filename=drawings.pdf.EXE",
        b'Content-Disposition: attachment; filename="drawings.exe. . "',
        b"Content-Disposition: attachment; filename*0*=utf-8''drawings.e; filename*1*=%78e",
        b"Content-Disposition: attachment; filename*=utf-8''drawings%E2%80%AEfdp.e%E2%80%8Bxe",
        b'Content-Type: application/pdf; name="=?utf-8?b?ZHJhd2luZ3MuZXhl?="',
        b'Content-Type: application/pdf; name="C:\\temp\\drawings.exe"',
        b"Content-Type: a/b; name=drawings.exe\nContent-Disposition: attachment; filename=a.pdf",
        b"Content-Type: text/plain; name=drawings.exe\nContent-Disposition: inline",
    ],
)
def test_a_file_name_is_found_in_any_spelling(matches, fields):
    assert matches("attachment", "drawings*.exe", attached(fields))
    assert not matches("attachment", "*.ex", attached(fields))


def test_a_name_inside_an_archive_is_found(matches):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("plans/drawings.pdf.exe", "MZ")
    raw = attached(b"Content-Type: application/zip; name=plans.zip", archive.getvalue())
    assert matches("attachment", ".exe", raw)


def test_a_favour_is_not_earned_by_what_is_forged_or_unseen(matches):
    assert matches("from", "bücher.example", points=-1)
    assert not matches("from", "bücher.example", points=-1, dmarc="fail")
    second = b"From: boss@good.example\nSubject: first\n" + MESSAGE
    for part, pattern, raw in (
        ("from", "esp.example", MESSAGE),
        ("text", "only in alt", MESSAGE),
        ("from", "good.example", second),
        ("from", "bücher.example", second),
        ("subject", "*rechnung*", second),
    ):
        assert matches(part, pattern, raw) and not matches(part, pattern, raw, points=-1)


def test_a_file_is_judged_by_its_to_field_and_a_long_text_is_read_whole(matches):
    assert matches("to", "list@*", envelope=Envelope())
    assert matches("subject", "/^$/", b"From: a@b.example\n\nNo Subject.")
    assert matches("text", "the needle", b"\n" + b"hay " * 7000 + b"the needle" + b" hay" * 7000)


def test_a_pattern_that_backtracks_elsewhere_ends(matches):
    assert not matches("text", "/(a+)+(a|aa)*c$/", b"\nc" + b"a" * 50_000 + b"cb")


def test_all_parts_must_match_among_thousands_of_rules(load):
    rule = "[[rules]]\nname='R{0}'\npoints=1\nsubject=['x', '*n{0}!*']\ntext='t{0}!'\n"
    rules = load("".join(map(rule.format, range(2500))))
    message = read_message(b"Subject: n7! n8! n2499!\n\nt2499! t7! t9!")
    assert [hit.rule.name for hit in rules.match(Mail(message, ENVELOPE, Facts()))] == [
        "R7",
        "R2499",
    ]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("points=1", "matches nothing"),
        ("text='a'", "either points or an action"),
        ("text='a'\npoints=1\naction='tag'", "either points or an action"),
        ("text='a'\naction='hold'", "'hold' is not one of .*quarantine"),
        ("text='a'\npoints=nan", "points: Expected"),
        ("text='a'\npoints='3'", "points: Expected `float`"),
        ("text=[]\npoints=1", "text has no pattern"),
        ("subjct='a'\npoints=1", "did you mean 'subject'"),
        ("body='a'\npoints=1", "did you mean 'text'"),
        ("text='a'\npoints=1\ntag_score=3", "belongs at the top"),
        ("text='a'\npoints=1\n[[rules]]\nname='R'\ntext='b'\npoints=1", "another rule has"),
        ("text=' '\npoints=1", "empty"),
        ("text='/(a/'\npoints=1", r"missing \)"),
        ("text='/a(?!b)/'\npoints=1", "look-ahead"),
        ("text='/(a)\\1/'\npoints=1", "back-references"),
        ("text='/offer|/'\npoints=1", "fits any text"),
        ("text='/offer'\npoints=1", "a regex is written"),
        ('text="/\\boffer/"\npoints=1', "single quotes"),
        ("text='/\\pL{1000}/'\npoints=1", "too large"),
        ("attachment='.*\\.exe'\npoints=1", "write a regex as"),
        ("attachment='*.{exe,js}'\npoints=1", "no braces"),
        ("header='cheap pills'\npoints=1", "Name: value"),
        ("from='Ann <a@b.example>'\npoints=1", "from_name"),
    ],
)
def test_a_mistake_is_named_with_its_rule(load, keys, complaint, capfd):
    with pytest.raises(SpamfilterError, match=f"rule 'R': .*{complaint}"):
        load(f"[[rules]]\nname='R'\n{keys}")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[rules]\nname='R'", "double brackets"),
        ("[[rules]]\ntext='a'", "rule number 1: .*`name`"),
        ("[[rules]]\nname=\"a\\nX: b\"\ntext='a'\npoints=1", "no spaces"),
    ],
)
def test_a_rule_needs_its_brackets_and_a_plain_name(load, text, complaint):
    with pytest.raises(SpamfilterError, match=complaint):
        load(text)
