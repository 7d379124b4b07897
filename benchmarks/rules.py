"""What a thousand rules add to the CPU time of assessing a message.

    python -m benchmarks.rules CORPORA [--rules 1000]

The rules are made of words that the mail has, so that their plain strings are often found. Each
message is matched once, as in a daemon, where nothing of it is in a cache yet.
"""

import argparse
import random
import re
import time
from pathlib import Path

import msgspec

from benchmarks.load import mail
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.rules.matching import Rules
from spamfilterd.checks.rules.values import Mail
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.settings.rules import RuleSettings

FORMS = [
    ("from", "{}.com"),
    ("from", "{}*@*.{}.org"),
    ("from_name", "*{} {}*"),
    ("to", "{}@example.org"),
    ("subject", "*{}*{}*"),
    ("subject", r"/^(re: )?{} \d+/"),
    ("text", "{} {}"),
    ("text", "{} * {}"),
    ("text", r"/\b{}\s+({}|{})s?\b/"),
    ("text", "/{}.{{0,30}}{}/"),
    ("header", "X-Mailer: *{}*"),
    ("header", "/^received: from {}/"),
    ("link", "{}.net"),
    ("link", "{}.com/{}*"),
    ("attachment", "*{}*.exe"),
]
ENVELOPE = Envelope("192.0.2.1", sender="bounce@example.com", recipients=["user@example.org"])


def invented_rules(words, count, forms):
    chance, tables = random.Random(1), []
    for number in range(count):
        part, form = forms[number % len(forms)]
        pattern = form.format(*chance.sample(words, 3))
        points = -1 if chance.random() < 0.1 else 1
        tables.append({"name": f"R{number}", part: [pattern], "points": points})
    return msgspec.convert(tables, list[RuleSettings])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--rules", type=int, default=1000)
    options = parser.parse_args()
    mixes = {"all parts": FORMS, "text alone": [one for one in FORMS if one[0] == "text"]}
    for corpus in ("spamassassin/test", "modern"):
        raws = mail.corpus(options.corpora / corpus)[:3000]
        texts = " ".join(read_message(raw).text.lower() for raw in raws[::10])
        words = sorted(set(re.findall(r"\b[a-z]{5,15}\b", texts)))
        for mix, forms in mixes.items():
            given = invented_rules(words, options.rules, forms)
            began = time.process_time()
            rules = Rules(given)
            loading, matching, hits = time.process_time() - began, 0.0, 0
            for raw in raws:
                one = Mail(read_message(raw), ENVELOPE, Facts())
                began = time.process_time()
                hits += len(rules.match(one))
                matching += time.process_time() - began
            print(
                f"| `{corpus}` | {mix} | {1000 * matching / len(raws):.3f} ms a message "
                f"| {hits / len(raws):.2f} hits a message | {1000 * loading:.0f} ms to load |"
            )


if __name__ == "__main__":
    main()
