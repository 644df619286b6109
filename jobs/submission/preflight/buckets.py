"""Checks that ask a bucket. git is not asked: the console contacts no member's server."""

from collections.abc import Iterator
from functools import partial

from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.planning import Finding, Plan, error, warning
from jobs.submission.preflight.remote import TIME_LIMIT_SECONDS, NotChecked, RemoteCheck
from pools.buckets import BucketError, BucketUnreachable, Folder, locate
from pools.models import Pool
from pools.models.storage import StorageType


def file_checks(plan: Plan, pool: Pool, workspace: Workspace) -> Iterator[RemoteCheck]:
    task, origin = plan.spec.task_in(pool.name), plan.resolved.origins.get(pool.name)
    code, offered = task.code, plan.resolved.pools[pool.name].storage
    # By field: the storage, and the folder that must be in it. None asks only whether its keys work.
    wanted: dict[str, tuple[str, str | None]] = {
        f"mounts.{position}.sub_path": (mount.storage, f"{offered[mount.storage].path_of(mount.sub_path)}/")
        for position, mount in enumerate(task.mounts)
        if mount.sub_path and (mount.read_only or offered[mount.storage].read_only)
    }
    if code and code.source == "volume":
        wanted["code.path"] = (code.storage, f"{offered[code.storage].path_of(code.path)}/".lstrip("/"))
    elif origin and origin.digest:
        wanted["code.upload"] = (origin.storage, None)
    elif origin and origin.bucket:
        wanted["code.address"] = (origin.storage, origin.key)
    if not wanted:
        return
    buckets = {each.name: each for each in pool.storage.filter(type=StorageType.BUCKET, workspaces=workspace)}
    for name, (storage, prefix) in wanted.items():
        if storage in buckets:
            field, folder = plan.spec.field_of(task, name), Folder(buckets[storage], prefix or "")
            yield RemoteCheck(field, folder.address, partial(_look_in, folder, field, prefix is not None))


def _look_in(folder: Folder, field: str, needs_files: bool) -> Iterator[Finding]:
    try:
        empty = folder.bucket(TIME_LIMIT_SECONDS).is_empty(folder.prefix)
    except BucketUnreachable as failure:
        raise NotChecked(failure.message) from failure
    except BucketError as failure:
        yield error(field, failure.message)
    else:
        if empty and needs_files:
            message = _("The folder %(address)s does not exist, or is empty.")
            yield error(field, message, address=folder.address)


def log_path_checks(plan: Plan, workspace: Workspace) -> Iterator[RemoteCheck]:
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
