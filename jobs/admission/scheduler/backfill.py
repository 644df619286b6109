"""What is reserved for waiting jobs, and which later jobs may use it meanwhile."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from jobs.admission.scheduler.clearing import Clearing, clear, place_by_place
from jobs.admission.scheduler.fit import Capacity, Part
from jobs.admission.scheduler.snapshot import Admitted, Request, Shape
from pools.capacity import amounts
from pools.capacity.amounts import Amounts
from pools.capacity.packing import FreeResources, add_to, pick

# Behind a job without a time limit nobody knows the reserved start, so only jobs this short may pass.
SHORT = 600


@dataclass
class Reserved:
    """A node or a limit."""

    until: float  # A job that is gone by then may use all of it.
    spare: Amounts  # Any other may use only this.
    requests: list[Request]


class Reservations:
    def __init__(self, capacity: Capacity, now: float) -> None:
        self.capacity, self.now = capacity, now
        self.places: dict[str, Reserved] = {}
        self.awaited: set[Admitted] = set()  # What these jobs hold is promised.
        self._leaving: FreeResources = {}
        self.expect_end(job for job in capacity.taken if job.leaving)

    def expect_end(self, jobs: Iterable[Admitted]) -> None:
        for job in jobs:
            self.awaited.add(job)
            add_to(self._leaving, self.capacity.taken[job])

    def free_soon(self, parts: list[Part]) -> FreeResources:
        """Return what is free and not reserved, once the jobs that were told to end are gone."""
        free = pick(self.capacity.free, (place for part in parts for place in part.places))
        add_to(free, pick(self._leaving, free.keys() & self._leaving.keys()))
        reserved = free.keys() & self.places.keys()
        return free | {place: amounts.least(free[place], self.places[place].spare) for place in reserved}

    def earliest(self, parts: list[Part], ends: Mapping[Admitted, float]) -> Clearing | None:
        """Return the room that is sure to be free first, or else that which the fewest jobs hold.

        `ends` says by when each job in the parts' places is gone.
        """
        free, taken = self.free_soon(parts), self.capacity.taken
        jobs = [job for job in ends if job not in self.awaited]
        limited = sorted((job for job in jobs if ends[job] < math.inf), key=ends.__getitem__)
        if found := clear(parts, free, taken, limited):
            return found
        later = dict(free)
        for job in limited:
            add_to(later, taken[job])
        open_ended = [job for job in jobs if ends[job] == math.inf]
        # The longer a job has run, the longer it tends to go on.
        ranked = place_by_place(parts, later, taken, open_ended, lambda job: (-job.since,))
        return clear(parts, free, taken, [*limited, *ranked])

    def keep(self, request: Request, clearing: Clearing, ends: Iterable[float]) -> None:
        """Reserve the room. `ends` are those of the jobs in the way."""
        until = max((self.now + SHORT if end == math.inf else end for end in ends), default=-math.inf)
        self.awaited.update(clearing.gone)
        for place, spare in clearing.spare.items():
            before = self.places.get(place) or Reserved(until, spare, [])
            self.places[place] = Reserved(min(until, before.until), spare, [*before.requests, request])

    def outlasted(self, gone_by: float) -> list[str]:
        return [place for place, each in self.places.items() if gone_by > each.until]

    def most_taken(self, request: Request, places: Iterable[str]) -> FreeResources:
        """Return the most that the job could take of each place, since Kubernetes chooses its nodes."""
        asked = {limit.key: limit.asked for limit in self.capacity.limits(request)}
        return {place: asked.get(place) or self._most_on(request.shape, place) for place in places}

    def closed(self, most_taken: FreeResources) -> set[str]:
        """Return the places in which a job that outlasts the reservation could delay it."""
        return {p for p, most in most_taken.items() if not amounts.room_for(self.places[p].spare, most, 1)}

    def use_spare(self, most_taken: FreeResources) -> None:
        for place, most in most_taken.items():
            self.places[place].spare = amounts.less(self.places[place].spare, most)

    def _most_on(self, shape: Shape, node: str) -> Amounts:
        most: Amounts = {}
        for pool, demand in shape.demands.items():
            for group in demand.groups if node in self.capacity.pools[pool].names else ():
                # At least one, as the node may have room by the time that the pod is placed.
                fitting = amounts.room_for(self.capacity.free[node], group.requests, group.count)
                most = amounts.less(most, group.requests, -(1 if group.apart else max(1, fitting)))
        return most
