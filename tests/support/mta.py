"""What the private MTAs share. None has an SMTP client, so none can relay."""

import os
import re
import shutil
import smtplib
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.daemon import PATIENCE_SECONDS, free_port, wait_for
from tests.support.require import require

UNPACKED = Path("/opt/spamfilterd-mtas")  # by scripts/unpack-mtas
REMOTE_CLIENT = "192.0.2.1"
_QUEUE_ID = re.compile(r"queued as (\w+)|(\w+) Message accepted|OK id=([\w-]+)")


class SmtpReply(NamedTuple):
    code: int
    text: str

    @property
    def queue_id(self):
        match = _QUEUE_ID.search(self.text)
        assert match, f"the message was not queued: {self}"
        return match[match.lastindex]


class Mta:
    """A context manager. Mail for anyone@example.test lands in `maildir`."""

    def __init__(self):
        require(os.geteuid() == 0, "root, to start a private MTA")
        self.directory = Path(tempfile.mkdtemp(prefix="sfd-mta-"))
        self.directory.chmod(0o755)
        self.maildir = self.directory / "mail" / "Maildir"
        for folder in (self.maildir.parent, self.maildir, *self._folders()):
            folder.mkdir()
            shutil.chown(folder, "nobody", "nogroup")
        self.port = free_port()
        self._read = {}

    def _folders(self):
        return [self.maildir / name for name in ("tmp", "new", "cur")]

    def __enter__(self):
        try:
            self.start()
            wait_for(self._is_listening, type(self).__name__)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _is_listening(self):
        try:
            self._open_socket(None).close()
        except ConnectionRefusedError:
            return False
        return True

    def _open_socket(self, client):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)

    def connect(self, client=REMOTE_CLIENT):
        """An SMTP session that seems to come from `client`, or with None from loopback."""
        session = smtplib.SMTP(local_hostname="mail.example.org")
        session.sock = self._open_socket(client)
        assert session.getreply()[0] == 220
        session.ehlo()
        return session

    def send(self, raw, sender="sender@example.org", recipients=("user@example.test",), **how):
        with self.connect(**how) as session:
            return submit(session, raw, sender, recipients)

    def deliver(self, raw, **envelope):
        """Send a message, and return its delivered copy."""
        return self.delivered(self.send(raw, **envelope).queue_id)

    def messages(self):
        for path in (self.maildir / "new").iterdir():
            if path not in self._read:
                self._read[path] = path.read_bytes()
        return list(self._read.values())

    def delivered(self, queue_id):
        mark = re.compile(rb"\bid %b\b" % re.escape(queue_id.encode()))
        copies = wait_for(lambda: list(filter(mark.search, self.messages())), f"mail {queue_id}")
        return copies[0]


def submit(session, raw, sender="sender@example.org", recipients=("user@example.test",)):
    """One SMTP transaction. Returns the reply to the message's end."""
    assert (reply := session.mail(sender))[0] == 250, reply
    for recipient in recipients:
        assert (reply := session.rcpt(recipient))[0] == 250, reply
    code, text = session.data(re.sub(rb"\r?\n", b"\r\n", raw))
    return SmtpReply(code, text.decode())
