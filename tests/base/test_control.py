import socket

import pytest

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError


def echo(fields, payload, peer):
    return {"half": 1 / fields["n"], "size": len(payload), "admin": peer.is_admin}


@pytest.fixture
def listen(tmp_path):
    path = tmp_path / ("deep" * 40) / "a.sock"  # longer than a socket's address
    path.parent.mkdir()
    listeners = []

    def start(**options):
        listeners.append(control.Listener(path, echo, **options))
        listeners[0].start()
        return path

    yield start
    listeners[0].close()
    with pytest.raises(control.NotRunning):
        control.request(path, {})


def test_a_silent_client_and_a_failed_request_do_not_stop_the_next(listen, monkeypatch):
    path = listen()
    monkeypatch.chdir(path.parent)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(path.name)
        with pytest.raises(SpamfilterError, match="ZeroDivisionError"):
            control.request(path, {"n": 0})
        reply = control.request(path, {"n": 2}, bytes(3_000_000))
    assert reply == {"half": 0.5, "size": 3_000_000, "admin": True}


def test_a_refusal_reaches_a_client_that_is_still_sending(listen):
    def nobody(peer):
        raise SpamfilterError("not you")

    with pytest.raises(SpamfilterError, match="not you"):
        control.request(listen(admit=nobody), {}, bytes(3_000_000))


def test_an_oversized_request_is_refused(listen, monkeypatch):
    monkeypatch.setattr(control, "MAX_REQUEST", 1 << 20)
    with pytest.raises(SpamfilterError, match="larger than 1 MiB"):
        control.request(listen(), {}, bytes(2 << 20))
