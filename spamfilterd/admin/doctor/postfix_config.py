"""Postfix's effective settings, as `postconf` reports them.

Raises SpamfilterError if postconf fails or takes longer than POSTCONF_SECONDS.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError

POSTCONF_SECONDS = 20
_ITEM = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}|[^\s,{}]+")
_TABLE = re.compile(r"(?:[^\s,{}]|\{(?:[^{}]|\{[^{}]*\})*\})+")
_ATTRIBUTE = re.compile(r"(\w+)\s*=\s*([^\s,{}]+)")


class Milter(NamedTuple):
    """One item of smtpd_milters."""

    text: str
    endpoint: str
    attributes: dict[str, str]


class Service(NamedTuple):
    """An smtpd in master.cf."""

    name: str  # as postconf -P takes it, such as smtp/inet
    is_chrooted: bool
    overrides: dict[str, str]

    @property
    def takes_outside_mail(self) -> bool:
        """On port 25, directly or behind postscreen."""
        return bool(re.fullmatch(r"(?:.*:)?(?:smtp|25)/inet|.*/pass", self.name))

    @property
    def takes_submissions(self) -> bool:
        return bool(re.fullmatch(r"(?:.*:)?(?:submissions?|smtps|587|465)/inet", self.name))


def find_postconf() -> str | None:
    return shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def parse_milters(value: str) -> list[Milter]:
    return [
        Milter(item, words[0], dict(_ATTRIBUTE.findall(item)))
        for item in _ITEM.findall(value)
        if (words := re.findall(r"[^\s,{}]+", item))
    ]


class PostfixConfig:
    def __init__(self, program: str, directory: Path | None) -> None:
        self._program = program
        self.options = ["-c", str(directory)] if directory else []
        self.main = self._table("-x")
        overrides = self._table("-Px")
        self.services = []
        self.postscreens = []  # the names of the services that hand clients to a `pass` smtpd
        for line in self._run("-M"):
            name, kind, _private, _unprivileged, chroot, _wake, _limit, command = line.split()[:8]
            if command == "postscreen":
                self.postscreens.append(f"{name}/{kind}")
            elif command == "smtpd":
                prefix = f"{name}/{kind}/"
                own = {
                    key.removeprefix(prefix): value
                    for key, value in overrides.items()
                    if key.startswith(prefix)
                }
                # Before compatibility level 1, the default was to chroot.
                by_default = self.main.get("compatibility_level") == "0"
                is_chrooted = chroot == "y" or (chroot == "-" and by_default)
                self.services.append(Service(prefix[:-1], is_chrooted, own))

    def value(self, service: Service, name: str) -> str:
        return service.overrides.get(name, self.main.get(name, ""))

    def mapped_milters(self, service: Service, client: str) -> str | None:
        """What smtpd_milter_maps gives a client in place of smtpd_milters, if anything."""
        postmap = str(Path(self._program).with_name("postmap"))
        for table in _TABLE.findall(self.value(service, "smtpd_milter_maps")):
            result = self._call(postmap, "-q", client, table)
            if not result.returncode:
                return result.stdout.strip()
        return None

    def _table(self, *options: str) -> dict[str, str]:
        pairs = (line.partition(" =") for line in self._run(*options))
        return {name: value.strip() for name, _, value in pairs}

    def _run(self, *options: str) -> list[str]:
        result = self._call(self._program, *options)
        if result.returncode:
            raise SpamfilterError(result.stderr.strip().rpartition("\n")[2] or "postconf failed")
        return result.stdout.splitlines()

    def _call(self, program: str, *options: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [program, *self.options, *options],
                capture_output=True,
                errors="replace",
                timeout=POSTCONF_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SpamfilterError(f"{program} gave no answer in {POSTCONF_SECONDS} s") from None
