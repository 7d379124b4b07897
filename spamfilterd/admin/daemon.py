"""What `spamfilter` asks of the running supervisor. Light to import; raises as `control` does."""

from pathlib import Path

import msgspec

from spamfilterd.base import control
from spamfilterd.base.control import SUPERVISOR_SOCKET

RELOAD_SECONDS = 60.0
DOCTOR_HELO = "spamfilterd-doctor.invalid"  # how `doctor` greets an MTA, to see if we hear of it


class Running(msgspec.Struct, frozen=True):
    """What the daemon really uses, which its flags may have set."""

    pid: int
    socket: str
    spamd: str
    doctor_greetings: int = 0  # how often an MTA has told it of DOCTOR_HELO


class Reloaded(msgspec.Struct, frozen=True):
    summary: str
    awaiting_restart: list[str]

    def __str__(self) -> str:
        keys = ", ".join(self.awaiting_restart)
        return f"reloaded: {self.summary}" + (f"; restart to change {keys}" if keys else "")


def ask_running(state_dir: Path) -> Running:
    return msgspec.convert(control.request(state_dir / SUPERVISOR_SOCKET, {"do": "show"}), Running)


def ask_reload(state_dir: Path) -> Reloaded:
    """Once this returns, each message is judged by the new settings."""
    reply = control.request(state_dir / SUPERVISOR_SOCKET, {"do": "reload"}, timeout=RELOAD_SECONDS)
    return msgspec.convert(reply, Reloaded)
