"""Who must give way to whom, and the choice of victims."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from jobs.admission.scheduler.clearing import Clearing, Cost, clear, place_by_place
from jobs.admission.scheduler.fit import Capacity, Part
from jobs.admission.scheduler.quotas import Standing
from jobs.admission.scheduler.snapshot import Admitted, PoolState, Request
from jobs.models import Why
from pools.capacity.packing import FreeResources

MOST_RECONSIDERED = 32


class Rank(NamedTuple):
    """All that decides whether one job may preempt another."""

    workspace: int
    priority: int
    preemptible: bool
    standing: Standing


def can_be_preempted(request: Request, pools: dict[str, PoolState]) -> bool:
    names = request.shape.pools
    return bool(names) and (request.terms.preemptible or all(pools[n].preempts_by_priority for n in names))


def min_run(request: Request, pools: dict[str, PoolState]) -> float:
    return max(pools[name].min_run for name in request.shape.pools)


def ground(taker: Rank, victim: Rank) -> Why | None:
    """Return why a job that can be preempted at all must give way to another, if it must."""
    own, protected = taker.workspace == victim.workspace, victim.standing.guaranteed
    if taker.standing.guaranteed and victim.preemptible:
        if not own and not protected:
            return Why.PREEMPTED_FOR_QUOTA
        beyond_quota = not protected or taker.standing is Standing.DISPLACING
        if own and beyond_quota and not taker.preemptible and taker.priority == victim.priority:
            return Why.PREEMPTED_FOR_QUOTA
    # The victim would take its guarantee back at once.
    in_vain = protected and not own and taker.preemptible and not taker.standing.guaranteed
    return Why.PREEMPTED_FOR_PRIORITY if taker.priority > victim.priority and not in_vain else None


class Victims:
    def __init__(self, capacity: Capacity, now: float) -> None:
        self.capacity, self.now = capacity, now
        self._by_rank: defaultdict[Rank, list[Admitted]] = defaultdict(list)
        self._passed: defaultdict[str, list[Admitted]] = defaultdict(list)
        self._grounds, self._cost = cache(self._find_grounds), cache(self._find_cost)
        self.protected_until = cache(self._protected_until)
        for job, standing in capacity.standings.items():
            if not job.leaving and can_be_preempted(job.request, capacity.pools):
                self._by_rank[_rank(job.request, standing)].append(job)
                for other in job.passed:
                    self._passed[other].append(job)

    def rights(self, request: Request, standing: Standing) -> Hashable:
        """Return a value that jobs with the same possible victims share. It is false if there are none."""
        grounds = self._by_rank and self._grounds(_rank(request, standing))
        own = request.job in self._passed or (grounds and request.preempted_by)
        return request.job if own else grounds or None

    def of(self, request: Request, standing: Standing) -> dict[Admitted, Why]:
        """Return the jobs that must give way to this one once they have had their minimum run, and why."""
        found = dict.fromkeys(self._passed.get(request.job, ()), Why.PREEMPTED_FOR_RESERVATION)
        grounds = dict(self._grounds(_rank(request, standing)))
        for rank, jobs in self._by_rank.items():
            found |= dict.fromkeys(jobs, grounds[rank]) if rank in grounds else {}
        if request.preempted_by:
            return {job: why for job, why in found.items() if job.request.job not in request.preempted_by}
        return found

    def choose(self, parts: list[Part], free: FreeResources, jobs: Sequence[Admitted]) -> Clearing | None:
        """Return the fewest and cheapest of the jobs whose end lets all the parts fit."""
        taken = self.capacity.taken
        if not clear(parts, free, taken, jobs):  # This is quicker.
            return None
        found = clear(parts, free, taken, place_by_place(parts, free, taken, jobs, self._cost))
        if found is None or not 1 < len(found.gone) <= MOST_RECONSIDERED:
            return found
        # One job on several nodes may do for many, and another placement may spare a victim.
        spread = sorted((job for job in jobs if len(job.on_nodes) > 1), key=self._cost)
        for job in spread[:MOST_RECONSIDERED]:
            if alone := clear(parts, free, taken, [job]):
                return alone
        for job in sorted(found.gone, key=self._cost, reverse=True):
            if job in found.gone:
                found = clear(parts, free, taken, [each for each in found.gone if each is not job]) or found
        return found

    def _protected_until(self, job: Admitted) -> float:
        until = job.since + min_run(job.request, self.capacity.pools)
        return self.now if job.retained else max(self.now, until)

    def _find_cost(self, job: Admitted) -> Cost:
        if job.retained:
            return (-1,)
        guaranteed = self.capacity.standings[job].guaranteed
        return guaranteed, job.request.priority, job.request.shape.size * (self.now - job.since)

    def _find_grounds(self, taker: Rank) -> frozenset[tuple[Rank, Why]]:
        return frozenset((rank, why) for rank in self._by_rank if (why := ground(taker, rank)))


def _rank(request: Request, standing: Standing) -> Rank:
    return Rank(request.workspace, request.priority, request.terms.preemptible, standing)
