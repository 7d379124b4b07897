import pytest

from tests.support.learning import Site
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def kind(request):
    return request.param


@pytest.fixture
def new_site(request, tmp_path):
    """Makes sites, each with a new store of the given kind, or with that of `sharing`."""
    made = []

    def make(kind="sqlite", sharing=None, **learning):
        store = password_file = None
        if kind == "postgresql":
            server = request.getfixturevalue("postgres")
            store = sharing.settings.store if sharing else server.new_database()
            password_file = server.password_file
        made.append(Site(tmp_path / f"state{len(made)}", store, password_file, **learning))
        return made[-1]

    yield make
    for site in made:
        site.database.disconnect()


@pytest.fixture
def site(new_site, kind):
    """A test that takes this runs on both databases."""
    return new_site(kind)
