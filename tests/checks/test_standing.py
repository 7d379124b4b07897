import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.standing import Standing, StandingTable, pack_table

ENTRIES = {
    "shop.co.uk": Standing.ESTABLISHED,
    "sites.shop.co.uk": Standing.SHARED_HOST,
    "mail.example": Standing.FREE_MAIL,
    "web.app": Standing.SHARED_HOST,
    "co.uk": Standing.MAJOR,
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "table").write_bytes(pack_table(ENTRIES))
    return tmp_path / "table"


@pytest.mark.parametrize(
    ("host", "standing"),
    [
        ("news.shop.co.uk", Standing.ESTABLISHED),
        ("a.sites.shop.co.uk", Standing.SHARED_HOST),
        ("mail.example", Standing.FREE_MAIL),
        ("billing.mail.example", Standing.ESTABLISHED),
        ("b.a.web.app", Standing.SHARED_HOST),
        ("other.co.uk", Standing.LITTLE_KNOWN),  # a public suffix lends no standing
        ("shop.co.uk.evil.example", Standing.LITTLE_KNOWN),
        ("", Standing.LITTLE_KNOWN),
    ],
)
def test_a_host_has_the_standing_of_its_owners_nearest_entry(path, host, standing):
    assert StandingTable(path).of_host(host) is standing


@pytest.mark.parametrize("length", [0, 10, -4])
def test_a_table_that_is_cut_short_is_refused(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(SpamfilterError, match="not a table"):
        StandingTable(path)
