"""The wrapper flushes a pod's output at its exit only where a node's runtime may need it."""

import pytest

from jobs.planning.kinds import make_plan
from jobs.planning.plan import new_job_id
from jobs.planning.render.variables import plain_variables
from jobs.planning.spec import parse
from jobs.submission.resolve import resolve
from pools.capacity.node_cache import NodeCache
from tests.factories import make_workspace
from tests.pools.factories import make_pool

pytestmark = pytest.mark.django_db


def flushes(runtimes, **fields):
    node_cache = NodeCache("us")
    node_cache.apply("Pod", "SYNC", [])
    nodes = [
        {
            "metadata": {"uid": runtime, "name": runtime},
            "spec": {},
            "status": {"nodeInfo": {"containerRuntimeVersion": runtime}},
        }
        for runtime in runtimes
    ]
    node_cache.apply("Node", "SYNC", nodes)
    pool = make_pool(nodes=node_cache.nodes() or None, **fields)
    task = {"pool": pool.name, "image": "i", "command": "true"}
    spec = parse({"name": "train", "kind": "single", "tasks": [task]})
    plan = make_plan(resolve(spec, make_workspace(), new_job_id()))
    return "TRAINSHED_FLUSH_AT_EXIT" in plain_variables(plan, plan.instances[0])


@pytest.mark.parametrize(
    ("runtime", "expected"),
    [
        ("containerd://1.4.13", True),
        ("containerd://1.6.20~ds1", True),
        ("containerd://1.6.21", True),
        ("containerd://1.6.22", False),
        ("containerd://1.7.0", True),
        ("containerd://1.7.2-k3s1", True),
        ("containerd://1.7.3", False),
        ("containerd://1.7.24~ds1", False),
        ("containerd://2.0.0", False),
        ("cri-o://1.30.0", False),
        ("docker://24.0.7", False),
        ("containerd://Unknown", True),
        ("", True),
    ],
)
def test_the_runtimes_version_decides(runtime, expected):
    assert flushes([runtime]) == expected


def test_one_old_node_is_enough():
    assert flushes(["containerd://2.0.0", "containerd://1.6.20"])


def test_a_pool_whose_nodes_cannot_be_listed_flushes():
    assert flushes([])


def test_a_pool_whose_nodes_may_be_yet_to_come_flushes():
    assert flushes(["containerd://2.0.0"], declared_nodes=4)
