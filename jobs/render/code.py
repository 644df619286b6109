"""How a task's code directory reaches its pods."""

from jobs.plan import CODE_DIR, InstancePlan, Plan
from jobs.render.objects import Manifest


def code_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    """What the code directory adds to a pod."""
    if plan.spec.task_in(instance.pool).code is None:
        return {}
    container = {"workingDir": CODE_DIR, "volumeMounts": [{"name": "code", "mountPath": CODE_DIR}]}
    return {"spec": {"volumes": [{"name": "code", "emptyDir": {}}], "containers": [container]}}
