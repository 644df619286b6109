"""A job that names a pool in each of the lab's clusters. A quota gives each pool room for one small pod."""

import pytest

from tests.jobs.lifecycle.runs import FOREVER, Run, evict, federate, task

ONE_POD = "250m"


@pytest.fixture
def pools(console, new_cluster, new_pool):
    clusters = {new_pool(cluster): cluster for cluster in (new_cluster("a"), new_cluster("b"))}
    for name in clusters:
        console.api.patch(f"pools/{name}/grants/default/", json={"cpu_quota": ONE_POD}).raise_for_status()
    return clusters


def test_a_job_starts_where_there_is_room_and_its_retry_moves(trainshed, console, pools, eventually):
    (a, cluster_a), (b, cluster_b) = pools.items()
    size = {"resources": {"cpu": ONE_POD}}
    holder = Run(console, task(a, FOREVER, **size), stop_grace_seconds=1)
    holder.wait("running")
    options = [
        f"--pool={a}",
        f"--pool={b}",
        f"--cpu={ONE_POD}",
        "--image=lab/busybox:1",
        "--workspace=default",
    ]
    retries = ["--set=retries.limit=1", "--set=retries.backoff_seconds=0"]
    command = "[ $TRAINSHED_ATTEMPT = 2 ] || sleep 600"
    job_id = trainshed("run", "--detach", *options, *retries, command).stdout.strip()
    job = console.wait(job_id, "running")
    assert job["pools"] == [b]

    holder.ask("stop")
    holder.released()
    evict(cluster_b, job["instances"][0]["name"])
    job = console.wait(job_id, "succeeded")
    assert (job["attempt"], job["pools"], job["instances"][0]["pool"]) == (2, [a], a)
    eventually(lambda: cluster_a.leftovers(job_id) == cluster_b.leftovers(job_id) == [])


@pytest.mark.slow
def test_a_job_that_no_pool_of_the_federation_can_take_is_split(trainshed, console, pools, eventually):
    options = [f"--federation={federate(console, *pools)}", "--split", "-n2", f"--cpu={ONE_POD}"]
    program = ["--image=lab/torch:1", "--set=tasks.0.code.source=example", "--set=tasks.0.code.example=ddp"]
    started = trainshed("run", "--detach", "--workspace=default", *options, *program, "torchrun train.py")
    assert "it will always be split" in started.stderr
    job = console.wait(started.stdout.strip(), "succeeded")
    assert {each["pool"] for each in job["instances"]} == set(pools)
    assert console.final_logs(job["id"]).count("all-reduce of 1..2 gives 3") == 2
    eventually(lambda: not any(cluster.leftovers(job["id"]) for cluster in pools.values()))
