"""How new settings reach the workers.

The supervisor validates, then hands each worker the very settings and lists that it checked, so a
file that changes meanwhile does no harm. A worker takes them up before its next message, without
touching its connections. Sending never blocks, not even on a stopped worker.
"""

import contextlib
import mmap
import os
import socket
from collections.abc import Iterable

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.lists import Lists, PackedList
from spamfilterd.checks.site import SITE_KEYS
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.message import read_message
from spamfilterd.server import counters, process
from spamfilterd.server.listeners import group_id
from spamfilterd.server.recorder import Recorder
from spamfilterd.settings.load import Settings
from spamfilterd.settings.sending import decode_path

RESTART_KEYS = (
    "socket",
    "milter_engine",
    "socket_mode",
    "socket_group",
    "spamd",
    "spamd_group",
    "metrics",
    "console",
    "workers",
    "pin_workers",
    "state_dir",
)
STORE_KEYS = ("store", "store_password_file")
HISTORY_KEYS = ("history_days", "history_megabytes")
QUARANTINE_KEYS = (
    "quarantine_days",
    "quarantine_megabytes",
    "release_smtp",
    "digest_hour",
    "digest_from",
    "console_url",
)
LEARNER_KEYS = (
    *QUARANTINE_KEYS,
    *STORE_KEYS,
    *HISTORY_KEYS,
    "model",
    "learning",
    "tag_score",
    "recipients",
    *SITE_KEYS,
)
_SAMPLE = b"From: a@example.org\nContent-Type: text/html\n\n<a href='https://example.com'>Hello</a>"


def load_engine(settings: Settings) -> Engine:
    """Everything that the settings name, read and checked. Raises SpamfilterError."""
    for group in filter(None, (settings.socket_group, settings.spamd_group)):
        group_id(group)
    return Engine(settings)


def warm_up(engine: Engine) -> None:
    """Score one message before any fork, so that the workers share what is loaded on first use."""
    with contextlib.suppress(Exception):  # a worker will meet the same fault, and report it
        engine.assess_stored(read_message(_SAMPLE))


def check_store(settings: Settings) -> None:
    """Check a shared store's address, password file and driver, without connecting.

    Not at the start, where scoring must go ahead whatever ails the store.
    """
    if settings.store:
        from spamfilterd.store.postgresql import PostgreSQL

        PostgreSQL(settings.store, settings.store_password_file)


def describe_store(settings: Settings) -> str:
    return f"{'PostgreSQL' if settings.store else 'SQLite'} store, state in {settings.state_dir}"


def describe(engine: Engine) -> str:
    model, lists = engine.model.model, engine.lists
    return (
        f"model {model.id} ({model.info.algorithm}, {engine.model.source}), "
        f"{len(lists.allow):,} allow and {len(lists.block):,} block entries"
        + (f", rules: {len(engine.rules):,}" if engine.rules else "")
    )


def differences(old: Settings, new: Settings, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if getattr(old, key) != getattr(new, key)]


class Update(msgspec.Struct):
    """What a reload sends, as MessagePack."""

    settings: Settings
    lists: tuple[PackedList, PackedList]


class Channel:
    """From the supervisor to whichever worker holds one place. Only the two can reach it."""

    def __init__(self) -> None:
        self._sending, self._receiving = socket.socketpair(type=socket.SOCK_DGRAM)
        self._sending.setblocking(False)
        self._receiving.setblocking(False)

    def send(self, descriptor: int) -> None:
        """Replace whatever the worker has not picked up yet."""
        self.discard()
        socket.send_fds(self._sending, [b"."], [descriptor])

    def receive(self) -> Update | None:
        try:
            _, (descriptor,), _, _ = socket.recv_fds(self._receiving, 1, 1)
        except BlockingIOError:
            return None
        with open(descriptor, "rb"), mmap.mmap(descriptor, 0, prot=mmap.PROT_READ) as memory:
            return msgspec.msgpack.decode(memory, type=Update, dec_hook=decode_path)

    def discard(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._receiving.recv(1)  # the kernel closes a descriptor that nobody asked for


class LiveEngine:
    """A worker's engine, which follows the supervisor's reloads."""

    def __init__(
        self, engine: Engine, supervisor: counters.Row, channel: Channel, recorder: Recorder
    ) -> None:
        self.engine = engine  # as of the last `current`, for any thread to read
        self._supervisor, self._channel, self._recorder = supervisor.values, channel, recorder
        self._generation = -1.0

    def current(self) -> Engine:
        """Take up a reload, if there has been one. Only for the worker's event loop."""
        if self._supervisor[counters.GENERATION] != self._generation:
            self._generation = self._supervisor[counters.GENERATION]
            try:
                if update := self._channel.receive():
                    lists = Lists(update.settings, update.lists)
                    self.engine = Engine(update.settings, lists=lists)
            except SpamfilterError as error:  # the model file, spoilt since it was checked
                self._recorder.count_error("reload", f"a worker keeps its settings: {error}")
        return self.engine


def broadcast(engine: Engine, channels: Iterable[Channel]) -> None:
    update = Update(engine.settings, (engine.lists.allow.packed(), engine.lists.block.packed()))
    with open(process.memory_file(), "w+b") as memory:
        memory.write(msgspec.msgpack.encode(update, enc_hook=os.fsencode))
        memory.flush()
        for channel in channels:
            channel.send(memory.fileno())
