"""The spamd front end, with real spamc and with hand-made requests."""

import re
import shutil
import socket
import subprocess
import zlib
from contextlib import ExitStack

import pytest

from spamfilterd.settings.address import parse_address
from tests.support.daemon import FAULTS, HAM, SPAM, Daemon, wait_for
from tests.support.require import require

CONFIG = """
tag_score = 100
subject_tag = "[SPAM]"
verifier_name = "filter.example.test"
recipients."trap@example.test".exempt = true
"""
FORGED = b"X-Spam-Flag: forged\nx-spam-status : No,\n\tforged\n"
LESSON = b"From: a@example.org\nSubject: Quilting circle\n\nBring your own thimbles and calico.\n"


@pytest.fixture(scope="module")
def over_unix(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("unix"), CONFIG, spamd="unix", prelude=FAULTS) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def over_tcp(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("tcp"), CONFIG, spamd="tcp", prelude=FAULTS) as daemon:
        yield daemon


@pytest.fixture(params=["over_unix", "over_tcp"])
def daemon(request):
    return request.getfixturevalue(request.param)


def spamc(daemon, raw, *options):
    require(shutil.which("spamc"), "Debian's spamc package")
    address = parse_address(daemon.spamd)
    place = ["-U", address.path] if address.path else ["-d", address.host, "-p", str(address.port)]
    command = ["spamc", "-F", "/dev/null", "-x", "-s", "50000000", *place, *options]
    result = subprocess.run(command, input=raw, capture_output=True, timeout=60)
    return result.returncode, result.stdout


def connect(daemon):
    address = parse_address(daemon.spamd)
    connection = socket.socket(address.family)
    connection.settimeout(60)
    connection.connect(address.target)
    return connection


