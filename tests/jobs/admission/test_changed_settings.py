"""A job runs under the settings at its admission, on its first attempt and on every retry."""

import json

import pytest
from django.db import connection

from accounts.models import Membership, Role, User
from jobs.admission.admitter import admit
from jobs.models import Job
from jobs.models.secrets import secrets_given
from jobs.submission import actions
from pools.models import Allocation, Pool
from tests.factories import api_client
from tests.harness.simulation import task

MOUNT = {"storage": "data", "path": "/data"}


@pytest.fixture(params=["queued", "retried"])
def waiting(request, sim, gpu):
    """Submits a job, makes a change while its next attempt waits, and lets it go on."""
    gpu.storage.create(name="data", type="host", path="/srv").workspaces.add(sim.workspace)

    def run(change, job_task=None, **fields):
        job = sim.submit(job_task or task(), retries={"limit": 1, "backoff_seconds": 10}, **fields)
        if request.param == "retried":
            sim.run()
            sim.server.delete(sim.pods(job)[0])
            sim.run()
            assert (sim.state(job), job.attempt_number) == ("queued", 2)
        assert job.latest_attempt.resolved == {}
        change()
        sim.run(10)
        return job

    return run


CHANGES = {
    "no storage “data”": lambda sim: Pool.objects.get().storage.get().workspaces.clear(),
    "does not let jobs run as root": lambda sim: Pool.objects.update(allows_root=False),
    "has no flavor “small”": lambda sim: Pool.objects.get().flavors.all().delete(),
    "owner, owner, may no longer": lambda sim: Membership.objects.all().delete(),
    "may no longer run jobs": lambda sim: Membership.objects.update(role=Role.VIEWER),
    "in workspace default": lambda sim: User.objects.update(is_active=False),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_a_job_that_the_settings_now_rule_out_fails_and_says_why(sim, gpu, waiting, cause):
    gpu.flavors.create(name="small", cpu=1000)
    job = waiting(lambda: CHANGES[cause](sim), task(run_as_user=0, mounts=[MOUNT], flavor="small"))
    assert sim.state(job) == "failed"
    assert "can no longer run as it was submitted" in job.reason and cause in job.reason
    assert sim.leftovers(job) == []
    assert not Allocation.objects.filter(released_at=None).exists()


def test_a_buckets_keys_never_reach_the_members_own_image(sim, gpu, waiting, monkeypatch):
    monkeypatch.setattr("jobs.submission.preflight.report.file_checks", lambda *_: [])
    Pool.objects.update(tools_image="tools:1")
    keys = {"access_key": "key", "secret_key": "secret", "endpoint": "http://s3.invalid"}
    gpu.storage.create(name="code", type="bucket", bucket="code", **keys).workspaces.add(sim.workspace)
    code = {"source": "bucket", "address": "s3://code/train/"}
    job = waiting(lambda: Pool.objects.update(tools_image=""), task(code=code))
    assert sim.state(job) == "failed" and "needs the tools image" in job.reason
    assert sim.leftovers(job) == []


def test_a_job_follows_its_pool_to_a_new_namespace_and_onto_a_node_that_is_let_back(sim, waiting):
    Pool.objects.update(excluded_nodes=["n1"])
    job = waiting(lambda: Pool.objects.update(namespace="new", excluded_nodes=["n2"]))
    [pod] = sim.pods(job)
    assert (sim.state(job), pod["metadata"]["namespace"], pod["spec"]["nodeName"]) == ("running", "new", "n1")


def test_a_job_gets_the_secret_variables_that_there_are_at_its_admission(sim, waiting):
    def set_secrets(**values):
        sim.workspace.secret_env = values
        sim.workspace.save()

    set_secrets(OLD="old value")
    job = waiting(lambda: set_secrets(NEW="new value"))
    assert [each["stringData"] for each in sim.server.all("secrets")] == [{"NEW": "new value"}]
    set_secrets()
    job.refresh_from_db()
    assert "new value" in secrets_given(job.latest_attempt)
    actions.stop(sim.user, job)
    sim.run()
    assert {attempt.secrets for attempt in job.attempts.all()} == {None}


def test_a_job_is_booked_at_its_flavors_present_size(sim, gpu, waiting):
    gpu.flavors.create(name="usual", accelerators=1)
    job = waiting(lambda: gpu.flavors.update(accelerators=4), task(flavor="usual"))
    assert Allocation.objects.get(released_at=None).cards == 4
    assert sim.state(job) == "running" and job.cards == 4


def test_closing_a_pool_lets_its_queue_drain(sim, waiting):
    assert sim.state(waiting(lambda: Pool.objects.update(closed=True))) == "running"


def test_a_job_that_was_never_admitted_can_be_read_and_exported(sim, gpu, client):
    job = sim.submit()
    assert (
        api_client(sim.user).get(f"/api/v1/jobs/{job.pk}/attempts/").json()["results"][0]["started_at"]
        is None
    )
    client.force_login(sim.user)
    assert "kind: Pod" in client.get(f"/jobs/{job.pk}/manifests/").text


def test_the_id_of_a_deleted_job_is_not_used_again(sim, gpu):
    def submit(cards):
        return actions.submit(
            sim.user, {"name": "j", "kind": "single", "tasks": [task(cards=cards)]}, "a" * 10
        )

    gpu.grants.update(card_quota=8)
    first = submit(1)
    sim.run()
    actions.delete(sim.user, first)
    sim.run()
    assert not Job.objects.exists()
    second, double_click = submit(8), submit(8)
    sim.wait(1)
    last = sim.submit(task(cards=7))
    sim.run()
    assert first.pk != second.pk == double_click.pk
    assert (sim.state(second), sim.state(last)) == ("running", "queued")


@pytest.mark.parametrize(
    "damage",
    [{"spec": {}}, {"spec": []}, {"spec": {"kind": "gone", "tasks": [task()]}}, {"avoid_nodes": 7}],
    ids=json.dumps,
)
def test_a_queued_job_that_cannot_be_read_holds_up_no_other_and_can_be_stopped(sim, gpu, damage):
    bad, good = sim.submit(), sim.submit()
    Job.objects.filter(pk=bad.pk).update(**damage)
    sim.run()
    assert sim.state(good) == "running"
    assert "record cannot be read" in sim.reason(bad)
    actions.stop(sim.user, bad)
    sim.run()
    assert sim.state(bad) == "stopped"


def test_an_unreadable_allocation_or_pool_holds_up_no_other_job(sim, gpu):
    broken = sim.add_pool("broken")
    sim.submit(task(cards=1))
    sim.run()
    Allocation.objects.update(demand={"groups": 7})
    stranded, job = sim.submit(task("broken")), sim.submit()
    with connection.cursor() as cursor:
        cursor.execute("UPDATE pools_pool SET secret_env = 'not encrypted' WHERE id = %s", [broken.pk])
    assert set(admit()) == {stranded.pk, job.pk}
    assert job.latest_attempt.allocations.exists()


def test_a_job_that_is_stopped_as_it_is_admitted_keeps_no_shared_secrets(sim, gpu):
    sim.workspace.secret_env = {"TOKEN": "the team's"}
    sim.workspace.save()
    job = sim.submit()
    admit()
    actions.stop(sim.user, job)
    sim.run()
    assert (sim.state(job), job.attempts.get().secrets) == ("stopped", None)
