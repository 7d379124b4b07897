"""Mail for load runs: selections from the corpora, and seeded, generated messages."""

import base64
import random
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rivals.peer import messages, read

HEAD = b"From: sender@example.org\nTo: user@example.test\nSubject: %s\nMIME-Version: 1.0\n"
NON_LATIN = re.compile(rb"(?i)charset=\W?(gb|big5|iso-2022|shift_jis|euc-|koi8|windows-1251|ks_c)")
ATTACHED = re.compile(rb"(?im)^content-type:\s*(application|image|message)/")


def corpus(directory: Path) -> list[bytes]:
    """Both classes in an order that is fixed, and mixed so that any slice is a fair sample."""
    mail = [read(path) for path in messages(directory)]
    random.Random(0).shuffle(mail)
    return mail


def newsletters(mail: list[bytes]) -> list[bytes]:
    """HTML messages of 50 to 100 KB whose size is not that of an attachment."""
    return [
        raw
        for raw in mail
        if 50_000 <= len(raw) <= 100_000 and b"text/html" in raw and not ATTACHED.search(raw)
    ]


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


def write_mbox(path: Path, mail: Iterator[bytes] | list[bytes]) -> Path:
    with path.open("wb") as file:
        for raw in mail:
            escaped = raw.replace(b"\r\n", b"\n").replace(b"\nFrom ", b"\n>From ").rstrip(b"\n")
            file.write(b"From sender@example.org Thu Jan  1 00:00:00 2026\n%s\n\n" % escaped)
    return path


def write_maildir(path: Path, mail: list[bytes]) -> Path:
    for name in ("cur", "new", "tmp"):
        (path / name).mkdir(parents=True)
    for number, raw in enumerate(mail):
        (path / "cur" / f"{number}.host:2,S").write_bytes(raw)
    return path
