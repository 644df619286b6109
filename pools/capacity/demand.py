"""What an attempt asks of one pool's nodes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from pydantic import BaseModel

from pools.capacity.amounts import CPU, MEMORY, PODS, Amounts
from pools.quota import Charge


@dataclass(frozen=True)
class Group:
    """Instances with the same requests. Those kept `apart` each need a node without another such."""

    requests: Amounts
    count: int
    apart: bool = False

    @property
    def shape(self) -> Hashable:
        return frozenset(self.requests.items())


class Demand(BaseModel):
    groups: list[Group] = []  # Heaviest first.
    accelerator: str = ""  # The resource that counts as cards.
    unit: str = "accelerator"  # What messages call one of those.
    ports: int = 0
    short_of: list[str] = []  # What the job has waited for in the namespace's quota.
    charge: Charge | None = None  # Where it differs from the requests.

    @property
    def cards(self) -> int:
        return sum(group.requests.get(self.accelerator, 0) * group.count for group in self.groups)

    @property
    def charged(self) -> Charge:
        """What counts against quotas."""
        cpu, memory = (sum(g.requests.get(name, 0) * g.count for g in self.groups) for name in (CPU, MEMORY))
        return self.charge or Charge(self.cards, cpu, memory)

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

    def resized(self, count: int) -> "Demand":
        """Return the demand of so many instances, where all are alike."""
        groups = [replace(group, count=count) for group in self.groups]
        charge = Charge(*(amount * count // (self.count or count) for amount in self.charged))
        return self.model_copy(update={"groups": groups, "charge": charge})

    def only(self, resource: str) -> "Demand":
        """Return the same instances, as if they needed a pod slot and no other resource."""
        groups = [
            replace(group, requests={n: a for n, a in group.requests.items() if n in (resource, PODS)})
            for group in self.groups
        ]
        return self.model_copy(update={"groups": groups})
