"""Rows that use the store, through the commands and the console, on a small site and a large."""

import http.client
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks.accuracy.common import read_corpus
from benchmarks.learning.timing import NO_REFITS
from benchmarks.load import stores
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Ratio, Rows, in_turn
from spamfilterd.admin import sign_in
from spamfilterd.admin.access import OpenStore, open_store
from spamfilterd.admin.actors import Actor, user_actor
from spamfilterd.cli.terminal import note
from spamfilterd.console.pages import SESSION_COOKIE
from spamfilterd.settings.load import load_settings
from tests.support.daemon import Daemon, free_port, is_listening, wait_for

USER = stores.user_names(8)[7]
ADMIN = Actor("admin (benchmark)")
PATIENCE_MS = 1000  # past about a second, a person notices the wait
COMMANDS = (
    ("history",),
    ("history", "--subject", "not there"),
    ("report",),
    ("status",),
    ("quarantine", "list", "--to", USER),
    ("ledger", "list", "--user", USER),
)
PAGES = (
    ("the overview", ADMIN, "/"),
    ("the history", ADMIN, "/history"),
    ("a search that finds nothing", ADMIN, "/history?subject=not+there"),
    ("a user's history", user_actor(USER), "/history"),
    ("held mail", ADMIN, "/quarantine"),
    ("a user's held mail", user_actor(USER), "/quarantine"),
    ("labels", ADMIN, "/labels"),
    ("models", ADMIN, "/models"),
)


class Size(NamedTuple):
    users: int
    history: int
    held: int
    teachers: int
    labels_each: int


SMALL = Size(users=10, history=1000, held=50, teachers=10, labels_each=10)
LARGE = Size(users=10_000, history=1_000_000, held=50_000, teachers=100, labels_each=500)
CORRESPONDENTS_EACH = 100


class Site(NamedTuple):
    daemon: Daemon
    store: OpenStore
    console_port: int


@contextmanager
def running_site(rig: Rig, name: str, size: Size) -> Iterator[Site]:
    port, users = free_port(), stores.user_names(size.users)
    daemon = Daemon(rig.work / name, f'console = "127.0.0.1:{port}"\n{NO_REFITS}')
    settings = load_settings(daemon.config, state_dir=daemon.state_dir)
    with open_store(settings, note, create=True) as store:
        stores.add_history(store, rig.plain, users, rig.scaled(size.history))
        stores.add_held_mail(store, rig.plain, users, rig.scaled(size.held))
        teachers = users[: max(10, rig.scaled(size.teachers))]
        stores.add_labels(store, read_corpus(rig.training), teachers, size.labels_each)
        stores.add_correspondents(store, users, rig.scaled(CORRESPONDENTS_EACH))
        store.publish()
        with daemon:
            wait_for(lambda: is_listening(port), "the console")
            yield Site(daemon, store, port)


def command_ms(site: Site, *words: str, stdin: bytes = b"") -> float:
    began = time.perf_counter()
    done = site.daemon.cli(*words, input=stdin)
    if done.returncode:
        raise RuntimeError(f"spamfilter {' '.join(words)} failed: {done.stderr}")
    return 1000 * (time.perf_counter() - began)


def page_ms(site: Site, actor: Actor, path: str) -> float:
    link = sign_in.make_link(site.store, actor)
    session = sign_in.sign_in(site.store, link.rpartition("=")[2])
    with closing(http.client.HTTPConnection("127.0.0.1", site.console_port)) as connection:
        began = time.perf_counter()
        connection.request("GET", path, headers={"Cookie": f"{SESSION_COOKIE}={session}"})
        response = connection.getresponse()
        response.read()
    if response.status != 200:
        raise RuntimeError(f"the console answered {response.status} for {path}")
    return 1000 * (time.perf_counter() - began)


def store(rig: Rig) -> Rows:
    with running_site(rig, "small", SMALL) as small, running_site(rig, "large", LARGE) as large:

        def row(work: str, measure: Callable[[Site, int], float], is_slowest: bool) -> Ratio:
            """With `is_slowest`, the worst round counts, since a cache may hide it in others."""
            pairs = list(
                in_turn(rig.rounds, lambda n: measure(large, n), lambda n: measure(small, n))
            )
            if is_slowest:
                pairs = [(max(one for one, _ in pairs), median(other for _, other in pairs))]
            return Ratio(f"{work}, large site", "a small site", "ms", pairs, under=PATIENCE_MS)

        for site in (small, large):  # the first of each waits for the daemon to finish starting
            command_ms(site, "learn", "spam", stdin=rig.modern[-1])
            page_ms(site, ADMIN, "/try")
        yield row(
            "`learn --user` of one message",
            lambda site, n: command_ms(site, "learn", "spam", "--user", USER, stdin=rig.modern[n]),
            is_slowest=False,
        )
        for words in COMMANDS:
            yield row(
                f"`{' '.join(word for word in words if word not in (USER, 'not there'))}`",
                lambda site, _, words=words: command_ms(site, *words),
                is_slowest=False,
            )
        for name, actor, path in PAGES:
            yield row(
                f"Console: {name}",
                lambda site, _, actor=actor, path=path: page_ms(site, actor, path),
                is_slowest=True,
            )
