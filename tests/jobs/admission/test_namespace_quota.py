"""The order of jobs that a namespace's ResourceQuota has turned away."""

import pytest

from jobs import tasks
from jobs.admission import admitter
from jobs.admission.waiting import explain
from pools.models import Flavor, Pool
from tests.harness.simulation import task

CARDS = "nvidia.com/gpu"


@pytest.fixture
def holders(sim, gpu):
    """Two jobs that fill a quota of 4 cards."""
    sim.server.quota = {CARDS: 4}
    jobs = [sim.submit(task(cards=2)) for _ in range(2)]
    sim.run()
    return jobs


def finish(sim, job):
    sim.server.exit(sim.pods(job)[0], 0)
    sim.run(20)


@pytest.mark.parametrize(("priority", "seconds"), [(0, 300), (-1, 10)])
def test_later_small_jobs_do_not_starve_a_big_one(sim, holders, priority, seconds):
    big = sim.submit(task(instances=2, cards=2))
    sim.run(seconds, every=10)
    finish(sim, holders[0])
    small, without_cards = sim.submit(task(cards=2), priority=priority), sim.submit(priority=priority)
    sim.run()
    assert [sim.state(job) for job in (big, small, without_cards)] == ["queued", "queued", "running"]
    assert "quota in pool gpu is full for now" in explain(big).sentence
    assert explain(big, sim.user).alternatives == []
    assert "kept for a job that is ahead" in explain(small).sentence

    sim.server.exit(sim.pods(holders[1])[0], 0)
    sim.run()
    sim.wait(10)
    sim.step()  # Its dry run finds room.
    for _round in range(2):  # Until its pods are made, the others would race it for the quota.
        tasks._pass_on(admitter.admit())
        assert [job.latest_attempt.allocations.count() for job in (big, small)] == [1, 0]
    sim.run()
    assert (sim.state(big), big.attempt_number) == ("running", 2)


def test_nothing_is_kept_for_a_job_that_another_tenant_keeps_out(sim, gpu):
    sim.server.quota = {CARDS: 4}
    foreign = sim.server.add_foreign_pod("n1", **{CARDS: "1"})
    sim.server.add("pods", {**foreign, "metadata": {"name": "tenant"}}, gpu.namespace)
    holder, big = sim.submit(task(cards=1)), sim.submit(task(instances=2, cards=2))
    sim.run(600, every=60)
    small = sim.submit(task(cards=2))
    sim.run()
    assert [sim.state(job) for job in (holder, big, small)] == ["running", "queued", "running"]


def test_a_job_whose_flavor_has_shrunk_to_fit_the_quota_starts(sim, gpu, holders):
    gpu.flavors.create(name="big", accelerators=4)
    job = sim.submit(task(flavor="big"))
    sim.run(20)
    finish(sim, holders[0])
    assert sim.state(job) == "queued"
    Flavor.objects.filter(name="big").update(accelerators=2)
    sim.run(20)
    assert sim.state(job) == "running"


def test_a_job_whose_pods_an_operator_makes_waits_for_the_quota_too(sim, holders):
    Pool.objects.update(operator="pytorchjob", add_ons=["pytorchjob"])
    job = sim.submit(task(instances=2, cards=1), start_deadline_seconds=60)
    sim.run(120, every=30)
    assert (sim.state(job), sim.leftovers(job)) == ("queued", [])
    finish(sim, holders[0])
    assert (sim.state(job), len(sim.server.all("pytorchjobs"))) == ("starting", 1)
