"""What is free on each node and within each limit, and whether a job fits into it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from jobs.admission.scheduler.candidates import Candidates, candidates_in
from jobs.admission.scheduler.placing import Placing
from jobs.admission.scheduler.quotas import Limit, Quotas
from jobs.admission.scheduler.snapshot import Admitted, Request, Shape, Snapshot
from jobs.models import Reason, Why, because
from jobs.planning.plan import Placement
from jobs.submission.preflight.capacity import no_room
from pools.capacity import amounts
from pools.capacity.demand import Demand, Group
from pools.capacity.packing import FreeResources, add_to, fits, pack, pick


class Part(NamedTuple):
    """A task with the nodes that it may have, or what the job asks of a limit with that limit's key."""

    demand: Demand
    places: list[str]


def assign(parts: Iterable[Part], free: FreeResources) -> FreeResources | None:
    """Return what the parts would take of each place, or None if they do not all fit."""
    taken: FreeResources = {}
    for demand, places in parts:
        room = pick(free, places)
        room |= {place: amounts.less(room[place], taken[place]) for place in taken if place in room}
        packing = pack(demand, room)
        if packing.unplaced:
            return None
        add_to(taken, packing.taken)
    return taken


def parts_of_limits(limits: Iterable[Limit]) -> list[Part]:
    return [Part(Demand(groups=[Group(limit.asked, 1)]), [limit.key]) for limit in limits]


