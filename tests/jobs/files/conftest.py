from contextlib import closing

import pytest

from tests.factories import make_user, make_workspace
from tests.jobs.files.git_server import GitServer


@pytest.fixture
def git_server(tmp_path_factory):
    with closing(GitServer(tmp_path_factory.mktemp("git"))) as server:
        yield server


@pytest.fixture
def team(db, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    return make_workspace()


@pytest.fixture
def member(team):
    return make_user("member", team)
