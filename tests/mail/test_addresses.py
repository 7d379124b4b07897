import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.features.fields import form_tokens
from spamfilterd.mail.addresses import Mailbox, first_mailbox, parse_mailboxes
from spamfilterd.mail.message import read_message


@pytest.mark.parametrize(
    ("field", "mailbox"),
    [
        ("Ann Lee <Ann@Example.org>", Mailbox("Ann Lee", "ann@example.org", True)),
        ('"Lee, Ann" <ann@example.org>', Mailbox("Lee, Ann", "ann@example.org", True)),
        ("ann@example.org (Ann Lee)", Mailbox("Ann Lee", "ann@example.org", True)),
        ("Lee, Ann <ann@example.org>", Mailbox("Lee, Ann", "ann@example.org", False)),
        ('"a@bank.example" <x@evil.example>', Mailbox("a@bank.example", "x@evil.example", True)),
        ("a@bücher.example", Mailbox("", "a@xn--bcher-kva.example", True)),
        ("MAILER-DAEMON", Mailbox("MAILER-DAEMON")),
        ("", Mailbox()),
    ],
)
def test_the_mailbox_that_a_client_shows(field, mailbox):
    assert first_mailbox(field.encode()) == mailbox


def test_features_take_the_sender_from_the_address_and_not_the_name():
    raw = b'From: "service@bank.example" <x@evil.test>\nReply-To: x@evil.test\n\nHello'
    tokens = form_tokens(read_message(raw))
    assert b"from under .test" in tokens
    assert b"replies go to another site" not in tokens


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text('a@.<>()"\\;:=?, \xe9'))
def test_any_field_is_read(text):
    for mailbox in parse_mailboxes(text.encode()):
        assert mailbox.address.count("@") == 1 or not mailbox.is_well_formed


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text('Aa @.<(",\xe9', max_size=6), st.sampled_from(['"{}" <{}>', "{}<{}>", "{1}"]))
def test_the_quick_reading_of_usual_fields_agrees_with_the_full_one(name, layout):
    field = layout.format(name, "Ann.Lee@Example.org").encode()
    assert parse_mailboxes(field) == parse_mailboxes(field + b" ")  # only the full one takes this
