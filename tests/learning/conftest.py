import pytest

from tests.support.learning import Site


@pytest.fixture
def new_site(tmp_path):
    made = []

    def make(**options):
        made.append(Site(tmp_path / f"state{len(made)}", **options))
        return made[-1]

    yield make
    for site in made:
        site.database.disconnect()


@pytest.fixture
def site(new_site):
    return new_site(settings={"trusted_verifiers": ("mx.test",)})
