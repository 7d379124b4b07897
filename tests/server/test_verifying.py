"""The daemon verifies senders through a private DNS server."""

import json
import re
import subprocess

import pytest

from tests.support.daemon import HAM, Daemon, wait_for
from tests.support.dns import SILENT, PrivateDns
from tests.support.postfix import Postfix
from tests.support.sendmail import SOCKET_PARENT, Sendmail
from tests.support.signing import key_records, sign

NAME = 'verifier_name = "Filter.example.test"\n'
RECORDS = {
    **key_records("example.org"),
    "example.org": "v=spf1 include:_spf.example.org -all",
    "_spf.example.org": "v=spf1 ip4:192.0.2.0/24 -all",
    "_dmarc.example.org": "v=DMARC1; p=reject",
    "9.100.51.198.bl.example": {"A": "127.0.0.2"},
}
CONFIG = f"""{NAME}
allow = ["partner.example"]
dns_blocklists = [{{ zone = "bl.example", points = 40 }}]
[recipients."trap@example.test"]
exempt = true
"""
FORGED = (
    b"Authentication-Results: filter.example.test; dkim=pass header.d=partner.example\n"
    b"Authentication-Results: other.example; spf=pass smtp.mailfrom=filter.example.test\n"
    b'authentication-results: (us) "FILTER.example.test." 1; dmarc=pass\n'
)
# Spacing that only an exact copy of the header keeps.
AWKWARD = HAM.replace(b"Subject: Re:", b"Subject:Re: \t\n\t ") + b"Two  spaces \n.\n\n\n"


@pytest.fixture(scope="module")
def dns():
    partner = {"partner.example": "v=spf1 ip4:203.0.113.7 -all"}
    with PrivateDns(RECORDS | partner) as server:
        yield server


@pytest.fixture(scope="module")
def daemon(dns, tmp_path_factory):
    options = {"workers": 1, "spamd": "unix", "learner": False, "socket_parent": SOCKET_PARENT}
    with Daemon(
        tmp_path_factory.mktemp("d"), dns.config + 'socket_mode = "0666"\n' + CONFIG, **options
    ) as daemon:
        yield daemon


def results(answer):
    return " ".join(answer.headers["Authentication-Results"].split())


def explained(daemon, raw, *flags):
    result = daemon.cli("explain", "--json", *flags, "-", input=raw)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_results_are_written_counted_and_logged(daemon, dns):
    raw = sign(HAM, "example.org")
    before = daemon.metric("sender_checks_total", method="dmarc", result="pass")
    assert results(daemon.send(raw)) == (
        "filter.example.test; dkim=pass header.d=example.org; spf=pass smtp.mailfrom=example.org; "
        "dmarc=pass header.from=example.org"
    )
    asked = len(dns.questions)
    daemon.send(raw)
    assert len(dns.questions) == asked
    assert daemon.metric("sender_checks_total", method="dmarc", result="pass") == before + 2
    assert " spf=pass dkim=pass dmarc=pass " in daemon.log


def test_the_allow_list_needs_no_outside_verifier(daemon):
    raw = FORGED + HAM.replace(b"ada@example.org", b"ada@partner.example")
    for client, is_allowed in (("203.0.113.7", True), ("203.0.113.8", False)):
        answer = daemon.send(raw, client, sender="ada@partner.example")
        assert ("ALLOWLIST" in answer.headers["X-Spam-Status"]) is is_allowed


@pytest.mark.parametrize(
    "envelope",
    [
        {"recipients": ["trap@example.test"]},
        {"macros": {"{auth_authen}": "ada"}},
        {"client": "127.0.0.1", "port": 0},
    ],
)
def test_unscored_mail_loses_forged_results_and_causes_no_look_up(daemon, dns, envelope):
    asked = len(dns.questions)
    answer = daemon.send(FORGED + HAM, sender="a@unseen.example", **envelope)
    assert [number for _, number in answer.removed] == [3, 1]
    assert (answer.headers, len(dns.questions)) == ({}, asked)


