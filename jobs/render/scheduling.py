"""Where a pod may run, and the gang or queue that it joins."""

from jobs.plan import InstancePlan, Plan
from jobs.render import labels
from jobs.render.objects import Manifest, filled, manifest, object_name
from pools.affinity import REQUIRED, away_from

HOSTNAME = "kubernetes.io/hostname"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
VOLCANO_GROUPS = ("scheduling.volcano.sh/v1beta1", "PodGroup")


def placement_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    launch, pool = plan.launch, plan.launch.pools[instance.pool]
    arch = launch.placement(pool.name).arch
    affinity = away_from({*pool.excluded_nodes, *launch.placement(pool.name).avoid_nodes})
    if instance.role in plan.roles_kept_apart:
        affinity["podAntiAffinity"] = {REQUIRED: [apart_term(plan)]}
    spec = filled(
        nodeSelector=pool.profile.node_selector | pool.node_selector | filled(**{"kubernetes.io/arch": arch}),
        tolerations=pool.tolerations,
        affinity=affinity,
        schedulerName=pool.scheduler_name,
    )
    return {"spec": spec}


def apart_term(plan: Plan) -> Manifest:
    roles = plan.roles_kept_apart
    if plan.operator == "ascendjob":
        wanted = {"job-name": [plan.name], "replica-type": roles}
    else:
        wanted = {labels.JOB: [plan.launch.job_id], labels.ROLE: roles}
    expressions = [{"key": key, "operator": "In", "values": values} for key, values in wanted.items()]
    return {"labelSelector": {"matchExpressions": expressions}, "topologyKey": HOSTNAME}


def min_available(plan: Plan, pool: str) -> int:
    count = len(plan.instances_in(pool))
    return min(plan.spec.min_available or count, count)


def gang_patch(plan: Plan, pool_name: str) -> Manifest:
    """How a plain pod joins its group. An operator makes the group itself."""
    pool, group = plan.launch.pools[pool_name], object_name(plan, pool_name)
    if plan.operator or not pool.gang:
        return {}
    if pool.gang == "volcano":
        return {"metadata": {"annotations": {"scheduling.k8s.io/group-name": group}}}
    annotations = {
        "kueue.x-k8s.io/pod-group-total-count": str(len(plan.instances_in(pool_name))),
        # Otherwise a failed group keeps its quota.
        "kueue.x-k8s.io/retriable-in-group": "false",
    }
    group_labels = {KUEUE_QUEUE: pool.queue, "kueue.x-k8s.io/pod-group-name": group}
    return {"metadata": {"labels": group_labels, "annotations": annotations}}


def gang_objects(plan: Plan, pool_name: str) -> list[Manifest]:
    pool = plan.launch.pools[pool_name]
    if plan.operator or pool.gang != "volcano":
        return []
    spec = {"minMember": min_available(plan, pool_name), "queue": pool.queue}
    return [manifest(plan, pool_name, *VOLCANO_GROUPS, spec=spec)]
