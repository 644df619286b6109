import pytest

from accounts.models import Role
from tests.factories import make_admin, make_user, make_workspace


@pytest.fixture
def vision(db):
    return make_workspace("vision", secret_env={"HF_TOKEN": "hf_stored"})


@pytest.fixture
def admin(db):
    return make_admin()


@pytest.fixture
def lead(vision):
    return make_user("lead", vision, Role.ADMIN)


@pytest.fixture
def member(vision):
    return make_user("member", vision)
