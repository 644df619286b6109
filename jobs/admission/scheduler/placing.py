"""Whether jobs that are admitted together all get their nodes, in whatever order Kubernetes places them."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from pools.capacity import amounts
from pools.capacity.amounts import Amounts
from pools.capacity.demand import Demand
from pools.capacity.packing import ANY_NUMBER, FreeResources, fits_in_any_order, pick


@dataclass
class Batch:
    """Like tasks that may go on the same nodes."""

    demand: Demand
    nodes: frozenset[str]
    slots: list[int]  # How many of its heaviest instances each node could take.
    count: int = 0


class Placing:
    """The tasks that Kubernetes has yet to place."""

    def __init__(self, observed: FreeResources) -> None:
        self.observed = observed
        self.batches: list[Batch] = []

    def add(self, demand: Demand, nodes: Collection[str]) -> None:
        self._batch(demand, nodes).count += 1

    def has_room_for(self, demand: Demand, nodes: Collection[str]) -> bool:
        """Return whether the task and the unplaced ones on its nodes would all be placed whole."""
        new = self._batch(demand, nodes)
        new.count += 1
        rivals = [each for each in self.batches if each.count and not each.nodes.isdisjoint(new.nodes)]
        alone = len(rivals) <= 1 and new.count == 1
        placed = alone or all(self._is_placed(each, rivals) for each in rivals)
        new.count -= 1
        return placed

    def _batch(self, demand: Demand, nodes: Collection[str]) -> Batch:
        among = frozenset(nodes)
        for batch in self.batches:
            if batch.demand.groups == demand.groups and batch.nodes == among:
                return batch
        first = demand.groups[0]
        most = 1 if first.apart else ANY_NUMBER
        slots = [amounts.room_for(self.observed[node], first.requests, most) for node in among]
        self.batches.append(Batch(demand, among, slots))
        return self.batches[-1]

    def _is_placed(self, batch: Batch, rivals: list[Batch]) -> bool:
        others = [(each, each.count - (each is batch)) for each in rivals]
        if len(batch.demand.groups) == 1:
            own, widest = batch.demand.groups[0], max(batch.slots, default=0)
            lost = sum(
                count * group.count * min(widest, _slots_lost(own.requests, group.requests))
                for each, count in others
                for group in each.demand.groups
            )
            if sum(batch.slots) - lost >= own.count:
                return True
        demands = (each.demand for each, count in others for _ in range(count))
        return fits_in_any_order(batch.demand, demands, pick(self.observed, batch.nodes))


def _slots_lost(own: Amounts, other: Amounts) -> int:
    """Return the most instances that lose their room to one other instance."""
    return max(math.ceil(other.get(name, 0) / amount) for name, amount in own.items())
