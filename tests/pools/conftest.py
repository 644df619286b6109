import pytest

from tests.factories import api_client, make_admin, make_user, make_workspace


@pytest.fixture
def workspace(db):
    return make_workspace()


@pytest.fixture
def admin(workspace):
    return make_admin(workspace=workspace)


@pytest.fixture
def member(workspace):
    return make_user(workspace=workspace)


@pytest.fixture
def api(admin):
    return api_client(admin)


@pytest.fixture
def pages(client, admin):
    client.force_login(admin, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def empty_cluster(serve):
    """Answers as an API server does to an account without any rights."""
    known = {"/api": {"versions": ["v1"]}, "/apis": {"groups": []}}

    def answer(request):
        path = request.path.partition("?")[0]
        return (200, known[path]) if path in known else (403, {"message": "no"})

    return serve(answer)
