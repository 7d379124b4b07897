"""Serve the console on loopback, full of invented mail. `scripts/demo --console` runs this.

The texts are those of models/invented, which the starter has seen, so their scores flatter it.
Today's mail goes through the daemon. The earlier days' history is made of copies of its entries.
"""

import random
import signal
import socketserver
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path
from typing import NamedTuple

import msgspec
from demo import PrivateDns, free_port, running_daemon

from spamfilterd.admin import history, labels, lists, sign_in
from spamfilterd.admin.access import OpenStore, open_store
from spamfilterd.admin.actors import Actor, user_actor
from spamfilterd.admin.milter_client import MilterClient
from spamfilterd.base import ids
from spamfilterd.base.shipped import shipped_file
from spamfilterd.learning.history import History
from spamfilterd.settings.load import load_settings

SETTINGS = """\
workers = 1
quarantine_score = 11
reject_score = 100
console = "127.0.0.1:{console}"
release_smtp = "127.0.0.1:{smtp}"
local_domains = ["example.net", "shop.example.net", "lab.example.net"]
"""
USERS = [
    *(f"{name}@example.net" for name in ("office", "office", "accounts", "sales", "support")),
    "orders@shop.example.net",
    "team@lab.example.net",
]
# For each file of texts: who sends them, and how many.
SOURCES = {
    "ham-office": (["desk@joinery.example", "office@printworks.example"], 40),
    "ham-everyday": (["news@library.example", "hello@cycling-club.example"], 50),
    "ham-commerce": (["orders@books.example", "service@railway.example"], 60),
    "spam-phishing": (["security@account-check.example", "it-desk@webmail-notice.example"], 25),
    "spam-scams": (["claims@prize.example", "chambers@legacy-funds.example"], 15),
    "spam-junk": (["offers@deals-today.example", "promo@bulk-savings.example"], 25),
}
HONEST_CLIENT, OTHER_CLIENT = "192.0.2.25", "203.0.113.77"
EARLIER_DAYS = 13
ADMIN = Actor("admin (demo)")
LINK_SECONDS = 86400

chance = random.Random(1)


class Invented(NamedTuple):
    raw: bytes
    sender: str
    recipient: str
    is_spam: bool


class Inbox(socketserver.StreamRequestHandler):
    """Stands in for the MTA that takes released mail. It passes nothing on."""

    def handle(self) -> None:
        self.wfile.write(b"220 demo\r\n")
        recipient = ""
        for line in self.rfile:
            if line.startswith(b"RCPT TO:"):
                recipient = line[8:].decode(errors="replace").strip()
            elif line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                if b".\r\n" not in self.rfile:
                    return
                print(f"A mail server would now deliver a message to {recipient}.", flush=True)
            self.wfile.write(b"250 ok\r\n")


def dns_records() -> dict[str, str]:
    records = {}
    for senders, _ in SOURCES.values():
        for domain in (sender.partition("@")[2] for sender in senders):
            records[domain] = f"v=spf1 ip4:{HONEST_CLIENT} -all"
            records[f"_dmarc.{domain}"] = "v=DMARC1; p=quarantine"
    return records


def invented_mail() -> Iterator[Invented]:
    for name, (senders, count) in SOURCES.items():
        lines = shipped_file(f"invented/{name}.txt").read_text("utf-8").splitlines()
        for line in chance.sample([line for line in lines if line.isascii()], count):
            subject, text, *files = line.split(" | ")
            message, sender, recipient = (
                EmailMessage(),
                chance.choice(senders),
                chance.choice(USERS),
            )
            message["From"], message["To"], message["Subject"] = sender, recipient, subject
            message["Message-ID"] = make_msgid(domain=sender.partition("@")[2])
            message.set_content(text, cte="quoted-printable")
            for file in files:
                message.add_attachment(b"demo", "application", "octet-stream", filename=file)
            yield Invented(message.as_bytes(), sender, recipient, name.startswith("spam"))


def send_all(address: str, mail: list[Invented]) -> None:
    for one in mail:
        is_forged = one.is_spam and chance.random() < 0.5
        with MilterClient(address, OTHER_CLIENT if is_forged else HONEST_CLIENT) as connection:
            macros = {"i": f"{chance.getrandbits(40):010X}"}
            connection.send(one.raw, one.sender, [one.recipient], macros)


def add_earlier_days(store: OpenStore, count: int) -> None:
    deadline, today = time.monotonic() + 10, []
    while len(today) < count and time.monotonic() < deadline:
        time.sleep(0.2)  # the history is written a moment after the mail
        today = history.search(store, history.Query(), limit=count).entries
    entries = []
    for ago in range(1, EARLIER_DAYS + 1):
        noon = time.time() - ago * 86400
        is_weekend = time.localtime(noon).tm_wday >= 5
        for entry in chance.choices(today, k=int(count * chance.uniform(1.1, 1.7))):
            if entry.verdict == "spam" or not is_weekend or chance.random() < 0.4:
                number = ids.first_number_at(noon + chance.uniform(-3600, 3600))
                entries.append(msgspec.structs.replace(entry, id=ids.id_text(number)))
    History(store.settings, store.database).add(msgspec.msgpack.encode(entries))


def fill(store: OpenStore, address: str) -> None:
    lists.add(store, ADMIN, "bulk-savings.example", blocked=True)
    lists.add(store, user_actor(USERS[0]), "orders@books.example", blocked=False)
    mail = list(invented_mail())
    chance.shuffle(mail)
    send_all(address, mail)
    add_earlier_days(store, len(mail))
    for one in mail[:12]:
        labels.teach_one(store, user_actor(one.recipient), one.raw, one.is_spam)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    print("Starting spamfilterd with its console, and sending it invented mail.", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="spamfilterd-demo-") as name,
        PrivateDns(dns_records()) as dns,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Inbox) as inbox,
    ):
        threading.Thread(target=inbox.serve_forever, daemon=True).start()
        work, address = Path(name), f"unix:{name}/milter.sock"
        text = SETTINGS.format(console=free_port(), smtp=inbox.server_address[1]) + dns.config
        with running_daemon(work, address, free_port(), text):
            settings = load_settings(work / "settings.toml", state_dir=work / "state")
            with open_store(settings, lambda _: None, create=True) as store:
                fill(store, address)
                for title, actor in (("The admin", ADMIN), ("A user", user_actor(USERS[0]))):
                    print(f"\n{title}:\n    {sign_in.make_link(store, actor, LINK_SECONDS)}")
            command = f"{Path(sys.executable).with_name('spamfilter')} console-link"
            print(f"\nEach link works once. For another:\n    {command} --state-dir {work}/state")
            print("\nPress Ctrl-C to stop. Nothing is kept.", flush=True)
            signal.pause()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
