"""A node as one pool sees it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pools.capacity import amounts
from pools.capacity.amounts import PODS, Amounts
from pools.sizes import Size

UNLIMITED = 10_000


class OurPod(NamedTuple):
    """One of our pods, bound to a node and unfinished. It may belong to another pool of the cluster."""

    job_id: str
    attempt: int
    pool: str
    requests: Amounts


@dataclass(frozen=True)
class PoolNode:
    """The properties give its amounts as sizes, in which the cards are those of the pool's kind."""

    uid: str
    name: str
    arch: str
    accelerator: str
    allocatable: Amounts
    foreign_requests: Amounts = field(default_factory=dict)  # Of pods that Trainshed did not start.
    system_requests: Amounts = field(default_factory=dict)  # The part of those that never goes away.
    ours: list[OurPod] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    obstacle: str = ""  # "not_ready", "cordoned", "tainted", "excluded" or "quarantined".
    taint: str = ""
    runtime: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def usable(self) -> bool:
        return not self.obstacle

    @property
    def unrequested(self) -> Amounts:
        requested = amounts.total([self.foreign_requests, *(holder.requests for holder in self.ours)])
        return amounts.less(self.allocatable, requested)

    @cached_property
    def when_empty(self) -> Amounts:
        """What jobs can ever have of it."""
        return amounts.less(self.allocatable, self.system_requests) | {PODS: UNLIMITED}

    @cached_property
    def size_when_empty(self) -> Size:
        return self.total - self.system

    @property
    def total(self) -> Size:
        return amounts.to_size(self.allocatable, self.accelerator)

    @property
    def foreign(self) -> Size:
        return amounts.to_size(self.foreign_requests, self.accelerator)

    @property
    def system(self) -> Size:
        return amounts.to_size(self.system_requests, self.accelerator)

    @property
    def free(self) -> Size:
        return amounts.to_size(self.unrequested, self.accelerator)

    @property
    def free_pods(self) -> int:
        return max(0, self.allocatable.get(PODS, 0) - self.foreign_requests.get(PODS, 0) - len(self.ours))
