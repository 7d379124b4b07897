import os

import pytest

from spamfilterd.base import parallel
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.parallel import ordered_map


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})


def test_results_come_in_order_from_other_processes():
    results = list(ordered_map(lambda n: (n, os.getpid()), range(3000), lambda _: 1))
    assert [n for n, _ in results] == list(range(3000))
    assert os.getpid() not in {pid for _, pid in results}


def test_a_short_stream_starts_no_worker():
    assert set(ordered_map(lambda _: os.getpid(), range(5), lambda _: 1)) == {os.getpid()}


@pytest.mark.parametrize(("size", "most"), [(1, 9 * parallel.BATCH_ITEMS), (64 << 20, 3)])
def test_reading_ahead_is_bounded(size, most):
    items = iter(range(100_000))
    results = ordered_map(str, items, lambda _: size)
    assert next(results) == "0"
    assert next(items) <= most
    results.close()


def test_a_worker_s_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / (n - 700), range(1000), lambda _: 1))


def test_a_dead_worker_is_an_error_and_not_a_hang():
    with pytest.raises(SpamfilterError, match="worker process died"):
        list(ordered_map(lambda n: n == 700 and os._exit(1), range(1000), lambda _: 1))
