"""The start barrier of the kinds that need every instance's address."""

import pytest

from jobs.planning.findings import Invalid
from pools.models import Federation
from tests.harness.simulation import task

TOOLS = {"tools_image": "tools:1"}


@pytest.fixture
def submit(sim):
    for cluster in "ab":
        sim.servers[cluster].add_node(f"{cluster}1")
    pools = [sim.add_pool(**TOOLS), sim.add_pool("far", "b", namespace="far", **TOOLS)]
    Federation.objects.create(name="both").pools.set(pools)
    return lambda kind, **far: sim.submit(task(instances=2), task("far", **far), kind=kind, federation="both")


def scripts(sim, job):
    maps = (server.all("configmaps", f"trainshed/job={job.pk}") for server in sim.servers.values())
    return [each["data"]["addresses.sh"] for found in maps for each in found]


def barriers(sim, job):
    return [pod["metadata"].get("annotations", {}).get("trainshed/gate") for pod in sim.pods(job)]


@pytest.mark.parametrize("kind", ["tensorflow", "mpi"])
def test_each_pool_gets_the_addresses_once_and_no_pod_carries_them(sim, submit, kind):
    job = submit(kind)
    sim.run()
    here, there = scripts(sim, job)
    pods = sorted(sim.pods(job), key=lambda pod: pod["metadata"]["labels"]["trainshed/rank"])
    leader, *others = (pod["status"]["podIP"] for pod in pods)
    assert here == there and all(address in here for address in others)
    assert barriers(sim, job) == [leader] * 3
    sim.servers["b"].exit(pods[-1], 1)
    sim.run(120)
    assert (sim.state(job), sim.leftovers(job)) == ("failed", [])


def test_the_barrier_waits_for_an_address_that_is_reported_late(sim, submit, monkeypatch):
    far, withheld = sim.servers["b"], {}
    run_kubelets = far.run_kubelets

    def without_addresses():
        run_kubelets()
        for pod in far.all("pods"):
            if "podIP" in pod["status"]:
                withheld["podIP"] = pod["status"].pop("podIP")

    with monkeypatch.context() as patch:
        patch.setattr(far, "run_kubelets", without_addresses)
        job = submit("tensorflow")
        sim.run()
    assert (sim.state(job), scripts(sim, job), barriers(sim, job)) == ("running", ["", ""], [None] * 3)
    far.all("pods")[0]["status"] |= withheld
    sim.run()
    assert all(withheld["podIP"] in each for each in scripts(sim, job)) and all(barriers(sim, job))


@pytest.mark.parametrize(
    ("kind", "role"), [("tensorflow", "chief"), ("mindspore", "scheduler"), ("mpi", "launcher")]
)
def test_only_the_first_task_has_the_leader(submit, kind, role):
    with pytest.raises(Invalid, match="A job has one"):
        submit(kind, roles={role: {"instances": 1}})
