"""SpamAssassin's spamd on a unix socket, with its network plugins and auto-learning off."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.rivals.peer import LABELS, Peer


class SpamAssassin(Peer):
    """Packaged local rules and Bayes: spam from 5."""

    NETWORK_PLUGINS = "URIDNSBL|SPF|Pyzor|Razor2|SpamCop|DKIM|DNSEval|AskDNS|HashBL|DMARC"

    def __init__(self, work: Path, stack: ExitStack) -> None:
        super().__init__(work, stack)
        self.socket, site = work / "spamd.sock", work / "site"
        site.mkdir()
        for path in Path("/etc/spamassassin").glob("*.pre"):
            unwanted = rf"(?m)^loadplugin .*::({self.NETWORK_PLUGINS})\s*$"
            (site / path.name).write_text(re.sub(unwanted, "", path.read_text()))
        (site / "local.cf").write_text(
            f"dns_available no\nskip_rbl_checks 1\nbayes_path {work}/bayes\n"
            "bayes_auto_learn 0\nbayes_auto_expire 0\n"
            "clear_report_template\nreport _YESNO_ _TESTSSCORES_\n"  # the total is rounded
        )
        self.common = ("--local", f"--siteconfigpath={site}")

    def train(self, train: Path) -> None:
        for label in LABELS:
            summary = self.run("sa-learn", *self.common, f"--{label}", self.stage(train, label))
            print(f"{label}: {summary.strip()}", file=sys.stderr)

    def start(self) -> None:
        self.spawn(
            "spamd", *self.common, "--nouser-config", f"--socketpath={self.socket}",
            "--syslog=stderr", "--min-children=2", "--max-children=2",
            ready=lambda log: log.count("successfully spawned child") >= 2,
        )  # fmt: skip

    def score(self, message: bytes) -> tuple[float, str]:
        report = self.run("spamc", "-x", "-R", "-s", "50000000", "-U", self.socket, stdin=message)
        total = sum(map(float, re.findall(r"=(-?[\d.]+)", report)))
        return round(total, 3), {"Yes": "spam", "No": "ham"}[report.split()[1]]