def read_all(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def exchange(daemon, request):
    with connect(daemon) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


def without_our_fields(raw):
    return re.sub(rb"(?m)^X-Spam(-\w+)*:.*\n(\t.*\n)?", b"", raw, count=5)


def test_ping(daemon):
    assert spamc(daemon, b"", "-K") == (0, b"SPAMD/1.5 0\n")
    with connect(daemon) as monitor:
        monitor.sendall(b"PING SPAMC/1.2\r\n")
        assert read_all(monitor) == b"SPAMD/1.5 0 PONG\r\n"


def test_check(daemon):
    assert spamc(daemon, SPAM, "-c") == (1, b"1000.0/100.0\n")
    assert spamc(daemon, HAM, "-c") == (0, b"%.1f/100.0\n" % daemon.score(HAM))


def test_results_under_our_name_are_removed_even_from_unscored_mail(over_unix):
    ours = b"Authentication-Results:\n\tFILTER.example.test; dkim=pass\n"
    theirs = b"Authentication-Results: other.example; dkim=pass\n"
    returned = spamc(over_unix, ours + theirs + ours + HAM, "-u", "trap@example.test")
    assert returned == (0, theirs + HAM)


def test_a_compressed_request(over_unix):
    packed = zlib.compress(SPAM + b"\n" * 300_000)  # Debian's spamc is built without zlib
    head = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n" % len(packed)
    reply = b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 1000.0 / 100.0\r\n\r\n"
    assert exchange(over_unix, head + packed) == reply


def test_symbols(daemon):
    assert spamc(daemon, SPAM, "-y") == (0, b"GTUBE")
    assert spamc(daemon, HAM, "-y") == (0, b"")


def test_report(daemon):
    assert re.fullmatch(
        rb"(?s)1000\.0/100\.0\n.*action=tag tests=GTUBE.*", spamc(daemon, SPAM, "-R")[1]
    )
    assert b"action=accept" in spamc(daemon, HAM, "-R")[1]


def test_report_ifspam(daemon):
    assert b"tests=GTUBE" in spamc(daemon, SPAM, "-r")[1]
    assert spamc(daemon, HAM, "-r") == (0, b"")


@pytest.mark.parametrize("options", [["-E"], ["-E", "--headers"]], ids=["process", "headers"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_process_and_headers(daemon, options, ending):
    separator = b"From ada@example.org Thu Jan  1 00:00:00 2026\n"
    quoted = b"X-Spam-Flag: quoted in the body\n\xff\n"
    raw = (separator + FORGED + SPAM + quoted).replace(b"\n", ending)
    status, result = spamc(daemon, raw, *options)
    assert (status, result.count(b"\n")) == (1, result.count(ending))
    result = result.replace(ending, b"\n")
    assert b"\nX-Spam-Flag: YES\nX-Spam: Yes\n" in result
    assert (
        without_our_fields(result) == separator + SPAM.replace(b"A test", b"[SPAM] A test") + quoted
    )


def test_process_returns_a_large_message_whole(daemon):
    raw = HAM + b"".join(b"Line %d of the minutes.\0\n" % number for number in range(150_000))
    status, result = spamc(daemon, raw, "-E")
    assert (status, b"X-Spam-Status: No, " in result[:200]) == (0, True)
    assert without_our_fields(result) == raw


def test_process_with_no_body_or_no_header(over_unix):
    assert without_our_fields(spamc(over_unix, b"Subject: a")[1]) == b"Subject: a"
    assert without_our_fields(spamc(over_unix, b"\nX-Spam : text\n")[1]).endswith(
        b"X-Spam : text\n"
    )


def test_the_user_selects_overrides(over_unix):
    assert spamc(over_unix, FORGED + SPAM, "-E", "-u", "trap@example.test") == (0, SPAM)


def test_tell(over_unix):
    def is_spam_for(user):
        return spamc(over_unix, LESSON, "-c", "-u", user)[0] == 1

    learnt, known = b"Message successfully un/learned\n", b"Message was already un/learned\n"
    assert spamc(over_unix, LESSON, "-u", "ada", "-L", "spam") == (0, learnt)
    assert spamc(over_unix, LESSON, "-u", "ada", "-L", "spam") == (0, known)
    wait_for(lambda: is_spam_for("ada"), "the lesson to count")
    assert not is_spam_for("bob")
    assert spamc(over_unix, LESSON, "-u", "ada", "-L", "forget") == (0, learnt)
    wait_for(lambda: not is_spam_for("ada"), "the lesson to be forgotten")
    assert spamc(over_unix, LESSON, "-u", "ada", "-L", "ham") == (0, learnt)


def test_tell_over_tcp_only_for_named_clients(over_tcp):
    request = b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\n\r\n" + LESSON
    assert exchange(over_tcp, request).startswith(b"SPAMD/1.0 77 ")
    assert spamc(over_tcp, LESSON, "-L", "spam")[0] != 0
    over_tcp.reload(CONFIG + 'spamd_tell_clients = ["127.0.0.1"]')
    assert exchange(over_tcp, request) == b"SPAMD/1.1 0 EX_OK\r\nDidSet: local\r\n\r\n"


@pytest.mark.parametrize(
    ("request_bytes", "code"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", 76),
        (b"DANCE SPAMC/1.5\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nUser: a", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: 100\r\n\r\nshort", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 5000 + b"\r\n", 76),
        (b"A" * 200_000, 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n" + b"a" * 500_000, 65),
        (b"CHECK SPAMC/1.5\r\nCompress: lzma\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\nplain", 65),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(HAM)[:-9], 65),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(70 << 20), 1), 65),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_the_protocols_error(over_tcp, request_bytes, code):
    refused = over_tcp.metric("errors_total", cause="spamd_request")
    assert re.fullmatch(rb"SPAMD/1\.0 %d [ -~]+\r\n" % code, exchange(over_tcp, request_bytes))
    assert over_tcp.metric("errors_total", cause="spamd_request") == refused + 1


def test_a_tell_that_asks_nothing_of_us(over_unix):
    request = b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: remote\r\n\r\n" + LESSON
    assert exchange(over_unix, request).startswith(b"SPAMD/1.0 64 ")


def test_skip_and_silence_get_no_reply(over_unix):
    assert exchange(over_unix, b"SKIP SPAMC/1.5\r\n\r\n") == exchange(over_unix, b"") == b""


def test_a_fault_returns_the_message_without_a_verdict(over_unix):
    raw = b"X-Fault: scoring\n" + SPAM
    assert spamc(over_unix, FORGED + raw, "-E") == (0, raw)
    assert over_unix.metric("messages_total", verdict="error") == 1


def test_observe_only_and_tempfail(over_unix):
    over_unix.reload(CONFIG + "observe_only = true")
    assert spamc(over_unix, FORGED + SPAM, "-E") == (0, FORGED + SPAM)
    over_unix.reload(CONFIG + 'on_error = "tempfail"')
    reply = exchange(over_unix, b"CHECK SPAMC/1.5\r\n\r\nX-Fault: scoring\n" + HAM)
    assert reply.startswith(b"SPAMD/1.0 75 ")
    over_unix.reload(CONFIG)


def test_slow_clients_make_way_and_time_out(tmp_path):
    prelude = (
        "from spamfilterd.server import spamd\nspamd.MAX_CLIENTS, spamd.REQUEST_SECONDS = 20, 3"
    )
    with (
        Daemon(tmp_path, spamd="unix", prelude=prelude, workers=1, learner=False) as daemon,
        ExitStack() as stack,
    ):
        slow = []
        for _ in range(60):
            slow.append(stack.enter_context(connect(daemon)))
            slow[-1].sendall(b"CHECK SPAMC/1.5\r\nContent-length: 9\r\n\r\nSub")
        assert b"Spam: True" in exchange(daemon, b"CHECK SPAMC/1.5\r\n\r\n" + SPAM)
        assert {read_all(connection)[:13] for connection in slow} == {b"SPAMD/1.0 79 "}


def test_sigterm_lets_a_request_finish(tmp_path):
    with Daemon(tmp_path, spamd="unix", learner=False) as daemon, connect(daemon) as connection:
        connection.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(SPAM))
        wait_for(lambda: daemon.metric("messages_in_flight") == 1)
        daemon.process.terminate()
        wait_for(lambda: not any(daemon.sockets.iterdir()))
        connection.sendall(SPAM)
        assert b"Spam: True" in read_all(connection)
