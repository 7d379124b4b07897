"""Write what a release stores, from invented mail, for later releases to be tested on.

    python -m tests.store.releases.write PATH_OF_ITS_SPAMFILTER tests/store/releases/schema-N.tar.xz

The archive holds the mail, a model file, a state directory, a backup and that release's scores.
"""

import base64
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.labelled_mail import write_folder
from tests.support.learning import invented


def varied(kind, number):
    """In turn plain, long, HTML, with a file, with an encoded message, and with no Message-ID."""
    head, text = invented(kind, number).split(b"\n\n")
    mixed = b"\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n%s--b\n%s\n\n%s--b--\n"
    encoded = b"\nContent-Transfer-Encoding: base64"
    match number % 6:
        case 1:
            more = (invented(kind, 5000 + n).split(b"\n\n")[1] for n in range(number, number + 40))
            return head + b"\n\n" + text + b"".join(more)
        case 2:
            page = (
                b'<table><tr><td style="color:#333">%s</td></tr></table><p style="display:none">'
                b'preview</p><a href="https://%s.example/go">more</a><img alt="logo" src="cid:1">\n'
            )
            return head + b"\nContent-Type: text/html\n\n" + page % (text, kind.encode())
        case 3:
            content = base64.encodebytes(random.Random(number).randbytes(300))
            return head + mixed % (text, b"Content-Type: image/png; name=a.png" + encoded, content)
        case 4:
            content = base64.encodebytes(invented(kind, 7000 + number))
            return head + mixed % (text, b"Content-Type: message/rfc822" + encoded, content)
        case 5:
            return head.rpartition(b"\n")[0] + b"\n\n" + text
    return head + b"\n\n" + text


def main(program, archive):
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            environment = os.environ | {"SPAMFILTERD_CONFIG": os.devnull}
            command = [program, "--state-dir", "state", *arguments]
            return subprocess.check_output(command, cwd=folder, env=environment)

        def scores(*options):
            lines = run("scan", "--json", *options, "unseen-ham", "unseen-spam").splitlines()
            return [json.loads(line)["score"] for line in lines]

        for use, numbers in (
            ("train", range(36)),
            ("learn", range(36, 42)),
            ("unseen", range(60, 78)),
        ):
            for kind in ("ham", "spam"):
                write_folder(Path(folder, f"{use}-{kind}"), [varied(kind, n) for n in numbers])
        training = ["train", "--ham", "train-ham", "--spam", "train-spam"]
        run(*training, "--output", "file.model")
        run(*training, "--algorithm", "classic-nb")
        run("model", "activate", "file.model")
        run("learn", "ham", "learn-ham")
        run("learn", "spam", "learn-spam")
        run("learn", "spam", "--user", "alice", "learn-spam/0000.eml")
        run("ledger", "backup", "backup")
        recorded = {
            "file": scores("--model", "file.model"),
            "store": scores(),
            "labels": [
                json.loads(line)
                for line in run("ledger", "list", "--json", "--limit=999").splitlines()
            ],
            "models": [json.loads(line) for line in run("model", "list", "--json").splitlines()],
        }
        Path(folder, "recorded.json").write_text(json.dumps(recorded))
        with tarfile.open(archive, "w:xz", preset=8) as packed:
            packed.add(folder, ".")


if __name__ == "__main__":
    main(*sys.argv[1:])
