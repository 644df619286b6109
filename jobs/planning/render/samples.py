"""A job's objects as a dry run can take them, which is without what refers to an object not yet made."""

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render.objects import Manifest, merged
from jobs.planning.render.pods import instance_to_pod
from jobs.planning.render.queues import VOLCANO_GROUP


def sample_pod(plan: Plan, instance: InstancePlan) -> Manifest:
    pod = merged(instance_to_pod(plan, instance), {"spec": {"serviceAccountName": None}})
    pod["metadata"].get("annotations", {}).pop(VOLCANO_GROUP, None)  # Volcano 1.11 looks the group up.
    return pod


def samples(plan: Plan, pool: str, manifests: list[Manifest]) -> list[Manifest]:
    """Return one object of each kind, and a pod of each role, even where an operator will make the pods."""
    by_kind = {
        each["kind"]: each for each in reversed(manifests) if each["kind"] not in ("Pod", "RoleBinding")
    }
    by_role = {each.role: each for each in reversed(plan.instances_in(pool))}
    return [*(sample_pod(plan, each) for each in by_role.values()), *by_kind.values()]
