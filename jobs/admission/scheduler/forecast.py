"""Estimates when waiting jobs will start, by running the scheduler forward as if no other job came."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from jobs.admission.scheduler.decisions import Decisions
from jobs.admission.scheduler.elastic import shrunk
from jobs.admission.scheduler.fit import Capacity
from jobs.admission.scheduler.order import use_after
from jobs.admission.scheduler.schedule import schedule
from jobs.admission.scheduler.snapshot import Admitted, Request, Snapshot, Turn
from jobs.admission.scheduler.victims import can_be_preempted, min_run

MOST_WORK = 300_000  # The jobs and nodes that all passes together may look at.
STEP = 0.05  # A pass takes in up to this share of the running jobs, if they end that close together.
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Basis(StrEnum):
    TIME_LIMITS = "time_limits"  # The start is the latest.
    SIMILAR_JOBS = "similar_jobs"
    SOME_JOBS = "some_jobs"  # As the last, but others have neither a limit nor a history.


class Estimate(NamedTuple):
    start: float
    basis: Basis


def forecast(
    snapshot: Snapshot, now: float, wanted: Collection[str] | None = None, most_work: int = MOST_WORK
) -> dict[str, Estimate]:
    """Return the estimates by job. It stops once it has the `wanted` ones, or has done its most work."""
    future = Future(snapshot, now)
    open_jobs = {each.job for each in snapshot.waiting if wanted is None or each.job in wanted}
    work, nodes = 0, sum(len(pool.nodes or ()) for pool in snapshot.pools.values())
    while not open_jobs <= future.estimates.keys() and work < most_work:
        work += len(future.waiting) + len(future.ends) + nodes
        if not future.take_pass() and not future.advance():
            break
    return {job: each for job, each in future.estimates.items() if each and job in open_jobs}


class Future:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.began = self.now = now
        self.pools = {name: replace(pool, scheduled=False) for name, pool in snapshot.pools.items()}
        self.use, self.waiting = snapshot.use, {each.job: each for each in snapshot.waiting}
        self.estimates: dict[str, Estimate | None] = {}
        self.ends: dict[Admitted, float] = {}
        self.returning: dict[Admitted, Request] = {}
        self.guessed: set[Admitted] = set()  # Their ends come from like jobs.
        self.guessed_in: set[str] = set()
        self.unknown_in: set[str] = set()
        self._neighbours = cache(snapshot.sharing_nodes_with)
        self._draws: Counter[int] = Counter()
        capacity = Capacity(snapshot)
        for job, taken in capacity.taken.items():
            on_nodes = {uid: each for uid, each in taken.items() if uid in capacity.empty}
            self._add(replace(job, on_nodes=on_nodes, unplaced={}, fresh=False))

    def take_pass(self) -> bool:
        """Returns whether the pass stopped short."""
        snapshot = Snapshot(self.pools, list(self.ends), list(self.waiting.values()), self.use)
        decisions = schedule(snapshot, self.now)
        for request, _candidates, on_nodes, passed in decisions.starts:
            del self.waiting[request.job]
            self.estimates.setdefault(request.job, self._estimate(request))
            gone_by = self.now + request.terms.longest_stay
            self._add(Admitted(request, self.now, on_nodes, gone_by, passed=passed))
        self._keep_turns(decisions)
        for victim, taker, _why in decisions.preemptions:
            del self.ends[victim]
            request, gone_by = victim.request, self.now + victim.request.terms.grace
            self.ends[leaving := replace(victim, leaving=True, gone_by=gone_by)] = gone_by
            if not victim.retained:
                takers = request.preempted_by | {taker.job}
                self.returning[leaving] = replace(shrunk(request), turn=Turn.USUAL, preempted_by=takers)
        return len(decisions.waits) < len(snapshot.waiting) - len(decisions.starts)

    def advance(self) -> bool:
        """Go to the next time at which something may start. Returns False if there is none."""
        moments = [*self.ends.values(), *map(self._unprotected_at, self.ends)]
        if not (moments := sorted(each for each in moments if self.now < each < math.inf)):
            return False
        close = bisect_right(moments, moments[0] + STEP * (moments[0] - self.began))
        then = moments[min(close - 1, int(STEP * len(self.ends)))]
        self.use, self.now = use_after(self.use, self.ends, then - self.now), then
        for job in [job for job, end in self.ends.items() if end <= then]:
            del self.ends[job]
            if job in self.guessed:
                self.guessed_in.update(job.request.shape.pools)
            if request := self.returning.pop(job, None):
                self.waiting[request.job] = request
        return True

    def _keep_turns(self, decisions: Decisions) -> None:
        for job in decisions.waits:
            turn = decisions.reservations[job].turn if job in decisions.reservations else Turn.USUAL
            if turn is not self.waiting[job].turn:
                self.waiting[job] = replace(self.waiting[job], turn=turn)

    def _add(self, job: Admitted) -> None:
        end, runs = job.gone_by, job.request.like_runs
        longer = runs[bisect_right(runs, self.now - job.since) :]
        if longer and not (job.leaving or job.retained):
            # The first of its kind gets the median, and further ones spread evenly over what was seen.
            share = (0.5 + GOLDEN_RATIO * self._draws[id(runs)]) % 1
            self._draws[id(runs)] += 1
            if (usual := job.since + longer[int(share * len(longer))]) < end:
                end = usual
                self.guessed.add(job)
        if end == math.inf:
            self.unknown_in.update(job.request.shape.pools)
        self.ends[job] = max(end, self.now + 1)

    def _unprotected_at(self, job: Admitted) -> float:
        request, pools = job.request, self.pools
        return job.since + min_run(request, pools) if can_be_preempted(request, pools) else math.inf

    def _estimate(self, request: Request) -> Estimate | None:
        pools = request.shape.pools
        if any(self.pools[name].nodes is None for name in pools):  # The cluster decides.
            return None
        if self.guessed_in.isdisjoint(self._neighbours(pools)):
            return Estimate(self.now, Basis.TIME_LIMITS)
        return Estimate(
            self.now, Basis.SIMILAR_JOBS if self.unknown_in.isdisjoint(pools) else Basis.SOME_JOBS
        )
