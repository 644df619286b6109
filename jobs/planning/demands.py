"""What a plan asks of each of its pools' nodes."""

from collections import Counter
from functools import reduce

from jobs.planning.kinds import KINDS, make_plan
from jobs.planning.plan import Plan
from pools.capacity.demand import Demand, Group
from pools.capacity.packing import requests_of
from pools.quota import Charge
from pools.sizes import Size
from pools.snapshot import DefaultLimits


def smallest(plan: Plan) -> Plan:
    """Return the least with which a job can start, which is all of it unless it is elastic."""
    if not plan.spec.min_instances:
        return plan
    return make_plan(
        plan.resolved.model_copy(update={"spec": plan.spec.with_instances(plan.spec.min_instances)})
    )


def plan_to_demands(plan: Plan) -> dict[str, Demand]:
    ports = KINDS[plan.spec.kind].port_count(plan) if plan.resolved.shares_network else 0
    return {task.pool: plan_to_demand(plan, task.pool, ports) for task in plan.spec.tasks}


def plan_to_demand(plan: Plan, pool: str, ports: int = 0) -> Demand:
    # Kubeflow declares the port in every pod, and on the host's network a declared port takes the node's.
    port_takes_node = plan.operator == "pytorchjob" and plan.resolved.host_network(pool)
    shapes = Counter(
        (each.size, port_takes_node or each.role in plan.roles_kept_apart) for each in plan.instances_in(pool)
    )
    profile, limits = plan.resolved.pools[pool].profile, plan.resolved.pools[pool].limits
    heaviest_first = sorted(shapes, key=lambda shape: (shape[0].accelerators, shape[0].amounts), reverse=True)
    groups = [Group(requests_of(size, profile), shapes[size, apart], apart) for size, apart in heaviest_first]
    charge = reduce(Charge.plus, (charge_of(size, count, limits) for (size, _apart), count in shapes.items()))
    demand = Demand(
        groups=groups, accelerator=profile.accelerator, unit=profile.unit, ports=ports, charge=charge
    )
    # Nothing limits a local process's CPU or memory, so only cards are counted.
    return demand.only(profile.accelerator) if plan.resolved.pools[pool].local else demand


def charge_of(size: Size, count: int, limits: DefaultLimits) -> Charge:
    """An instance that names no CPU or memory counts with the default limits, or it would evade the quota."""
    default = limits.of(Size(accelerators=size.accelerators))
    cpu, memory = size.cpu or default.cpu, size.memory or default.memory
    return Charge(size.accelerators * count, cpu * count, memory * count)
