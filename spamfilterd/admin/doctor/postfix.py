"""Faults in how Postfix calls us, each with the command that mends it.

Raises as PostfixConfig does.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from spamfilterd.admin.doctor.advice import FORGERY_IS_BELIEVED, Finding, outside_verifiers
from spamfilterd.admin.doctor.postfix_config import Milter, PostfixConfig, Service, parse_milters
from spamfilterd.admin.doctor.sockets import check_access, is_same_socket
from spamfilterd.engine.engine import Engine
from spamfilterd.settings.address import Address, parse_address
from spamfilterd.settings.load import Settings

# Other milters are known by their sockets' usual names and ports.
_VERIFIER = re.compile(r"(?i)dkim|dmarc|spf|auth|:(?:8891|8893|54321)$")
_SIGNER = re.compile(r"(?i)dkim|:8891$")
_SPAM_FILTER = re.compile(r"(?i)rspamd|spamass|amavis|mimedefang|:11332$")
OUTSIDE_CLIENT = "192.0.2.1"  # stands for any client that a table does not single out


def check_postfix(config: PostfixConfig, engine: Engine, ours: Address) -> list[Finding]:
    if not config.services:
        return [Finding("master.cf runs no smtpd", "enable the `smtp inet ... smtpd` line there")]
    settings, findings = engine.settings, list[Finding]()
    wanted = filtering_services(config, settings)
    for service in config.services:
        check = ServiceCheck(config, service, engine, ours)
        if service in wanted:
            findings += check.findings()
        elif service.takes_submissions and settings.outbound_action != "skip":
            why = f'outbound_action is "{settings.outbound_action}", but on {service.name}'
            findings += (one._replace(problem=f"{why}, {one.problem}") for one in check.omissions())
        elif service in _reinjection_services(config) and check.is_called():
            findings.append(check.scored_again())
    return list(dict.fromkeys(findings))


def filtering_services(config: PostfixConfig, settings: Settings) -> list[Service]:
    """Those that must call us: where outside mail comes in.

    In a trial beside a content_filter, it is where mail comes back with that filter's verdict.
    """
    if settings.observe_only and (after_the_filter := _reinjection_services(config)):
        return after_the_filter
    return _outside_services(config)


def _outside_services(config: PostfixConfig) -> list[Service]:
    return [one for one in config.services if one.takes_outside_mail] or config.services[:1]


def _reinjection_services(config: PostfixConfig) -> list[Service]:
    """They are known by turning the content_filter off, which would otherwise loop."""
    outside = _outside_services(config)
    if not any(config.value(service, "content_filter") for service in outside):
        return []
    return [
        service
        for service in config.services
        if service.overrides.get("content_filter") == ""
        and service not in outside
        and not service.takes_submissions
    ]


class ServiceCheck:
    def __init__(
        self, config: PostfixConfig, service: Service, engine: Engine, ours: Address
    ) -> None:
        self._config, self._service, self._engine, self._ours = config, service, engine, ours
        self._queue = Path(config.main["queue_directory"])
        self._milters = parse_milters(self._value("smtpd_milters"))
        self._entry = next(filter(self._reaches_us, self._milters), None)
        self._others = [milter for milter in self._milters if not self._is_meant_for_us(milter)]

    def findings(self) -> Iterator[Finding]:
        yield from self.omissions()
        if self._entry:
            yield from self._check_entry(self._entry)
        if sum(map(self._reaches_us, self._milters)) > 1 and self._entry:
            yield Finding(
                "smtpd_milters lists us more than once, so each message is scored twice",
                self._set_milters(self._others, self._entry.endpoint),
            )
        if self._ours.path:
            root = self._queue if self._service.is_chrooted else Path("/")
            yield from check_access(self._ours.path, self._config.main["mail_owner"], root)
        if self._value("smtpd_proxy_filter"):
            yield Finding(
                "smtpd_proxy_filter hides the header and the body from milters",
                self._change("smtpd_proxy_filter", ""),
            )

    def omissions(self) -> Iterator[Finding]:
        """Each reason why this smtpd does not call us for an outside client."""
        if self._entry is None:
            yield self._not_called()
        if len(options := self._other_receive_options()) < len(self._receive_options()):
            yield Finding(
                "receive_override_options has no_milters, so Postfix calls no milter",
                self._change("receive_override_options", ",".join(options)),
            )
        if self._entry and not self._is_listed_for(OUTSIDE_CLIENT):
            yield Finding(
                "smtpd_milter_maps gives outside clients a list of milters without us",
                f"add {self._entry.text} to the entry that matches {OUTSIDE_CLIENT} in "
                f"{self._value('smtpd_milter_maps')}, or remove that entry",
            )

    def is_called(self, client: str = "127.0.0.1") -> bool:
        return (
            self._is_listed_for(client) and self._receive_options() == self._other_receive_options()
        )

    def scored_again(self) -> Finding:
        options = ",".join([*self._receive_options(), "no_milters"])
        return Finding(
            f"mail that returns from the content_filter on {self._service.name} is scored again, "
            "as if it came from this host",
            self._change("receive_override_options", options),
        )

    def _is_listed_for(self, client: str) -> bool:
        mapped = self._config.mapped_milters(self._service, client)
        return any(
            map(self._reaches_us, self._milters if mapped is None else parse_milters(mapped))
        )

    def _receive_options(self) -> list[str]:
        return re.findall(r"\w+", self._value("receive_override_options"))

    def _other_receive_options(self) -> list[str]:
        return [option for option in self._receive_options() if option.lower() != "no_milters"]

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
        signers = [milter.endpoint for milter in after if _SIGNER.search(milter.endpoint)]
        if signers and settings.outbound_action in ("hold", "reject"):
            yield Finding(
                f"{signers[0]} runs after spamfilterd, and Postfix skips it for held mail, "
                "so outbound mail that you release is not signed",
                move_last,
                is_fault=settings.outbound_action == "hold",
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
        options, service = self._config.options, self._service
        commands = [["postconf", *options, "-e", f"{name} = {value}"]]
        if name in service.overrides or service not in _outside_services(self._config):
            if " " in value:  # master.cf takes no spaces, so refer to main.cf
                kind = "" if service.takes_outside_mail else re.sub(r"\W", "_", service.name[:-4])
                variable = f"spamfilterd_{kind}{name}"
                commands, value = (
                    [["postconf", *options, "-e", f"{variable} = {value}"]],
                    f"${variable}",
                )
            else:
                commands = []
            commands.append(["postconf", *options, "-P", f"{service.name}/{name}={value}"])
        return " && ".join(map(shlex.join, [*commands, ["postfix", *options, "reload"]]))

    def _value(self, name: str) -> str:
        return self._config.value(self._service, name)


def _owner(path: str) -> str:
    try:
        return Path(path).owner()
    except (OSError, KeyError):
        return "spamfilterd"
