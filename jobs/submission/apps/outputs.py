"""How an app gets at the output folder of another job."""

from pathlib import PurePosixPath
from typing import Any

from django.utils.translation import gettext as _

from jobs.models import Job
from jobs.planning import ResolvedSpec, Task
from jobs.planning.render.storage import output_name
from jobs.submission.preflight.files.mounts import why_unmountable
from pools.models import Pool
from pools.snapshot import PoolSnapshot, StorageSnapshot

IDENTITY = {"pool", "image", "pull_policy", "run_as_user", "run_as_group", "groups", "env"}


class NoOutput(Exception):
    """Its text is a sentence for the user."""


def task_like(task: Task) -> dict[str, Any]:
    """Return the fields with which another task finds the same programs, and may read the same files."""
    return task.model_dump(mode="json", include=IDENTITY, exclude_defaults=True)


def ran_with(job: Job) -> ResolvedSpec:
    """Return the settings with which the job made its output folder. Raises `NoOutput`."""
    resolved = job.last_resolved() if job.started_at else None
    if resolved is None:
        raise NoOutput(_("It has not started, so it has no output folder yet."))
    if not any(task.output or resolved.pools[task.pool].local for task in resolved.spec.tasks):
        raise NoOutput(_("It was submitted without an output folder."))
    return resolved


def mount_of_output(resolved: ResolvedSpec, pool: Pool, offered: PoolSnapshot, path: str) -> dict[str, Any]:
    """Return a read-only mount of a job's output, for a task in a cluster's pool. Raises `NoOutput`."""
    problem = _("Its output is on the console's machine, which pool %(pool)s cannot mount.")
    values = {"pool": pool.name}
    for task in reversed(resolved.spec.tasks):
        if task.output and not resolved.pools[task.pool].local:
            problem = _(
                "Its output is on the storage “%(storage)s” of pool %(home)s, "
                "where pool %(pool)s cannot mount it for this workspace."
            )
            values |= {"storage": task.output.storage, "home": task.pool}
    for task in resolved.spec.tasks:
        home = resolved.pools[task.pool]
        if task.output is None or home.local:
            continue
        used = home.storage[task.output.storage]
        folder = PurePosixPath(used.path_of(task.output.path, output_name(resolved)))
        for storage in sorted(offered.storage.values(), key=lambda each: each.name != used.name):
            usable = folder.is_relative_to(storage.folder) and not why_unmountable(storage, offered)
            if usable and _same_volume(used, home, storage, offered, pool):
                inside = str(folder.relative_to(storage.folder))
                return {"storage": storage.name, "sub_path": inside, "path": path, "read_only": True}
    raise NoOutput(problem % values)


def _same_volume(
    used: StorageSnapshot, home: PoolSnapshot, storage: StorageSnapshot, offered: PoolSnapshot, pool: Pool
) -> bool:
    source = {"type", "claim", "server", "path", "bucket"}
    if used.model_dump(include=source) != storage.model_dump(include=source):
        return False
    if used.type == "nfs":
        return True
    if used.claim and home.namespace != offered.namespace:
        return False
    return Pool.objects.filter(name=home.name, cluster=pool.cluster_id).exists()
