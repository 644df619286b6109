"""A task's mounts and its output folder.

The kubelet follows links in a subPath, to anywhere in the volume. So where a workspace has a folder, that
is the only subPath, since no job of it can replace any part of that. A mount of something inside is a link
in the container, where the rest of the volume is out of reach.
"""

import re
from functools import partial
from hashlib import sha256
from pathlib import PurePosixPath

from jobs.planning.plan import Input, Plan, ResolvedSpec
from jobs.planning.render.objects import Manifest, filled
from jobs.planning.spec import Mount, Task
from pools.snapshot import PoolSnapshot
from pools.validators import DNS_LABEL

OUTPUT_MOUNT, INPUTS = "/job/output", "/job/input"
LINKS, LINKS_VOLUME = "/mnt", "links"
LINKED = "/job/storage"  # Where the links lead.
VOLUME_NAME = re.compile(DNS_LABEL)


def output_mount(pool: PoolSnapshot, task: Task) -> Mount | None:
    """Return the mount through which the output shows: one of the task's own if possible, else another."""
    if task.output is None:
        return None
    folder = PurePosixPath(task.output.path)
    for mount in task.mounts:
        writable = mount.storage == task.output.storage and not mount.read_only
        if writable and folder.is_relative_to(mount.sub_path):
            seen_at = mount.path / folder.relative_to(mount.sub_path)
            covering = [other for other in task.mounts if seen_at.is_relative_to(other.path)]
            if max(covering, key=lambda other: len(other.path)) is mount:
                return mount
    sub_path = "" if pool.storage[task.output.storage].folder else task.output.path
    return Mount(storage=task.output.storage, sub_path=sub_path, path=OUTPUT_MOUNT)


def all_mounts(pool: PoolSnapshot, task: Task) -> list[Mount]:
    mount = output_mount(pool, task)
    return task.mounts if mount is None or mount in task.mounts else [*task.mounts, mount]


def pod_mounts(resolved: ResolvedSpec, pool_name: str) -> list[Mount]:
    """Return a task's own mounts, its output's, and those of its inputs."""
    pool = resolved.pools[pool_name]
    inputs = [input_mount(pool, each) for each in resolved.inputs.get(pool_name, [])]
    return [*all_mounts(pool, resolved.spec.task_in(pool_name)), *inputs]


def input_mount(pool: PoolSnapshot, given: Input) -> Mount:
    sub_path = "" if pool.storage[given.storage].folder else given.path
    return Mount(storage=given.storage, sub_path=sub_path, path=f"{INPUTS}/{given.job}", read_only=True)


def input_dir(resolved: ResolvedSpec, pool_name: str, given: Input) -> str:
    pool = resolved.pools[pool_name]
    if pool.local:
        top = pool.storage[given.storage].path if given.storage else resolved.local_outputs
        return str(PurePosixPath(top, given.path))
    mount = input_mount(pool, given)
    return str(mount.path / PurePosixPath(given.path).relative_to(mount.sub_path))


def input_variables(resolved: ResolvedSpec, pool: str) -> dict[str, str]:
    """Return $INPUT_DIR_1 and so on, by the place in `after`. $INPUT_DIR is the first job's too."""
    folders = {each.job: input_dir(resolved, pool, each) for each in resolved.inputs.get(pool, [])}
    numbered = enumerate(resolved.spec.after, 1)
    variables = {f"INPUT_DIR_{number}": folders[each.job] for number, each in numbered if each.job in folders}
    return variables | ({"INPUT_DIR": variables["INPUT_DIR_1"]} if "INPUT_DIR_1" in variables else {})


def output_name(resolved: ResolvedSpec) -> str:
    """Return the job's own folder within its output location."""
    return resolved.spec.continues or resolved.job_id


def local_output(resolved: ResolvedSpec, pool: str) -> PurePosixPath:
    output = resolved.spec.task_in(pool).output
    if output is None:
        return PurePosixPath(resolved.local_outputs, output_name(resolved))
    storage = resolved.pools[pool].storage[output.storage]
    return PurePosixPath(storage.path, output.path, output_name(resolved))


def output_dir(plan: Plan, pool: str) -> str:
    """Return $OUTPUT_DIR, or an empty string."""
    if plan.resolved.pools[pool].local:
        return str(local_output(plan.resolved, pool))
    task = plan.spec.task_in(pool)
    mount = output_mount(plan.resolved.pools[pool], task)
    if mount is None or task.output is None:
        return ""
    inside_mount = PurePosixPath(task.output.path).relative_to(mount.sub_path)
    return str(mount.path / inside_mount / output_name(plan.resolved))


def storage_to_volume(pool: PoolSnapshot, name: str) -> Manifest:
    """Return a storage's volume. A folder in it is always a subPath, which the kubelet keeps inside."""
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


def mount_of_storage(pool: PoolSnapshot, name: str, path: str, read_only: bool) -> Manifest:
    """Return the mount of all that the workspace has of a storage."""
    volume, folder = storage_to_volume(pool, name)["name"], pool.storage[name].folder
    return filled(name=volume, mountPath=path, subPath=folder, readOnly=read_only)


def volume_mount(pool: PoolSnapshot, mount: Mount) -> Manifest:
    read_only = is_read_only(pool, mount)
    if is_link(pool, mount):
        return mount_of_storage(pool, mount.storage, linked_folder(pool, mount), read_only)
    return mount_of_storage(pool, mount.storage, mount.path, read_only) | filled(subPath=mount.sub_path)


def is_link(pool: PoolSnapshot, mount: Mount) -> bool:
    return bool(mount.sub_path and pool.storage[mount.storage].folder)


def linked_folder(pool: PoolSnapshot, mount: Mount) -> str:
    """Return where the workspace's folder is mounted for a mount that is a link."""
    return f"{LINKED}/{'ro' if is_read_only(pool, mount) else 'rw'}/{mount.storage}"


def is_read_only(pool: PoolSnapshot, mount: Mount) -> bool:
    return mount.read_only or pool.storage[mount.storage].read_only


def storage_patch(plan: Plan, pool_name: str) -> Manifest:
    pool = plan.resolved.pools[pool_name]
    mounts = pod_mounts(plan.resolved, pool_name)
    volumes = {each["name"]: each for each in (storage_to_volume(pool, mount.storage) for mount in mounts)}
    volume_mounts = list(
        {each["mountPath"]: each for each in map(partial(volume_mount, pool), mounts)}.values()
    )
    if any(is_link(pool, mount) for mount in mounts):
        volumes[LINKS_VOLUME] = {"name": LINKS_VOLUME, "emptyDir": {}}
        volume_mounts.insert(0, {"name": LINKS_VOLUME, "mountPath": LINKS})
    return {"spec": {"volumes": list(volumes.values()), "containers": [{"volumeMounts": volume_mounts}]}}


def writes_to_storage(pool: PoolSnapshot, task: Task) -> bool:
    return not all(is_read_only(pool, mount) for mount in all_mounts(pool, task))
