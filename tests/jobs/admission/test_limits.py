"""Quotas of CPU and memory, limits for each member, and a pool's longest run time."""

import pytest

from jobs.planning import Invalid
from jobs.submission import preflight
from pools.models import Pool
from pools.sizes import GIB
from tests.factories import make_user
from tests.harness.simulation import task

SIZE = {"accelerators": 2, "cpu": "4", "memory": "8Gi"}
LIMITS = {
    "cpu_quota": (6000, "CPU quota in pool gpu is full: 4 of 6 are in use, and this job needs 4."),
    "memory_quota": (12 * GIB, "memory quota in pool gpu is full: 8.0 GB of 12.0 GB are in use"),
    "member_card_limit": (
        3,
        "A member may hold 3 GPUs in pool gpu. Its owner holds 2, and this job needs 2.",
    ),
    "member_cpu_limit": (6000, "A member may hold 6 CPU in pool gpu."),
    "member_memory_limit": (12 * GIB, "A member may hold 12.0 GB of memory in pool gpu."),
}


@pytest.mark.parametrize("field", LIMITS)
def test_a_limit_holds_and_is_named(sim, gpu, field):
    most, sentence = LIMITS[field]
    gpu.grants.update(**{field: most})
    first, second = sim.submit(task(resources=SIZE)), sim.submit(task(resources=SIZE))
    teammates = sim.submit(task(resources=SIZE), user=make_user("mate", sim.workspace))
    borrowing = sim.submit(task(resources=SIZE), preemptible=True)
    sim.run()
    expected = ["running", "queued"] if field.startswith("member") else ["queued", "running"]
    assert [sim.state(job) for job in (first, second, teammates, borrowing)] == [
        "running",
        "queued",
        *expected,
    ]
    assert sentence in second.reason.replace("\xa0", " ")
    with pytest.raises(Invalid, match="The job needs"):
        sim.submit(task(instances=2, resources=SIZE))


def test_a_job_that_names_no_size_does_not_evade_the_cpu_quota(sim, gpu):
    gpu.grants.update(cpu_quota=6000)
    jobs = [sim.submit(), sim.submit(task(resources={"memory": "1Gi"}))]
    sim.run()
    assert [sim.state(job) for job in jobs] == ["running", "queued"]


def test_a_limit_lowered_while_a_job_waits_keeps_nothing_from_the_others(sim, gpu):
    sim.submit(task(cards=1))
    sim.run()
    big = sim.submit(task(instances=2, cards=8))
    sim.run()
    gpu.grants.update(member_card_limit=4)
    small = sim.submit(task(cards=1))
    sim.run()
    assert (sim.state(small), "A member may hold 4 GPUs" in sim.reason(big)) == ("running", True)


@pytest.mark.parametrize(("own", "seconds"), [(None, 600), (7200, 600), (300, 300)])
def test_a_pools_longest_run_time_ends_a_job(sim, gpu, own, seconds):
    job = sim.submit(time_limit_seconds=own)
    Pool.objects.update(max_run_seconds=600)
    told = [each.message for each in preflight.check(sim.user, job.spec).warnings]
    assert ("Pool gpu ends every job that has run for 600 s." in told) == (seconds == 600)
    sim.run()
    Pool.objects.update(max_run_seconds=1)  # A running job keeps the limit that it started with.
    sim.run(seconds - 10, every=seconds - 10)
    assert sim.state(job) == "running"
    sim.run(15)
    assert (sim.state(job), job.reason) == ("failed", f"The job reached its time limit of {seconds} s.")
