"""Pools with a sidecar, a shared network, few cards, a broken volume or expiring credentials."""

import base64

import pytest

from pools import rbac
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import AMPLE_GRACE, BUSYBOX, FOREVER, PYTHON, SAVES_ON_SIGTERM, Run, task

pytestmark = pytest.mark.cluster

SIDECAR = {"name": "a-proxy", "image": BUSYBOX, "command": ["sleep", "600"]}
LISTENS = """python3 -c "import socket, time
server = socket.create_server(('', $MASTER_PORT))
print('up')
time.sleep(600)"
"""


def profile(console, name, **settings):
    return console.post("profiles/", {"name": name, "settings": settings})["name"]


@pytest.fixture(scope="module")
def pool(console, cluster_b):
    """Of one node, with 16 cards."""
    name = profile(
        console,
        "sidecar-on-host-network",
        accelerator="alibabacloud.com/ppu",
        host_network=True,
        pod_patch={"spec": {"containers": [SIDECAR]}},
    )
    with registered_pool(console, cluster_b, profile=name) as pool:
        yield pool


def test_two_host_network_jobs_run_on_one_node_and_a_sidecar_outlives_neither(console, pool, cluster_b):
    runs = [
        Run(console, task(pool, LISTENS, image=PYTHON), kind="pytorch", stop_grace_seconds=1) for _ in "ab"
    ]
    ends = Run(console, task(pool, "true"))
    for run in runs:
        run.prints("up")
    assert ends.released()["state"] == "succeeded"
    for run in runs:
        run.ask("stop")
    assert [run.released()["state"] for run in runs] == ["stopped", "stopped"]
    assert cluster_b.leftovers() == []


def test_with_room_for_four_instances_two_jobs_of_three_run_one_after_the_other(console, pool):
    runs = [Run(console, task(pool, "true", 3, resources={"accelerators": 4})) for _ in "ab"]
    first, second = (run.wait("succeeded") for run in runs)
    assert first["finished_at"] <= second["started_at"]
    assert not any(each["title"] == "FailedScheduling" for each in runs[1].rows("events"))


def test_a_volume_that_does_not_mount_is_named_while_the_job_waits(console, new_cluster, new_pool):
    volume = {"name": "absent", "configMap": {"name": "absent"}}
    patch = {
        "spec": {
            "volumes": [volume],
            "containers": [{"volumeMounts": [{"name": "absent", "mountPath": "/x"}]}],
        }
    }
    pool = new_pool(new_cluster("a"), profile=profile(console, "absent-volume", pod_patch=patch))
    run = Run(console, task(pool, "true"))
    assert run.says('configmap "absent" not found')["state"] == "starting"
    run.ask("stop")
    run.wait("stopped")


def test_a_job_outlasts_its_pools_credentials(console, new_cluster, new_pool):
    cluster = new_cluster("a")
    pool = new_pool(cluster)
    run = Run(console, task(pool, FOREVER))
    run.prints("up")
    cluster.kubectl("delete", "secret", rbac.TOKEN_SECRET)
    assert run.says(f"Pool {pool} cannot be reached")["state"] == "running"

    cluster.kubectl("apply", "-f", "-", input=rbac.manifest_text(cluster.namespace))
    token = base64.b64decode(
        eventually(lambda: cluster.get("secret", rbac.TOKEN_SECRET).get("data"))["token"]
    )
    renewed = {"kubeconfig": cluster.kubeconfig.replace(cluster.token, token.decode())}

    eventually(lambda: console.api.patch(f"pools/{pool}/", json=renewed).is_success, interval=1)
    run.says("Every instance is running")
    run.ask("stop")
    assert run.released()["state"] == "stopped"
    assert run.logs().count("up\n") == 1


@pytest.mark.slow
def test_where_pods_may_not_be_changed_a_job_still_stops_and_a_gated_one_fails(
    console, new_cluster, new_pool
):
    cluster = new_cluster("a")
    pool = new_pool(cluster)
    run = Run(console, task(pool, SAVES_ON_SIGTERM), stop_grace_seconds=AMPLE_GRACE)
    run.prints("up")
    role = cluster.get("role", rbac.ACCOUNT)
    for rule in role["rules"]:
        rule["verbs"] = [verb for verb in rule["verbs"] if verb != "patch"]
    cluster.apply(role)
    run.ask("stop")
    assert run.released()["state"] == "stopped"
    assert "saved" in run.logs()
    has_barrier = Run(console, task(pool, "echo go", 2)).released()
    assert has_barrier["state"] == "failed" and "cannot patch" in has_barrier["reason"]
