"""Single questions to a private server, and the cache."""

import asyncio
import socket

import dns.message
import pytest

from spamfilterd.checks.answers import Answer
from spamfilterd.lookups import cache, servers
from spamfilterd.lookups.query import DnsFailure, query
from spamfilterd.settings.address import parse_dns_server
from tests.support.daemon import free_port
from tests.support.dns import REFUSED, SILENT, PrivateDns

RECORDS = {
    "example.org": {"TXT": "x" * 300, "MX": "10 Mail.Example.org", "AAAA": "2001:db8::1"},
    "alias.example.org": {"CNAME": "example.org"},
    "loop.example.org": {"CNAME": "loop.example.org"},
    "a+b=c@d.example.org": {"A": "127.0.0.2"},
    "large.example.org": [f"{number}{'x' * 200}" for number in range(20)],
    "huge.example.org": [str(number) for number in range(400)],
}


def ask(name, kind, *places, seconds=10):
    addresses = [parse_dns_server(getattr(place, "address", place)) for place in places]
    return asyncio.run(query((name, kind), addresses, seconds))


@pytest.fixture
def server():
    with PrivateDns(RECORDS, ttl=120) as server:
        yield server


def test_records_and_their_time_to_live(server):
    assert ask("alias.example.org", "TXT", server)[:2] == (("x" * 300,), 120)
    assert ask("example.org", "MX", server).records == ("mail.example.org",)
    assert ask("example.org", "AAAA", server).records == ("2001:db8::1",)
    assert ask("a+b=c@d.example.org", "A", server).records == ("127.0.0.2",)
    assert (
        ask("example.org", "A", server)[:2] == ask("no.example.org", "A", server)[:2] == ((), 120)
    )


def test_a_large_answer_comes_over_tcp(server):
    assert len(ask("large.example.org", "TXT", server).records) == 20
    assert server.tcp_questions == 1


@pytest.mark.parametrize("name", ["huge.example.org", "loop.example.org"])
def test_a_hostile_answer_is_trouble(server, name):
    with pytest.raises(DnsFailure):
        ask(name, "TXT", server)


def test_the_next_server_is_tried(server):
    closed = f"127.0.0.1:{free_port()}"
    with PrivateDns() as refusing, PrivateDns() as silent:
        refusing.faults[""], silent.faults[""] = REFUSED, SILENT
        reply = ask("example.org", "TXT", closed, refusing, silent, server, seconds=2)
        assert reply.server.port == server.port
        with pytest.raises(DnsFailure):
            ask("example.org", "TXT", closed, refusing)
        with pytest.raises(TimeoutError):
            ask("example.org", "TXT", silent, seconds=0.2)


def test_an_answer_to_an_earlier_try_counts(server):
    server.delay = 0.5
    assert ask("example.org", "TXT", server, seconds=1.2).records
    assert len(server.questions) == 2


def test_forged_replies_are_ignored():
    class Forger(PrivateDns):
        def _on_datagram(self):
            data, peer = self._udp.recvfrom(4096)
            seen.append((data[:2], peer[1]))
            request = dns.message.from_wire(data)
            lie = PrivateDns({"*.": "forged"}).datagrams(request)[0]
            with socket.socket(type=socket.SOCK_DGRAM) as elsewhere:
                elsewhere.sendto(lie, peer)
            wrong_id = bytes([lie[0] ^ 1]) + lie[1:]
            wrong_question = lie.replace(b"example", b"exampel")
            for datagram in (wrong_id, wrong_question, lie[:20], b"", *self.datagrams(request)):
                self._udp.sendto(datagram, peer)

    seen = []
    with Forger(RECORDS) as server:
        for _ in range(5):
            assert ask("example.org", "TXT", server).records == ("x" * 300,)
    assert all(len(set(column)) > 3 for column in zip(*seen, strict=True))


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    kept = cache.Cache()
    for number in range(3000):
        kept.put((str(number), "TXT"), Answer(("x" * 2000,)), 60)
        assert kept.get(("0", "TXT"))
    assert len(kept) < cache.MAX_WEIGHT / 2000
    assert not kept.get(("1", "TXT"))


def test_answers_expire(monkeypatch):
    kept, questions = cache.Cache(), [(name, "A") for name in ("short", "empty", "long")]
    monkeypatch.setattr(cache, "monotonic", lambda: now)
    now = 0
    for question, records, ttl in zip(questions, (("a",), (), ("a",)), (60, 1e9, 1e9), strict=True):
        kept.put(question, Answer(records), ttl)
    for now, left in ((59, 3), (60, 2), (cache.MAX_EMPTY_TTL, 1), (cache.MAX_TTL, 0)):  # noqa: B007
        assert sum(bool(kept.get(question)) for question in questions) == left


def test_the_systems_servers_follow_resolv_conf(tmp_path, monkeypatch):
    def names():
        return [server.host_port for server in system.in_order()]

    monkeypatch.setattr(servers, "RESOLV_CONF", path := tmp_path / "resolv.conf")
    monkeypatch.setattr(servers, "REREAD_SECONDS", 0)
    system = servers.Servers([])
    assert names() == ["127.0.0.1:53"]
    path.write_text(
        "#nameserver 192.0.2.9\nnameserver junk\nnameserver\t192.0.2.1 # a\nnameserver ::1"
    )
    assert names() == ["192.0.2.1:53", "[::1]:53"]
    system.prefer(system.in_order()[1])
    assert names() == ["[::1]:53", "192.0.2.1:53"]
