"""The quarantine's rows, on both databases."""

import time

import msgspec
import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.held_mail import Details, HoldRequest
from spamfilterd.mail.envelope import Envelope
from spamfilterd.server.keeper import Keeper
from spamfilterd.store import quarantine, tokens, transfer


def keep(keeper, name, is_rejected=False, deadline=float("inf")):
    request = HoldRequest(
        details=Details(envelope=Envelope(), subject="with \0"),
        recipients=["a@example.test"],
        queue_id=name,
        checksum=name,
        is_rejected=is_rejected,
        deadline=deadline,
    )
    keeper.hold(request, b"x" * 300_000)


def kept(site):
    with site.database.read() as connection:
        return sorted(row.queue_id for row in quarantine.find(connection, quarantine.Filter()))


def test_room_restore_and_expiry(site, tmp_path, monkeypatch):
    settings = msgspec.structs.replace(site.settings, quarantine_megabytes=1, quarantine_days=1)
    keeper = Keeper(settings, site.database)
    keep(keeper, "OLD")
    keep(keeper, "OLD")
    keeper.tidy()
    transfer.back_up(site.database, tmp_path / "backup")
    assert b"x" * 100 not in (tmp_path / "backup").read_bytes()
    keep(keeper, "REFUSED", is_rejected=True)
    with pytest.raises(SpamfilterError, match="busy for too long"):
        keep(keeper, "LATE", deadline=0)
    with pytest.raises(SpamfilterError, match="is full"):
        keep(keeper, "REFUSED2", is_rejected=True)
    keep(keeper, "NEW")
    keeper.tidy()
    transfer.restore(site.database, tmp_path / "backup")
    assert kept(site) == ["NEW", "OLD"]
    tomorrow = time.time() + 86401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    keeper.tidy()
    with site.database.read() as connection:
        assert (kept(site), quarantine.stored_bytes(connection)) == ([], 0)


def test_a_move_takes_held_mail_along_and_each_claim_succeeds_once(new_site):
    old, new = new_site("sqlite"), new_site("postgresql")
    keeper = Keeper(old.settings, old.database)
    keep(keeper, "FIRST")
    transfer.move(old.database, new.database)
    with pytest.raises(SpamfilterError, match="has moved"):
        keep(keeper, "SECOND")
    assert kept(new) == ["FIRST"]
    with new.database.write_quietly() as connection:
        (copy_id,) = quarantine.claim_for_digest(connection, "a@example.test", time.time())
        assert quarantine.owners_due_a_digest(connection, time.time()) == []
        moves = [quarantine.move(connection, copy_id, "held", "released") for _ in range(2)]
        assert moves == [True, False]
        assert quarantine.counts(connection, quarantine.Filter())["released"] == 1
        token = tokens.issue(connection, "link", "holder", 60)
        assert [tokens.spend(connection, "link", token) for _ in range(2)] == ["holder", None]
