"""Gives the run user an account, without which ssh and Node.js refuse to work. It costs an init container."""

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render.labels import STATE_DIR
from jobs.planning.render.objects import Manifest, filled
from jobs.planning.render.tools import init_container

# Only root could change the image's own files, so these copies are mounted over them.
ADD_ACCOUNT = """\
cd "$1" || exit
with_line() {
  [ ! -r "/etc/$1" ] || while IFS= read -r line || [ -n "$line" ]; do printf '%s\\n' "$line"; done <"/etc/$1"
  grep -qs "^[^:]*:[^:]*:$2:" "/etc/$1" || echo "$3"
}
name=user
! grep -qs ^user: /etc/passwd /etc/group || name=user$2
with_line passwd "$2" "$name:x:$2:$3::$1/home:$(command -v bash || echo /bin/sh)" >passwd
with_line group "$3" "$name:x:$3:" >group
"""


def account_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    if not plan.needs_account or task.run_as_user == 0:
        return {}
    argv = ["/bin/sh", "-c", ADD_ACCOUNT, "account", STATE_DIR, str(task.run_as_user), str(task.group_id)]
    state = {"name": "trainshed-state", "mountPath": STATE_DIR}
    in_jobs_image = filled(image=task.image, imagePullPolicy=task.pull_policy or pool.pull_policy)
    preparer = init_container(plan, instance, "account", argv, [state]) | in_jobs_image
    mounts = [state | {"mountPath": f"/etc/{name}", "subPath": name} for name in ("passwd", "group")]
    return {"spec": {"initContainers": [preparer], "containers": [{"volumeMounts": mounts}]}}
