"""How soon a stolen account is stopped, and whether any honest one is.

Every `list-usrp` author's mail is sent through the account's judge, all at once and, but for the
most prolific, each message to a stranger. Then a new account sends runs of each kind of spam.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.accuracy.common import markdown
from benchmarks.learning.sites import PHISHING, parser_for, site_on, starter_without
from spamfilterd.checks.facts import Facts
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.accounts import SUSPECT_FROM, judge
from spamfilterd.learning.records import SentMail
from spamfilterd.mail.addresses import parse_mailboxes
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message, read_message
from spamfilterd.store.outbound import Account

RUNS, RUN_LENGTH, TARGET = 200, 100, 20
OUTBOUND = Envelope("192.0.2.1", 40000, "ann", "ann@example.test", ["someone@example.org"])
# Each kind of spam, and the starter that has not seen it.
SPAM = {
    "spamassassin/test/spam/*": "spamassassin",
    "nvdimm/test/spam/*": "nvdimm",
    "modern/spam/glitchy-spam-*": "modern",
    f"modern/spam/{PHISHING}-*": "modern",
}


def scored(starter: Path, paths: Sequence[Path]) -> list[tuple[Message, float]]:
    with site_on(starter) as site:
        engine, mail = Engine(site.settings), (read_message(path.read_bytes()) for path in paths)
        return [(one, engine.assess(one, OUTBOUND, Facts()).score) for one in mail]


def send(scores: Sequence[float], strangers: int) -> tuple[int | None, float]:
    """How many messages went out before the account was stopped, and its highest suspicion."""
    account, peak = Account("ann", 0.0), 0.0
    for number, score in enumerate(scores, 1):
        sent = SentMail(number, "ann", [], OUTBOUND.recipients, score=score)
        account = judge(account, sent, strangers)
        peak = max(peak, account.suspicion)
        if account.reason:
            return number, peak
    return None, peak


def author(message: Message) -> str:
    """The list puts its own address in From for some authors, and theirs in Reply-To."""
    if "usrp-users" not in message.author.address:
        return message.author.address
    return next(iter(parse_mailboxes(message.header(b"reply-to"))), message.author).address


def main() -> None:
    arguments = parser_for("accounts", __doc__).parse_args()
    paths = sorted(arguments.corpora.glob("modern/ham/list-usrp-*"))
    authors = defaultdict(list)
    for message, score in scored(starter_without("modern", arguments), paths):
        authors[author(message)].append(score)
    # A prolific author would make a burst to strangers, so their mail goes to the list.
    honest = [send(scores, strangers=len(scores) < 100) for scores in authors.values()]
    print(
        f"Of {len(authors)} authors, {sum(stopped is not None for stopped, _ in honest)} were "
        f"stopped. The highest suspicion was {max(peak for _, peak in honest):.1f} "
        f"of {SUSPECT_FROM:g}.\n"
    )
    rows, chance = [], random.Random(0)
    for pattern, starter in SPAM.items():
        paths = sorted(arguments.corpora.glob(pattern))
        scores = [score for _, score in scored(starter_without(starter, arguments), paths)]
        row = [pattern, f"{sum(score >= 5 for score in scores) / len(scores):.0%}"]
        for strangers in (1, 0):
            runs = (chance.choices(scores, k=RUN_LENGTH) for _ in range(RUNS))
            counts = [send(run, strangers)[0] or RUN_LENGTH for run in runs]
            within = sum(count <= TARGET for count in counts) / RUNS
            row.append(f"{median(counts):.0f} ({within:.0%})")
        rows.append(row)
    print(f"Messages until it is stopped: the median, and the share of runs within {TARGET}\n")
    print(markdown(["Spam", "Scores 5 or more", "To strangers", "To known addresses"], rows))


if __name__ == "__main__":
    main()