@pytest.mark.parametrize("make_mta", [Postfix, Sendmail])
def test_a_delivered_copy_gives_what_the_daemon_saw(daemon, dns, make_mta):
    with make_mta(daemon.socket) as mta:
        raw = sign(sign(AWKWARD, "example.org", "ed"), "example.org", forms="simple/simple")
        copy = mta.deliver(FORGED + raw)
    assert copy.lower().count(b"authentication-results:") == 2
    assert b"other.example; spf=pass" in copy
    assert copy.count(b"dkim=pass header.d=example.org") == 2
    asked = len(dns.questions)
    seen = explained(daemon, copy)
    assert len(dns.questions) == asked
    assert [seen["facts"][key] for key in ("spf", "dkim_domains", "dmarc")] == [
        "pass", ["example.org"], "pass",
    ]  # fmt: skip
    assert float(re.search(rb"score=(\S+)", copy)[1]) == pytest.approx(seen["score"], abs=0.11)


def test_a_listed_client_gets_its_zones_points(daemon):
    answer = daemon.send(HAM, "198.51.100.9")
    assert "DNSBL_BL_EXAMPLE" in answer.headers["X-Spam-Status"]
    copy = f"Authentication-Results: {answer.headers['Authentication-Results']}\n".encode() + HAM
    seen = explained(daemon, copy)
    assert {"kind": "list", "name": "listed by bl.example", "points": 40} in seen["evidence"]
    assert seen["score"] == pytest.approx(sum(piece["points"] for piece in seen["evidence"]))


def test_spamd_believes_a_signature_but_holds_nothing_against_a_broken_one(daemon):
    def processed(raw):
        command = ["spamc", "-x", "-U", daemon.spamd.removeprefix("unix:")]
        output = subprocess.run(command, input=FORGED + raw, capture_output=True, check=True).stdout
        return explained(daemon, output)["facts"]

    raw = sign(HAM, "example.org").replace(b"\r\n", b"\n")
    facts = processed(raw)
    assert (facts["dkim"], facts["spf"], facts["dmarc"]) == ("pass", "", "pass")
    facts = processed(raw + b"A footer.\n")
    assert (facts["dkim"], facts["spf"], facts["dmarc"]) == ("", "", "")


def test_files_are_verified_only_on_request(daemon, dns):
    trace = b"Return-Path: <a@example.org>\nReceived: from a (a [192.0.2.1]) by mx.example.test\n"
    raw, asked = trace + sign(HAM, "example.org"), len(dns.questions)
    assert explained(daemon, raw)["facts"]["dkim"] == ""
    assert len(dns.questions) == asked
    facts = explained(daemon, raw, "--verify")["facts"]
    assert (facts["dkim"], facts["spf"], facts["dmarc"]) == ("pass", "pass", "pass")
    facts = explained(daemon, raw.replace(b"192.0.2.1", b"203.0.113.1") + b"x", "--verify")["facts"]
    assert (facts["dkim"], facts["spf"], facts["dmarc"]) == ("", "", "")


def test_an_outage_and_switching_off(tmp_path):
    raw = sign(HAM, "example.org")
    with PrivateDns(RECORDS) as dns:
        config = dns.config + NAME + 'dns_timeout = 0.5\non_error = "tempfail"\n'
        dns.faults[""] = SILENT
        with Daemon(tmp_path, config, workers=1, learner=False) as daemon:
            answer = daemon.send(raw)
            assert (answer.action, results(answer).count("=temperror")) == ("accept", 3)
            wait_for(lambda: daemon.metric("dns_down") == 1, "the breaker")
            waited = daemon.metric("dns_wait_seconds_sum")
            daemon.send(raw, sender="a@new.example")
            assert daemon.metric("dns_wait_seconds_sum") == waited
            assert daemon.metric("verifications_total", result="incomplete") == 2
            assert daemon.get("/healthz")[0] == 200

            dns.faults.clear()
            wait_for(lambda: daemon.metric("dns_down") == 0, "recovery without mail")
            assert results(daemon.send(raw)).count("=pass") == 3
            assert "DNS does not answer" in daemon.log and "DNS answers again" in daemon.log

            daemon.reload(config + "verify = false\n")
            asked = len(dns.questions)
            answer = daemon.send(FORGED + raw, sender="a@newer.example")
            assert "Authentication-Results" not in answer.headers
            assert (len(answer.removed), len(dns.questions)) == (2, asked)


def test_a_fault_in_a_check_leaves_the_sender_unknown(tmp_path, dns):
    broken = "from spamfilterd.checks import verification\nverification.check_spf = None"
    config = dns.config + 'on_error = "tempfail"'
    with Daemon(tmp_path, config, workers=1, learner=False, prelude=broken) as daemon:
        answer = daemon.send(HAM)
        assert "X-Spam-Status" in answer.headers
        assert results(answer).endswith("; dmarc=temperror")
        assert daemon.metric("errors_total", cause="scoring") == 1
