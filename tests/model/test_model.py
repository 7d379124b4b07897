import hashlib
import json
import pickle

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from spamfilterd.engine.content import STRUCTURAL_LIMIT_POINTS, assess_content
from spamfilterd.mail.message import GTUBE, read_message
from spamfilterd.model.file import ModelError, load_model, save_model, starter_path
from spamfilterd.model.linear import SPAM_POINTS

STARTER = load_model(starter_path())
SCAM = (
    b"Subject: URGENT business proposal\n\nDear friend, I am the auditor of a bank and need your "
    b"help to transfer the sum of $10.5 million US dollars of a deceased customer. Reply with your "
    b"full name and phone number to claim your share of the fund."
)
RECEIPT = (
    b"Subject: Your order is on its way\n\nThanks for shopping with us. Your two items shipped "
    b"today and should arrive on Friday. Subtotal $31.00, tax $2.48. View your order or start a "
    b"return from your account."
)


def test_the_starter_is_small_and_tells_a_scam_from_a_receipt():
    assert starter_path().stat().st_size < 4_000_000
    assert STARTER.score(read_message(SCAM)).points >= SPAM_POINTS
    assert STARTER.score(read_message(RECEIPT)).points < SPAM_POINTS


@pytest.mark.parametrize("raw", [b"", b"Subject: hi\n\n", b"Subject: test\n\ntest"])
def test_the_starter_leaves_a_bare_test_message_alone(raw):
    assert STARTER.score(read_message(raw)).points < SPAM_POINTS


def assessed(raw, detailed=False):
    return assess_content(STARTER, None, read_message(raw), (), detailed)


@pytest.mark.parametrize("raw", [SCAM, RECEIPT + GTUBE.encode(), b"A: b\n" * 20_000 + SCAM])
def test_shares_add_up(raw):
    total = sum(item.points for item in assessed(raw, detailed=True).evidence)
    assert total == pytest.approx(assessed(raw).score)


def test_gtube_scores_1000():
    assessment = assessed(RECEIPT + GTUBE.encode())
    assert (assessment.score, assessment.tests[0]) == (1000, "GTUBE")


def test_a_structural_limit_adds_points():
    padded = assessed(RECEIPT.replace(b"\n\n", b"\n" + b"A: b\n" * 20_000 + b"\n"))
    assert padded.score == pytest.approx(assessed(RECEIPT).score + STRUCTURAL_LIMIT_POINTS)


def test_a_saved_model_scores_the_same(tmp_path):
    save_model(STARTER, tmp_path / "model")
    message = read_message(SCAM)
    assert load_model(tmp_path / "model").score(message).points == STARTER.score(message).points
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def rewritten(table=STARTER.table, **changes):
    """A file with a right checksum."""
    with safetensors.safe_open(starter_path(), "numpy") as opened:
        header = json.dumps(json.loads(opened.metadata()["header"]) | changes)
    checksum = hashlib.sha256(header.encode() + table.tobytes()).hexdigest()
    return safetensors.numpy.save({"table": table}, {"header": header, "sha256": checksum})


GOOD = starter_path().read_bytes()
BAD_FILES = {
    "empty": (b"", "not a spamfilterd model"),
    "pickle": (pickle.dumps({"weights": 1}), "not a spamfilterd model"),
    "cut short": (GOOD[:-2], "checksum"),
    "one bit": (GOOD[:-1] + bytes([GOOD[-1] ^ 1]), "checksum"),
    "later format": (rewritten(format_version=99), "has format 99"),
    "other features": (rewritten(feature_version=99), "features 99"),
    "short table": (rewritten(STARTER.table[:9]), "do not fit"),
    "not a number": (rewritten(np.full(STARTER.table.shape, np.nan)), "do not fit"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(name, tmp_path):
    content, cause = BAD_FILES[name]
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "model")
