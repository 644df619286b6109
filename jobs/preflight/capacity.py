"""Whether the job could start even if nothing else ran."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.admission.causes import no_room
from jobs.admission.fit import Space, fits, plan_to_demand
from jobs.findings import Finding, error, warning
from jobs.plan import Plan
from jobs.preflight.rules import size_field
from pools import capacity
from pools.capacity.node import UNLIMITED_PODS
from pools.models import Pool

RESOURCE_FIELDS = {
    "accelerators": "accelerators",
    "cpu": "cpu",
    "memory": "memory",
    "storage": "ephemeral_storage",
}


def check_capacity(plan: Plan, workspace: Workspace, pool: Pool) -> Iterator[Finding]:
    task, demand = plan.spec.task_in(pool.name), plan_to_demand(plan, pool.name)
    quota = pool.grants.get(workspace=workspace).card_quota
    if quota is not None and demand.cards > quota:
        message = _("The job needs %(cards)d cards, and the workspace's quota in pool %(pool)s is %(quota)d.")
        yield error(size_field(plan, task), message, cards=demand.cards, pool=pool.name, quota=quota)
    nodes = capacity.nodes(pool)
    if nodes is None:
        return
    # A node that is down or closed may come back; one with a taint that the pool lacks is not the pool's.
    own = [node for node in nodes if node.obstacle != "tainted"]
    choices = [
        {node.uid: Space(node.total - node.system, UNLIMITED_PODS) for node in own if node.arch == arch}
        for arch in sorted({node.arch for node in own})
    ]
    if not choices:
        message = _("Pool %(pool)s has no nodes now. The job will wait for some.")
        yield warning(plan.spec.field_of(task, "pool"), message, pool=pool.name)
    elif not any(fits(demand, spaces) for spaces in choices):
        spaces = max(choices, key=len)
        cause = no_room(pool.name, demand, spaces)
        one_fits = fits(demand.heaviest(1), spaces)
        resource = RESOURCE_FIELDS.get(cause.code, "accelerators")
        field = plan.spec.field_of(task, "instances") if one_fits else size_field(plan, task, resource)
        mend = _("Ask for fewer instances.") if one_fits else _("Choose a smaller size.")
        message = _("This job would not fit even if the pool were empty. %(cause)s %(mend)s")
        yield error(field, message, cause=cause.sentence, mend=mend)
