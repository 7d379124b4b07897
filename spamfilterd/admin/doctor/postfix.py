"""Faults in how Postfix calls us, each with the command that mends it. Never raises."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from spamfilterd.admin.doctor.advice import FORGERY_IS_BELIEVED, Finding, outside_verifiers
from spamfilterd.admin.doctor.postfix_config import Milter, PostfixConfig, Service, parse_milters
from spamfilterd.admin.doctor.sockets import check_access, is_same_socket
from spamfilterd.engine.engine import Engine
from spamfilterd.settings.address import Address, parse_address

# Other milters are known by their sockets' usual names and ports.
_VERIFIER = re.compile(r"(?i)dkim|dmarc|spf|auth|:(?:8891|8893|54321)$")
_SPAM_FILTER = re.compile(r"(?i)rspamd|spamass|amavis|mimedefang|:11332$")
_PORT_25 = re.compile(r"(?:.*:)?(?:smtp|25)/inet|.*/pass")


def check_postfix(config: PostfixConfig, engine: Engine, ours: Address) -> list[Finding]:
    # Submission and re-injection ports need no filter: look at those that take outside mail.
    services = [service for service in config.services if _PORT_25.fullmatch(service.name)]
    if not (services := services or config.services[:1]):
        return [Finding("master.cf runs no smtpd", "enable the `smtp inet ... smtpd` line there")]
    checks = (_ServiceCheck(config, service, engine, ours) for service in services)
    return list(dict.fromkeys(finding for check in checks for finding in check.findings()))


class _ServiceCheck:
    def __init__(
        self, config: PostfixConfig, service: Service, engine: Engine, ours: Address
    ) -> None:
        self._config, self._service, self._engine, self._ours = config, service, engine, ours
        self._queue = Path(config.main["queue_directory"])
        self._milters = parse_milters(self._value("smtpd_milters"))
        self._entry = next(filter(self._reaches_us, self._milters), None)
        self._others = [milter for milter in self._milters if not self._is_meant_for_us(milter)]

    def findings(self) -> Iterator[Finding]:
        if self._entry is None:
            yield self._not_called()
        else:
            yield from self._check_entry(self._entry)
        if self._ours.path:
            root = self._queue if self._service.is_chrooted else Path("/")
            yield from check_access(self._ours.path, self._config.main["mail_owner"], root)
        if self._value("smtpd_proxy_filter"):
            yield Finding(
                "smtpd_proxy_filter hides the header and the body from milters",
                self._change("smtpd_proxy_filter", ""),
            )

    def _not_called(self) -> Finding:
        stray = next(filter(self._is_meant_for_us, self._milters), None)
        problem = f"smtpd_milters does not list our socket, {self._ours}"
        if stray:
            problem = f"{stray.endpoint} in smtpd_milters does not lead to our socket, {self._ours}"
        if endpoint := self._endpoint():
            jail = (
                f"; smtpd is chrooted in {self._queue}"
                if stray and self._service.is_chrooted
                else ""
            )
            return Finding(problem + jail, self._set_milters(self._others, endpoint))
        folder = self._queue / "spamfilterd"
        return Finding(
            f"{problem}; smtpd is chrooted in {self._queue}, and cannot reach it there",
            f"install -d -m 2750 -o {_owner(self._ours.path)} -g {self._config.main['mail_owner']} "
            f'{shlex.quote(str(folder))}; set socket = "unix:{folder}/milter.sock" and restart '
            f"spamfilterd; {self._set_milters(self._others, 'unix:spamfilterd/milter.sock')}",
        )

    def _check_entry(self, entry: Milter) -> Iterator[Finding]:
        settings = self._engine.settings
        action = entry.attributes.get("default_action", self._value("milter_default_action"))
        place = self._milters.index(entry)
        before, after = self._milters[:place], self._milters[place + 1 :]
        if action != "accept" and (action == "reject" or settings.on_error == "accept"):
            yield Finding(
                f"while spamfilterd is down, Postfix's default_action for it is {action}",
                self._set_milters(before, entry.endpoint, after),
            )
        if entry.attributes.get("protocol", self._value("milter_protocol")) != "6":
            yield Finding(
                "milter_protocol is below 6, which costs a round trip for every header",
                self._change("milter_protocol", "6"),
                is_fault=False,
            )
        relies_on_verifier = bool(outside_verifiers(self._engine))
        move_last = self._set_milters(before + after, entry.endpoint)
        late = [milter.endpoint for milter in after if _VERIFIER.search(milter.endpoint)]
        if relies_on_verifier and not before and not after:
            yield Finding(
                f"no verifier runs before spamfilterd, {FORGERY_IS_BELIEVED}",
                "empty trusted_verifiers, or put that verifier first in smtpd_milters",
            )
        elif relies_on_verifier and (late or not before):
            yield Finding(
                f"{', '.join(late) or 'the verifier'} runs after spamfilterd, "
                + FORGERY_IS_BELIEVED,
                move_last,
            )
        for milter in self._others:
            if not _SPAM_FILTER.search(milter.endpoint):
                continue
            if not settings.observe_only:
                yield Finding(
                    f"{milter.endpoint} filters spam too, and the two verdicts' headers clash",
                    "set observe_only = true for a trial, or remove that milter",
                    is_fault=False,
                )
            elif milter in after:
                problem = f"{milter.endpoint} runs after spamfilterd, which cannot log its verdicts"
                yield Finding(problem, move_last)

    def _reaches_us(self, milter: Milter) -> bool:
        return self._leads_to_us(milter.endpoint, self._service.is_chrooted)

    def _is_meant_for_us(self, milter: Milter) -> bool:
        named = "spamfilter" in milter.endpoint
        return named or self._reaches_us(milter) or self._leads_to_us(milter.endpoint, False)

    def _leads_to_us(self, endpoint: str, is_chrooted: bool) -> bool:
        if is_chrooted:
            endpoint = re.sub(r"^(unix|local):/+", r"\1:", endpoint)
        try:  # Postfix does not take Sendmail's PORT@HOST
            return "@" not in endpoint and is_same_socket(
                parse_address(endpoint, self._queue), self._ours
            )
        except ValueError:
            return False

    def _endpoint(self) -> str:
        """Our socket as this smtpd must name it, or "" if its chroot hides it."""
        if not self._ours.path:
            return str(self._ours).replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]")
        path, queue = Path(self._ours.path).resolve(), self._queue.resolve()
        if path.is_relative_to(queue):
            return f"unix:{path.relative_to(queue)}"
        return "" if self._service.is_chrooted else str(self._ours)

    def _set_milters(
        self, before: list[Milter], endpoint: str, after: Sequence[Milter] = ()
    ) -> str:
        attributes = (self._entry.attributes if self._entry else {}) | {"default_action": "accept"}
        ours = ", ".join([endpoint, *(f"{name}={value}" for name, value in attributes.items())])
        items = [*(m.text for m in before), f"{{ {ours} }}", *(m.text for m in after)]
        return self._change("smtpd_milters", ", ".join(items))

    def _change(self, name: str, value: str) -> str:
        options = self._config.options
        commands = [["postconf", *options, "-e", f"{name} = {value}"]]
        if name in self._service.overrides:  # master.cf takes no spaces, so refer to main.cf
            commands = [
                ["postconf", *options, "-e", f"spamfilterd_{name} = {value}"],
                ["postconf", *options, "-P", f"{self._service.name}/{name}=$spamfilterd_{name}"],
            ]
        return " && ".join(map(shlex.join, [*commands, ["postfix", *options, "reload"]]))

    def _value(self, name: str) -> str:
        return self._config.value(self._service, name)


def _owner(path: str) -> str:
    try:
        return Path(path).owner()
    except (OSError, KeyError):
        return "spamfilterd"
