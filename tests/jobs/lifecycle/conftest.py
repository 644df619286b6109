import pytest

from jobs.models import work_queue
from jobs.submission import actions
from tests.factories import make_user, make_workspace
from tests.pools.factories import make_pool


@pytest.fixture
def sent(monkeypatch):
    """The Celery messages, which go nowhere."""
    messages = []
    monkeypatch.setattr(work_queue, "send", lambda *message: messages.append(message))
    return messages


@pytest.fixture
def spec():
    return {"name": "test", "kind": "single", "tasks": [{"pool": "gpu", "image": "x", "command": "true"}]}


@pytest.fixture
def job(db, spec):
    """A member's queued job, in a pool that does not answer."""
    workspace = make_workspace()
    make_pool("gpu", [workspace], reachable=False)
    return actions.submit(make_user("owner", workspace), spec)
