"""`spamfilter doctor`. It changes nothing, and exits with status 1 if it finds a fault."""

import errno
import os
import socket
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from spamfilterd.admin.daemon import Running, ask_running
from spamfilterd.admin.doctor.advice import Finding, advise
from spamfilterd.admin.doctor.dovecot import check_dovecot, find_doveconf
from spamfilterd.admin.doctor.postfix import check_postfix
from spamfilterd.admin.doctor.postfix_config import PostfixConfig, find_postconf
from spamfilterd.admin.doctor.postfix_probe import outside_address, probe_through_postfix
from spamfilterd.admin.doctor.release import check_release
from spamfilterd.admin.doctor.resolver import check_dns
from spamfilterd.admin.doctor.sendmail import check_sendmail
from spamfilterd.admin.doctor.sockets import check_exposure
from spamfilterd.admin.doctor.verifier import check_verifier
from spamfilterd.admin.milter_client import probe
from spamfilterd.base.control import NotRunning
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.options import model_option, with_settings
from spamfilterd.cli.terminal import printable
from spamfilterd.engine.engine import Engine
from spamfilterd.lookups.servers import Servers
from spamfilterd.server.reloading import describe, load_engine
from spamfilterd.settings.address import parse_address
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import OFF

SENDMAIL_CONFIG = Path("/etc/mail/sendmail.cf")
OPENDKIM_CONFIG = Path("/etc/opendkim.conf")
PING_SECONDS = 5.0
_START = "systemctl restart spamfilterd; if that fails, see journalctl -u spamfilterd"
_PATH = click.Path(path_type=Path, exists=True)


class Checklist:
    def __init__(self) -> None:
        self.faults = 0

    def add(self, passed: str, findings: Iterable[Finding]) -> None:
        """Print the findings, or `passed` if none is a fault."""
        found = list(findings)
        faults = sum(finding.is_fault for finding in found)
        self.faults += faults
        if passed and not faults:
            click.echo(printable(f"ok       {passed}"))
        for problem, fix, is_fault in found:
            click.echo(printable(f"{'FAULT' if is_fault else 'warning':8} {problem}"))
            click.echo(printable(f"    fix: {fix}"))


@click.command(short_help="Check the whole set-up, and print the fixes.")
@click.option("--postfix-config", type=_PATH, metavar="DIR", help="Default: Postfix's own.")
@click.option("--sendmail-config", type=_PATH, metavar="FILE", help=f"Default: {SENDMAIL_CONFIG}.")
@click.option("--opendkim-config", type=_PATH, metavar="FILE", help=f"Default: {OPENDKIM_CONFIG}.")
@click.option("--dovecot-config", type=_PATH, metavar="FILE", help="Default: Dovecot's own.")
@model_option
@with_settings
def doctor(
    settings: Settings,
    postfix_config: Path | None,
    sendmail_config: Path | None,
    opendkim_config: Path | None,
    dovecot_config: Path | None,
) -> None:
    """Check the daemon, DNS, the MTA and Dovecot, and print the fix for each fault."""
    checklist, engine = Checklist(), load_engine(settings)
    unusable = Finding(
        "the stored model is unusable, so the daemon only tags until it has retrained",
        "see `spamfilter status`, or go back with `spamfilter model rollback`",
    )
    checklist.add(
        f"settings ({settings.config or 'defaults'}), {describe(engine)}",
        [*advise(engine), *([unusable] if engine.model.tag_only else [])],
    )
    running = _find_daemon(settings, checklist)
    checklist.add(f"a probe through {running.socket} got a verdict", _check_milter(running.socket))
    if running.spamd != OFF:
        checklist.add(f"spamd answers on {running.spamd}", _check_spamd(running.spamd))
    if engine.sender_checks.asks_dns:
        servers = Servers(settings.dns_servers).in_order()
        names = ", ".join(server.host_port for server in servers)
        checklist.add(f"DNS answers through {names}", check_dns(engine, servers))
    mta_name, mta_address = _check_mta(engine, running, postfix_config, sendmail_config, checklist)
    checklist.add(*check_release(settings, mta_address))
    checklist.add("", check_verifier(opendkim_config or OPENDKIM_CONFIG, engine, mta_name))
    # With another instance of the MTA named, this host's own Dovecot is not the one that it feeds.
    if (doveconf := find_doveconf()) and (
        dovecot_config or not (postfix_config or sendmail_config)
    ):
        findings = list(check_dovecot(doveconf, dovecot_config, settings))
        checklist.add("" if findings else "Dovecot files spam in Junk, and teaches us", findings)
    if checklist.faults:
        raise SpamfilterError(f"faults found: {checklist.faults}")


def _find_daemon(settings: Settings, checklist: Checklist) -> Running:
    """Its flags may have moved its sockets, so ask it where they are."""
    try:
        running = ask_running(settings.state_dir)
    except NotRunning as error:
        checklist.add("", [Finding(str(error), f"{_START}; or give the daemon's --state-dir")])
    except SpamfilterError as error:
        checklist.add("", [Finding(str(error), "run doctor as root", is_fault=False)])
    else:
        checklist.add(f"the daemon runs as process {running.pid}, on {settings.state_dir}", [])
        return running
    return Running(0, settings.socket, settings.spamd)


def _check_milter(address: str) -> Iterator[Finding]:
    if problem := probe(address):
        fix = "run doctor as root" if problem == os.strerror(errno.EACCES) else _START
        yield Finding(f"a probe through {address} failed: {problem}", fix)
    yield from check_exposure(parse_address(address))


def _check_spamd(text: str) -> Iterator[Finding]:
    address = parse_address(text)
    try:
        with socket.socket(address.family) as connection:
            connection.settimeout(PING_SECONDS)
            connection.connect(address.target)
            connection.sendall(b"PING SPAMC/1.5\r\n\r\n")
            if b"PONG" not in connection.recv(100):
                raise ConnectionError("no PONG")
    except OSError as error:
        yield Finding(f"a ping to {text} failed: {error.strerror or error}", _START)
    yield from check_exposure(address)


def _check_mta(
    engine: Engine,
    running: Running,
    postfix: Path | None,
    sendmail: Path | None,
    checklist: Checklist,
) -> tuple[str, str]:
    """Returns the MTA's host name and its HOST:PORT, as far as they are known."""
    ours, postconf = parse_address(running.socket), find_postconf()
    if sendmail or (not postconf and SENDMAIL_CONFIG.exists()):
        checklist.add(
            "Sendmail calls us", check_sendmail(sendmail or SENDMAIL_CONFIG, engine, ours)
        )
    elif postconf:
        try:
            config = PostfixConfig(postconf, postfix)
            findings, passed = check_postfix(config, engine, ours), "Postfix is set to call us"
            if running.pid and not any(finding.is_fault for finding in findings):
                is_proven, doubts = probe_through_postfix(config, engine, ours)
                findings += doubts
                passed = "Postfix calls us, as a probe through it showed" if is_proven else passed
        except SpamfilterError as error:
            checklist.add("", [Finding(str(error), "mend that, or give --postfix-config")])
        else:
            checklist.add(passed, findings)
            return config.main.get("myhostname", ""), outside_address(config, engine.settings)
    elif running.spamd == OFF:
        problem = "found neither Postfix nor Sendmail here, and spamd is off"
        checklist.add("", [Finding(problem, 'for Exim, set spamd = "inet:127.0.0.1:783"', False)])
    return "", ""
