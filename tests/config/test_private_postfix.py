"""The tests' own Postfix must fail a test rather than hang the run."""

import os
import signal
import socket
from contextlib import suppress

from tests.support.daemon import HAM, is_listening, wait_for
from tests.support.postfix import Postfix


def test_overridden_settings_do_not_block_its_logger():
    with Postfix(main_cf="".join(f"max_use = {n}\n" for n in range(50, 70))) as postfix:
        assert postfix.deliver(HAM)
        assert postfix.run("postconf", "-h", "max_use") == "69\n"
        assert "overriding" not in postfix.log


def test_it_stops_while_nothing_reads_its_log():
    with Postfix() as postfix, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as logger:
        os.killpg(postfix.pid, signal.SIGSTOP)
        logger.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                logger.sendto(b"filler", str(postfix.queue / "public/postlog"))
    wait_for(lambda: not is_listening(postfix.port), "its port to close")
