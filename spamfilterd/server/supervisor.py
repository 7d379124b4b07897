"""The daemon's first process. It keeps the workers, the learner and the console running,
reloads, and alone talks to systemd.

A fault in the set-up raises SpamfilterError before any mail is taken. After that, `run` returns
only on SIGTERM or SIGINT, at most `drain_seconds` and KILL_GRACE_SECONDS later.
"""

import contextlib
import importlib
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from spamfilterd import __version__
from spamfilterd.admin.daemon import Reloaded, Running
from spamfilterd.base import control, log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.server import counters, process, reloading
from spamfilterd.server.children import HANDLED_SIGNALS, Child
from spamfilterd.server.health import Health
from spamfilterd.server.metrics import serve_metrics
from spamfilterd.server.recorder import Recorder
from spamfilterd.server.scanner import Scanner
from spamfilterd.server.sockets import Sockets, unusable_state_dir
from spamfilterd.server.status import Status
from spamfilterd.server.worker import Worker
from spamfilterd.settings.load import Settings

DEFAULT_MAX_WORKERS = 8
TICK_SECONDS = 0.5
LEARNER_END_SECONDS = 5.0
KILL_GRACE_SECONDS = 3.0


class WorkerPlace:
    """What outlives any one worker process."""

    def __init__(
        self, number: int, row: counters.Row, run: Callable[["WorkerPlace"], None]
    ) -> None:
        self.child = Child(f"worker {number}", partial(run, self))
        self.number, self.row = number, row
        self.channel = reloading.Channel()
        self.heartbeat = self.silent_seconds = 0.0


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        sockets: Sockets,
        read_settings: Callable[[], Settings],
        serve_console: Callable[[Settings, socket.socket], None],
    ) -> None:
        self._read_settings, self._serve_console = read_settings, serve_console
        self._settings, self._sockets = settings, sockets
        self._engine = reloading.load_engine(settings)
        reloading.warm_up(self._engine)
        wanted = settings.workers or min(len(os.sched_getaffinity(0)), DEFAULT_MAX_WORKERS)
        shared = counters.Counters(1 if settings.milter_engine == "pymilter" else wanted)
        self._places = [
            WorkerPlace(number, row, self._run_worker)
            for number, row in enumerate(shared.workers, 1)
        ]
        self._learner = Child("the learner", self._run_learner)
        self._console = Child("the console", self._run_console)
        self._health = Health(settings.socket)
        workers = [place.child for place in self._places]
        self._status = Status(
            settings,
            shared,
            workers,
            self._learner,
            self._engine.model,
            list(self._engine.rules.names),
        )
        self._signals: set[int] = set()
        self._private = [sockets.lock]  # descriptors that no child may keep
        if sockets.metrics:
            self._private.append(sockets.metrics.fileno())
        if sockets.spamd:
            importlib.import_module("spamfilterd.server.spamd")  # once, for all the workers

    def run(self) -> None:
        self._catch_signals()
        self._open_control_socket()
        try:
            with self._sockets.closing:
                self._serve()
                process.notify_systemd("STOPPING=1")
                log.event("info", "stopping, once the messages in flight are done")
        finally:
            self._stop_children()

    def _catch_signals(self) -> None:
        self._wake_up, ring = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._private += [self._wake_up, ring]
        signal.set_wakeup_fd(ring, warn_on_full_buffer=False)
        for number in HANDLED_SIGNALS:
            signal.signal(number, lambda received, _frame: self._signals.add(received))

    def _open_control_socket(self) -> None:
        folder = self._settings.state_dir
        try:
            self._control = control.Listener(folder / control.SUPERVISOR_SOCKET, self._answer)
        except OSError as error:
            raise unusable_state_dir(folder, error) from None
        self._private.append(self._control.fileno())
        self._sockets.closing.callback(self._control.close)

    def _serve(self) -> None:
        for place in self._places:
            place.child.start_if_due()
        settings = self._settings
        log.event(
            "info",
            f"spamfilterd {__version__} on {settings.socket} with {len(self._places)} workers; "
            f"spamd {settings.spamd}; metrics {settings.metrics}; console {settings.console}; "
            f"settings {settings.config or 'default'}; {reloading.describe_store(settings)}; "
            f"{reloading.describe(self._engine)}",
        )
        self._health.wait_until_serving()  # what follows would only delay the first verdict
        self._learner.start_if_due()
        if self._sockets.metrics:
            serve_metrics(self._sockets.metrics, self._status, self._health)
        self._health.report_to_systemd()
        while not self._signals & {signal.SIGTERM, signal.SIGINT}:
            if signal.SIGHUP in self._signals:
                self._signals.remove(signal.SIGHUP)
                with contextlib.suppress(SpamfilterError):  # logged
                    self._reload()
            self._keep_children_running()
            began = time.monotonic()
            if self._control.fileno() in self._wait(self._control):
                with contextlib.suppress(OSError):
                    self._control.serve_one()
            # Time in which we were frozen too, as in a paused machine, is no worker's fault.
            self._kill_stuck_workers(min(time.monotonic() - began, 2 * TICK_SECONDS))

    def _wait(self, *listening: control.Listener) -> list[int]:
        children = [*self._status.workers, self._learner] if listening else []
        delays = [child.due - time.monotonic() for child in children if child.pid is None]
        timeout = max(min([TICK_SECONDS, *delays]), 0)
        watched = [self._wake_up, *(listener.fileno() for listener in listening)]
        ready = select.select(watched, [], [], timeout)[0]
        if self._wake_up in ready:
            os.read(self._wake_up, 4096)
        return ready

    def _keep_children_running(self) -> None:
        for place in self._places:
            if ending := place.child.reap():
                log.event("error", ending)
                values = place.row.values
                self._status.worker_restarts["stuck" if values[counters.IS_STUCK] else "died"] += 1
                for gauge in (counters.CONNECTIONS, counters.IN_FLIGHT, counters.IS_STUCK):
                    values[gauge] = 0
                place.silent_seconds = 0.0
            if place.child.pid is None:
                place.channel.discard()  # the next one inherits the current state
                place.child.start_if_due()
        if ending := self._learner.reap():
            log.event("error", ending)
            self._status.learner_restarts += 1
        self._learner.start_if_due()
        if self._sockets.console:
            if ending := self._console.reap():
                log.event("error", ending)
            self._console.start_if_due()

    def _kill_stuck_workers(self, elapsed: float) -> None:
        for place in self._places:
            heartbeat = place.row.values[counters.HEARTBEAT]
            is_silent = place.child.pid is not None and heartbeat == place.heartbeat
            place.silent_seconds = place.silent_seconds + elapsed if is_silent else 0.0
            place.heartbeat = heartbeat
            if place.silent_seconds > self._settings.stuck_seconds:
                log.event("error", f"{place.child.name} is stuck: killing it")
                place.row.values[counters.IS_STUCK], place.silent_seconds = 1, 0.0
                place.child.send(signal.SIGKILL)

    def _stop_children(self) -> None:
        """The learner ends last, so that it can store the workers' last records."""
        others = [*self._status.workers, self._console]
        self._end(others, self._settings.drain_seconds + KILL_GRACE_SECONDS)
        self._end([self._learner], LEARNER_END_SECONDS)

    def _end(self, children: Sequence[Child], seconds: float) -> None:
        for child in children:
            child.send(signal.SIGTERM)
            child.send(signal.SIGCONT)
        deadline = time.monotonic() + seconds
        while any(child.pid for child in children):
            self._wait()
            for child in children:
                if not child.reap() and time.monotonic() > deadline:
                    child.send(signal.SIGKILL)

    def _answer(
        self, fields: control.Fields, _payload: bytes, _peer: control.Peer
    ) -> control.Fields:
        settings = self._settings
        if fields.get("do") == "reload":
            return msgspec.structs.asdict(self._reload())
        greetings = int(self._status.shared.totals()[counters.DOCTOR_GREETINGS])
        running = Running(os.getpid(), settings.socket, settings.spamd, greetings)
        return msgspec.structs.asdict(running)

    def _reload(self) -> Reloaded:
        old = self._settings
        try:
            new = self._read_settings()
            waiting = reloading.differences(old, new, reloading.RESTART_KEYS)
            new = msgspec.structs.replace(new, **{key: getattr(old, key) for key in waiting})
            engine = reloading.load_engine(new)
            if reloading.differences(old, new, reloading.STORE_KEYS):
                reloading.check_store(new)
            reloading.broadcast(engine, (place.channel for place in self._places))
        except Exception as error:
            cause = str(error) if isinstance(error, SpamfilterError) else log.describe(error)
            self._status.note_reload("error")
            log.event("error", refusal := f"reload failed, and nothing has changed: {cause}")
            raise SpamfilterError(refusal) from None
        self._settings, self._engine, self._status.model = new, engine, engine.model
        self._status.rule_names = list(engine.rules.names)
        self._status.shared.supervisor.values[counters.GENERATION] += 1
        self._status.note_reload("ok")
        if reloading.differences(old, new, reloading.LEARNER_KEYS):
            self._learner.restart()
        self._console.restart()  # its socket and its sessions outlast it
        reloaded = Reloaded(reloading.describe(engine), waiting)
        log.event("warning" if waiting else "info", str(reloaded))
        return reloaded

    def _run_worker(self, place: WorkerPlace) -> None:
        self._become("spamfilterd-w", self._sockets.milter, self._sockets.spamd)
        if self._settings.pin_workers:  # from our pid on, so that two daemons differ
            process.keep_to_one_core(os.getppid() + place.number)
        recorder = Recorder(place.row)
        supervisor_row = self._status.shared.supervisor
        live = reloading.LiveEngine(self._engine, supervisor_row, place.channel, recorder)
        worker = Worker(place.child.name, Scanner(live, recorder), place.row)
        worker.run(self._sockets.milter, self._sockets.spamd)

    def _run_learner(self) -> None:
        self._become("spamfilterd-l")
        from spamfilterd.server.learner import run_learner

        run_learner(self._settings)

    def _run_console(self) -> None:
        assert self._sockets.console
        self._become("spamfilterd-c", self._sockets.console)
        os.nice(5)  # mail comes first
        self._serve_console(self._settings, self._sockets.console)

    def _become(self, name: str, *kept: socket.socket | None) -> None:
        process.set_name(name)
        for listener in (self._sockets.milter, self._sockets.spamd, self._sockets.console):
            if listener and listener not in kept:
                listener.close()
        for descriptor in self._private:
            os.close(descriptor)
