"""Sign corpus mail, damage most of it, and compare our verdicts with dkimpy's, through real MTAs.

dkimpy judges the bytes that were sent, and our verdict is read from the delivered copy. Needs root.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.load import mail
from benchmarks.senders.signed import from_domain
from tests.support.daemon import Daemon
from tests.support.dns import PrivateDns
from tests.support.mta import submit
from tests.support.postfix import Postfix
from tests.support.sendmail import SOCKET_PARENT, Sendmail
from tests.support.signing import key_records, oracle_passes, sign

DOMAIN = "signer.example"
FORMS = ("relaxed/relaxed", "simple/simple", "relaxed/simple", "simple/relaxed")
CORPORA = ("modern", "spamassassin/test", "nvdimm/test")


def in_body(pattern: bytes, new: bytes) -> Callable[[bytes], bytes]:
    def change(raw: bytes) -> bytes:
        head, gap, body = raw.partition(b"\r\n\r\n")
        return head + gap + re.sub(pattern, new, body, count=1)

    return change


def anywhere(pattern: bytes, new: bytes) -> Callable[[bytes], bytes]:
    return lambda raw: re.sub(pattern, new, raw, count=1)


DAMAGE = {
    "none": bytes,
    "letter changed": in_body(rb"e", b"a"),
    "space doubled": in_body(rb" ", b" \t"),
    "space at a line's end": in_body(rb"\r\n", b" \r\n"),
    "empty lines added": lambda raw: raw + b"\r\n\r\n",
    "footer added": lambda raw: raw + b"A footer\r\n",
    "Subject tagged": anywhere(rb"(?im)^subject:", b"Subject: [list]"),
    "Subject refolded": anywhere(rb"(?im)^(subject: \S+) ", rb"\1\r\n "),
    "no space after a colon": anywhere(rb"(?im)^(date:) ", rb"\1"),
    "name in capitals": anywhere(rb"(?im)^from:", b"FROM:"),
    "field added": anywhere(rb"(?im)^from:", b"X-Added: yes\r\nFrom:"),
    "second From": anywhere(rb"(?im)^from:", b"From: boss@signer.example\r\nFrom:"),
    "signature changed": anywhere(rb"q=dns/txt;", b"q=dns/txt; n=1;"),
}


def cases(corpora: Path, count: int) -> list[tuple[str, bytes]]:
    chance = random.Random(0)
    messages = [raw for name in CORPORA for raw in mail.corpus(corpora / name)[:count]]
    made = []
    for raw in chance.sample(messages, min(count, len(messages))):
        selector, forms = chance.choice(("rsa", "ed")), chance.choice(FORMS)
        if (raw := from_domain(raw, DOMAIN)) is not None:
            damage = chance.choice(["none", "none", *DAMAGE])
            made.append((f"{damage}, {forms}", DAMAGE[damage](sign(raw, DOMAIN, selector, forms))))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder for the messages that we differ on")
    args = parser.parse_args()
    keys = key_records(DOMAIN)
    signed = [
        (name, raw, oracle_passes(raw, keys)) for name, raw in cases(args.corpora, args.count)
    ]
    differences = 0
    with PrivateDns(keys) as dns, tempfile.TemporaryDirectory() as work:
        config = dns.config + 'socket_mode = "0666"\nverifier_name = "us.example"'
        with Daemon(work, config, learner=False, socket_parent=SOCKET_PARENT) as daemon:
            for make_mta in (Postfix, Sendmail):
                tally: Counter[str] = Counter()
                with make_mta(daemon.socket) as mta, mta.connect() as session:
                    for number, (name, raw, is_valid) in enumerate(signed):
                        reply = submit(session, raw)
                        if reply.code != 250:
                            tally["refused by the MTA"] += 1
                            continue
                        copy = mta.delivered(reply.queue_id)
                        ours = re.search(rb"us\.example;\s+dkim=(\w+)", copy)
                        if ours and ours[1] == (b"pass" if is_valid else b"fail"):
                            tally[f"both {ours[1].decode()}"] += 1
                            continue
                        differences += 1
                        tally["differ"] += 1
                        print(f"{number} ({name}): dkimpy {is_valid}, we {ours and ours[1]}")
                        if args.keep:
                            (args.keep / f"{number}.sent").write_bytes(raw)
                            (args.keep / f"{number}.{make_mta.__name__}").write_bytes(copy)
                print(make_mta.__name__, dict(tally), flush=True)
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
