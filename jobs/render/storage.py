"""A task's mounts and its output folder."""

import re
from hashlib import sha256
from pathlib import PurePosixPath

from jobs.plan import Launch, Plan
from jobs.render.objects import Manifest, filled
from jobs.spec import Mount, Task
from pools.snapshot import PoolSnapshot
from pools.validators import DNS_LABEL

OUTPUT_MOUNT = "/job/output"
VOLUME_NAME = re.compile(DNS_LABEL)


def output_mount(task: Task) -> Mount | None:
    """The mount through which the output shows: one of the task's own if possible, else a further one."""
    if task.output is None:
        return None
    folder = PurePosixPath(task.output.path)
    for mount in task.mounts:
        if (
            mount.storage == task.output.storage
            and not mount.read_only
            and folder.is_relative_to(mount.sub_path)
        ):
            seen_at = mount.path / folder.relative_to(mount.sub_path)
            covering = [other for other in task.mounts if seen_at.is_relative_to(other.path)]
            if max(covering, key=lambda other: len(other.path)) is mount:
                return mount
    return Mount(storage=task.output.storage, sub_path=task.output.path, path=OUTPUT_MOUNT)


def all_mounts(task: Task) -> list[Mount]:
    mount = output_mount(task)
    return task.mounts if mount is None or mount in task.mounts else [*task.mounts, mount]


def output_name(launch: Launch) -> str:
    """The job's own folder within its output location."""
    return launch.spec.continues or launch.job_id


def local_output(launch: Launch, pool: str) -> PurePosixPath:
    output = launch.spec.task_in(pool).output
    if output is None:
        return PurePosixPath(launch.local_outputs, output_name(launch))
    return PurePosixPath(launch.pools[pool].storage[output.storage].path, output.path, output_name(launch))


def output_dir(plan: Plan, pool: str) -> str:
    """$OUTPUT_DIR, or nothing."""
    if plan.launch.pools[pool].local:
        return str(local_output(plan.launch, pool))
    task = plan.spec.task_in(pool)
    mount = output_mount(task)
    if mount is None or task.output is None:
        return ""
    return str(
        mount.path / PurePosixPath(task.output.path).relative_to(mount.sub_path) / output_name(plan.launch)
    )


def storage_to_volume(pool: PoolSnapshot, name: str) -> Manifest:
    """The member's folder is always a subPath, which the kubelet keeps inside the volume."""
    storage = pool.storage[name]
    source: Manifest
    if storage.type == "nfs":
        source = {"nfs": {"server": storage.server, "path": storage.path}}
    elif storage.type == "host":
        source = {"hostPath": {"path": storage.path, "type": "Directory"}}
    else:
        source = {"persistentVolumeClaim": {"claimName": storage.claim}}
        # A pod that lists one claim as two volumes never starts.
        name = min(each.name for each in pool.storage.values() if each.claim == storage.claim)
    if not VOLUME_NAME.fullmatch(f"storage-{name}"):  # Too long, or with a dot or an underscore.
        name = sha256(name.encode()).hexdigest()[:16]
    return {"name": f"storage-{name}", **source}


def volume_mount(pool: PoolSnapshot, mount: Mount) -> Manifest:
    return filled(
        name=storage_to_volume(pool, mount.storage)["name"],
        mountPath=mount.path,
        subPath=mount.sub_path,
        readOnly=is_read_only(pool, mount),
    )


def is_read_only(pool: PoolSnapshot, mount: Mount) -> bool:
    return mount.read_only or pool.storage[mount.storage].read_only


def storage_patch(plan: Plan, pool_name: str) -> Manifest:
    """What the task's storage adds to a pod."""
    pool, mounts = plan.launch.pools[pool_name], all_mounts(plan.spec.task_in(pool_name))
    volumes = {
        volume["name"]: volume for volume in (storage_to_volume(pool, each.storage) for each in mounts)
    }
    volume_mounts = [volume_mount(pool, mount) for mount in mounts]
    return {"spec": {"volumes": list(volumes.values()), "containers": [{"volumeMounts": volume_mounts}]}}
