from contextlib import closing

import pytest

from tests.faults.postgres import Postgres


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres()) as server:
        yield server
