"""Very large mail and very many connections, with 1 GiB of address space for each process."""

import resource
from contextlib import ExitStack
from pathlib import Path

import pytest

from spamfilterd.mail.limits import MAX_MESSAGE_BYTES
from tests.support.daemon import HAM, SPAM, Daemon, wait_for

CAP = ("prlimit", f"--as={1 << 30}")
LINE = b"The quick brown fox jumps over the lazy dog, again and again and again.\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "spool").mkdir()
    environment = {"TMPDIR": str(folder / "spool")}
    with Daemon(folder, launcher=CAP, env=environment, workers=1, learner=False) as daemon:
        yield daemon
        assert daemon.metric("worker_restarts_total") == daemon.metric("errors_total") == 0


def test_forged_fields_are_removed_past_100_000_others(daemon):
    forged = b"X-Spam-Flag: NO\n"
    reply = daemon.send(forged + b"X-A: b\n" * 100_000 + forged + b"X-Spam: No\n" + HAM)
    assert reply.removed == [("x-spam-flag", 2), ("x-spam-flag", 1), ("x-spam", 1)]
    assert "limits=headers" in reply.headers["X-Spam-Status"]
    assert daemon.metric("limits_total", limit="headers") >= 1


def test_40_000_different_forged_fields_are_all_removed(daemon):
    names = [f"x-spam-{number}" for number in range(40_000)]
    reply = daemon.send("".join(f"{name}: 1\n" for name in names).encode() + HAM)
    assert [name for name, _ in reply.removed] == names


def test_a_message_past_the_size_limit_is_scored_on_what_was_kept(daemon):
    reply = daemon.send(SPAM + LINE * (MAX_MESSAGE_BYTES // len(LINE) + 1000))
    assert reply.headers["X-Spam-Status"].startswith("Yes")
    assert "limits=size" in reply.headers["X-Spam-Status"]
    assert daemon.metric("limits_total", limit="size") == 1


def test_large_messages_wait_in_unlinked_files_that_are_then_closed(daemon):
    (worker,) = daemon.workers
    spool = daemon.directory / "spool"

    def spooled():
        targets = (path.resolve() for path in Path(f"/proc/{worker}/fd").iterdir())
        return sum(spool in target.parents for target in targets)

    with daemon.connect() as finished, daemon.connect() as dropped:
        for connection in (finished, dropped):
            connection.begin(HAM + LINE * 20_000)
        wait_for(lambda: spooled() == 2, "two spool files")
        assert list(spool.iterdir()) == []
        assert "X-Spam-Status" in finished.finish().headers
        dropped.close()
        wait_for(lambda: spooled() == 0, "the files to be closed")


def test_1100_connections_each_with_a_message_begun(daemon):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        connections = [stack.enter_context(daemon.connect()) for _ in range(1100)]
        for connection in connections:
            connection.begin(SPAM)
        wait_for(lambda: daemon.metric("messages_in_flight") == 1100)
        assert all(connection.finish().headers["X-Spam"] for connection in connections)


def test_with_no_room_to_spool_what_fitted_is_scored(tmp_path):
    with Daemon(tmp_path, launcher=("prlimit", "--fsize=500000"), learner=False) as daemon:
        status = daemon.send(SPAM + LINE * 20_000).headers["X-Spam-Status"]
        assert status.startswith("Yes")
        assert "limits=spool" in status
        assert daemon.metric("errors_total", cause="spool") == 1
        daemon.log_path.write_bytes(bytes(500_000))
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"
        assert daemon.metric("errors_total", cause="log") == 1


def test_a_log_that_nobody_reads_holds_up_no_mail(tmp_path):
    prelude = "import os\nunread, log = os.pipe()\nos.dup2(log, 2)"
    with Daemon(tmp_path, prelude=prelude, workers=1, learner=False) as daemon:
        assert all(daemon.send(HAM).headers for _ in range(500))
        assert 0 < daemon.metric("errors_total", cause="log") < 500
