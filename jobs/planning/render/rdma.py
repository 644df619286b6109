"""What an instance needs for RDMA, beyond its profile's devices and capabilities."""

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render import tools
from jobs.planning.render.objects import Manifest
from jobs.runtime import script

VOLUME, FOLDER = "trainshed-ipc-lock", "/opt/trainshed/ipc-lock"


def ipc_lock_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    """Add the init container that leaves what memlock.sh needs, where it can be of use."""
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    needed = pool.profile.locks_memory and task.run_as_user and not instance.as_root
    if not (needed and pool.allows_root and pool.tools_image):
        return {}
    mount: Manifest = {"name": VOLUME, "mountPath": FOLDER}
    argv = ["/bin/sh", "-c", script("rdma/ipc_lock.sh"), "ipc-lock", FOLDER]
    spec = {
        "volumes": [{"name": VOLUME, "emptyDir": {}}],
        "initContainers": [tools.init_container(plan, instance, "ipc-lock", argv, [mount], as_root=True)],
        "containers": [{"volumeMounts": [mount | {"readOnly": True}]}],
    }
    return {"spec": spec}
