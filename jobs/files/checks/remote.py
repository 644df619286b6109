"""What only a bucket can say. git is not asked: the console contacts no member's server."""

from collections.abc import Iterator
from functools import partial

from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.findings import Finding, error
from jobs.plan import Plan
from jobs.preflight.remote import TIME_LIMIT_SECONDS, NotChecked, RemoteCheck
from pools.buckets import BucketError, BucketUnreachable, Folder
from pools.models import Pool
from pools.models.storage import StorageType


def file_checks(plan: Plan, pool: Pool, workspace: Workspace) -> Iterator[RemoteCheck]:
    task, origin = plan.spec.task_in(pool.name), plan.launch.origins.get(pool.name)
    code, offered = task.code, plan.launch.pools[pool.name].storage
    # By field: the storage, and the folder that must be in it. None asks only whether its keys work.
    wanted: dict[str, tuple[str, str | None]] = {
        f"mounts.{position}.sub_path": (mount.storage, f"{mount.sub_path}/")
        for position, mount in enumerate(task.mounts)
        if mount.sub_path and (mount.read_only or offered[mount.storage].read_only)
    }
    if code and code.source == "volume":
        wanted["code.path"] = (code.storage, f"{code.path}/".lstrip("/"))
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
            yield error(
                field, _("The folder %(address)s does not exist, or is empty."), address=folder.address
            )
