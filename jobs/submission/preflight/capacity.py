"""Whether the job could start even if nothing else ran, and which resource it lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.models import Reason, Why, because
from jobs.planning import Finding, Plan, error, warning
from jobs.planning.demands import plan_to_demand, smallest
from jobs.submission.preflight.rules import size_field
from pools import capacity
from pools.capacity import PoolNode
from pools.capacity.amounts import CPU, MEMORY, PODS, STORAGE
from pools.capacity.demand import Demand
from pools.capacity.packing import FreeResources, fits, pack
from pools.models import Grant, Pool
from pools.quota import Charge, Quota
from pools.sizes import format_bytes, format_cpu

RESOURCE_FIELDS = {
    Why.TOO_LITTLE_CPU: "cpu",
    Why.TOO_LITTLE_MEMORY: "memory",
    Why.TOO_LITTLE_STORAGE: "ephemeral_storage",
}


def check_capacity(plan: Plan, workspace: Workspace, pool: Pool) -> Iterator[Finding]:
    task, demand = plan.spec.task_in(pool.name), plan_to_demand(smallest(plan), pool.name)
    nodes = capacity.layout(pool)
    yield from _check_quotas(plan, pool, pool.grants.get(workspace=workspace), demand, nodes is not None)
    count_field = "min_instances" if plan.spec.min_instances else plan.spec.field_of(task, "instances")
    if plan.spec.min_instances and (nodes is None or pool.queue_system):
        message = _(
            "Trainshed cannot see what is free in pool %(pool)s, so the job will wait for all instances."
        )
        yield warning("min_instances", message, pool=pool.name)
        demand, count_field = plan_to_demand(plan, pool.name), plan.spec.field_of(task, "instances")
    if nodes is None:
        return
    choices = empty_nodes(nodes)
    if not choices:
        message = _("Pool %(pool)s has no nodes now. The job will wait for some.")
        yield warning(plan.spec.field_of(task, "pool"), message, pool=pool.name)
    elif not any(fits(demand, free_by_node) for free_by_node in choices):
        free_by_node = max(choices, key=len)
        cause = no_room(pool.name, demand, free_by_node)
        one_fits = fits(demand.heaviest(1), free_by_node)
        resource = RESOURCE_FIELDS.get(cause.code, "accelerators")
        field = count_field if one_fits else size_field(plan, task, resource)
        mend = _("Ask for fewer instances.") if one_fits else _("Choose a smaller size.")
        message = _("This job would not fit even if the pool were empty. %(cause)s %(mend)s")
        yield error(field, message, cause=cause.sentence, mend=mend)


def empty_nodes(nodes: Iterable[PoolNode]) -> list[FreeResources]:
    """Return the room that jobs can ever have, for each CPU architecture."""
    # A node that is down or closed may come back; one with a taint that the pool lacks is not the pool's.
    own = [node for node in nodes if node.obstacle != "tainted"]
    architectures = sorted({node.arch for node in own})
    return [{node.uid: node.when_empty for node in own if node.arch == arch} for arch in architectures]


def _check_quotas(
    plan: Plan, pool: Pool, grant: Grant, demand: Demand, sees_nodes: bool
) -> Iterator[Finding]:
    can_borrow, task = sees_nodes and not pool.queue_system, plan.spec.task_in(pool.name)
    of_workspace = _("The job needs %(need)s; the workspace's quota in pool %(pool)s is %(most)s.")
    of_member = _("The job needs %(need)s; a member may hold %(most)s in pool %(pool)s.")
    for quota, message in ((grant.member_limit, of_member), (grant.quota, of_workspace)):
        if not (name := quota.exceeded(Charge(), demand.charged)):
            continue
        need, most = getattr(demand.charged, name), getattr(quota, name)
        if name == "cards":
            need = _("%(cards)d %(unit)ss") % {"cards": need, "unit": _(demand.unit)}
        elif name == "cpu":
            need, most = _("%s CPU") % format_cpu(need), format_cpu(most)
        else:
            need, most = _("%s of memory") % filesizeformat(need), filesizeformat(most)
        report = error
        if message == of_workspace and can_borrow and plan.spec.preemptible:
            report, message = warning, message + " " + _("It will run only while others leave that idle.")
        field = size_field(plan, task, "accelerators" if name == "cards" else name)
        yield report(field, message, need=need, most=most, pool=pool.name)
    if plan.spec.preemptible and grant.quota != Quota() and not can_borrow:
        message = _("Trainshed cannot see what is idle in pool %(pool)s, so the job stays within the quota.")
        yield warning("preemptible", message, pool=pool.name)


def no_room(pool: str, demand: Demand, free_by_node: FreeResources) -> Reason:
    """Name the first resource that is short by itself, or else their combination."""
    if not free_by_node:
        return because(Why.NO_NODES, pool=pool)
    values = {"pool": pool, "count": demand.count, "room": demand.count - pack(demand, free_by_node).unplaced}
    apart = sum(group.count for group in demand.groups if group.apart)
    if apart > len(free_by_node):
        return Reason(Why.TOO_FEW_NODES, values | {"count": apart, "room": len(free_by_node)})
    requested = (name for group in demand.groups for name in group.requests if name != PODS)
    for resource in dict.fromkeys([demand.accelerator, CPU, MEMORY, STORAGE, *requested]):
        need = max(group.requests.get(resource, 0) for group in demand.groups)
        if not need or fits(demand.only(resource), free_by_node):
            continue
        free = [max(0, space.get(resource, 0)) for space in free_by_node.values()]
        if resource == demand.accelerator:
            return _too_few_cards(pool, demand, need, free)
        most = max(free)
        if resource == CPU:
            return Reason(Why.TOO_LITTLE_CPU, values | {"need": format_cpu(need), "most": format_cpu(most)})
        if resource in (MEMORY, STORAGE):
            code = Why.TOO_LITTLE_MEMORY if resource == MEMORY else Why.TOO_LITTLE_STORAGE
            return Reason(code, values | {"need": format_bytes(need), "most": filesizeformat(most)})
        return Reason(Why.TOO_LITTLE_RESOURCE, values | {"resource": resource, "need": need, "most": most})
    return Reason(Why.TOO_LITTLE_ROOM, values)


def _too_few_cards(pool: str, demand: Demand, cards: int, free: list[int]) -> Reason:
    groups = [group for group in demand.groups if demand.accelerator in group.requests]
    values = {
        "pool": pool,
        "count": sum(group.count for group in groups),
        "cards": cards,
        "unit": demand.unit,
        "whole_nodes": groups[0].apart or 2 * cards > max(free) > 0,
        "free": [list(pair) for pair in sorted(Counter(filter(None, free)).items(), reverse=True)],
    }
    return Reason(Why.TOO_FEW_ACCELERATORS, values)
