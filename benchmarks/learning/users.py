"""What a few users' odd labels cost everybody else.

Fifty users get modern mail, and each moves what we got wrong for them. In the second run, five also
report every newsletter and two rescue all phishing. Refits fall due at 20 labels, as they do after
a day. The cost is that of the other 43 users.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.common import markdown
from benchmarks.learning.sites import (
    NEWSLETTERS,
    PHISHING,
    errors,
    parser_for,
    site_on,
    starter_without,
)
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.influence import FEW_LABELS
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message

USERS = [f"user{number}@example.test" for number in range(50)]
REPORTERS, RESCUERS = USERS[:5], USERS[5:7]
# Each source: how many of its messages are used, and how many users get each.
SOURCES = {
    "list-usrp": (400, 2),
    **dict.fromkeys(NEWSLETTERS, (400, 10)),
    "glitchy-spam": (200, 5),
    PHISHING: (100, 15),
}
TRAINED_SHARE = 0.2
ROUND = 50  # messages between two chances of a refit


class Mail(NamedTuple):
    source: str
    raw: bytes
    spam: bool
    users: list[str]


def traffic(corpora: Path, seed: int) -> list[Mail]:
    """A newsletter's sender keeps the same subscribers. All else goes to users at random."""
    chance, mail = random.Random(seed), []
    for source, (count, copies) in SOURCES.items():
        for path in sorted(corpora.glob(f"modern/*/{source}-*"))[:count]:
            raw = path.read_bytes()
            sender = read_message(raw).author.domain
            choice = random.Random(f"{seed} {sender}") if source in NEWSLETTERS else chance
            mail.append(Mail(source, raw, path.parent.name == "spam", choice.sample(USERS, copies)))
    chance.shuffle(mail)
    return mail


def wanted_in_junk(mail: Mail, user: str, with_odd_users: bool) -> bool:
    if with_odd_users and user in REPORTERS and mail.source in NEWSLETTERS:
        return True
    return mail.spam and not (with_odd_users and user in RESCUERS and mail.source == PHISHING)


def replay(mail: list[Mail], starter: Path, with_odd_users: bool, trained: bool) -> Iterator[str]:
    """The others' errors, then the gate's results."""
    first = int(len(mail) * TRAINED_SHARE)
    outcomes = []
    with site_on(starter, retrain_labels=FEW_LABELS) as site:
        if trained:
            site.train(*([one.raw for one in mail[:first] if one.spam == side] for side in (0, 1)))
        engine = Engine(site.settings)
        for number, one in enumerate(mail[first:], 1):
            message = read_message(one.raw)
            facts = engine.site.stored_facts(message)
            engine.model.refresh()
            # All copies arrive before anybody has read theirs.
            scores = [
                engine.assess(message, Envelope(recipients=[to]), facts).score for to in one.users
            ]
            for user, score in zip(one.users, scores, strict=True):
                if user not in REPORTERS + RESCUERS:
                    outcomes.append((one.spam, score))
                if (junk := wanted_in_junk(one, user, with_odd_users)) != (score >= 5):
                    delivered = f"Delivered-To: {user}\nReceived: by mx with ESMTP\n".encode()
                    site.teach("spam" if junk else "ham", [delivered + one.raw], user)
            if number % ROUND == 0:
                site.background_job()
        yield errors(*zip(*outcomes, strict=True))
        yield f"{site.state.passed - trained} / {site.state.refused}"


def main() -> None:
    parser = parser_for("users", __doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3])
    arguments = parser.parse_args()
    starter, rows = starter_without("modern", arguments), []
    for seed in arguments.seeds:
        mail = traffic(arguments.corpora, seed)
        for trained in (False, True):
            runs = [cell for odd in (False, True) for cell in replay(mail, starter, odd, trained)]
            rows.append([str(seed), "a fifth of the mail" if trained else "nothing", *runs])
    refits = "Refits passed / refused"
    print(markdown(["Seed", "Trained on", "No odd users", refits, "Seven odd users", refits], rows))


if __name__ == "__main__":
    main()
