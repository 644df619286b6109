"""Places instances on nodes, first fit. Admission, pre-flight and the pools' pages all count with it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from pools.capacity import amounts
from pools.capacity.amounts import PODS, Amounts
from pools.capacity.demand import Demand, Group
from pools.profiles.schema import ProfileSettings
from pools.sizes import Size

FreeResources = dict[str, Amounts]  # By the node's UID.
ANY_NUMBER = 1_000_000


@dataclass
class Packing:
    placed: list[tuple[str, Group, int]] = field(default_factory=list)  # So many of a group, on a node.
    left_free: FreeResources = field(default_factory=dict)  # Of the nodes that took instances.
    unplaced: int = 0

    @property
    def taken(self) -> FreeResources:
        taken: FreeResources = {}
        for node, group, count in self.placed:
            add_to(taken, {node: group.requests}, count)
        return taken


def pick(free: FreeResources, nodes: Iterable[str]) -> FreeResources:
    return {node: free[node] for node in nodes}


def add_to(total: FreeResources, more: FreeResources, times: int = 1) -> None:
    for node, each in more.items():
        total[node] = amounts.less(total.get(node, {}), each, -times)


def requests_of(size: Size, profile: ProfileSettings) -> Amounts:
    """Return what one instance takes of a node."""
    extras = amounts.extras(profile) if size.accelerators else {}
    return amounts.from_size(size, profile.accelerator) | extras | {PODS: 1}


def pack(demand: Demand, free: FreeResources) -> Packing:
    packing = Packing()
    taken_apart: set[str] = set()
    for group in demand.groups:
        left = group.count
        for node, untouched in free.items():
            if not left:
                break
            if group.apart and node in taken_apart:
                continue
            available = packing.left_free.get(node, untouched)
            if count := amounts.room_for(available, group.requests, 1 if group.apart else left):
                packing.placed.append((node, group, count))
                packing.left_free[node] = amounts.less(available, group.requests, count)
                left -= count
                if group.apart:
                    taken_apart.add(node)
        packing.unplaced += left
    return packing


def fits(demand: Demand, free: FreeResources) -> bool:
    return not pack(demand, free).unplaced


def count_fitting(requests: Amounts, free: Iterable[Amounts]) -> int:
    """Return how many instances with these requests the nodes could take."""
    return sum(amounts.room_for(available, requests, ANY_NUMBER) for available in free)


def fits_in_any_order(demand: Demand, others: Iterable[Demand], free: FreeResources) -> bool:
    """Return whether `demand` fits even if Kubernetes gives each node all that it can hold of `others`."""
    counts: Counter[Hashable] = Counter()
    requests = {}
    for group in (group for other in others for group in other.groups):
        counts[group.shape] += group.count
        requests[group.shape] = group.requests
    worst = dict(free)
    for node, available in free.items():
        for shape, count in counts.items():
            taken = amounts.room_for(available, requests[shape], count)
            worst[node] = amounts.less(worst[node], requests[shape], taken)
    return fits(demand, worst)
