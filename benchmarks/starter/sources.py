"""The mail that the starter is built from, reduced to its text and its sender's signs."""

import csv
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple

from spamfilterd.base.parallel import ordered_map
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Signs, Site
from spamfilterd.features.hashed import GROUP_STARTS, KINDS
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message, read_message
from spamfilterd.settings.load import Settings
from spamfilterd.training.examples import Example, make_example, pack_ids

MODELS = Path(__file__).parents[2] / "models"
CORPORA = ("spamassassin/train", "enron/train", "nvdimm/train", "modern", "transactional")
SITE = Site(Settings(state_dir=Path("/nonexistent"), trusted_verifiers=("corpus.invalid",)))
# Each source has one class, so its hosts, headers and MIME layout would give the label away.
_TEXT_SLOTS = GROUP_STARTS[KINDS.index("subject") + 1]
_WORD = re.compile(r"[^\W\d_]{3,}")
_HOST = re.compile(r"\S*\w\.(?:com|org|net|example|test)\b\S*")


class Sample(NamedTuple):
    example: Example  # its source is the kind of mail that it is
    sender: str  # its domain, or at a free-mail domain its address
    unchecked_signs: Signs  # those that it would have if nothing were known of its authentication


class _Mail(NamedTuple):
    source: str
    raw: bytes
    spam: bool


def read_samples(corpora: Path) -> list[Sample]:
    placeholders = _placeholders(corpora / "transactional")

    def sample(mail: _Mail) -> Sample:
        message = read_message(mail.raw)
        signs, unchecked = (SITE.signs(message, f) for f in (SITE.stored_facts(message), Facts()))
        author, is_free_mail = message.author, "UNCHECKED_FREE_MAIL" in unchecked
        sender = author.address if is_free_mail else registered_domain(author.domain)
        if mail.source.startswith("app-"):
            message = _without(message, placeholders)
        example = make_example(mail.source, message, mail.spam, signs, body_only=True)
        ids = example.ids
        return Sample(
            example._replace(packed_ids=pack_ids(ids[ids < _TEXT_SLOTS])), sender, unchecked
        )

    mail = (one for stream in (_corpus_mail(corpora), _invented_mail()) for one in stream)
    return list(ordered_map(sample, mail, lambda one: len(one.raw)))


def _corpus_mail(corpora: Path) -> Iterator[_Mail]:
    for folder in CORPORA:
        paths = sorted((corpora / folder).glob("*am/*"))
        if not paths:
            raise SystemExit(f"no mail in {corpora / folder}: give the unpacked corpora's folder")
        for path in paths:
            source = path.name.rpartition("-")[0] or folder.partition("/")[0]
            yield _Mail(source, path.read_bytes(), path.parent.name == "spam")


def _invented_mail() -> Iterator[_Mail]:
    """Each `subject | body` as it is, and again with a footer that both classes use.

    Bounces and lists carry spam as well as ham, so their own words must count for neither.
    """
    chance, folder = random.Random(0), MODELS / "invented"
    footers, wrappers = (
        (folder / name).read_text("utf-8").splitlines() for name in ("footers.txt", "wrappers.txt")
    )
    for path in sorted(folder.glob("*am-*.txt")):
        for line in path.read_text("utf-8").splitlines():
            subject, body = (part.strip() for part in line.split("|")[:2])
            versions = [(subject, body)]
            words = body.split()
            if sum(map(str.isascii, words)) > 0.93 * len(words) and chance.random() < 0.6:
                versions.append((subject, f"{body} {chance.choice(footers)}"))
            if chance.random() < 0.25:
                wrapper = chance.choice(wrappers).format(subject=subject, body=body)
                versions.append(tuple(part.strip() for part in wrapper.split("|")))
            for subject, body in versions:
                message = EmailMessage()
                message["Subject"] = subject
                message.set_content(body)
                yield _Mail(f"invented-{path.stem}", bytes(message), path.stem.startswith("spam"))


def _placeholders(folder: Path) -> set[str]:
    """The invented names in the templates: words with a capital that many languages share."""
    languages, spellings = defaultdict(set), Counter[str]()
    with (folder / "items.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["file"].startswith("app-"):
                words = _WORD.findall(
                    read_message((folder / "ham" / row["file"]).read_bytes()).text
                )
                spellings.update(words)
                for word in words:
                    languages[word].add(row["language"])
    return {
        word
        for word, found in languages.items()
        if len(found) >= 6 and word.istitle() and spellings[word] > 2 * spellings[word.lower()]
    }


def _without(message: Message, placeholders: set[str]) -> Message:
    """The message's text, with no invented name or host."""

    def cleaned(text: str) -> str:
        return _WORD.sub(
            lambda word: "" if word[0] in placeholders else word[0], _HOST.sub("", text)
        )

    return read_message(f"Subject: {cleaned(message.subject)}\n\n{cleaned(message.text)}".encode())
