"""The second milter engine: libmilter's callbacks, on its own threads, turned into events.

`listen` raises SpamfilterError where pymilter is missing or unsafe, and OSError if the socket
cannot be opened. libmilter serves one socket in one process, and cannot be stopped gently, so a
worker that is draining still takes connections.
"""

import asyncio
import errno
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.protocols.milter import events, options
from spamfilterd.server.milter.session import PROGRESS_SECONDS, MilterSession
from spamfilterd.server.scanner import Scanner
from spamfilterd.settings.address import Address

# libmilter moves a connection between threads, and pymilter keeps one thread state for it.
# On 3.13 that touches freed memory, and on 3.14 it leaks connections. 3.12 is not shown to be safe.
SAFE_PYTHON = (3, 11)

Context = Any  # pymilter has no type stubs


def load() -> Any:
    """pymilter's low-level module."""
    if sys.version_info[:2] != SAFE_PYTHON:
        raise SpamfilterError(
            'milter_engine = "pymilter" is safe only on Python 3.11: remove the setting'
        )
    try:
        import milter
    except ImportError:
        raise SpamfilterError(
            'milter_engine = "pymilter" needs the extra: pip install "spamfilterd[pymilter]"'
        ) from None
    return milter


def listen(address: Address) -> None:
    """Have libmilter open its socket, which a worker then inherits."""
    milter = load()
    kind = "inet6" if address.family == socket.AF_INET6 else "inet"
    milter.register("spamfilterd")
    milter.setconn(str(address) if address.path else f"{kind}:{address.port}@{address.host}")
    try:
        milter.opensocket(False)
    except milter.error:
        raise OSError(errno.EINVAL, "libmilter refused it, and tells only syslog why") from None


class PymilterEngine:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._loop = scanner, asyncio.get_running_loop()
        self._milter = milter = load()
        milter.set_exception_policy(milter.CONTINUE)  # the default would hang the SMTP session
        milter.set_connect_callback(self._callback(_connect))
        milter.set_helo_callback(self._callback(lambda _, name: events.Helo(name)))
        milter.set_envfrom_callback(self._callback(_mail))
        milter.set_envrcpt_callback(self._callback(lambda _, to, *_rest: events.Recipient(to)))
        milter.set_header_callback(self._callback(_header))
        milter.set_body_callback(self._callback(lambda _, chunk: events.BodyChunk(chunk)))
        milter.set_abort_callback(self._callback(lambda _: events.Abort()))
        milter.set_eom_callback(self._end_of_message)
        milter.set_close_callback(self._close)
        milter.register("spamfilterd", negotiate=self._negotiate)
        threading.Thread(target=self._serve, name="libmilter", daemon=True).start()

    def stop_listening(self) -> None:
        """libmilter's own stop would cut the messages in flight short."""

    def _serve(self) -> None:
        try:
            self._milter.main()
        finally:  # it caught a signal that was meant for the worker, or it failed
            os.kill(os.getpid(), signal.SIGTERM)

    def _negotiate(self, context: Context, offer: list[int]) -> Any:
        offer[:] = offer[0] & options.WANTED_ACTIONS, offer[1] & options.WANTED_FLAGS, 0, 0
        context.setpriv((MilterSession(self._scanner), bool(offer[1] & options.LEADING_SPACE)))
        if offer[0] & options.SET_MACRO_LISTS:
            for stage, names in options.MACRO_LISTS.items():
                context.setsymlist(stage, names)
        return self._milter.CONTINUE

    def _callback(self, make_event: Callable[..., events.MessageEvent]) -> Callable[..., Any]:
        def callback(context: Context, *arguments: Any) -> Any:
            context.getpriv()[0].take(make_event(context, *arguments))
            return self._milter.NOREPLY

        return callback

    def _close(self, context: Context) -> Any:
        if private := context.getpriv():
            private[0].close()
        return self._milter.CONTINUE

    def _end_of_message(self, context: Context) -> Any:
        session, keeps_space = context.getpriv()
        finishing = session.finish(_macro(context, options.QUEUE_ID_MACRO))
        future = asyncio.run_coroutine_threadsafe(finishing, self._loop)
        try:
            while True:
                try:
                    answer = future.result(PROGRESS_SECONDS)
                except TimeoutError:
                    context.progress()
                else:
                    return self._apply(context, answer, " " if keeps_space else "")
        except Exception as error:
            self._scanner.recorder.count_error("reply", f"cannot answer: {log.describe(error)}")
            return self._milter.ACCEPT

    def _apply(self, context: Context, answer: events.Answer, space: str) -> Any:
        if answer.refusal:
            code, enhanced_code, text = answer.refusal
            context.setreply(code, enhanced_code, text.replace("%", "%%"))
            return self._milter.REJECT if answer.action == "reject" else self._milter.TEMPFAIL
        if answer.is_taken:
            return self._milter.DISCARD
        for name, number in answer.removals:
            context.chgheader(name, number, None)
        for number, subject in answer.subjects:
            context.chgheader("Subject", number, space + subject)
        for name, value in reversed(answer.fields):
            context.addheader(name, space + value, 0)
        if answer.action == "quarantine":
            context.quarantine(events.QUARANTINE_REASON)
        return self._milter.ACCEPT


def _connect(context: Context, host: str, _family: int, address: Any) -> events.Connect:
    client, port = address[:2] if type(address) is tuple else ("", 0)
    macros = "".join(f"{name}\0{_macro(context, name)}\0" for name in options.SERVER_MACROS)
    return events.Connect(host, client, port, macros.encode())


def _mail(context: Context, sender: bytes, *_parameters: bytes) -> events.Mail:
    return events.Mail(sender, _macro(context, options.LOGIN_MACRO))


def _header(context: Context, name: str, value: bytes) -> events.HeaderFields:
    keeps_space = context.getpriv()[1]
    return events.HeaderFields([(name.encode(), value if keeps_space else b" " + value)])


def _macro(context: Context, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:  # a login name in Latin-1 is a login all the same
        return error.object.decode(errors="replace")
