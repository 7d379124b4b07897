"""Invented labelled mail on disk, and the `spamfilter` program run on it."""

import json
import os
import random
import subprocess
import sys
from email.utils import formatdate
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("spamfilter")
SEPARATOR = b"From someone@example.org Thu Jan  1 00:00:00 2026\n"
FIRST_DAY = 1767268800  # 2026-01-01, noon
_WORDS = {
    False: "agenda minutes review patch meeting budget draft lunch schedule release notes thanks",
    True: "winner prize casino pills bonus lottery claim cash jackpot urgent offer bitcoin",
}
_SHARED = "the and for you with this have from your today about more"


def invented(number, spam, subject=None):
    chance = random.Random(2 * number + spam)
    words = (_WORDS[spam] + " " + _SHARED).split()
    body = " ".join(chance.choices(words, k=40))
    return (
        f"From: sender{number}@{'prizes' if spam else 'office'}.example\n"
        f"Date: {formatdate(FIRST_DAY + number * 86400)}\n"
        f"Subject: {subject or ' '.join(chance.choices(words, k=3))}\n\n{body}\n"
    ).encode()


def write_folder(folder, messages, name="{:04}.eml"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (folder / name.format(number)).write_bytes(raw)
    return folder


def write_maildir(folder, messages):
    for part in ("new", "tmp"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    write_folder(folder / "cur", messages, "{:04}.host:2,S")
    return folder


def as_mbox(messages):
    return b"".join(SEPARATOR + raw.replace(b"\nFrom ", b"\n>From ") + b"\n" for raw in messages)


def write_mbox(path, messages):
    """One message at a time, as there may be gigabytes."""
    with path.open("wb") as file:
        for raw in messages:
            file.write(as_mbox([raw.replace(b"\r\n", b"\n").rstrip(b"\n") + b"\n"]))
    return path


def write_corpus(folder, count=60, start=0):
    """Returns the arguments that name it."""
    for label, spam in (("ham", False), ("spam", True)):
        write_folder(folder / label, [invented(n, spam) for n in range(start, start + count)])
    return ["--ham", folder / "ham", "--spam", folder / "spam"]


def spamfilter(*arguments, stdin=b"", status=0, **environment):
    """Runs with no settings file and no store, unless the arguments name them."""
    isolated = {"SPAMFILTERD_CONFIG": os.devnull, "SPAMFILTERD_STATE_DIR": "/nonexistent/state"}
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | isolated | environment,
        timeout=300,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]
