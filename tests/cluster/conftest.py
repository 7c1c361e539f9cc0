import pytest

from tests.support.cluster import postgres


@pytest.fixture(scope="session")
def new_postgres():
    with postgres() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """A function that gives a new database's URL, or None for SQLite."""
    if request.param == "sqlite":
        return lambda _=None: None
    return request.getfixturevalue("new_postgres")
