"""What the scheduler is told: the pools, the jobs that hold resources in them, and those that wait."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from jobs.models import Reason
from jobs.planning.plan import Placement
from jobs.planning.spec import Assignment
from pools.capacity import PoolNode, amounts
from pools.capacity.demand import Demand
from pools.capacity.packing import FreeResources
from pools.quota import Charge, Quota

MILLICORES_PER_CARD = 100_000
Use = dict[tuple[str, int, int], float]  # Decayed accelerator-seconds, by pool, workspace and owner.


def use_per_second(charge: Charge) -> float:
    """Return the accelerators, or for a job without any, a hundredth of its cores."""
    return charge.cards or charge.cpu / MILLICORES_PER_CARD


@dataclass(frozen=True, eq=False)
class Shape:
    """What a job asks of each pool. Like jobs share one object, so that a pass answers them only once."""

    demands: dict[str, Demand]
    faulty_nodes: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def pools(self) -> tuple[str, ...]:
        return tuple(self.demands)

    @cached_property
    def charges(self) -> dict[str, Charge]:
        return {pool: demand.charged for pool, demand in self.demands.items()}

    @cached_property
    def use_rates(self) -> dict[str, float]:
        return {pool: use_per_second(charge) for pool, charge in self.charges.items()}

    @cached_property
    def size(self) -> float:
        return sum(self.use_rates.values())

    @cached_property
    def instances(self) -> int:
        return sum(demand.count for demand in self.demands.values())

    def resized(self, instances: int) -> "Shape":
        """Return an elastic job's shape at another size. Such a job has one pool."""
        return replace(self, demands={pool: each.resized(instances) for pool, each in self.demands.items()})


class Terms(NamedTuple):
    """How long a job may keep its resources, and how much it may have if it is elastic."""

    preemptible: bool = False
    time_limit: int | None = None
    grace: int = 0
    retention: int = 0
    least_instances: int = 0
    most_instances: int = 0

    @property
    def longest_stay(self) -> float:
        return self.time_limit + max(self.grace, self.retention) if self.time_limit else math.inf


class Turn(IntEnum):
    """A job that has begun to collect its resources stays ahead of the others of its priority."""

    PREEMPTING = 0
    RESERVED = 1
    USUAL = 2


class Choice(NamedTuple):
    """What a job asks for if it runs in these pools."""

    assignment: Assignment
    shape: Shape
    terms: Terms
    held_back: Reason | None = None


@dataclass(frozen=True, eq=False)
class Choices:
    """Those of a job that names several pools. Like jobs share one object."""

    listed: Sequence[Choice]  # By preference.
    # Set if the job may be split over the listed pools. It returns None for a split that is ruled out.
    plan_split: Callable[[Assignment], Choice | None] | None = None


@dataclass(frozen=True, eq=False)
class Request:
    job: str
    workspace: int
    owner: int
    shape: Shape  # While an elastic job waits, its smallest.
    priority: int = 0
    since: float = 0
    terms: Terms = field(default_factory=Terms)
    turn: Turn = Turn.USUAL
    preempted_by: frozenset[str] = frozenset()
    # It only holds its place: its port is taken, or a dry run has yet to show room in its namespace.
    held_back: Reason | None = None
    like_runs: Sequence[float] = ()  # How long like jobs ran, shortest first.
    choices: Choices | None = None  # Until one is taken, the shape and the terms are those of the first.
    assignment: Assignment = ()  # That of the choice taken.

    def taking(self, choice: Choice) -> "Request":
        return replace(self, **choice._asdict())

    @property
    def shapes(self) -> list[Shape]:
        return [each.shape for each in self.choices.listed] if self.choices else [self.shape]

    def shape_in(self, pool: str) -> Shape | None:
        """Return what it asks for if it runs in that pool, or None if it does not wait for the pool."""
        return next((each for each in self.shapes if pool in each.pools), None)


@dataclass(frozen=True, eq=False)
class Admitted:
    request: Request
    since: float  # When it began to run, or until then, when it was admitted.
    on_nodes: FreeResources
    gone_by: float = math.inf  # At the latest.
    unplaced: Mapping[str, tuple[Demand, Placement]] = field(default_factory=dict)  # On no node yet, by pool.
    fresh: bool = False  # Kubernetes is about to place those.
    leaving: bool = False  # It was told to end.
    retained: bool = False  # Its command has ended, so it has no work to lose.
    passed: frozenset[str] = frozenset()  # The waiting jobs whose reserved resources it borrowed.


class Share(NamedTuple):
    """A workspace's grant."""

    quota: Quota = Quota()
    member_limit: Quota = Quota()
    weight: int = 1
    namespace: str = ""


@dataclass(frozen=True)
class PoolState:
    nodes: list[PoolNode] | None  # None: unknown, or another scheduler keeps the queue. Only quotas apply.
    shares: dict[int, Share]  # By workspace.
    reachable: bool = True
    superseded: bool = False
    scheduled: bool = True  # Kubernetes picks among these nodes: they are neither declared nor this machine.
    quarantined: list[str] = field(default_factory=list)
    namespace_problems: dict[int, str] = field(default_factory=dict)  # By workspace.
    min_run: float = 0
    preempts_by_priority: bool = False

    @cached_property
    def without_us(self) -> FreeResources:
        return {node.uid: amounts.less(node.allocatable, node.foreign_requests) for node in self.nodes or []}

    @cached_property
    def names(self) -> dict[str, str]:
        return {node.uid: node.name for node in self.nodes or []}


@dataclass(frozen=True)
class Snapshot:
    """Pools on one cluster draw on the same room: nodes are known by UID, and amounts by resource name."""

    pools: dict[str, PoolState]
    admitted: Sequence[Admitted] = ()
    waiting: Sequence[Request] = ()
    use: Use = field(default_factory=dict)

    def sharing_nodes_with(self, pools: tuple[str, ...]) -> set[str]:
        """Return those pools, and the others that have one of their nodes."""
        nodes = {uid for name in pools for uid in self.pools[name].names}
        return {*pools, *(name for name, pool in self.pools.items() if not nodes.isdisjoint(pool.names))}
