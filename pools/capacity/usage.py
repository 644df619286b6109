"""A pool's capacity in the terms that people ask in: cards free, instances that fit, the largest job."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pools.capacity.node import Holder, Node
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


@dataclass(frozen=True)
class Room:
    arch: str
    free: Size
    pods: int


@dataclass
class Usage:
    pool: Pool
    nodes: list[Node]
    known: bool

    @cached_property
    def _rooms(self) -> Counter[Room]:
        """The nodes that take jobs. A large pool has only a few different amounts of room."""
        return Counter(Room(n.arch, n.free, n.free_pods) for n in self.nodes if n.usable and n.free_pods)

    @property
    def usable_nodes(self) -> int:
        return sum(node.usable for node in self.nodes)

    @property
    def cards(self) -> int:
        return sum(node.total.accelerators for node in self.nodes)

    @property
    def free_cards(self) -> int:
        return sum(max(0, room.free.accelerators) * nodes for room, nodes in self._rooms.items())

    @property
    def used_cards(self) -> int:
        return self.cards - sum(max(0, node.free.accelerators) for node in self.nodes)

    def room_for(self, size: Size) -> int | None:
        """How many instances of one job would start now. They must share a CPU architecture."""
        if not self.known:
            return None
        by_arch: Counter[str] = Counter()
        for room, nodes in self._rooms.items():
            by_arch[room.arch] += room.free.room_for(size, room.pods) * nodes
        return max(by_arch.values(), default=0)

    def largest_instance(self) -> Size | None:
        """The most that one instance could get now."""
        return max((room.free for room in self._rooms), key=lambda s: (s.accelerators, s.cpu), default=None)

    def largest_job(self) -> Shape | None:
        """The most cards that one job could get now, on the fewest instances."""
        profile = self.pool.profile.settings
        shapes = []
        for each in range(1, max((room.free.accelerators for room in self._rooms), default=0) + 1):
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
    for allocation in Allocation.objects.filter(pool__in=unseen, released_at=None).order_by("pk"):
        held[allocation.pool_id].append(allocation)
    for pool in unseen:
        _seat(held[pool.pk], pool, seen[pool.pk] or [])
    return [Usage(pool, seen[pool.pk] or [], known=seen[pool.pk] is not None) for pool in pools]


def _seat(allocations: list[Allocation], pool: Pool, nodes: list[Node]) -> None:
    """Where no pods can be seen, each admitted instance counts on the first node with room."""
    free = [node.total for node in nodes]
    for allocation in allocations:
        for group in allocation.demand.get("groups", []):
            size, left = Size(**group["size"]), group["count"]
            holder = Holder(allocation.job_id, allocation.attempt, pool.name, -1, size)
            for index, node in enumerate(nodes):
                if not left:
                    break
                seated = free[index].room_for(size, 1 if group["apart"] else left)
                node.ours.extend([holder] * seated)
                free[index] -= size * seated
                left -= seated
