"""One job in clusters a and b. The console reaches b through a proxy, which tests can cut."""

from contextlib import closing

import pytest

from tests.harness.cluster_fixtures import registered_pool
from tests.harness.proxy import TcpProxy
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, TORCH, Run, federate, task

pytestmark = pytest.mark.cluster

ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()} sums to {total.item()}")
dist.destroy_process_group()
"""
COUNTS = "i=0; until [ -e /tmp/end ]; do i=$((i+1)); echo $i; sleep 0.1; done; echo last $i"


@pytest.fixture(scope="module")
def link(cluster_b):
    with closing(TcpProxy(*cluster_b.address)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def across(console, pool_a, cluster_b, link):
    """Submits a job with the given number of instances in a, and one in b."""
    with registered_pool(console, cluster_b, kubeconfig=cluster_b.kubeconfig_through(link)) as pool_b:
        federation = federate(console, pool_a, pool_b)

        def run(command, in_a=1, job=None, **fields):
            tasks = task(pool_a, command, in_a, **fields), task(pool_b, command, **fields)
            return Run(console, *tasks, federation=federation, **(job or {}))

        yield run
        link.restore()


def assert_counted_without_gaps(log):
    *numbers, last = log.splitlines()
    assert numbers == [str(number) for number in range(1, int(last.split()[1]) + 1)]


def test_torchrun_all_reduces_over_two_clusters(across, cluster_a, cluster_b):
    command = 'torchrun --no-python python3 -c "$SCRIPT"'
    run = across(command, in_a=2, job={"env": {"SCRIPT": ALL_REDUCE}}, **TORCH)
    run.wait("succeeded")
    for rank in range(3):
        assert f"rank {rank} of 3 sums to 6" in run.logs(rank=rank)
    pools = [each["pool"] for each in run.released()["instances"]]
    assert pools == [cluster_a.namespace, cluster_a.namespace, cluster_b.namespace]
    assert cluster_a.leftovers(run.id) == cluster_b.leftovers(run.id) == []


def test_killing_the_pod_in_b_ends_the_job_everywhere(across, cluster_a, cluster_b):
    run = across(FOREVER)
    run.prints("up", 2)
    cluster_b.kubectl("delete", "pod", run.instance(1)["name"], "--wait=false")
    assert run.released()["state"] == "failed"
    assert run.states() == ["stopped", "failed"]
    assert cluster_a.leftovers(run.id) == cluster_b.leftovers(run.id) == []


def test_cutting_b_off_briefly_costs_neither_the_job_nor_a_line(
    across, link, console, pool_a, cluster_a, cluster_b
):
    run = across(COUNTS)
    run.prints("3", rank=1)
    link.cut()
    assert run.says(f"Pool {cluster_b.namespace} cannot be reached")["state"] == "running"
    Run(console, task(pool_a, "true")).wait("succeeded")
    link.restore()
    run.says("Every instance is running")
    for rank, cluster in enumerate((cluster_a, cluster_b)):
        cluster.kubectl("exec", run.instance(rank)["name"], "--", "touch", "/tmp/end", check=False)
    run.wait("succeeded")
    assert_counted_without_gaps(run.logs(rank=1))


@pytest.mark.slow
def test_jobs_survive_a_restart_but_not_a_pool_that_stays_away(start_console, new_cluster, tcp_proxy):
    console = start_console(TRAINSHED_POOL_GRACE_SECONDS="10")
    a, b = new_cluster("a"), new_cluster("b")
    link = tcp_proxy(*b.address)
    console.post("pools/", {"name": "a", "kubeconfig": a.kubeconfig})
    console.post("pools/", {"name": "b", "kubeconfig": b.kubeconfig_through(link)})
    both = Run(console, task("a", FOREVER), task("b", FOREVER), federation=federate(console, "a", "b"))
    ends_meanwhile, only_b = Run(console, task("a", COUNTS)), Run(console, task("b", FOREVER))
    for run, times in ((both, 2), (only_b, 1)):
        run.prints("up", times)
    ends_meanwhile.prints("3")
    counter = ends_meanwhile.instance(0)["name"]

    console.stop()
    a.kubectl("exec", counter, "--", "touch", "/tmp/end", check=False)
    eventually(lambda: a.get("pod", counter)["status"]["phase"] == "Succeeded")
    console.start()
    assert ends_meanwhile.released()["state"] == "succeeded"
    assert_counted_without_gaps(ends_meanwhile.logs())
    assert both.job["state"] == "running"

    link.cut()
    assert both.wait("failed")["reason"] == "Pool b could not be reached for 10 s."
    eventually(lambda: a.leftovers() == [])
    assert b.leftovers(both.id)
    assert only_b.says("Pool b cannot be reached")["state"] == "running"

    link.restore()
    assert both.released()["state"] == "failed"
    assert b.leftovers(both.id) == []
    assert only_b.says("Every instance is running")["attempt"] == 1
