"""How a job joins Volcano's or Kueue's queue."""

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render.ascend import group_annotations
from jobs.planning.render.objects import Manifest, filled, manifest, object_name
from jobs.planning.render.resources import total_resources

VOLCANO_GROUPS = ("scheduling.volcano.sh/v1beta1", "PodGroup")
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def priority_class(plan: Plan, pool: str) -> str:
    """Return the highest of the pool's classes that the job's priority reaches, if any."""
    classes = plan.resolved.pools[pool].priority_classes
    reached = [name for name, lowest in classes.items() if lowest <= plan.spec.priority]
    return max(reached, key=classes.__getitem__, default="")


def kueue_labels(plan: Plan, pool_name: str) -> dict[str, str]:
    pool = plan.resolved.pools[pool_name]
    labels = {
        "kueue.x-k8s.io/queue-name": pool.queue,
        "kueue.x-k8s.io/priority-class": priority_class(plan, pool_name),
    }
    return filled(**labels) if pool.gang == "kueue" else {}


def has_volcano_group(plan: Plan, pool: str) -> bool:
    """Return whether Trainshed provides a PodGroup. An operator makes one only if it was started to."""
    return plan.resolved.pools[pool].gang == "volcano" and not (plan.operator and plan.standalone)


def gang_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    """Put a pod into its group. An operator's pods join one too, since a queue may ignore its resource."""
    pool, group = instance.pool, object_name(plan, instance.pool)
    if has_volcano_group(plan, pool):
        return {"metadata": {"annotations": {VOLCANO_GROUP: group, "volcano.sh/task-spec": instance.role}}}
    if labels := kueue_labels(plan, pool):
        annotations = {
            "kueue.x-k8s.io/pod-group-total-count": str(len(plan.instances_in(pool))),
            # Otherwise a failed group keeps its quota.
            "kueue.x-k8s.io/retriable-in-group": "false",
        }
        labels["kueue.x-k8s.io/pod-group-name"] = group
        return {"metadata": {"labels": labels, "annotations": annotations}}
    return {}


def volcano_group(plan: Plan, pool_name: str) -> list[Manifest]:
    if not has_volcano_group(plan, pool_name):
        return []
    pool, instances = plan.resolved.pools[pool_name], plan.instances_in(pool_name)
    requests = total_resources([each.size for each in instances], pool)["requests"]
    spec = filled(
        minMember=len(instances),  # With fewer, those that are bound would idle at the start barrier.
        # Volcano holds these against the queue's limits, and Ascend's plugin knows an NPU job by them.
        minResources={name: amount for name, amount in requests.items() if amount not in ("0", "0m")},
        queue=pool.queue,
        priorityClassName=priority_class(plan, pool_name),
    )
    group = manifest(plan, pool_name, *VOLCANO_GROUPS, spec=spec)
    group["metadata"]["labels"] = pool.profile.labels | group["metadata"]["labels"]
    group["metadata"] |= filled(annotations=group_annotations(plan, pool_name))
    return [group]
