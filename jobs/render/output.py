"""Makes the output folder the run user's: on a shared disk, only root may be able to create it."""

from jobs.plan import InstancePlan, Plan
from jobs.render.objects import Manifest
from jobs.render.storage import output_dir, output_mount, volume_mount
from jobs.render.tools import init_container, run_as

# fsGroup would do, but it rewrites the group of every file on the volume. NFS may refuse root the chown.
# Nothing here fails the job: the wrapper tries again as the run user, and says so if it cannot write.
PREPARE = 'mkdir -p "$1" && { chown -h "$2" "$1" 2>/dev/null || chmod 777 "$1"; }; exit 0'


def output_containers(plan: Plan, instance: InstancePlan) -> list[Manifest]:
    pool, (user, group) = plan.launch.pools[instance.pool], run_as(plan, instance)
    mount = output_mount(plan.spec.task_in(pool.name))
    # A mounted bucket has no owners.
    if mount is None or user == 0 or not pool.allows_root or pool.storage[mount.storage].type == "bucket":
        return []
    argv = ["/bin/sh", "-c", PREPARE, "prepare", output_dir(plan, pool.name), f"{user}:{group}"]
    mounts = [volume_mount(pool, mount)]
    return [init_container(plan, instance, "output", argv, as_root=True, volumeMounts=mounts)]
