"""Pools for tests that need no cluster."""

import atexit
import json
import socket

from jobs.models import Job
from pools.capacity import amounts, clusters
from pools.models import Pool, Profile
from pools.sizes import Size
from tests.factories import make_user

GIB = 1024**3
NVIDIA, ASCEND = "nvidia.com/gpu", "huawei.com/Ascend910"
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


def make_node(name="n1", cards=8, arch="amd64", foreign=None, system=None, accelerator=NVIDIA, **fields):
    """A row of the Node table."""
    total = Size(cpu=64_000, memory=512 * GIB, accelerators=cards, storage=1000 * GIB)
    return {
        "uid": f"uid-{name}",
        "name": name,
        "labels": {"kubernetes.io/arch": arch},
        "taints": [],
        "ready": True,
        "cordoned": False,
        "allocatable": amounts.from_size(total, accelerator) | {"pods": 110},
        "foreign_requests": amounts.from_size(foreign or Size(), accelerator),
        "system_requests": amounts.from_size(system or Size(), accelerator),
        "ours": [],
    } | fields


def make_pool(name="gpu", workspaces=(), nodes=None, profile="nvidia", **fields):
    """A Kubernetes pool whose cluster does not answer, and has `nodes` with the labels that it selects."""
    fields.setdefault("kubeconfig", kubeconfig())
    pool = Pool.objects.create(name=name, profile=Profile.objects.get(name=profile), **fields)
    pool.workspaces.set(workspaces)
    clusters.join(pool, name, nodes and [node | {"labels": node["labels"] | pool.selector} for node in nodes])
    return pool


def allocate(pool, workspace, job_id="j", **fields):
    """An allocation, with a job and an attempt for it if there are none."""
    job = Job.objects.filter(pk=job_id).first()
    job = job or Job.objects.create(pk=job_id, workspace=workspace, owner=make_user(f"owner-{job_id}"))
    attempt = job.attempts.first() or job.attempts.create()
    return attempt.allocations.create(pool=pool, workspace=workspace, **fields)
