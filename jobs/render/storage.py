"""A task's mounts and its output folder."""

from pathlib import PurePosixPath

from jobs.plan import Plan
from jobs.render.objects import Manifest, filled
from jobs.spec import Mount, Task
from pools.snapshot import StorageSnapshot

OUTPUT_MOUNT = "/job/output"


def output_in(task: Task, mounts: list[Mount]) -> str:
    """Where the output folder shows through one of these mounts, if it does."""
    if task.output is None:
        return ""
    folder = PurePosixPath(task.output.path)
    for mount in mounts:
        same_storage = mount.storage == task.output.storage and not mount.read_only
        if same_storage and folder.is_relative_to(mount.sub_path):
            return str(mount.path / folder.relative_to(mount.sub_path))
    return ""


def all_mounts(task: Task) -> list[Mount]:
    if task.output is None or output_in(task, task.mounts):
        return task.mounts
    return [*task.mounts, Mount(storage=task.output.storage, sub_path=task.output.path, path=OUTPUT_MOUNT)]


def output_dir(plan: Plan, pool: str) -> str:
    task = plan.spec.task_in(pool)
    parent = output_in(task, all_mounts(task))
    return parent and f"{parent}/{plan.spec.continues or plan.launch.job_id}"


def storage_to_volume(storage: StorageSnapshot) -> Manifest:
    """The member's folder is always a subPath, which the kubelet keeps inside the volume."""
    source: Manifest
    if storage.type == "nfs":
        source = {"nfs": {"server": storage.server, "path": storage.path}}
    elif storage.type == "host":
        source = {"hostPath": {"path": storage.path, "type": "Directory"}}
    else:
        source = {"persistentVolumeClaim": {"claimName": storage.claim}}
    return {"name": f"storage-{storage.name}", **source}


def storage_patch(plan: Plan, pool: str) -> Manifest:
    """What the task's storage adds to a pod."""
    offered = plan.launch.pools[pool].storage
    mounts = all_mounts(plan.spec.task_in(pool))
    volumes = {mount.storage: storage_to_volume(offered[mount.storage]) for mount in mounts}
    volume_mounts = [
        filled(
            name=volumes[mount.storage]["name"],
            mountPath=mount.path,
            subPath=mount.sub_path,
            readOnly=mount.read_only or offered[mount.storage].read_only,
        )
        for mount in mounts
    ]
    return {"spec": {"volumes": list(volumes.values()), "containers": [{"volumeMounts": volume_mounts}]}}
