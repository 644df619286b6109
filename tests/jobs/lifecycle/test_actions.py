import pytest
from django.core.exceptions import PermissionDenied
from django.db.models import ProtectedError

from accounts.models import AuditEntry, Membership, Role
from jobs.lifecycle.reconcile import reconcile
from jobs.models import Job, access
from jobs.planning.findings import Invalid
from jobs.submission import actions
from pools.bootstrap import ensure_local_pool
from pools.models import Pool
from tests.factories import make_admin, make_user, make_workspace


def test_the_same_id_or_key_makes_one_job(job, spec):
    assert actions.submit(job.owner, spec, job_id=job.pk) == job
    keyed = actions.submit(job.owner, spec, idempotency_key="k")
    assert actions.submit(job.owner, spec, idempotency_key="k") == keyed != job
    assert actions.submit(make_user("other", job.workspace), spec, idempotency_key="k") != keyed


@pytest.mark.parametrize(
    "given", [{"job_id": "../x"}, {"idempotency_key": "k" * 201}, {"idempotency_key": "\0"}]
)
def test_a_bad_id_or_key_is_refused(job, spec, given):
    with pytest.raises(Invalid):
        actions.submit(job.owner, spec, **given)


def test_another_users_job_id_is_refused(job, spec):
    with pytest.raises(Invalid, match="taken"):
        actions.submit(make_user("other", job.workspace), spec, job_id=job.pk)


def test_secret_values_are_kept_apart_from_the_spec_and_the_launch(job, spec):
    secret = actions.submit(job.owner, spec | {"secret_env": {"HF_TOKEN": "hunter2"}})
    assert Job.objects.get(pk=secret.pk).secrets == {"HF_TOKEN": "hunter2"}
    assert "hunter2" not in str([secret.spec, secret.latest_attempt.resolved])


@pytest.mark.parametrize("action", [actions.stop, actions.release, actions.delete])
def test_only_the_owner_and_admins_change_a_job(job, action):
    outsider = make_user("outsider", make_workspace("elsewhere"), Role.ADMIN)
    teammate = make_user("teammate", job.workspace)
    Membership.objects.filter(user=job.owner).update(role=Role.VIEWER)
    for user in (outsider, teammate, job.owner):
        with pytest.raises(PermissionDenied):
            action(user, job)
    assert not access.visible_jobs(outsider).exists() and access.visible_jobs(teammate).get() == job
    assert access.may_change(make_user("lead", job.workspace, Role.ADMIN), job)


def test_only_site_admins_enter_a_local_job(job):
    assert access.may_enter(job.owner, job)
    ensure_local_pool()
    job.pools.set(Pool.objects.filter(driver="local"))
    assert not access.may_enter(job.owner, job) and access.may_enter(make_admin(), job)


def test_a_queued_job_stops_at_once_and_a_second_stop_changes_nothing(job):
    for _ in range(2):
        actions.stop(job.owner, job)
        reconcile(job.pk)
    job.refresh_from_db()
    assert (job.state, job.wake_at) == ("stopped", None)
    assert AuditEntry.objects.filter(action="job.stop").count() == 1


def test_a_deleted_job_is_hidden_at_once_and_then_removed(job):
    actions.delete(job.owner, job)
    assert not access.visible_jobs(job.owner).exists()
    reconcile(job.pk)
    assert not Job.objects.exists()


def test_an_admin_changes_a_waiting_jobs_priority_within_the_cap(job):
    job.workspace.max_priority = 5
    lead = make_user("lead", job.workspace, Role.ADMIN)
    with pytest.raises(PermissionDenied):
        actions.set_priority(job.owner, job, 1)
    with pytest.raises(Invalid, match="to 5"):
        actions.set_priority(lead, job, 6)
    actions.set_priority(make_admin(), job, 6)
    assert Job.objects.get().priority == 6
    Job.objects.update(state="running")
    with pytest.raises(Invalid, match="waiting"):
        actions.set_priority(lead, job, 1)


def test_a_pool_with_a_waiting_job_cannot_be_deleted(job):
    with pytest.raises(ProtectedError, match="Stop them first"):
        job.pools.get().delete()
