"""A pool's capacity in the terms that people ask in: cards free, instances that fit, the largest job."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pools.capacity import amounts
from pools.capacity.demand import Demand
from pools.capacity.node import OurPod, PoolNode
from pools.capacity.packing import count_fitting, pack, requests_of
from pools.capacity.sources import nodes_of
from pools.models import Allocation, Pool
from pools.sizes import Size


@dataclass(frozen=True)
class Shape:
    instances: int
    cards_each: int

    @property
    def cards(self) -> int:
        return self.instances * self.cards_each


@dataclass
class Usage:
    pool: Pool
    nodes: list[PoolNode]
    known: bool

    @cached_property
    def _open_nodes(self) -> list[PoolNode]:
        return [node for node in self.nodes if node.usable and node.free_pods]

    @cached_property
    def _free_by_architecture(self) -> list[list[amounts.Amounts]]:
        found = defaultdict(list)
        for node in self._open_nodes:
            found[node.arch].append(node.unrequested | {amounts.PODS: node.free_pods})
        return list(found.values())

    @property
    def usable_nodes(self) -> int:
        return sum(node.usable for node in self.nodes)

    @property
    def cards(self) -> int:
        return sum(node.total.accelerators for node in self.nodes)

    @property
    def free_cards(self) -> int:
        return sum(max(0, node.free.accelerators) for node in self._open_nodes)

    @property
    def used_cards(self) -> int:
        return self.cards - sum(max(0, node.free.accelerators) for node in self.nodes)

    def room_for(self, size: Size) -> int | None:
        """Return how many instances of one job would start now. They must share a CPU architecture."""
        if not self.known:
            return None
        requests = requests_of(size, self.pool.profile.settings)
        return max((count_fitting(requests, free) for free in self._free_by_architecture), default=0)

    def largest_instance(self) -> Size | None:
        """Return the most that one instance could get now."""
        return max(
            (node.free for node in self._open_nodes), key=lambda s: (s.accelerators, s.cpu), default=None
        )

    def largest_job(self) -> Shape | None:
        """Return the most cards that one job could get now, on the fewest instances."""
        profile = self.pool.profile.settings
        shapes = []
        for each in range(1, max((node.free.accelerators for node in self._open_nodes), default=0) + 1):
            fitting = self.room_for(Size(accelerators=each)) or 0
            if fitting > 1 and each in (profile.distributed_card_counts or [each]):
                shapes.append(Shape(fitting, each))
            elif each in (profile.card_counts or [each]):
                shapes.append(Shape(1, each))
        return max(shapes, key=lambda shape: (shape.cards, shape.cards_each), default=None)


def usage(pool: Pool) -> Usage:
    return usages([pool])[0]


def usages(pools: Sequence[Pool]) -> list[Usage]:
    seen = nodes_of(pools)
    unseen = [pool for pool in pools if pool.local or pool.declared_nodes is not None]
    held = defaultdict(list)
    allocations = Allocation.objects.filter(pool__in=unseen, released_at=None).order_by("pk")
    for pool_id, *row in allocations.values_list("pool", "attempt__job", "attempt__number", "demand"):
        held[pool_id].append(row)
    for pool in unseen:
        _place(held[pool.pk], pool, seen[pool.pk] or [])
    return [Usage(pool, seen[pool.pk] or [], known=seen[pool.pk] is not None) for pool in pools]


def _place(allocations: list[list], pool: Pool, nodes: list[PoolNode]) -> None:
    """Count each admitted instance on the first node with room, for a pool whose pods cannot be seen."""
    free, pods = {node.uid: node.allocatable for node in nodes}, {node.uid: node.ours for node in nodes}
    for job_id, attempt, demand in allocations:
        packing = pack(Demand.model_validate(demand), free)
        free |= packing.left_free
        for uid, group, count in packing.placed:
            pods[uid].extend([OurPod(job_id, attempt, pool.name, group.requests)] * count)
