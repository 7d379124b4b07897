"""Debian 13's rspamd with its Redis, with its stock local rules or with Bayes alone.

For fairness, no envelope is invented, so rules that need one stay silent. DATE_IN_PAST and
DATE_IN_FUTURE compare with the wall clock and are zeroed. Every training message is learnt
(`Learn-Type: bulk`; by default rspamd skips those that it already classes correctly).
"""

import json
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.rivals import debian13
from benchmarks.rivals.peer import LABELS, Peer, messages, read
from tests.support.daemon import is_listening


class Rspamd(Peer):
    """Stock local rules and Bayes: spam from 6 (add header), unsure from 4 (greylist)."""

    # Every stock module that is active by default, scores content and needs no network.
    MODULES = "chartable regexp forged_recipients hfilter maillist mid mime_types phishing"
    RULES = True
    PORT = 11334

    def __init__(self, work: Path, stack: ExitStack, milter: Sequence[Path | str] = ()) -> None:
        """`milter` lists where two milter workers listen: socket paths and "HOST:PORT"s."""
        super().__init__(work, stack)
        self.launcher = debian13.command(work)
        self.options = {"env": self.options["env"]}  # the launcher gives up root
        self.configure(milter)
        self.spawn(
            "redis-server", "--port", "0", "--unixsocket", work / "redis.sock", "--save", "",
            ready=lambda log: "ready to accept" in log.lower(),
        )  # fmt: skip
        self.launch(workers=3 if milter else 1)

    def configure(self, milter: Sequence[Path | str]) -> None:
        conf = self.work / "conf"
        shutil.copytree(
            debian13.ROOT / "etc/rspamd",
            conf,
            ignore=shutil.ignore_patterns("local.d", "override.d"),
        )
        for path in (conf / "modules.d").iterdir():
            if path.stem in self.MODULES.split():  # remote maps go, packaged fallbacks stay
                text = re.sub(r'(?m)^\s*"(glob;)?https?://.*\n', "", path.read_text())
                path.write_text(text.replace("fallback+file://", ""))
            else:
                path.write_text(f"{path.stem} {{ enabled = false; }}\n")
        if not self.RULES:
            common = conf / "common.conf"
            common.write_text(re.sub(r"(?m)^(lua =|.*composites).*$", "", common.read_text()))
        filters = ",".join(m for m in ("chartable", "regexp") if m in self.MODULES)
        binds = [f"{place} mode=0666" if isinstance(place, Path) else place for place in milter]
        proxy = f"""count = 2; bind_socket = {json.dumps(binds)};
            upstream "local" {{ default = yes; self_scan = yes; }}"""
        overrides = {
            "options.inc": f"""filters = "{filters}"; explicit_modules = [];
                disable_monitoring = true; dns {{ nameserver = ["127.0.0.1"]; }}""",
            "logging.inc": 'type = "console";',
            "worker-normal.inc": "enabled = false;",
            "worker-controller.inc": f'bind_socket = "127.0.0.1:{self.PORT}";',
            "worker-proxy.inc": proxy if milter else "enabled = false;",
            "classifier-bayes.conf": f'servers = "{self.work}/redis.sock";',
            "phishing.conf": "phishtank_enabled = false;",
            "hfilter.conf": "helo_enabled = false; hostname_enabled = false; from_enabled = false;",
            "groups.conf": """symbols { DATE_IN_PAST { weight = 0; }
                DATE_IN_FUTURE { weight = 0; } }""",
        }
        if not self.RULES:  # tag on any BAYES_SPAM; log one line per message
            overrides["actions.conf"] = "greylist = null; add_header = 0.0001;"
            overrides["logging.inc"] += 'level = "notice";'
        (conf / "override.d").mkdir()
        for name, text in overrides.items():
            (conf / "override.d" / name).write_text(text + "\n")

    def launch(self, workers: int = 0) -> None:
        """Start, and wait for the controller's port and for `workers` to load their rules."""
        places = {"CONFDIR": "conf", "LOCAL_CONFDIR": "conf", "DBDIR": "", "RUNDIR": ""}
        variables = [f"--var={name}={self.work / sub}" for name, sub in places.items()]
        loaded = (
            r"\((?:controller|rspamd_proxy)\).*hyperscan database of \d+ regexps has been loaded"
        )
        self.spawn(
            "rspamd", "-f", "-c", self.work / "conf/rspamd.conf", *variables,
            ready=lambda log: is_listening(self.PORT)
            and (not self.RULES or len(re.findall(loaded, log)) >= workers),
        )  # fmt: skip

    def stop(self) -> None:
        """Stop rspamd and leave Redis running."""
        rspamd = self.daemons.pop()
        rspamd.terminate()
        rspamd.wait()
        (self.work / "rspamd.sock").unlink(missing_ok=True)

    def start(self) -> None:
        """Restart on the compiled hyperscan cache, as every start but the first does."""
        self.stop()
        self.launch()  # the main process now loads hyperscan before it forks

    def post(self, endpoint: str, message: bytes) -> Any:
        connection = HTTPConnection("127.0.0.1", self.PORT, timeout=60)
        try:
            connection.request("POST", endpoint, message, {"Learn-Type": "bulk"})
            return json.loads(connection.getresponse().read() or "{}")
        finally:
            connection.close()

    def train(self, train: Path) -> None:
        replies = [self.post(f"/learn{p.parent.name}", read(p)) for p in messages(train)]
        learnt = sum(bool(reply.get("success")) for reply in replies)
        print(f"rspamd learnt {learnt} of {len(replies)}", file=sys.stderr)

    def score(self, message: bytes) -> tuple[float, str]:
        reply = self.post("/checkv2", message)
        return reply["score"], {"no action": "ham", "greylist": "unsure"}.get(
            reply["action"], "spam"
        )


class RspamdBayes(Rspamd):
    """Bayes alone never reaches the stock 6 points: the verdict is which BAYES_ symbol fired."""

    MODULES = ""
    RULES = False

    def score(self, message: bytes) -> tuple[float, str]:
        reply = self.post("/checkv2", message)
        fired = [label for label in LABELS if f"BAYES_{label.upper()}" in reply["symbols"]]
        return reply["score"], fired[0] if fired else "unsure"
