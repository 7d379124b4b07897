"""Mail for load runs: selections from the corpora, and seeded, generated messages."""

import base64
import random
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rivals.peer import messages, read
from spamfilterd.mail.message import read_message

HEAD = b"From: sender@example.org\nTo: user@example.test\nSubject: %s\nMIME-Version: 1.0\n"
NON_LATIN = re.compile(rb"(?i)charset=\W?(gb|big5|iso-2022|shift_jis|euc-|koi8|windows-1251|ks_c)")
ATTACHED = re.compile(rb"(?im)^content-type:\s*(application|image|message)/")


def corpus(directory: Path) -> list[bytes]:
    """Both classes in an order that is fixed, and mixed so that any slice is a fair sample."""
    mail = [read(path) for path in messages(directory)]
    random.Random(0).shuffle(mail)
    return mail


def commercial_html(corpora: Path) -> list[bytes]:
    """Mail with much markup and little text, from every other sender in the order of names."""
    by_sender: dict[str, list[bytes]] = {}
    for path in sorted(corpora.glob("modern/ham/campaign-letters-*")):
        raw = read(path)
        by_sender.setdefault(read_message(raw).author.domain, []).append(raw)
    for path in sorted(corpora.glob("transactional/ham/promo-*")):  # these have no From
        by_sender.setdefault(path.name.rpartition("-")[0], []).append(read(path))
    mail = [raw for sender in sorted(by_sender)[1::2] for raw in by_sender[sender]]
    random.Random(0).shuffle(mail)
    return mail


def html_notices(corpora: Path) -> list[bytes]:
    """Receipts and account notices from three programs' templates."""
    names = ("bitwarden", "odoo", "prestashop")
    paths = [path for name in names for path in corpora.glob(f"transactional/ham/app-{name}-*")]
    mail = list(map(read, sorted(paths)))
    random.Random(0).shuffle(mail)
    return mail


def non_latin(mail: list[bytes]) -> list[bytes]:
    """Messages that declare a Chinese, Japanese, Korean or Cyrillic charset."""
    return [raw for raw in mail if NON_LATIN.search(raw) and not ATTACHED.search(raw)]


def with_attachment(size: int, seed: int) -> bytes:
    """A short note with an attachment, `size` bytes in all."""
    content = base64.encodebytes(random.Random(seed).randbytes(size * 57 // 77))
    return (
        HEAD % (b"Scans, batch %d" % seed)
        + b'Content-Type: multipart/mixed; boundary="part"\n\n'
        + b"--part\nContent-Type: text/plain\n\nHere are the scans that you asked for.\n"
        + b"--part\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n"
        + b'Content-Disposition: attachment; filename="scans.bin"\n\n'
        + content
        + b"--part--\n"
    )


def long_text(size: int, seed: int, mail: list[bytes]) -> bytes:
    """Plain text made of the words of `mail`, at their natural frequencies."""
    words = re.findall(rb"\b[A-Za-z]{2,12}\b", b" ".join(raw[-1500:] for raw in mail[:1000]))
    chance = random.Random(seed)
    text = b"\n".join(b" ".join(chance.choices(words, k=11)) for _ in range(size // 40))
    return HEAD % (b"Minutes, part %d" % seed) + b"\n" + text[:size] + b"\n"


def variants(mail: list[bytes], count: int, seed: int = 0) -> Iterator[bytes]:
    """Distinct messages: one's headers and start, another's end, and a line of new words."""
    parts = [raw.partition(b"\n\n") for raw in mail if not ATTACHED.search(raw)]
    plain = [
        (re.sub(rb"(?im)^message-id:.*\n", b"", head + b"\n"), body)
        for head, _, body in parts
        if not re.search(rb"(?i)multipart/|base64", head)
    ]
    chance = random.Random(seed)
    letters = bytes(b"etaoinshrdlucmfwypvbg    "[i % 25] for i in range(256))
    for number in range(count):
        (head, first), (_, second) = chance.choices(plain, k=2)
        words = chance.randbytes(70).translate(letters)
        body = b"\n".join((words, first[: len(first) // 2], second[len(second) // 2 :]))
        yield b"Message-ID: <%d.%d@example.org>\n%s\n%s" % (seed, number, head, body)