class Capacity:
    """`free` only shrinks during a pass, so a job that does not fit once never does."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.pools, self.quotas = snapshot.pools, Quotas(snapshot.pools)
        self.empty = {uid: room for pool in self.pools.values() for uid, room in pool.without_us.items()}
        self.free = {uid: dict(room) for uid, room in self.empty.items()}
        self.taken: dict[Admitted, FreeResources] = {}
        self._jobs_in: defaultdict[str, list[Admitted]] = defaultdict(list)
        self.candidates = cache(self._candidates)
        self._possible = cache(self._possible_nodes)
        self._no_room: dict[Shape, Reason] = {}
        for job in snapshot.admitted:
            self.take(job, job.on_nodes)
        self.placing = Placing({uid: dict(self.free[uid]) for uid in self.empty})
        for job in snapshot.admitted:
            for pool, (demand, placement) in job.unplaced.items():
                self._allocate(job, pool, demand, placement)
        self.standings = self.quotas.count_admitted(snapshot.admitted)

    def take(self, job: Admitted, on_nodes: FreeResources) -> None:
        self.taken[job] = taken = {uid: each for uid, each in on_nodes.items() if uid in self.free}
        for limit in self.limits(job.request):
            taken[limit.key] = limit.asked
        for place, each in taken.items():
            self._jobs_in[place].append(job)
            free = self.free[place]
            for name, amount in each.items():
                free[name] = free.get(name, 0) - amount

    def jobs_in(self, parts: Iterable[Part]) -> list[Admitted]:
        return list({job: None for part in parts for place in part.places for job in self._jobs_in[place]})

    def limits(self, request: Request) -> list[Limit]:
        limits = self.quotas.limits(request)
        for limit in limits:
            if limit.key not in self.free:
                self.free[limit.key] = dict(limit.total)
        return limits

    def obstacle(self, request: Request) -> Reason | None:
        """Return a cause that the end of no other job would remove."""
        for name in request.shape.pools:
            pool = self.pools.get(name)
            if pool is None or request.workspace not in pool.shares:
                return because(Why.NOT_GRANTED, pool=name)
            if not pool.reachable:
                return because(Why.SUPERSEDED if pool.superseded else Why.UNREACHABLE, pool=name)
            if problem := pool.namespace_problems.get(request.workspace):
                return because(Why.NAMESPACE_UNUSABLE, pool=name, message=problem)
        return None

    def over_limit(self, request: Request) -> Reason | None:
        for limit in self.limits(request):
            if cause := limit.shortage(self.free[limit.key], request.shape.demands[limit.pool].unit):
                return cause
        return None

    def find_nodes(
        self, shape: Shape, closed: Collection[str] = ()
    ) -> tuple[dict[str, Candidates], FreeResources] | Reason:
        """Return each task's nodes and what the job would take of them, or what it lacks."""
        if shape in self._no_room:
            return self._no_room[shape]
        chosen: dict[str, Candidates] = {}
        parts: list[Part] = []
        taken: FreeResources | None = {}
        for name, demand in shape.demands.items():
            choices = [self._without(name, each, closed) for each in self.candidates(shape, name)]
            if self.pools[name].nodes is None:
                chosen[name] = choices[0]
                continue
            before = taken or {}
            for choice in choices:
                part = Part(demand, self._fullest_first(choice.nodes, demand))
                if (taken := assign([*parts, part], self.free)) is not None:
                    break
            else:
                if closed:
                    return because(Why.RESERVED, pool=name)
                room = {n: amounts.less(self.free[n], before.get(n, {})) for n in choices[0].nodes}
                return self._no_room.setdefault(shape, no_room(name, demand, room))
            chosen[name] = choice
            parts.append(part)
        return chosen, taken or {}

    def ways_to_fit(self, request: Request) -> Iterator[list[Part]]:
        """Yield the job's parts for each choice of CPU architectures, if it would fit once alone."""
        limits = self.limits(request)
        if all(amounts.room_for(limit.total, limit.asked, 1) for limit in limits):
            for tasks in product(*self._possible(request.shape)):
                yield [*parts_of_limits(limits), *tasks]

    def fits_alone(self, request: Request) -> bool:
        """Return whether it would fit if none of our jobs ran, even where its pools share nodes."""
        tasks = len(self.limits(request))
        return any(assign(parts[tasks:], self.empty) is not None for parts in self.ways_to_fit(request))

    def sees_room(self, request: Request) -> bool:
        return all(self.pools[name].nodes is not None for name in request.shape.pools)

    def _possible_nodes(self, shape: Shape) -> list[list[Part]]:
        return [
            [
                Part(demand, each.nodes)
                for each in self.candidates(shape, name)
                if fits(demand, pick(self.empty, each.nodes))
            ]
            for name, demand in shape.demands.items()
            if self.pools[name].nodes is not None
        ]

    def _candidates(self, shape: Shape, pool: str) -> list[Candidates]:
        return candidates_in(self.pools[pool], shape.demands[pool], shape.faulty_nodes.get(pool, []))

    def _fullest_first(self, nodes: list[str], demand: Demand) -> list[str]:
        """Filling nodes up leaves whole ones free for large jobs."""
        return (
            sorted(nodes, key=lambda uid: self.free[uid].get(demand.accelerator, 0))
            if demand.cards
            else nodes
        )

    def _without(self, name: str, among: Candidates, closed: Collection[str]) -> Candidates:
        if not closed:
            return among
        pool, left = self.pools[name], [uid for uid in among.nodes if uid not in closed]
        names = [pool.names[uid] for uid in among.nodes if uid in closed] if pool.scheduled else []
        return replace(among, nodes=left, avoided=among.avoided + names)

    def _allocate(self, job: Admitted, name: str, demand: Demand, placement: Placement) -> None:
        """Set room aside for a job's instances that are on no node yet."""
        pool = self.pools[name]
        occupied = job.on_nodes if demand.groups[0].apart else {}
        allowed = (n for n in pool.nodes or [] if n.usable and n.name not in placement.avoid_nodes)
        among = [n.uid for n in allowed if placement.arch in ("", n.arch) and n.uid not in occupied]
        taken = pack(demand, pick(self.free, among)).taken
        add_to(self.free, taken, -1)
        add_to(self.taken[job], taken)
        for node in taken:
            self._jobs_in[node].append(job)
        if job.fresh and pool.scheduled:
            self.placing.add(demand, among)
