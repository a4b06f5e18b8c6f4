from itertools import count

import pytest

from atlaso.settings.table import DEFAULT_MODEL
from tests.brain.retrieval.support import Reader, loaded_brain, models_folder
from tests.support.brain import database_url
from tests.support.postgres import shared_server

__all__ = ["database_url", "models_folder"]

_numbers = count()


@pytest.fixture(scope="session", params=["sqlite", "postgres", "sqlite-no-model"])
def shared_brain(request, tmp_path_factory, models_folder):
    """Loading the model takes a second, so tests share a brain and each has its own user."""
    on_postgres = request.param == "postgres"
    url = shared_server().migrated() if on_postgres else str(tmp_path_factory.mktemp("brain") / "brain.db")
    with loaded_brain(url, models_folder, "none" if request.param.endswith("no-model") else DEFAULT_MODEL) as brain:
        yield brain
    if on_postgres:
        shared_server().drop(url)


@pytest.fixture
def new_reader(shared_brain):
    return lambda: Reader(shared_brain, f"reader-{next(_numbers)}")


@pytest.fixture
def me(new_reader):
    return new_reader()
