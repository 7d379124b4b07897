"""`spamfilter doctor` tests the resolvers and blocklists that the settings name."""

import pytest

from spamfilterd.admin.doctor.advice import advise
from spamfilterd.admin.doctor.resolver import check_dns
from spamfilterd.settings.address import parse_dns_server
from spamfilterd.settings.schema import BlocklistSettings
from tests.support.daemon import spamfilter
from tests.support.dns import REFUSED, SERVFAIL, SILENT, PrivateDns
from tests.support.scoring import make_engine


def findings(*servers, **settings):
    addresses = [parse_dns_server(server.address) for server in servers]
    found = check_dns(make_engine(dns_timeout=0.6, **settings), addresses)
    return [(finding.problem, finding.is_fault) for finding in found]


@pytest.mark.parametrize(
    ("fault", "cause"), [(SILENT, "no answer in 0.6 s"), (REFUSED, REFUSED), (SERVFAIL, SERVFAIL)]
)
def test_a_failing_resolver_is_a_fault_unless_another_works(fault, cause):
    with PrivateDns() as bad, PrivateDns() as good:
        bad.faults[""] = fault
        problem = f"the DNS resolver {bad.address} fails ({cause})"
        assert findings(bad) == [(f"{problem}, so senders go unverified", True)]
        assert (problem, False) in findings(bad, good)


def test_a_slow_resolver_is_a_warning():
    with PrivateDns(delay=0.25) as dns:
        ((problem, is_fault),) = findings(dns)
    assert "took 0." in problem and not is_fault


def test_blocklists():
    key = "a1" * 13
    records = {
        "2.0.0.127.good.example": {"A": "127.0.0.2"},
        "test.links.example": {"A": "127.0.1.2"},
        f"*.{key}.paid.example": {"A": "127.255.255.254"},
    }
    zones = [
        BlocklistSettings(zone="links.example", points=1, about="links"),
        *(
            BlocklistSettings(zone=f"{name}.example", points=1)
            for name in ("good", f"{key}.paid", "dead", "typo")
        ),
    ]
    with PrivateDns(records) as dns:
        dns.faults["dead.example"] = SERVFAIL
        found = [one for one in findings(dns, dns_blocklists=zones) if "blocklist" in one[0]]
    assert found == [
        ("the blocklist paid.example refuses our queries (it answers 127.255.255.254)", True),
        ("the blocklist dead.example does not answer", True),
        (
            "the blocklist typo.example does not hold the usual test entry, so it may list nothing",
            False,
        ),
    ]


@pytest.mark.parametrize("verify", ["true", "false"])
def test_the_command_asks_dns_only_if_the_daemon_would(tmp_path, verify):
    (tmp_path / "sendmail.cf").touch()
    with PrivateDns() as dns:
        config = f'{dns.config}verify = {verify}\nsocket = "unix:{tmp_path}/s"'
        (tmp_path / "settings").write_text(config)
        result = spamfilter(
            "doctor", "--config", tmp_path / "settings", "--state-dir", tmp_path,
            "--sendmail-config", tmp_path / "sendmail.cf",
        )  # fmt: skip
    is_tested = f"ok       DNS answers through {dns.address}" in result.stdout
    assert is_tested == bool(dns.questions) == (verify == "true")


def test_the_allow_list_needs_some_verifier():
    assert list(advise(make_engine(allow=("bank.example",)))) == []
    ours = {"verifier_name": "mx.example", "trusted_verifiers": ("MX.example",)}
    found = advise(make_engine(allow=("bank.example",), verify=False, **ours))
    assert [finding.is_fault for finding in found] == [True, False]
