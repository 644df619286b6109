from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from jobs.admission import estimates
from pools.models import Pool
from tests.factories import api_client
from tests.harness.simulation import task

WHOLE = task(instances=2, cards=8)


def estimate(sim, job):
    """Return the minutes until the start that the API gives, and its basis."""
    sim.run()
    estimates.refresh()
    shown = api_client(sim.user).get(f"/api/v1/jobs/{job.pk}/").json()
    start = shown["estimated_start"] and datetime.fromisoformat(shown["estimated_start"])
    return start and round((start - timezone.now()) / timedelta(minutes=1)), shown["estimate_basis"]


def run_for(sim, minutes, name):
    job = sim.submit(WHOLE, name=name)
    sim.run(minutes * 60, every=minutes * 60)
    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run()


def test_time_limits_give_each_job_its_latest_start(sim, gpu):
    jobs = [sim.submit(WHOLE, time_limit_seconds=limit) for limit in (3600, 1800, None, None)]
    expected = [(None, None), (61, "time_limits"), (92, "time_limits"), (None, None)]
    assert [estimate(sim, job) for job in jobs] == expected


def test_earlier_runs_of_a_like_job_give_a_guess_until_it_has_outrun_them(sim, gpu):
    for number, minutes in enumerate((10, 20, 40)):
        run_for(sim, minutes, f"Train-{number}")
    run_for(sim, 500, "other")
    sim.submit(WHOLE, name="train-77")
    waiting = sim.submit(WHOLE)
    assert estimate(sim, waiting) == (20, "similar_jobs")
    sim.wait(25 * 60)
    assert estimate(sim, waiting) == (15, "similar_jobs")
    sim.wait(20 * 60)
    assert estimate(sim, waiting) == (None, None)


def test_a_victims_minimum_run_and_time_to_save_count(sim, gpu):
    sim.workspace.max_priority = 1
    sim.workspace.save()
    sim.submit(WHOLE, preemptible=True)
    sim.run()
    assert estimate(sim, sim.submit(WHOLE, priority=1)) == (6, "time_limits")


@pytest.mark.parametrize(("gang", "minutes"), [("", 61), ("volcano", None)])
def test_a_wait_for_the_quota_is_estimated_unless_another_queue_follows(sim, gpu, gang, minutes):
    gpu.grants.update(card_quota=8)
    jobs = [sim.submit(task(cards=8), time_limit_seconds=3600) for _ in range(2)]
    sim.run()
    Pool.objects.update(gang=gang)
    assert estimate(sim, jobs[1])[0] == minutes


def test_a_stopped_job_has_no_estimate(sim, gpu):
    jobs = [sim.submit(WHOLE, time_limit_seconds=3600) for _ in range(2)]
    assert estimate(sim, jobs[1])[0] == 61
    api_client(sim.user).post(f"/api/v1/jobs/{jobs[1].pk}/stop/")
    assert estimate(sim, jobs[1]) == (None, None)
