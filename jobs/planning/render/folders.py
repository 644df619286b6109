"""The init containers that prepare the folders of a task's mounts and output."""

from collections.abc import Iterator
from itertools import chain

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render.objects import Manifest
from jobs.planning.render.storage import (
    LINKS,
    LINKS_VOLUME,
    is_link,
    is_read_only,
    linked_folder,
    mount_of_storage,
    output_name,
    pod_mounts,
    storage_to_volume,
)
from jobs.planning.render.tools import init_container

VOLUMES = "/volumes"
# fsGroup would rewrite the group of every file on the volume. NFS may refuse root the chown. A folder that
# cannot be made fails nothing here: the run user may yet be able to, and the wrapper reports the output's.
# The kubelet makes a workspace's own folder for root, so the first user to write there takes it.
PREPARE = """\
owner=$1; shift
while [ $# -gt 0 ]; do
  folder=/volumes/$2/$3
  if [ "$1" = link ]; then
    mkdir -p "${2%/*}" && rm -f "$2" && ln -s "$3" "$2" || exit
  elif [ "$1" = take ]; then
    [ ! -O "$folder" ] || [ -n "$(ls -A "$folder")" ] || chown "${owner%:*}" "$folder" 2>/dev/null
  elif [ "$1" = read ]; then
    case $(LC_ALL=C ls -d "$folder/" 2>&1 >/dev/null) in *"No such file"*)
      printf 'The storage “%s” has no folder “%s”.\\n' "$2" "$3" | tee /dev/termination-log; exit 1
    esac
  elif [ "$1" = own ] || [ ! -e "$folder" ]; then
    mkdir -p "$folder" && { chown -h "$owner" "$folder" 2>/dev/null || chmod 777 "$folder"; }
  fi
  shift 3
done
"""
REFUSE_LINKS = """\
while [ $# -gt 0 ]; do
  path=$2
  while [ -n "$path" ]; do
    if [ -L "/volumes/$1/$path" ]; then
      printf 'On the storage “%s”, “%s” is a symbolic link. A site admin must replace it with a folder.\\n' \\
        "$1" "$path" | tee /dev/termination-log; exit 1
    fi
    case $path in */*) path=${path%/*} ;; *) path= ;; esac
  done
  shift 2
done
"""
Step = tuple[str, str, str]  # What to do, and then a storage and a folder in it, or a link and its target.


def checking_containers(plan: Plan, instance: InstancePlan) -> list[Manifest]:
    """Refuse a link in the place of the workspace's folder, left by a job that had the whole volume.

    This takes the whole volume too, so it must never run in the job's own image.
    """
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    used = {mount.storage for mount in pod_mounts(plan.resolved, pool.name)}
    if task.code and task.code.source == "volume":
        used.add(task.code.storage)
    folders = {name: each.folder for name, each in pool.storage.items() if name in used and each.folder}
    if not (folders and pool.tools_image):
        return []
    mounts: list[Manifest] = [
        {"name": storage_to_volume(pool, name)["name"], "mountPath": f"{VOLUMES}/{name}", "readOnly": True}
        for name in folders
    ]
    argv = ["/bin/sh", "-c", REFUSE_LINKS, "folder-check", *chain(*folders.items())]
    return [init_container(plan, instance, "folder-check", argv, mounts, as_root=pool.allows_root)]


def folder_containers(plan: Plan, instance: InstancePlan) -> list[Manifest]:
    """Prepare the folders of mounts and output. The kubelet would silently make a missing one, as root's."""
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    steps = list(_folder_steps(plan, instance.pool))
    written = {storage for need, storage, _path in steps if need != "read"}
    mounts = [
        mount_of_storage(pool, storage, f"{VOLUMES}/{storage}", read_only=storage not in written)
        for storage in dict.fromkeys(step[1] for step in steps)
    ]
    if links := [mount for mount in task.mounts if is_link(pool, mount)]:
        steps += [("link", each.path, f"{linked_folder(pool, each)}/{each.sub_path}") for each in links]
        mounts.append({"name": LINKS_VOLUME, "mountPath": LINKS})
    if not steps:
        return []
    argv = ["/bin/sh", "-c", PREPARE, "folders", f"{task.run_as_user}:{task.group_id}", *chain(*steps)]
    as_root = bool(written) and pool.allows_root
    return [init_container(plan, instance, "folders", argv, mounts, as_root)]


def _folder_steps(plan: Plan, pool_name: str) -> Iterator[Step]:
    pool, task = plan.resolved.pools[pool_name], plan.spec.task_in(pool_name)
    for mount in pod_mounts(plan.resolved, pool_name):
        storage, writes = pool.storage[mount.storage], not is_read_only(pool, mount)
        # A mounted bucket has no owners, and pre-flight has looked into it. Only a link needs its target.
        if storage.type == "bucket":
            if writes and is_link(pool, mount):
                yield "make", storage.name, mount.sub_path
            continue
        if writes and storage.folder:
            yield "take", storage.name, ""
        if mount.sub_path:
            yield "make" if writes else "read", storage.name, mount.sub_path
    if task.output and pool.storage[task.output.storage].type != "bucket":
        yield "own", task.output.storage, f"{task.output.path}/{output_name(plan.resolved)}"
