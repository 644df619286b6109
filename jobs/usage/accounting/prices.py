"""What an attempt costs in a pool. Admission stores that, so a new price does not change the past."""

from decimal import Decimal
from typing import NamedTuple

from jobs.planning import Plan
from jobs.planning.spec import Task
from pools.models import Flavor, Pool


class Price(NamedTuple):
    hourly_price: Decimal | None  # Of the instances that have a price, together. None if none has.
    unpriced_instances: int


def price_in(pool: Pool, plan: Plan) -> Price:
    task = next(task for task in plan.spec.tasks if task.pool == pool.name)
    flavors, instances = list(pool.flavors.exclude(price=None)), plan.instances_in(pool.name)
    by_role = {role: _flavor_of(task, role, flavors) for role in {each.role for each in instances}}
    prices = [
        flavor.price
        for each in instances
        # A launcher gets only a part of its task's flavor.
        if (flavor := by_role[each.role]) and flavor.size == each.size and flavor.price is not None
    ]
    return Price(sum(prices, Decimal()) if prices else None, len(instances) - len(prices))


def _flavor_of(task: Task, role: str, flavors: list[Flavor]) -> Flavor | None:
    """Return the one that gives a role its size, as in `ResolvedSpec.size`, if it is among `flavors`."""
    for settings in (task.roles.get(role), task):
        if settings and (settings.resources or settings.flavor):
            return next((each for each in flavors if each.name == settings.flavor), None)
    return next((each for each in flavors if each.is_default), None)
