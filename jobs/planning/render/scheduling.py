"""Where a pod may run."""

from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render import labels
from jobs.planning.render.objects import Manifest, filled
from pools.affinity import REQUIRED, away_from, only_on, preferring

HOSTNAME = "kubernetes.io/hostname"


def placement_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    resolved, pool = plan.resolved, plan.resolved.pools[instance.pool]
    arch = resolved.placement(pool.name).arch
    affinity = away_from({*pool.excluded_nodes, *resolved.placement(pool.name).avoid_nodes})
    if instance.size.accelerators and (preferred := resolved.placement(pool.name).prefer_nodes):
        affinity["nodeAffinity"] = affinity.get("nodeAffinity", {}) | preferring(preferred)
    if instance.node:
        affinity = only_on(instance.node)
    if instance.role in plan.roles_kept_apart:
        affinity["podAntiAffinity"] = {REQUIRED: [apart_term(plan)]}
    selector = pool.selector(instance.size.accelerators) | filled(**{"kubernetes.io/arch": arch})
    spec = filled(
        nodeSelector=selector,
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
        wanted = {labels.JOB: [plan.resolved.job_id], labels.ROLE: roles}
    expressions = [{"key": key, "operator": "In", "values": values} for key, values in wanted.items()]
    return {"labelSelector": {"matchExpressions": expressions}, "topologyKey": HOSTNAME}
