import numpy as np
import pytest

from spamfilterd.features.hashed import GROUP_STARTS, KINDS, HashedFeatures
from spamfilterd.mail.message import read_message

FEATURES = HashedFeatures()
MAIL = (
    "From: Shop <news@shop.example>\nTo: a@example.org\nDate: Tue, 3 Mar 2026 09:15:00 +0000\n"
    "Message-ID: <1.a@shop.example>\nSubject: Big SALE\n\nHalf price, at http://www.shop.example/\n"
)


def ids(raw, features=FEATURES):
    return features.ids(read_message(raw.encode())).tolist()


def named(raw, kind):
    names = FEATURES.names(read_message(raw.encode()))
    group = KINDS.index(kind)
    return {n for slot, n in names.items() if GROUP_STARTS[group] <= slot < GROUP_STARTS[group + 1]}


def test_ids_do_not_move_within_a_feature_version():
    """If this fails, stored models would score wrongly: raise FEATURE_VERSION."""
    found = np.array(ids(MAIL + "Grüße 東京"), np.uint64)
    assert (len(found), int(found.sum())) == (138, 84387173)


@pytest.mark.parametrize(
    "field",
    [
        "X-Spam-Status: Yes, score=9",
        "X-Spam: Yes",
        "X-Rspamd-Score: 9",
        "X-Bogosity: Spam",
        "X-Some-Other-Filter: junk",
        "Received: from a by b; Tue, 3 Mar 2026 09:15:00 +0000",
        "Return-Path: <a@b.example>",
        "Delivered-To: a@example.org",
        "Authentication-Results: mx; spf=fail",
        "Status: RO",
        "Content-Transfer-Encoding: 7bit",
    ],
)
def test_verdicts_and_delivery_headers_are_no_features(field):
    assert ids(f"{field}\n{MAIL}") == ids(MAIL.replace("Subject", f"{field}\nSubject")) == ids(MAIL)


def test_dates_are_no_features():
    assert ids(MAIL.replace("Tue, 3 Mar 2026 09:15:00 +0000", "1 Jan 1999 00:00 EST")) == ids(MAIL)
    assert ids(MAIL + "2026-03-03") == ids(MAIL + "1999-12-31")


def test_the_line_ends_of_a_folded_field_are_no_features():
    folded = MAIL.replace("<1.a@shop.example>", "<1.a@shop\n (relay) example>")
    assert ids(folded.replace("\n", "\r\n")) == ids(folded)


def test_body_only_leaves_out_the_headers():
    body_only, other = HashedFeatures(body_only=True), MAIL.replace("Shop <news", "Bank <x")
    assert ids(other) != ids(MAIL)
    assert ids(other, body_only) == ids(MAIL, body_only)


def test_features_have_readable_names():
    assert named(MAIL, "subject") == {"big", "sale"}
    assert {"half", "half price", "price ,"} <= named(MAIL, "word")
    assert {"www.shop.example", "*.shop.example"} <= named(MAIL, "link")
    assert "from: Shop <news@shop.example>" in named(MAIL, "address")


def test_scripts_without_spaces_give_characters_and_pairs():
    words = named("Subject: x\n\n代开发票。Привет, МИР", "word")
    assert {"发", "发 票", "привет", "мир"} <= words


def test_a_bare_list_of_words_shares_no_features_with_prose_and_is_no_trick():
    words = [f"{first}{second}ing" for first in "abcdefghij" for second in "klmnopqrst"]
    as_list = "Subject: x\n\nBuy now! " + " ".join(words)
    prose = "Subject: y\n\n" + ", ".join(words)
    assert read_message(as_list.encode()).tricks == []
    assert read_message(prose.encode()).tricks == []
    assert len(set(ids(as_list)) & set(ids(prose))) < 20
    assert set(words) <= named(as_list, "word")
