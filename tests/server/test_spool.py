import os

import pytest

from spamfilterd.server.spool import MEMORY_BYTES, Spool


def filled(data, step=50_001):
    spool = Spool()
    for start in range(0, len(data), step):
        spool.append(data[start : start + step])
    return spool


@pytest.mark.parametrize("size", [0, 1, MEMORY_BYTES, MEMORY_BYTES + 1, 5 * MEMORY_BYTES + 7])
def test_what_goes_in_comes_out(size):
    data = os.urandom(size)
    spool = filled(data)
    assert b"".join(spool.chunks(size // 3)) == data[size // 3 :]
    assert spool.contents()[:] == data
    assert b"".join(spool.chunks()) == data
    assert (spool.size, spool.is_whole, spool.error) == (size, True, None)


def test_with_no_place_for_the_file_the_start_is_kept(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    data = os.urandom(3 * MEMORY_BYTES)
    spool = filled(data)
    kept = spool.contents()
    assert len(kept) > MEMORY_BYTES
    assert data.startswith(kept)
    assert (spool.size, spool.is_whole, type(spool.error)) == (len(data), False, FileNotFoundError)
