"""What a namespace's ResourceQuota says of a job. The account may not read it, so refusals tell."""

import re
from decimal import Decimal

from kubernetes.utils import parse_quantity

from jobs.planning import Plan
from jobs.planning.render.resources import total_resources
from jobs.planning.render.samples import sample_pod
from pools.capacity import amounts
from pools.kube import KubeClient, Refused

QUOTA_REFUSAL = re.compile(r"exceeded quota: .* requested: (\S+), used: (\S+), limited: (\S+)")
POD_COUNTS = ("pods", "count/pods")


def passes_with_time(refusal: str, pods: int = 1) -> bool:
    """Return whether the refusal is for a quota that is full only for now, to a job of so many pods."""
    excess = _excess(refusal)
    return bool(excess) and all(
        (pods if name in POD_COUNTS else asked) <= limit for name, (asked, _used, limit) in excess.items()
    )


def held_by_us(refusal: str, ours: amounts.Amounts) -> list[str]:
    """Return the resources that the quota lacks, or none if it would lack any without `ours` too."""
    resources = []
    for name, (asked, used, limit) in _excess(refusal).items():
        resource = name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
        freed = Decimal(ours.get(resource, 0)) / (1000 if resource == amounts.CPU else 1)
        if asked + used - freed > limit:
            return []
        resources.append(resource)
    return resources


def refusal_of_whole_task(plan: Plan, pool: str, cluster: KubeClient) -> str:
    """Dry-run one pod that is as large as all of the task's, and return the quota's refusal, if any."""
    instances = plan.instances_in(pool)
    pod = sample_pod(plan, instances[0])
    pod["metadata"]["name"] = f"{plan.name}-all"
    sizes = [each.size for each in instances]
    pod["spec"]["containers"][0]["resources"] = total_resources(sizes, plan.resolved.pools[pool])
    try:
        cluster.create(pod, dry_run=True)
    except Refused as refusal:
        return refusal.message if QUOTA_REFUSAL.search(refusal.message) else ""
    return ""


def _excess(refusal: str) -> dict[str, list[Decimal]]:
    """Return what was asked, what is used and the limit, by the name of each limit that is exceeded."""
    match = QUOTA_REFUSAL.search(refusal)
    if not match:
        return {}
    parts = [dict(pair.split("=") for pair in part.split(",")) for part in match.groups()]
    return {name: [parse_quantity(part.get(name, 0)) for part in parts] for name in parts[-1]}
