"""Train on a corpus's train/, send all of its test/ through a private Postfix, and check each.

Every message must be delivered once, the daemon's counters must add up, and each score must equal
`spamfilter scan` on the original file and on the delivered copy. Exits 1 otherwise. Needs root.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.daemon import Daemon, spamfilter, wait_for
from tests.support.postfix import Postfix

CLIENTS = 4
# Without local_domains, the daemon would go by the envelope and `scan` by the To field.
DOMAIN = "example.test"
DIFFERENCES_SHOWN = 10
_LOGGED = re.compile(r"(?m)^queue_id=(\w+) verdict=(\w+) action=\w+ score=(\S+)")
_QUEUE_ID = re.compile(rb"by mx\.example\.test \(Postfix\) with ESMTP id (\w+)")
_STATUS = re.compile(rb"(?m)^X-Spam-Status: (Yes|No), score=(\S+)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.delivery", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--corpus", default="spamassassin")
    parser.add_argument("--tcp", action="store_true", help="instead of a unix socket")
    arguments = parser.parse_args()
    corpus = arguments.corpora / arguments.corpus
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "trained.model")
        run(
            "train",
            "--ham",
            corpus / "train/ham",
            "--spam",
            corpus / "train/spam",
            "--output",
            model,
        )
        with (
            Daemon(
                folder, f"local_domains = ['{DOMAIN}']", args=["--model", model], tcp=arguments.tcp
            ) as daemon,
            Postfix(daemon.socket, "enable_long_queue_ids = yes") as postfix,
        ):
            faults = deliver_and_check(corpus / "test", model, daemon, postfix)
    for fault in faults[:DIFFERENCES_SHOWN]:
        print(fault)
    print(f"{len(faults)} faults")
    sys.exit(bool(faults))


def run(*arguments: str | Path) -> str:
    result = spamfilter(*arguments, env={"SPAMFILTERD_LOCAL_DOMAINS": DOMAIN})
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def scan(model: Path, *paths: Path) -> dict[Path, dict]:
    lines = run("scan", "--json", "--model", model, *paths).splitlines()
    return {Path(found["source"]): found for found in map(json.loads, lines)}


def deliver_and_check(test: Path, model: Path, daemon: Daemon, postfix: Postfix) -> list[str]:
    def send(path: Path) -> str:
        return postfix.send(re.sub(rb"\AFrom .*\n", b"", path.read_bytes())).queue_id

    originals = scan(model, test / "ham", test / "spam")
    with ThreadPoolExecutor(CLIENTS) as pool:
        sent = dict(zip(pool.map(send, originals), originals, strict=True))
    wait_for(lambda: not postfix.run("postqueue", "-j"), "the queue to empty", 600)
    copies = scan(model, postfix.maildir)
    logged = {queue_id: rest for queue_id, *rest in _LOGGED.findall(daemon.log)}

    faults, arrivals = [], Counter[str]()
    for path, copy in copies.items():
        raw = path.read_bytes()
        queue_id = _QUEUE_ID.search(raw)[1].decode()
        arrivals[queue_id] += 1
        original, status = originals[sent[queue_id]], _STATUS.search(raw)
        expected = ["spam" if original["spam"] else "ham", f"{original['score']:z.2f}"]
        if (
            copy["score"] != original["score"]
            or logged.get(queue_id) != expected
            or not status
            or (status[1] == b"Yes") != original["spam"]
            or abs(float(status[2]) - original["score"]) > 0.1
        ):
            faults.append(
                f"{sent[queue_id]}: {original['score']:.4f} as a file, {logged.get(queue_id)} in "
                f"the daemon, {copy['score']:.4f} as delivered"
            )
    faults += [
        f"{path}: delivered {arrivals[queue_id]} times"
        for queue_id, path in sent.items()
        if arrivals[queue_id] != 1
    ]
    spam = sum(found["spam"] for found in originals.values())
    print(f"{len(originals)} messages sent, {len(copies)} delivered, {spam} of them spam by scan")
    for name, labels, expected_count in (
        ("messages_total", {}, len(originals)),
        ("messages_total", {"verdict": "spam", "action": "tag"}, spam),
        ("messages_total", {"verdict": "ham"}, len(originals) - spam),
        ("score_count", {}, len(originals)),
        ("errors_total", {}, 0),
    ):
        if (count := daemon.metric(name, **labels)) != expected_count:
            faults.append(f"{name} {labels} is {count:g}, not {expected_count}")
    # The histogram's sum holds the daemon's scores unrounded.
    drift = daemon.metric("score_sum") - sum(found["score"] for found in originals.values())
    if abs(drift) > 1e-6:
        faults.append(f"the daemon's scores add up to {drift:g} more than scan's")
    return faults


if __name__ == "__main__":
    main()
