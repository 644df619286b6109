"""Where a job's output folders are, and whether the console can look into them."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.utils.translation import gettext as _

from jobs.files.folders import BucketFolder, DiskFolder
from jobs.models import Job
from jobs.plan import Launch
from jobs.render.storage import local_output, output_name
from jobs.spec import Location
from pools import buckets
from pools.models import Storage


@dataclass(frozen=True)
class Output:
    pool: str
    location: str
    folder: DiskFolder | BucketFolder | None = None  # None where the console cannot reach it.


def local_outputs() -> Path:
    return settings.DATA_DIR / "outputs"


def outputs_of(job: Job) -> list[Output]:
    """One for each task that has an output folder. No network call."""
    launch = Launch.model_validate(job.latest_attempt.launch)
    found = []
    for task in launch.spec.tasks:
        if task.output:
            found.append(_on_storage(job, launch, task.pool, task.output))
        elif launch.pools[task.pool].local:
            folder = DiskFolder(local_outputs(), output_name(launch))
            found.append(Output(task.pool, str(local_outputs() / folder.path), folder))
    return found


def _on_storage(job: Job, launch: Launch, pool: str, place: Location) -> Output:
    used = launch.pools[pool].storage[place.storage]
    path = str(PurePosixPath(place.path, output_name(launch)))
    # Only while it is still granted, and still the storage that the job wrote to.
    storage = Storage.objects.filter(
        pool__name=pool,
        workspaces=job.workspace_id,
        **used.model_dump(include={"name", "type", "bucket", "path"}),
    ).first()
    if launch.pools[pool].local:
        on_disk = DiskFolder(Path(used.path), path) if storage else None
        return Output(pool, str(local_output(launch, pool)), on_disk)
    if storage and used.type == "bucket":
        folder = buckets.Folder(storage, f"{path}/")
        return Output(pool, folder.address, BucketFolder(folder))
    places = {
        "pvc": _("%(path)s on the volume claim %(claim)s") % {"path": f"/{path}", "claim": used.claim},
        "nfs": f"{used.server}:{PurePosixPath(used.path, path)}",
        "host": _("%(path)s on the job's nodes") % {"path": PurePosixPath(used.path, path)},
        "bucket": f"s3://{used.bucket}/{path}/",
    }
    return Output(pool, places[used.type])
