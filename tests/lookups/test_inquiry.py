"""A message's look-ups: sharing, the deadline and the breakers."""

import asyncio
import gc
import os
from collections import Counter

import pytest

from spamfilterd.checks.answers import NoAnswer
from spamfilterd.lookups import breaker, inquiry
from spamfilterd.lookups.inquiry import Inquiry
from spamfilterd.lookups.resolver import Resolver
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import BlocklistSettings
from tests.support.dns import SERVFAIL, SILENT, PrivateDns

CHAIN = {f"{number}.example": f"{number + 1}.example" for number in range(50)}


class Rig:
    def __init__(self, dns, runner):
        self.dns, self.run, self.counts = dns, runner.run, Counter()
        settings = Settings(
            state_dir="/nonexistent",
            dns_servers=(dns.address,),
            dns_timeout=0.6,
            dns_blocklists=(BlocklistSettings(zone="bl.example", points=1),),
        )
        self.resolver = Resolver(settings, lambda result: self.counts.update([result]))

    async def inquire(self, *names, kind="TXT"):
        """Whether the message had to wait, and each name's records or None."""

        def records(dns, name):
            try:
                return dns.ask(name, kind).records
            except NoAnswer:
                return None

        one = Inquiry(self.resolver, lambda dns: [records(dns, name) for name in names])
        had_to_wait = one.is_waiting
        await one.finish()
        return had_to_wait, one.results

    def ask(self, *names, **options):
        return self.run(self.inquire(*names, **options))

    def until(self, condition):
        async def poll():
            async with asyncio.timeout(20):
                while not condition():
                    await asyncio.sleep(0.01)

        self.run(poll())


@pytest.fixture
def rig():
    with PrivateDns(CHAIN) as dns, asyncio.Runner() as runner:
        yield Rig(dns, runner)


def test_a_question_is_asked_once_and_then_costs_no_wait(rig):
    async def crowd():
        return await asyncio.gather(*(rig.inquire("0.example", "no.example") for _ in range(20)))

    gc.collect()
    descriptors = len(os.listdir("/proc/self/fd"))
    assert rig.run(crowd()) == [(True, [("1.example",), ()])] * 20
    assert rig.ask("0.example", "no.example") == (False, [("1.example",), ()])
    assert len(rig.dns.questions) == 2
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_an_answer_that_may_not_be_cached_still_serves_its_message(rig):
    rig.dns.ttl = 0
    assert rig.ask("0.example") == rig.ask("0.example") == (True, [("1.example",)])


def test_impossible_names_are_not_asked(rig):
    assert rig.ask("", "a..example", "x" * 64, "\xe9.example") == (False, [()] * 4)


def test_one_deadline_covers_a_chain_of_questions(rig):
    def follow(dns):
        names = ["0.example"]
        try:
            while records := dns.ask(names[-1], "TXT").records:
                names += records
        except NoAnswer:
            return names

    async def run():
        one = Inquiry(rig.resolver, follow)
        await one.finish()
        return one.results

    rig.dns.delay = 0.1
    assert 1 < len(rig.run(run())) <= 7


def test_a_message_cannot_ask_without_end(rig):
    _, results = rig.ask(*(f"{number}.invalid" for number in range(500)))
    assert results[inquiry.MAX_QUESTIONS :] == [None] * (500 - inquiry.MAX_QUESTIONS)


def test_dead_domains_slow_only_their_own_first_message(rig):
    rig.dns.faults["dead"] = SILENT
    names = [f"{number}.dead" for number in range(30)]
    assert rig.ask(*names) == (True, [None] * 30)
    rig.until(lambda: rig.counts["timeout"] == 30)
    assert rig.ask(*names) == (False, [None] * 30)
    assert rig.ask("0.example") == (True, [("1.example",)])


def test_quick_failures_do_not_open_the_breaker(rig):
    rig.dns.faults[""] = SERVFAIL
    for number in range(10):
        assert rig.ask(f"{number}.example") == (True, [None])


@pytest.mark.parametrize(("fault", "delay"), [(SILENT, 0), (SERVFAIL, 0.15)])
def test_mail_stops_waiting_for_a_resolver_that_is_down(rig, fault, delay):
    rig.ask("0.example")
    rig.dns.faults[""], rig.dns.delay = fault, delay
    assert rig.ask("1.example") == (True, [None])
    rig.until(lambda: rig.resolver.is_down)
    assert rig.ask("0.example", "2.example") == (False, [("1.example",), None])
    rig.until(lambda: rig.counts["timeout"] + rig.counts["failed"] == 2)
    rig.dns.faults.clear()
    rig.dns.delay = 0
    rig.until(lambda: not rig.resolver.is_down)
    assert rig.ask("1.example") == (True, [("2.example",)])


@pytest.mark.parametrize("is_silent", [True, False])
def test_mail_stops_waiting_for_a_blocklist_that_fails_or_refuses(rig, monkeypatch, is_silent):
    monkeypatch.setattr(breaker, "ZONE_PAUSE_SECONDS", 0)
    rig.dns.records["*.bl.example"] = {"A": "127.255.255.254"}
    rig.dns.faults["bl.example"] = SILENT if is_silent else None
    rig.ask("a.bl.example", "b.bl.example", "c.bl.example", kind="A")
    rig.until(lambda: rig.counts["timeout" if is_silent else "refused"] == 3)
    rig.dns.faults.clear()
    del rig.dns.records["*.bl.example"]
    assert rig.ask("d.bl.example", kind="A") == (False, [None])
    rig.until(lambda: rig.counts["answered"])
    assert rig.ask("e.bl.example", kind="A") == (True, [()])
