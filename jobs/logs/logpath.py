"""The pre-flight check of a task's log path."""

from collections.abc import Iterator
from functools import partial

from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.findings import Finding, error, warning
from jobs.plan import Plan
from jobs.preflight.remote import TIME_LIMIT_SECONDS, NotChecked, RemoteCheck
from pools.buckets import BucketError, BucketUnreachable, Folder, locate


def remote_checks(plan: Plan, workspace: Workspace) -> Iterator[RemoteCheck]:
    for task in plan.spec.tasks:
        if not task.log_path:
            continue
        field = plan.spec.field_of(task, "log_path")
        try:
            run = partial(_try_folder, field, locate(task.log_path, task.pool, workspace))
        except BucketError as problem:
            run = partial(iter, [error(field, "%(cause)s", cause=problem.message)])
        yield RemoteCheck(field, _("The log path"), run)


def _try_folder(field: str, folder: Folder) -> Iterator[Finding]:
    bucket = folder.bucket(TIME_LIMIT_SECONDS)
    try:
        empty = bucket.is_empty(folder.prefix)
        bucket.probe(folder.prefix)
    except BucketUnreachable as outage:
        raise NotChecked(outage.message) from outage
    except BucketError as problem:
        yield error(field, _("The log path cannot be read and written. %(cause)s"), cause=problem.message)
        return
    if not empty:
        message = _(
            "%(address)s is not empty. The logs get a folder of their own in it, and replace nothing."
        )
        yield warning(field, message, address=folder.address)
