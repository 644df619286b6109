from types import SimpleNamespace

import pytest

from tests.factories import api_client, make_admin, make_user, make_workspace


@pytest.fixture
def admin(sim):
    return api_client(make_admin())


@pytest.fixture
def grant(admin, gpu, django_capture_on_commit_callbacks):
    """Changes a workspace's grant of the pool `gpu` through the API, and returns the reply."""

    def change(workspace="default", **fields):
        with django_capture_on_commit_callbacks(execute=True):
            return admin.patch(f"/api/v1/pools/gpu/grants/{workspace}/", fields, format="json")

    return change


@pytest.fixture
def speech(gpu):
    """A second team in the pool."""
    workspace = make_workspace("speech")
    gpu.grants.create(workspace=workspace)
    return SimpleNamespace(workspace=workspace, user=make_user("speaker", workspace))
