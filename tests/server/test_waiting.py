"""One worker, while some of its messages wait, are slow or are large."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.daemon import FAULTS, HAM, MILTER_ENGINES, SPAM, Daemon, wait_for
from tests.support.milter_packets import CONVERSATION, MESSAGE, offer, packet

LARGE = b"The quick brown fox jumps over the lazy dog.\n" * 20_000


@pytest.fixture(scope="module", params=MILTER_ENGINES)
def daemon(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("waiting")
    with Daemon(folder, prelude=FAULTS, workers=1, learner=False, engine=request.param) as daemon:
        yield daemon
        assert daemon.metric("worker_restarts_total") == 0


def connect(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(daemon.socket.removeprefix("unix:"))
    return connection


@pytest.mark.parametrize(
    "raw",
    [b"X-Fault: wait 3\n" + SPAM, b"X-Fault: slow\n" + SPAM, b"X-Fault: slow\n" + SPAM + LARGE],
    ids=["waiting", "slow", "large and slow"],
)
def test_small_messages_overtake(daemon, raw):
    wait_for(lambda: daemon.metric("messages_in_flight") == 0)
    with ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(daemon.send, raw)
        wait_for(lambda: daemon.metric("messages_in_flight") >= 1)
        assert all("X-Spam-Status" in daemon.send(HAM).headers for _ in range(10))
        assert not held_up.done()
        assert held_up.result().headers["X-Spam"] == "Yes"


def test_a_waiting_mta_hears_of_progress_and_one_that_leaves_is_still_logged(daemon):
    counted = daemon.metric("messages_total")
    with connect(daemon) as connection, connection.makefile("rb") as replies:
        connection.sendall(offer())
        replies.read(int.from_bytes(replies.read(4)))
        waiting = packet(b"L", b"X-Fault\0 wait 3\0")
        connection.sendall(b"".join([*CONVERSATION[1:3], *MESSAGE[1:3], waiting, packet(b"E")]))
        assert replies.read(5) == packet(b"p")
    wait_for(lambda: daemon.metric("messages_total") == counted + 1)
    wait_for(lambda: daemon.metric("connections") == 0)


def test_messages_wait_side_by_side(tmp_path):
    """All wait for one future, which the last of them completes."""
    prelude = """
import asyncio
from spamfilterd.server.scanner import Scanner

async def gather_facts(self, engine, spool, message, *rest, real=Scanner._gather_facts):
    if message.gtube:
        self.gate = getattr(self, "gate", None) or asyncio.get_running_loop().create_future()
        self.waiting = getattr(self, "waiting", 0) + 1
        if self.waiting == 50:
            self.gate.set_result(None)
        await self.gate
    return await real(self, engine, spool, message, *rest)

Scanner._gather_facts = gather_facts
"""
    with Daemon(tmp_path, prelude=prelude, workers=1, learner=False) as daemon:
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(daemon.send, [SPAM, SPAM + LARGE] * 25))
        assert {answer.headers["X-Spam"] for answer in answers} == {"Yes"}


def test_while_one_message_is_stuck_small_ones_are_scored_and_large_ones_pass(tmp_path):
    with (
        Daemon(tmp_path, "stuck_seconds = 6", prelude=FAULTS, workers=1, learner=False) as daemon,
        ThreadPoolExecutor(2) as pool,
        daemon.connect() as never_finished,
    ):
        never_finished.begin(HAM)
        stuck = pool.submit(daemon.send, b"X-Fault: hang\n" + SPAM + LARGE)
        wait_for(lambda: daemon.metric("messages_in_flight") >= 2)
        behind = pool.submit(daemon.send, SPAM + LARGE)
        assert (daemon.send(SPAM).headers["X-Spam"], stuck.done()) == ("Yes", False)
        assert stuck.result().headers == behind.result().headers == {}
        assert daemon.send(SPAM + LARGE).headers["X-Spam"] == "Yes"  # by the next worker
        assert "3 s of draining have passed" in daemon.log


def test_silent_connections_are_closed_and_running_out_of_descriptors_is_survived(tmp_path):
    prelude = """
from spamfilterd.server.milter import builtin
builtin.IDLE_SECONDS, builtin.SWEEP_SECONDS = 1, 0.1
"""
    launcher = ("prlimit", "--nofile=64")
    with (
        Daemon(tmp_path, prelude=prelude, launcher=launcher, workers=1, learner=False) as daemon,
        ExitStack() as stack,
    ):
        silent = [stack.enter_context(connect(daemon)) for _ in range(70)]
        assert {connection.recv(1) for connection in silent} == {b""}
        assert "cannot accept: Too many open files" in daemon.log
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"
        assert daemon.metric("worker_restarts_total") == 0
