"""The manual's recipe for OpenDKIM, on the real one, ahead of us in a real Postfix."""

import re
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.opendkim import opendkim
from tests.support.postfix import Postfix
from tests.support.signing import key_records, sign

PAGE = (Path(__file__).parents[2] / "docs/senders.md").read_text()
RECIPE = textwrap.dedent(re.search(r"    Mode sv\n(?:    .+\n)+", PAGE)[0])
HEADER_CHECK = re.search(r"    (/\^Authentication-Results.*)", PAGE)[1]
CONFIG = 'allow = ["partner.example"]\ntrusted_verifiers = ["mx.example.org"]'
MESSAGE = b"From: ada@partner.example\nSubject: Hello\n\nHello.\n"
CLAIM = b"Authentication-Results: mx.example.org; "
# OpenDKIM cannot parse `action=`, and keeps a field that it cannot parse.
UNPARSED = CLAIM + b"dmarc=pass action=none header.from=partner.example\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("d"), CONFIG, tcp=True, learner=False, workers=1) as daemon:
        yield daemon


@pytest.fixture
def start(daemon, tmp_path):
    """Gives Postfix, and what `doctor` makes of it."""
    config = tmp_path / "opendkim.conf"

    def start(recipe):
        verifier = stack.enter_context(opendkim(config, recipe, key_records("partner.example")))
        milters = f"{verifier}, {{ {daemon.socket}, default_action=accept }}"
        postfix = stack.enter_context(Postfix(milters))
        flags = ["--postfix-config", postfix.config, "--opendkim-config", config]
        return postfix, daemon.cli("doctor", *flags)

    with ExitStack() as stack:
        yield start


def is_allowed(postfix, raw):
    return b"tests=ALLOWLIST" in postfix.deliver(raw)


def test_under_the_recipe_only_a_real_signature_earns_the_allow(start):
    postfix, doctor = start(RECIPE)
    assert doctor.returncode == 0, doctor.stdout
    assert is_allowed(postfix, sign(MESSAGE, "partner.example"))
    signed = sign(MESSAGE, "stranger.example")
    for forged in (UNPARSED, CLAIM + b"dkim=pass header.d=partner.example\n"):
        assert not is_allowed(postfix, forged + MESSAGE)
        assert not is_allowed(postfix, forged + signed)
        # At each of these, OpenDKIM gives up before it has added or deleted anything.
        assert not is_allowed(postfix, forged + b"DKIM-Signature: junk\n" + MESSAGE)
        for mistake in (b"", b"v=1;;", b"v=1; x=soon;", b"v=1; _a=b;", b"v=1; y=\xc3\xa9;"):
            assert not is_allowed(postfix, forged + signed.replace(b"v=1;", mistake, 1))


def test_doctor_finds_the_line_without_which_a_forgery_is_believed(start):
    postfix, doctor = start(RECIPE.replace("AlwaysAddARHeader yes\n", ""))
    assert is_allowed(postfix, UNPARSED + MESSAGE)
    assert doctor.returncode == 1
    assert "fix: put `AlwaysAddARHeader yes`" in doctor.stdout


def test_the_header_check_removes_forgeries_and_leaves_the_verifiers_own(daemon, tmp_path):
    keys = key_records("partner.example")
    with opendkim(tmp_path / "conf", "AuthservID mx.example.org", keys) as verifier:
        postfix = Postfix(f"{verifier}, {daemon.socket}")
        (postfix.config / "checks").write_text(HEADER_CHECK + "\n")
        postfix.run("postconf", "-e", f"header_checks = regexp:{postfix.config}/checks")
        with postfix:
            assert is_allowed(postfix, sign(MESSAGE, "partner.example"))
            for name in (b"mx.example.org", b'(a; b)\n "MX.exa""mple.org"'):
                assert not is_allowed(postfix, UNPARSED.replace(b"mx.example.org", name) + MESSAGE)
