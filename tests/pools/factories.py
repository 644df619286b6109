"""Pools for tests that need no cluster."""

import atexit
import json
import socket

from pools.capacity import Node, sources
from pools.models import Pool, Profile
from pools.sizes import Size

GIB = 1024**3
# A port that is held but not listened on refuses at once.
_held = socket.socket()
_held.bind(("127.0.0.1", 0))
atexit.register(_held.close)
DEAD_SERVER = f"https://127.0.0.1:{_held.getsockname()[1]}"


def kubeconfig(server=DEAD_SERVER, user=None, namespace=None, **cluster):
    return json.dumps(
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u", "namespace": namespace}}],
            "clusters": [{"name": "k", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "u", "user": user or {"token": "very-secret-token"}}],
        }
    )


def make_node(name="n1", cards=8, **fields):
    total = Size(cpu=64_000, memory=512 * GIB, accelerators=cards, storage=1000 * GIB)
    return Node(**{"uid": f"uid-{name}", "name": name, "arch": "amd64", "total": total} | fields)


def make_pool(name="gpu", workspaces=(), nodes=None, profile="nvidia", **fields):
    """A Kubernetes pool whose cluster does not answer, with `nodes` as its stored view."""
    fields.setdefault("kubeconfig", kubeconfig())
    pool = Pool.objects.create(name=name, profile=Profile.objects.get(name=profile), **fields)
    pool.workspaces.set(workspaces)
    sources.store(pool, nodes)
    return pool
