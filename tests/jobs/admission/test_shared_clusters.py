"""Several pools on one cluster."""

import pytest

from jobs.planning.findings import Invalid
from pools.capacity.usage import usage
from pools.models import Cluster, Node
from tests.harness.simulation import task

GIB = 1024**3


@pytest.mark.parametrize("other", ["a-first", "z-last"])
@pytest.mark.parametrize("profile", ["cpu", "ascend"])
def test_a_pool_for_other_hardware_hides_no_cards(sim, gpu, other, profile):
    sim.add_pool(other, profile=profile)
    job = sim.submit(task(cards=8))
    sim.run()
    assert sim.state(job) == "running"
    assert (Cluster.objects.count(), Node.objects.count()) == (1, 2)


def test_pools_share_a_nodes_cpu_but_not_each_others_kind_of_card(sim):
    sim.server.add_node("n1", **{"huawei.com/Ascend910": "8"})
    sim.add_pool("gpu")
    sim.add_pool("npu", profile="ascend")
    sizes = [("gpu", 8, "30"), ("npu", 4, "30"), ("npu", 4, "30")]
    jobs = [sim.submit(task(pool, resources={"accelerators": n, "cpu": cpu})) for pool, n, cpu in sizes]
    sim.run()
    assert [sim.state(job) for job in jobs] == ["running", "running", "queued"]
    assert "1 × 30 CPU" in sim.reason(jobs[2])


def test_a_declared_capacity_holds_on_a_cluster_that_another_pool_watches(sim, gpu):
    size = {"cpu": 64_000, "memory": 512 * GIB, "accelerators": 4}
    small = sim.add_pool("small", declared_nodes=1, declared_size=size)
    jobs = []
    for _ in range(6):
        jobs.append(sim.submit(task("small", cards=1)))
        sim.run()
    assert [sim.state(job) for job in jobs] == ["running"] * 4 + ["queued"] * 2
    assert (usage(small).used_cards, usage(gpu).used_cards) == (4, 4)


def test_a_profiles_further_resources_are_counted(sim):
    sim.server.add_node("n1", **{"rdma/hca": "1"})
    sim.add_pool(profile="nvidia-ib")
    first, second = sim.submit(task(cards=1)), sim.submit(task(cards=1))
    sim.run()
    assert (sim.state(first), sim.state(second)) == ("running", "queued")
    assert "1 × 1 of rdma/hca" in sim.reason(second)
    with pytest.raises(Invalid, match="even if the pool were empty"):
        sim.submit(task(instances=2, cards=1))
