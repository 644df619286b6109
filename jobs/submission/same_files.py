"""Whether two pools' storages are known to show the same files."""

from jobs.planning import Task
from pools.models import Pool
from pools.snapshot import PoolSnapshot, StorageSnapshot


def storage_identity(storage: StorageSnapshot, pool: Pool, snapshot: PoolSnapshot) -> tuple[object, ...]:
    """Return what is equal for storages that show the same files, in whichever pool."""
    cluster = pool.cluster_id or pool.name
    place = {"nfs": (storage.server, storage.path), "host": (cluster, storage.path)}
    return (
        storage.type,
        storage.folder,
        *place.get(storage.type, (cluster, snapshot.namespace, storage.claim)),
    )


def written_storage(task: Task, pool: PoolSnapshot) -> list[StorageSnapshot]:
    """Return the storages in which the task may leave checkpoints."""
    names = [mount.storage for mount in task.mounts if not mount.read_only]
    names += [task.output.storage] if task.output else []
    return [each for each in pool.storage.values() if each.name in names and not each.read_only]
