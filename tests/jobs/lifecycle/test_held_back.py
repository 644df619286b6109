"""Pods that start late, or never. A scheduling gate holds each one back until the test lifts it."""

import pytest

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, Run, federate, task

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def holding(console):
    settings = {"pod_patch": {"spec": {"schedulingGates": [{"name": "test/hold"}]}}}
    return console.post("profiles/", {"name": "holds-pods-back", "settings": settings})["name"]


def let_in(cluster, name):
    eventually(lambda: cluster.get("pod", name))
    cluster.kubectl("patch", "pod", name, "--type=merge", "--patch", '{"spec": {"schedulingGates": []}}')


def test_no_command_starts_before_a_late_rank_0_and_the_deadline_frees_a_half_started_job(
    console, holding, new_cluster, new_pool
):
    cluster = new_cluster("a")
    pool = new_pool(cluster, profile=holding)
    late = Run(console, task(pool, "echo go", 2))
    never = Run(console, task(pool, "echo go", 2), start_deadline_seconds=5)
    for run in (never, late):
        let_in(cluster, run.instance(1)["name"])

    assert "Not every instance was running after 5 s" in never.released()["reason"]
    assert "go" not in never.logs().split() and cluster.leftovers(never.id) == []

    eventually(lambda: late.states() == ["pending", "running"])
    assert late.job["state"] == "starting" and console.logs(late.id) == ""
    let_in(cluster, late.instance(0)["name"])
    late.wait("succeeded")
    assert late.logs() == "go\ngo\n"


def test_a_job_that_the_clusters_queues_admit_in_part_is_withdrawn_and_queued_again(
    console, holding, new_cluster, new_pool
):
    a, b = new_cluster("a"), new_cluster("b")
    pools = [new_pool(cluster, profile=holding, gang="kueue") for cluster in (a, b)]
    run = Run(
        console,
        *(task(pool, FOREVER) for pool in pools),
        federation=federate(console, *pools),
        start_deadline_seconds=5,
        retries={"backoff_seconds": 0},
    )
    run.says("Waiting in the queue of pool")
    first = run.instance(0)["name"]
    let_in(a, first)

    eventually(lambda: run.job["attempt"] == 2)
    assert run.says("Waiting in the queue of pool")["state"] == "starting"
    assert a.get("pod", first) is None
    assert any(f"pool {pools[1]} did not let its part in" in each["reason"] for each in run.rows("attempts"))
    run.ask("stop")
    assert run.released()["state"] == "stopped"
    assert a.leftovers() == b.leftovers() == []
