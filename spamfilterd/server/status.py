"""What the supervisor knows of the daemon, kept for /metrics to read."""

import time
from dataclasses import dataclass, field

from spamfilterd.model.live import LiveModel
from spamfilterd.server.children import Child
from spamfilterd.server.counters import Counters
from spamfilterd.settings.load import Settings


@dataclass
class Status:
    settings: Settings  # as at the start
    shared: Counters
    workers: list[Child]
    learner: Child
    model: LiveModel
    rule_names: list[str]
    started: float = field(default_factory=time.time)
    worker_restarts: dict[str, int] = field(default_factory=lambda: {"died": 0, "stuck": 0})
    learner_restarts: int = 0
    reloads: dict[str, int] = field(default_factory=lambda: {"ok": 0, "error": 0})
    last_reload: str = "ok"

    def note_reload(self, result: str) -> None:
        self.reloads[result] += 1
        self.last_reload = result
