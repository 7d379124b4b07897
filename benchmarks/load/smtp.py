"""Send messages to a test MTA on loopback, one connection each, with little client overhead."""

import re
import socket
import time
from collections.abc import Sequence
from typing import NamedTuple

ENVELOPE = (
    b"EHLO mail.example.org\r\n",
    b"MAIL FROM:<sender@example.org>\r\n",
    b"RCPT TO:<user@example.test>\r\n",
    b"DATA\r\n",
)
REMOTE = [b"XCLIENT ADDR=192.0.2.1 PORT=40000\r\n"]  # mail from loopback is never rejected


class Transaction(NamedTuple):
    code: int  # the reply that ended the transaction; 0 if the MTA hung up
    seconds: float


def encode(raw: bytes) -> bytes:
    """The message as it follows DATA, with the final dot."""
    lines = re.sub(rb"(?m)^\.", b"..", raw.replace(b"\r\n", b"\n").removesuffix(b"\n"))
    return lines.replace(b"\n", b"\r\n") + b"\r\n.\r\n"


def submit(sock: socket.socket, data: bytes, first: Sequence[bytes] = ()) -> Transaction:
    """One session on a new connection, which it closes. `first` are commands ahead of EHLO."""
    began = time.perf_counter()
    with sock, sock.makefile("rb") as lines:
        for command in (b"", *first, *ENVELOPE, data):
            sock.sendall(command)
            while (reply := lines.readline())[3:4] == b"-":
                pass
            if reply[:1] not in (b"2", b"3"):
                break
        transaction = Transaction(int(reply[:3] or 0), time.perf_counter() - began)
        if transaction.code not in (0, 421):
            sock.sendall(b"QUIT\r\n")
            lines.readline()
    return transaction
