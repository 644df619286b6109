"""The folders of mounts and output. Left to itself, the kubelet creates a missing one silently, as root's."""

from jobs.plan import InstancePlan, Plan
from jobs.render.objects import Manifest, filled
from jobs.render.storage import all_mounts, is_read_only, output_name, storage_to_volume
from jobs.render.tools import init_container, run_as

VOLUMES = "/volumes"
# fsGroup would rewrite the group of every file on the volume. NFS may refuse root the chown. A folder that
# cannot be made fails nothing here: the run user may yet be able to, and the wrapper reports the output's.
PREPARE = """\
owner=$1; shift
while [ $# -gt 0 ]; do
  folder=/volumes/$2/$3
  if [ "$1" = read ]; then
    case $(LC_ALL=C ls -d "$folder/" 2>&1 >/dev/null) in *"No such file"*)
      printf 'The storage “%s” has no folder “%s”.\\n' "$2" "$3" | tee /dev/termination-log; exit 1
    esac
  elif [ "$1" = own ] || [ ! -e "$folder" ]; then
    mkdir -p "$folder" && { chown -h "$owner" "$folder" 2>/dev/null || chmod 777 "$folder"; }
  fi
  shift 3
done
"""


def folder_containers(plan: Plan, instance: InstancePlan) -> list[Manifest]:
    pool, task = plan.launch.pools[instance.pool], plan.spec.task_in(instance.pool)
    steps = [
        ("read" if is_read_only(pool, mount) else "make", mount.storage, mount.sub_path)
        for mount in all_mounts(task)
        if mount.sub_path
    ]
    if task.output:
        steps.append(("own", task.output.storage, f"{task.output.path}/{output_name(plan.launch)}"))
    # A mounted bucket has no owners, and pre-flight has looked into it.
    steps = [step for step in steps if pool.storage[step[1]].type != "bucket"]
    if not steps:
        return []
    written = {storage for need, storage, _path in steps if need != "read"}
    mounts = [
        filled(
            name=storage_to_volume(pool, storage)["name"],
            mountPath=f"{VOLUMES}/{storage}",
            readOnly=storage not in written,
        )
        for storage in dict.fromkeys(step[1] for step in steps)
    ]
    user, group = run_as(plan, instance)
    argv = [
        "/bin/sh",
        "-c",
        PREPARE,
        "folders",
        f"{user}:{group}",
        *(word for step in steps for word in step),
    ]
    as_root = bool(written) and pool.allows_root
    return [init_container(plan, instance, "folders", argv, as_root, volumeMounts=mounts)]
