"""A daemon that holds the test string, behind a private Postfix."""

import contextlib
import json
import re
from email import message_from_bytes, policy

from spamfilterd.admin.access import open_store
from spamfilterd.admin.actors import Actor
from spamfilterd.settings.load import load_settings
from tests.support.daemon import SPAM, Daemon, wait_for
from tests.support.postfix import Postfix

ADMIN = Actor("admin (test)")
CONFIG = """
quarantine_score = 500
subject_tag = "[SPAM]"
recipients."strict@example.test".reject_score = 500
"""


def spam(subject):
    return SPAM.replace(b"A test", subject.encode()) + subject.encode() + b"\n"


def parsed(raw):
    return message_from_bytes(raw, policy=policy.default)


class Site:
    def __init__(self, daemon, mta, store):
        self.daemon, self.mta, self.store = daemon, mta, store

    def listed(self, *options):
        result = self.daemon.cli("quarantine", "list", "--json", *options)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def inbox(self, recipient):
        mark = re.compile(rb"(?mi)^Delivered-To: %b$" % re.escape(recipient.encode()))
        return [parsed(raw) for raw in self.mta.messages() if mark.search(raw)]

    def awaited(self, recipient, count=1):
        wait_for(lambda: len(self.inbox(recipient)) >= count, f"mail for {recipient}")
        return self.inbox(recipient)


def store_of(daemon):
    return open_store(load_settings(daemon.config, state_dir=daemon.state_dir), print)


@contextlib.contextmanager
def holding_site(folder, config="", main_cf="", **options):
    with (
        Daemon(folder, CONFIG + config, workers=1, **options) as daemon,
        Postfix(daemon.socket, main_cf) as mta,
        store_of(daemon) as store,
    ):
        yield Site(daemon, mta, store)
