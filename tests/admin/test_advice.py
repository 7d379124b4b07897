import pytest

from spamfilterd.admin.doctor.advice import advise
from tests.support.scoring import make_engine


def problems(**settings):
    return [finding.problem for finding in advise(make_engine(**settings))]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("*.com", "every sender whose domain ends in .com, and no file name"),
        ("*.ZIP", "every sender whose domain ends in .zip, and no file name"),
        ("*@co.uk", "every sender whose domain ends in .co.uk"),
        ("*.iso", "only senders whose domain ends in .iso, and no file name"),
    ],
)
def test_an_entry_that_reads_like_a_pattern_is_explained(entry, said):
    (problem,) = problems(block=(entry,))
    assert said in problem


def test_ordinary_entries_get_no_remark():
    assert problems(block=("*.a.com", "t.co", "a@b.co", "shady.example", "10.0.0.0/8")) == []
