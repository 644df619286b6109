"""Where a job's output folders are, and whether the console can look into them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from django.conf import settings

from core.languages import gettext as _
from jobs.files.folders import BucketFolder, DiskFolder, Folder
from jobs.files.volumes import Volume
from jobs.models import Job
from jobs.planning import ResolvedSpec
from jobs.planning.render.storage import local_output, output_name
from jobs.planning.spec import Location, Task
from pools import buckets
from pools.models import Storage

START_SECONDS = 20


@dataclass(frozen=True)
class Output:
    pool: str
    location: str
    folder: Folder | None = None  # None once the workspace has lost the storage.
    node: str = ""  # For a host folder: whose files these are, and which others may have some.
    nodes: list[str] = field(default_factory=list)


def local_outputs() -> Path:
    return settings.DATA_DIR / "outputs"


def outputs_of(
    job: Job, resolved: ResolvedSpec, node: str = "", wait: float | None = START_SECONDS
) -> list[Output]:
    """Return the output folder of each task that has one, without a network call.

    Reading one on a volume waits so many seconds for a reader pod. With None, it starts no such pod.
    """
    found = []
    for task in resolved.spec.tasks:
        pool = resolved.pools.get(task.pool)
        if pool is None or (task.output and task.output.storage not in pool.storage):
            continue  # It was withdrawn before the job could start.
        if task.output:
            found.append(_on_storage(job, resolved, task.pool, task.output, node, wait))
        elif pool.local:
            folder = DiskFolder(local_outputs(), output_name(resolved))
            found.append(Output(task.pool, str(local_outputs() / folder.path), folder))
    return found


def moved_outputs(earlier: ResolvedSpec, now: ResolvedSpec) -> Iterator[tuple[Task, str]]:
    """Yield each task whose output a change of the workspace's folder has left behind, with a sentence."""
    before = {task.pool: task.output for task in earlier.spec.tasks}
    for task in now.spec.tasks:
        if task.output is None or task.output != before.get(task.pool):
            continue
        old, new = (each.pools[task.pool].storage[task.output.storage] for each in (earlier, now))
        if old.folder != new.folder:
            message = _(
                "The workspace's folder on the storage “%(name)s” has changed. The earlier output is still "
                "in /%(old)s, but the job now sees /%(new)s. A site admin can move the files."
            )
            inside = task.output.path, output_name(now)
            yield task, message % {"name": new.name, "old": old.path_of(*inside), "new": new.path_of(*inside)}


def _on_storage(
    job: Job, resolved: ResolvedSpec, pool: str, place: Location, node: str, wait: float | None
) -> Output:
    used = resolved.pools[pool].storage[place.storage]
    path = used.path_of(place.path, output_name(resolved))
    # Only while it is still granted, and still the storage that the job wrote to.
    same = used.model_dump(include={"name", "type", "bucket", "server", "path"})
    if used.type == "pvc":
        same["claim"] = used.claim
    storage = Storage.objects.filter(pool__name=pool, workspaces=job.workspace_id, **same).first()
    if resolved.pools[pool].local:
        on_disk = DiskFolder(Path(used.path), path) if storage else None
        return Output(pool, str(local_output(resolved, pool)), on_disk)
    if storage and used.type == "bucket":
        folder = buckets.Folder(storage, f"{path}/")
        return Output(pool, folder.address, BucketFolder(folder))
    places = {
        "pvc": _("%(path)s on the volume claim %(claim)s") % {"path": f"/{path}", "claim": used.claim},
        "nfs": f"{used.server}:{PurePosixPath(used.path, path)}",
        "host": _("%(path)s on the job's nodes") % {"path": PurePosixPath(used.path, path)},
        "bucket": f"s3://{used.bucket}/{path}/",
    }
    if not (storage and storage.pool.grants.filter(workspace=job.workspace_id).exists()):
        return Output(pool, places[used.type])
    volume = Volume(job, resolved, storage.pool, place, node, wait)
    return Output(pool, places[used.type], volume.folder(), volume.node, volume.nodes)
