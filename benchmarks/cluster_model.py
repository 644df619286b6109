"""A pool of 8-GPU nodes that runs jobs of known length under a policy, with a simulated clock."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache

from jobs.admission.scheduler import (
    Admitted,
    Decisions,
    PoolState,
    Request,
    Shape,
    Share,
    Snapshot,
    Turn,
    schedule,
)
from jobs.admission.scheduler.order import use_after
from jobs.admission.scheduler.snapshot import Use
from pools.capacity import PoolNode
from pools.capacity.demand import Demand, Group
from pools.capacity.packing import FreeResources, add_to

POOL, GPU, PER_NODE = "pool", "gpu", 8
MIN_RUN = 300
CHECKPOINT_SECONDS = 1800


@cache
def shape(count: int, cards: int) -> Shape:
    return Shape({POOL: Demand(groups=[Group({GPU: cards}, count)], accelerator=GPU)})


def cards_of(request: Request) -> int:
    return request.shape.charges[POOL].cards


def make_pool(nodes: int, shares: dict[int, Share], preempts_by_priority: bool = False) -> PoolState:
    machines = [PoolNode(f"n{at}", f"n{at}", "", GPU, {GPU: PER_NODE}) for at in range(nodes)]
    return PoolState(machines, shares, min_run=MIN_RUN, preempts_by_priority=preempts_by_priority)


@dataclass
class Run:
    """A job of the workload, and what became of it."""

    request: Request
    seconds: float
    started: float = math.inf
    saved: float = 0  # The seconds of work that its checkpoints hold.
    lost: float = 0  # GPU-seconds.


@dataclass
class Model:
    pool: PoolState
    runs: dict[str, Run]
    now: float = 0
    use: Use = field(default_factory=dict)
    waiting: dict[str, Request] = field(default_factory=dict)
    running: dict[str, Admitted] = field(default_factory=dict)
    ends: dict[str, float] = field(default_factory=dict)
    wake_ups: list[float] = field(default_factory=list)
    seconds_with_queue: float = 0
    used_with_queue: float = 0  # GPU-seconds.

    def __post_init__(self) -> None:
        self.free = dict.fromkeys(self.pool.names, PER_NODE)

    def snapshot(self) -> Snapshot:
        return Snapshot({POOL: self.pool}, list(self.running.values()), list(self.waiting.values()), self.use)

    def play(self, policy: Callable[["Model"], object]) -> None:
        arrivals = sorted((run.request for run in self.runs.values()), key=lambda each: -each.since)
        while arrivals or self.running or self.wake_ups:
            next_arrival = arrivals[-1].since if arrivals else math.inf
            self._advance(min([next_arrival, *self.ends.values(), *self.wake_ups[:1]]))
            while arrivals and arrivals[-1].since <= self.now:
                self.waiting[arrivals[-1].job] = arrivals[-1]
                arrivals.pop()
            if self.waiting:
                policy(self)

    def room_for(self, request: Request) -> bool:
        group = request.shape.demands[POOL].groups[0]
        return sum(free // group.requests[GPU] for free in self.free.values()) >= group.count

    def place(self, request: Request, choose: Callable[..., str]) -> FreeResources:
        """Put each instance on the emptiest node with `max`, or on the fullest that has room with `min`."""
        group, free, on_nodes = request.shape.demands[POOL].groups[0], dict(self.free), FreeResources()
        for _instance in range(group.count):
            node = choose((each for each in free if free[each] >= group.requests[GPU]), key=free.get)
            free[node] -= group.requests[GPU]
            add_to(on_nodes, {node: group.requests})
        return on_nodes

    def start(self, request: Request, on_nodes: FreeResources, passed: frozenset[str] = frozenset()) -> None:
        for node, held in on_nodes.items():
            self.free[node] -= held[GPU]
            assert self.free[node] >= 0, f"{request.job} was admitted without room"
        run, gone_by = self.runs[request.job], self.now + request.terms.longest_stay
        run.started = min(run.started, self.now)
        del self.waiting[request.job]
        self.running[request.job] = Admitted(request, self.now, on_nodes, gone_by, passed=passed)
        self.ends[request.job] = self.now + run.seconds - run.saved
        if request.terms.preemptible or self.pool.preempts_by_priority:
            heapq.heappush(self.wake_ups, self.now + MIN_RUN)

    def apply(self, decisions: Decisions) -> None:
        for start in decisions.starts:
            self.start(start.request, start.on_nodes, start.passed)
        for job in decisions.waits:
            turn = decisions.reservations[job].turn if job in decisions.reservations else Turn.USUAL
            if turn is not self.waiting[job].turn:
                self.waiting[job] = replace(self.waiting[job], turn=turn)
        for victim, taker, _why in decisions.preemptions:
            self._preempt(victim, taker)

    def _preempt(self, victim: Admitted, taker: Request) -> None:
        """It holds its GPUs for all of its grace time, and loses what it did since its last checkpoint."""
        request, run = victim.request, self.runs[victim.request.job]
        unsaved = (self.now - victim.since) % CHECKPOINT_SECONDS
        run.saved += self.now - victim.since - unsaved
        run.lost += (unsaved + request.terms.grace) * cards_of(request)
        request = replace(request, turn=Turn.USUAL, preempted_by=request.preempted_by | {taker.job})
        self.ends[request.job] = gone_by = self.now + request.terms.grace
        self.running[request.job] = replace(victim, request=request, leaving=True, gone_by=gone_by)

    def _advance(self, then: float) -> None:
        if self.waiting:
            self.seconds_with_queue += then - self.now
            self.used_with_queue += (then - self.now) * (PER_NODE * len(self.free) - sum(self.free.values()))
        self.use, self.now = use_after(self.use, self.running.values(), then - self.now), then
        while self.wake_ups and self.wake_ups[0] <= then:
            heapq.heappop(self.wake_ups)
        for job in [job for job, end in self.ends.items() if end <= then]:
            del self.ends[job]
            ended = self.running.pop(job)
            for node, held in ended.on_nodes.items():
                self.free[node] += held[GPU]
            if ended.leaving:
                self.waiting[job] = ended.request


def scheduler(model: Model, check: Callable[[Snapshot, Decisions], object] = lambda *_: None) -> None:
    """Trainshed's, called again for as long as it only waits for pods to be placed."""
    while model.waiting:
        snapshot = model.snapshot()
        decisions = schedule(snapshot, model.now)
        check(snapshot, decisions)
        model.apply(decisions)
        if not decisions.starts or not _stopped_short(decisions):
            return


def _stopped_short(decisions: Decisions) -> bool:
    codes: Iterable[str] = (cause.code for cause in decisions.waits.values())
    return len(decisions.starts) + len(decisions.waits) < len(decisions.order) or "settling" in codes
