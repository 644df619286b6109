"""Checks that the tasks of a cross-pool job can compute together."""

from collections.abc import Callable, Iterator

from core.languages import gettext
from jobs.planning.findings import Finding, warning
from jobs.planning.plan import InstancePlan, Plan


def check_vendors(plan: Plan) -> Iterator[Finding]:
    """Warn of accelerators whose collective libraries, such as NCCL and HCCL, do not talk to each other."""
    names = list(dict.fromkeys(each.pool for each in plan.instances if each.size.accelerators))
    vendors = {name: plan.resolved.pools[name].profile.vendor for name in names}
    message = gettext(
        "Pools %(first)s and %(other)s have accelerators of different vendors, whose collective libraries "
        "do not work together."
    )
    for name in names[1:]:
        if vendors[name] != vendors[names[0]]:
            field = plan.spec.field_of(plan.spec.task_in(name), "pool")
            yield warning(field, message, first=names[0], other=name)


def field_of_other_size(plan: Plan, measure: Callable[[InstancePlan], int]) -> str:
    """Return the size field of the first later task whose computing instances measure differently, if any."""
    first, *others = (each for each in plan.instances if not each.coordinates)
    for each in others:
        if each.pool != first.pool and measure(each) != measure(first):
            task = plan.spec.task_in(each.pool)
            return plan.spec.field_of(task, "flavor" if task.flavor else "resources.accelerators")
    return ""
