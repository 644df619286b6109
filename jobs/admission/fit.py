"""Whether instances fit on nodes. Pure arithmetic."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import BaseModel

from jobs.plan import Plan
from pools.sizes import Size


@dataclass(frozen=True)
class Group:
    """Instances of one size. Those kept `apart` each need a node without another such."""

    size: Size
    count: int
    apart: bool = False

    @property
    def weight(self) -> tuple[int, ...]:
        return (self.size.accelerators, self.size.cpu, self.size.memory, self.size.storage)


class Demand(BaseModel):
    """What an attempt needs in one pool, heaviest first."""

    groups: list[Group] = []
    ports: int = 0
    gang: bool = True  # The job has several instances, so it could be left with some of them.

    @property
    def cards(self) -> int:
        return sum(group.size.accelerators * group.count for group in self.groups)

    @property
    def count(self) -> int:
        return sum(group.count for group in self.groups)

    def heaviest(self, count: int) -> "Demand":
        groups = []
        for group in self.groups:
            if count > 0:
                groups.append(replace(group, count=min(group.count, count)))
            count -= group.count
        return self.model_copy(update={"groups": groups})

    def only(self, resource: str) -> "Demand":
        """The same instances, as if they needed no other resource."""
        sizes = [Size(**{resource: getattr(group.size, resource)}) for group in self.groups]
        groups = [replace(group, size=size) for group, size in zip(self.groups, sizes, strict=True)]
        return self.model_copy(update={"groups": groups})


def plan_to_demand(plan: Plan, pool: str) -> Demand:
    # An operator declares the port, and on the host's network a declared port takes the node's.
    port_takes_node = bool(plan.operator) and plan.launch.host_network(pool)
    shapes = Counter(
        (each.size, port_takes_node or each.role in plan.roles_kept_apart) for each in plan.instances_in(pool)
    )
    groups = [Group(size, count, apart) for (size, apart), count in shapes.items()]
    groups.sort(key=lambda group: group.weight, reverse=True)
    demand = Demand(groups=groups, gang=len(plan.instances) > 1)
    # Nothing limits a local process's CPU or memory, so only cards are counted.
    return demand.only("accelerators") if plan.launch.pools[pool].local else demand


@dataclass(frozen=True)
class Space:
    """What a node has to give."""

    size: Size
    pods: int

    def room_for(self, size: Size, at_most: int) -> int:
        return self.size.room_for(size, min(at_most, self.pods))

    def less(self, size: Size, count: int) -> "Space":
        return Space(self.size - size * count, self.pods - count)


Spaces = dict[str, Space]


def pack(demand: Demand, spaces: Spaces) -> tuple[Spaces, int]:
    """Place what can be placed: the nodes that changed, and how many instances found no room."""
    changed: Spaces = {}
    taken_apart: set[str] = set()
    homeless = 0
    for group in demand.groups:
        left = group.count
        for node, untouched in spaces.items():
            if not left:
                break
            space = changed.get(node, untouched)
            count = space.room_for(group.size, int(node not in taken_apart) if group.apart else left)
            if count:
                changed[node] = space.less(group.size, count)
                left -= count
                if group.apart:
                    taken_apart.add(node)
        homeless += left
    return changed, homeless


def fits(demand: Demand, spaces: Spaces) -> bool:
    return not pack(demand, spaces)[1]


def fits_in_any_order(demand: Demand, others: Iterable[Demand], spaces: Spaces) -> bool:
    """Whether `demand` fits wherever Kubernetes puts `others`: assume each node gets all it can hold."""
    counts: Counter[Size] = Counter()
    for group in (group for other in others for group in other.groups):
        counts[group.size] += group.count
    worst = {}
    for node, space in spaces.items():
        worst[node] = space
        for size, count in counts.items():
            worst[node] = worst[node].less(size, space.room_for(size, count))
    return fits(demand, worst)
