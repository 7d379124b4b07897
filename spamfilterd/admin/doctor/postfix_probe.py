"""Proof that the running Postfix calls us: greet it, and ask the daemon whether it heard of that.

The probe says EHLO and QUIT, so no message ever exists. It goes only to the addresses in master.cf,
and only if that instance runs. Each takes at most SMTP_SECONDS. Raises as PostfixConfig does.
"""

import re
import smtplib
import socket
import time
from pathlib import Path

from spamfilterd.admin.daemon import DOCTOR_HELO, ask_running
from spamfilterd.admin.doctor.advice import Finding
from spamfilterd.admin.doctor.postfix import ServiceCheck, filtering_services
from spamfilterd.admin.doctor.postfix_config import PostfixConfig, Service
from spamfilterd.engine.engine import Engine
from spamfilterd.settings.address import Address
from spamfilterd.settings.load import Settings

SMTP_SECONDS = 15.0  # postscreen may make a new client wait for six
HEARING_SECONDS = 1.0
ATTEMPTS = 2  # just after a reload, an smtpd with the old settings may still answer


def probe_through_postfix(
    config: PostfixConfig, engine: Engine, ours: Address
) -> tuple[bool, list[Finding]]:
    """Whether every smtpd that should call us was seen to, and the findings if not."""
    if not _is_running(config):
        return False, [Finding("Postfix is not running", "postfix start", is_fault=False)]
    is_proven, findings = True, []
    for service in filtering_services(config, engine.settings):
        place = _place(config, service)
        if not place or not ServiceCheck(config, service, engine, ours).is_called(place.host):
            is_proven = False  # smtpd_milter_maps spares this host, so a probe would say nothing
            continue
        try:
            if any(_is_heard(place, engine.settings.state_dir) for _ in range(ATTEMPTS)):
                continue
            problem = f"Postfix on {place.host_port} answered a probe without calling us"
            findings.append(Finding(problem, "postfix reload; if that fails, see Postfix's log"))
        except OSError as error:
            problem = (
                f"cannot probe through Postfix on {place.host_port}: {error.strerror or error}"
            )
            findings.append(Finding(problem, "send a message, and look for it in our log", False))
    return is_proven and not findings, findings


def outside_address(config: PostfixConfig, settings: Settings) -> str:
    """The HOST:PORT at which a running Postfix takes the mail that we filter, or ""."""
    services = filtering_services(config, settings) if _is_running(config) else []
    return next((place.host_port for one in services if (place := _place(config, one))), "")


def _is_heard(place: Address, state_dir: Path) -> bool:
    before = ask_running(state_dir).doctor_greetings
    with smtplib.SMTP(place.host, place.port, DOCTOR_HELO, SMTP_SECONDS) as session:
        code, text = session.ehlo()
        if code != 250:
            raise smtplib.SMTPHeloError(code, text)
    deadline = time.monotonic() + HEARING_SECONDS
    while ask_running(state_dir).doctor_greetings == before:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _is_running(config: PostfixConfig) -> bool:
    try:
        pid = int(Path(config.main["queue_directory"], "pid/master.pid").read_text())
        return bool(re.search(r"\(master\) [^Z]", Path(f"/proc/{pid}/stat").read_text()))
    except (OSError, ValueError):
        return False


def _place(config: PostfixConfig, service: Service) -> Address | None:
    """Where this host reaches a service."""
    name = next(iter(config.postscreens), "") if service.name.endswith("/pass") else service.name
    host, _, port = name.removesuffix("/inet").rpartition(":")
    host = (host or re.split(r"[\s,]+", config.main["inet_interfaces"])[0]).strip("[]")
    if host in ("", "all", "loopback-only", "localhost", "0.0.0.0"):
        host = "::1" if config.main["inet_protocols"] == "ipv6" else "127.0.0.1"
    try:
        port = "25" if port == "smtp" else port  # Postfix knows that without /etc/services
        return Address(host=host, port=int(port) if port.isdigit() else socket.getservbyname(port))
    except OSError:
        return None
