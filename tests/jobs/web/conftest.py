from types import SimpleNamespace

import pytest
from django.test import Client

from accounts.models import Role
from jobs.submission import actions
from pools.bootstrap import ensure_local_pool
from tests.factories import make_admin, make_user, make_workspace
from tests.pools.factories import GIB, make_node, make_pool


@pytest.fixture
def team(db):
    """A workspace with the local pool and `gpu`: two nodes of 8 cards, in a cluster that does not answer."""
    workspace = make_workspace()
    ensure_local_pool()
    pool = make_pool("gpu", [workspace], [make_node("n1"), make_node("n2")], reachable=False)
    pool.flavors.create(name="small", cpu=4000, memory=16 * GIB, accelerators=1)
    pool.flavors.create(name="whole", cpu=32_000, memory=256 * GIB, accelerators=8)
    return SimpleNamespace(
        workspace=workspace,
        pool=pool,
        admin=make_admin(workspace=workspace),
        member=make_user("member", workspace),
        teammate=make_user("teammate", workspace),
        viewer=make_user("viewer", workspace, Role.VIEWER),
        outsider=make_user("outsider", make_workspace("other")),
    )


def client_of(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def gpu_spec(task=None, **fields):
    task = {"pool": "gpu", "image": "train:1", "command": "torchrun train.py"} | (task or {})
    return {"name": "run", "kind": "pytorch", "tasks": [task]} | fields


def submit(user, task=None, **fields):
    return actions.submit(user, gpu_spec(task, **fields))
