"""What people may do to a sweep. Each checks access and records the intent; `advance` does the rest."""

from functools import partial

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from core.broadcasts import broadcast
from jobs.models import Job, Reason, Sweep, Why, because
from jobs.models.access import may_change, visible_sweeps
from jobs.models.work_queue import send
from jobs.planning import Finding, require
from jobs.planning.plan import new_job_id
from jobs.submission.actions import check_key
from jobs.sweeps.checks import CheckedSweep, check_sweep
from jobs.sweeps.trials import create_trials


def submit(
    user: User,
    data: object,
    idempotency_key: str = "",
    secrets_from: Job | None = None,
    warnings: list[Finding] | None = None,
) -> Sweep:
    """Check a sweep and make its trials. Raises `Invalid`. A repeated key gets its first sweep."""
    check_key(idempotency_key)
    if earlier := submitted_earlier(user, idempotency_key):
        return earlier
    checked = check_sweep(user, data, secrets_from=secrets_from)
    require(checked.report.errors)
    if warnings is not None:
        warnings += checked.report.warnings
    try:
        return _create(user, checked, idempotency_key)
    except IntegrityError:  # The twin of a double click got there first.
        if earlier := submitted_earlier(user, idempotency_key):
            return earlier
        raise


def submitted_earlier(user: User, key: str) -> Sweep | None:
    return visible_sweeps(user).filter(owner=user, idempotency_key=key).first() if key else None


@transaction.atomic
def stop(user: User, sweep: Sweep) -> None:
    _require_right(user, sweep)
    if request_stop(sweep, because(Why.SWEEP_STOPPED, user=user.username)):
        audit.record(user, "sweep.stop", sweep, sweep.workspace)


@transaction.atomic
def delete(user: User, sweep: Sweep) -> None:
    """Hide the sweep at once. Its trials are then stopped and deleted."""
    _require_right(user, sweep)
    row = Sweep.objects.filter(pk=sweep.pk, delete_requested_at=None)
    if row.update(delete_requested_at=timezone.now(), idempotency_key="", finished_at=None):
        audit.record(user, "sweep.delete", sweep, sweep.workspace)
        _changed(sweep)


def request_stop(sweep: Sweep, why: Reason) -> bool:
    row, now = Sweep.objects.filter(pk=sweep.pk, stop_requested_at=None, finished_at=None), timezone.now()
    if is_new := bool(row.update(stop_requested_at=now, stop_reason=why.stored)):
        sweep.stop_requested_at, sweep.stop_reason = now, why.stored
        _changed(sweep)
    return is_new


@transaction.atomic
def _create(user: User, checked: CheckedSweep, idempotency_key: str) -> Sweep:
    report, settings = checked.report, checked.settings
    assert report.spec and report.plan and report.workspace
    fixed = {name: value for name, value in report.spec.parameters.items() if name not in settings.parameters}
    sweep = Sweep.objects.create(
        id=new_job_id(),
        name=report.spec.name,
        workspace=report.workspace,
        owner=user,
        spec=report.spec.model_copy(update={"parameters": fixed}).stored(),
        secrets=report.spec.secret_env,
        stored_settings=settings.stored(),
        trial_count=checked.trial_count,
        idempotency_key=idempotency_key,
        first_rung=settings.early_stopping.after if settings.early_stopping else None,
    )
    create_trials(sweep, report.plan, report.pools, checked.points)
    audit.record(user, "sweep.submit", sweep, sweep.workspace)
    _changed(sweep)
    return sweep


def _require_right(user: User, sweep: Sweep) -> None:
    if not may_change(user, sweep):
        raise PermissionDenied(_("Only its owner and the workspace’s admins may change a sweep."))


def _changed(sweep: Sweep) -> None:
    transaction.on_commit(partial(send, "advance_sweep", sweep.pk))
    broadcast(f"jobs.{sweep.workspace_id}")
