"""Play the MTA to a real daemon in a temporary directory. `scripts/demo` sets up and runs this."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from spamfilterd.admin.milter_client import MilterClient, probe
from spamfilterd.mail.message import read_message

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.dns import PrivateDns

START_SECONDS = 60
SETTINGS = """\
reject_score = 100  # unset by default; this high, only the GTUBE test string reaches it
reject_contact = "postmaster@example.net"
workers = 1
"""
# The demo asks only a DNS server of its own. All of its mail comes from the client 192.0.2.1.
RECORDS = {
    "example.org": "v=spf1 ip4:192.0.2.0/24 -all",
    "_dmarc.example.org": "v=DMARC1; p=reject",
    "books.example": "v=spf1 ip4:192.0.2.1 -all",
    "_dmarc.books.example": "v=DMARC1; p=quarantine",
    "prize.example": "v=spf1 ip4:203.0.113.0/24 -all",
    "_dmarc.prize.example": "v=DMARC1; p=reject",
}
SAMPLES = {
    "A note from a colleague": """\
From: Operations <ops@example.org>
Subject: Re: Thursday's maintenance window

Thanks, that works for me. I have moved the database upgrade to 18:00 and updated the
ticket. Could you check that last night's backup restored cleanly before we start?
""",
    "A receipt": """\
From: Example Books <orders@books.example>
Subject: Your order 10482 has shipped
Content-Type: text/html

<h1>Your order is on its way</h1><p>We have shipped 1 item, which should arrive on Friday.</p>
<table><tr><td>Mail Systems, 2nd edition</td><td>$39.00</td></tr></table>
<p><a href="https://books.example/orders/10482">Track your package</a></p>
""",
    "An advance-fee fraud that brings its own verdict": """\
From: "BARRISTER CHAMBERS" <claims@prize.example>
Reply-To: <agent@mailbox.example>
To: undisclosed-recipients:;
Subject: URGENT: YOUR FUND OF $10,500,000.00 IS READY
X-Spam-Status: No, score=-100.0

Dear Beneficiary,

I am contacting you in strict confidence regarding the sum of US$10.5 million left by my late
client, who died without a next of kin. This transaction is 100% risk free. To claim your
fund, kindly send your full name, phone number and bank account details immediately.
God bless you as I await your urgent response.
""",
    "GTUBE, the standard test for spam filters": """\
From: test@example.org
Subject: Test

XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X
""",
}
SHOWN_METRICS = ("messages_total", "model_info", "scan_seconds_sum", "scan_seconds_count")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running_daemon(work: Path, address: str, port: int, settings: str) -> Iterator[None]:
    (work / "settings.toml").write_text(settings)
    command: list[str | Path] = [
        Path(sys.executable).with_name("spamfilterd"),
        *("--config", work / "settings.toml", "--state-dir", work / "state"),
        *("--socket", address, "--metrics", f"127.0.0.1:{port}"),
    ]
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    with (work / "log").open("w") as log:
        daemon = subprocess.Popen(command, stderr=log, env=environment)
    try:
        deadline = time.monotonic() + START_SECONDS
        while probe(address):
            if daemon.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The daemon did not start:\n{(work / 'log').read_text()}")
            time.sleep(0.05)
        yield
    finally:
        daemon.terminate()
        daemon.wait()


def show_verdicts(address: str) -> None:
    for number, (title, message) in enumerate(SAMPLES.items(), 1):
        with MilterClient(address) as connection:
            raw = f"Message-ID: <{number}@example.org>\n{message}".encode()
            sender = read_message(raw).author.address
            reply = connection.send(raw, sender, macros={"i": f"DEMO{number}"})
        print(f"\n{title}")
        if reply.action == "reject":
            print(f"    rejected: {reply.text}")
            continue
        for name, _ in reply.removed:
            print(f"  - {name} (forged, so removed)")
        for name, value in reply.headers.items():
            print(f"  + {name}: {' '.join(value.split())}")


def show_metrics(port: int) -> None:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", "/metrics")
    print("\nFrom /metrics")
    for line in connection.getresponse().read().decode().splitlines():
        if line.removeprefix("spamfilterd_").startswith(SHOWN_METRICS) and line[-4:] != " 0.0":
            print(f"    {line}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="spamfilterd-demo-") as name:
        work, port = Path(name), free_port()
        address = f"unix:{work}/milter.sock"
        print("Starting spamfilterd on the starter model, and sending it mail as Postfix would.")
        with PrivateDns(RECORDS) as dns, running_daemon(work, address, port, SETTINGS + dns.config):
            show_verdicts(address)
            show_metrics(port)
        print("\nFrom the log")
        for line in (work / "log").read_text().splitlines():
            if "queue_id=DEMO3" in line:
                print(f"    {line}")
    print("\nNext: .venv/bin/spamfilter explain MESSAGE, or docs/setup.md for a mail server.")


if __name__ == "__main__":
    main()
