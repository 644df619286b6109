"""What the reconciler does with stacks."""

import pytest
from django.utils import timezone

from jobs.lifecycle.stragglers import look_for_straggler
from jobs.models import Channel, UsageSummary
from jobs.models.work_queue import enqueue
from tests.factories import api_client, make_user
from tests.harness.simulation import task
from tests.jobs.logs.diagnosis.logs import PEER_LOST
from tests.jobs.logs.diagnosis.test_outcomes import TIMED_OUT
from tests.jobs.logs.helpers import SECOND, put, writer_of
from tests.jobs.stacks.captures import ALL_REDUCE, OWN, READING, process

EXPLAINED = "3 ranks wait in all_reduce (train.py:88); rank 2 is in load_shard (data.py:41)."


def show(sim, job, *outputs):
    for pod, output in zip(sim.pods(job), outputs, strict=True):
        sim.server.exec_output[pod["metadata"]["name"]] = output


def say(job, text, rank=0):
    put(writer_of(job), text, rank, time=int(timezone.now().timestamp() * SECOND))


@pytest.fixture
def stuck(sim, gpu):
    def start(**fields):
        job = sim.submit(task(instances=4), **fields)
        sim.run()
        show(sim, job, *(process(READING if rank == 2 else ALL_REDUCE) for rank in range(4)))
        return job

    return start


def stay_quiet(sim, job, seconds):
    sim.wait(80)
    enqueue(job.pk)  # As the watcher does.
    sim.run(seconds - 80, every=10)


def test_a_stuck_job_is_marked_by_default_and_its_owner_is_told(sim, stuck):
    sim.user.subscriptions.create(channel=Channel.objects.create(name="room"), occasion="hung")
    job = stuck()
    stay_quiet(sim, job, 290)
    assert sim.reason(job) == "Every instance is running."
    sim.run(20, every=10)
    assert sim.reason(job) == f"The job is hung: no progress for 300 s. {EXPLAINED}"
    assert job.state == "running" and EXPLAINED in job.notices.get().body

    say(job, "step 2\n")
    sim.run(10)
    assert sim.reason(job) == "Every instance is running." and job.hung_since is None


def test_a_job_that_prints_costs_no_reconciliation(sim, stuck):
    job = stuck()
    job.refresh_from_db()
    assert (job.wake_at - timezone.now()).total_seconds() > 600


def test_the_stacks_of_a_restarted_attempt_are_its_diagnosis(sim, stuck, client):
    job = stuck(silence={"seconds": 60, "restart": True})
    sim.run(90)
    found = api_client(sim.user).get(f"/api/v1/jobs/{job.pk}/diagnosis/").json()
    assert (found["attempt"], found["instance"]["rank"]) == (1, 2) and EXPLAINED in found["sentence"]
    client.force_login(sim.user)
    assert 'id="stacks"' in client.get(job.get_absolute_url()).text


@pytest.mark.parametrize(
    ("quiet_first", "went_on", "named"), [(False, False, True), (True, False, True), (True, True, False)]
)
def test_a_timeout_names_the_rank_that_stacks_showed_elsewhere(sim, stuck, quiet_first, went_on, named):
    job = stuck()
    if quiet_first:  # Its own launcher has ended the late process by the time that anyone looks again.
        stay_quiet(sim, job, 200)
        show(sim, job, "", "", "", "")
    if went_on:
        sim.wait(5)
        say(job, "step 3\n")
        sim.wait(20)
    say(job, TIMED_OUT)
    say(job, PEER_LOST, 1)
    sim.server.exit(sim.pods(job)[0], 1)
    sim.run(30)
    late = "Rank 2 did not arrive: the others waited for it until their time ran out."
    blamed = f"{late} It was in load_shard (data.py:41)."
    assert (sim.reason(job) == blamed) == named and job.state == "failed"


def test_stacks_on_request_are_masked_and_stay_text(sim, stuck, client):
    job = stuck(secret_env={"KEY": "swordfish-123"})
    show(sim, job, *[process([f"<script>x</script> ({OWN}/swordfish-123.py:1)"])] * 4)
    path = f"/api/v1/jobs/{job.pk}/stacks/"
    assert api_client(sim.user).get(path).status_code == 404
    assert api_client(make_user("teammate", sim.workspace)).post(path).status_code == 403
    reply = api_client(sim.user).post(path)
    assert reply.json()["groups"][0]["count"] == 4 and "swordfish" not in reply.text
    client.force_login(sim.user)
    page = client.get(job.get_absolute_url()).text
    assert "&lt;script&gt;x" in page and "<script>x" not in page


def test_a_job_that_does_not_run_has_no_stacks_to_take(sim, gpu):
    reply = api_client(sim.user).post(f"/api/v1/jobs/{sim.submit().pk}/stacks/")
    assert (reply.status_code, reply.json()["errors"][0]["message"]) == (
        400,
        "No instance of this job is running.",
    )


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_straggler_is_named_once_and_only_while_the_job_goes_on(sim, stuck, goes_on):
    job = stuck()
    UsageSummary.objects.create(attempt=job.latest_attempt)
    show(sim, job, *(process(*[READING if rank == 2 else ALL_REDUCE] * 6) for rank in range(4)))
    counts = []
    for _look in range(3):
        sim.wait(30)
        if goes_on:
            say(job, "step\n")
        look_for_straggler(job.latest_attempt.pk)
        counts.append(job.events.filter(reason_code="straggler").count())
    assert counts == ([0, 1, 1] if goes_on else [0, 0, 0])
