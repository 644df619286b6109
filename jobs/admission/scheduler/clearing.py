"""Which jobs must end for a waiting one to fit. Reservations and preemption both ask that."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jobs.admission.scheduler.fit import Part, assign
from jobs.admission.scheduler.snapshot import Admitted
from pools.capacity import amounts
from pools.capacity.amounts import Amounts
from pools.capacity.packing import FreeResources, add_to

Taken = Mapping[Admitted, FreeResources]
Cost = tuple[float, ...]


class Clearing(NamedTuple):
    gone: list[Admitted]
    needs: FreeResources  # What the waiting job then takes of each place.
    spare: FreeResources  # What it leaves there.


def clear(parts: list[Part], free: FreeResources, taken: Taken, jobs: Iterable[Admitted]) -> Clearing | None:
    """End the jobs in their order until the parts fit, and then spare those that were not in the way."""
    room = {place: free[place] for part in parts for place in part.places}
    slots, gone, ending = [Slots(part, room) for part in parts], [], iter(jobs)
    while not all(each.suffice for each in slots) or (needs := assign(parts, room)) is None:
        if (job := next(ending, None)) is None:
            return None
        gone.append(job)
        for place, freed in taken[job].items():
            if place in room:
                room[place] = amounts.less(room[place], freed, -1)
                for each in slots:
                    each.update(place, room[place])

    spare = {place: amounts.less(room[place], need) for place, need in needs.items()}
    in_the_way = []
    for job in reversed(gone):
        held = {place: each for place, each in taken[job].items() if place in needs}
        if any(spare[p][name] < each.get(name, 0) for p, each in held.items() for name in needs[p]):
            in_the_way.append(job)
        else:
            add_to(spare, held, -1)
    return Clearing(in_the_way[::-1], needs, spare)


class Slots:
    """Counts the instances of each size that a part's places could take, which is quicker than packing."""

    def __init__(self, part: Part, room: FreeResources) -> None:
        self.groups = part.demand.groups
        self.by_place = {place: self._count(room[place]) for place in part.places}
        self.totals = [sum(each[at] for each in self.by_place.values()) for at in range(len(self.groups))]

    @property
    def suffice(self) -> bool:
        return all(total >= group.count for total, group in zip(self.totals, self.groups, strict=True))

    def update(self, place: str, room: Amounts) -> None:
        if (before := self.by_place.get(place)) and (now := self._count(room)) != before:
            self.by_place[place] = now
            self.totals = [t + new - old for t, new, old in zip(self.totals, now, before, strict=True)]

    def _count(self, room: Amounts) -> list[int]:
        return [
            amounts.room_for(room, each.requests, 1 if each.apart else each.count) for each in self.groups
        ]


def place_by_place(
    parts: list[Part],
    free: FreeResources,
    taken: Taken,
    jobs: Sequence[Admitted],
    cost: Callable[[Admitted], Cost],
) -> Iterator[Admitted]:
    """Yield the jobs so that the first ones make room for the most instances with the fewest and cheapest."""
    by_place = defaultdict(list)
    for job in sorted(jobs, key=cost):
        for place in taken[job]:
            by_place[place].append(job)
    of_parts = []
    for demand, places in parts:
        bundles = []
        for place in places:
            held = [(job, taken[job][place]) for job in by_place.get(place, ())]
            rank: tuple[float, Cost] = (0, ())
            for bundle, gained in _bundles(held, free[place], demand.groups[0].requests, demand.count):
                # A node's later bundles help only after its earlier ones.
                rank = max(rank, (len(bundle) / gained, max(map(cost, bundle))))
                bundles.append((rank, bundle))
        of_parts.append(sorted(bundles, key=lambda each: each[0]))
    ranked = (job for bundles in of_parts for _rank, bundle in bundles for job in bundle)
    yield from dict.fromkeys([*ranked, *jobs])


def _bundles(
    held: list[tuple[Admitted, Amounts]], room: Amounts, need: Amounts, most: int
) -> Iterator[tuple[list[Admitted], int]]:
    """Yield the sets of a place's jobs that each make room for more instances, with how many more."""
    slots = amounts.room_for(room, need, most)
    if len(held) > 1:  # Those first that free the most of what is scarcest.
        name = min(need, key=lambda each: room.get(each, 0) / need[each])
        lack = need[name] * (slots + 1) - room.get(name, 0)
        held = sorted(held, key=lambda each: -min(each[1].get(name, 0), lack))
    bundle = []
    for job, freed in held:
        if slots == most:
            return
        bundle.append(job)
        room = amounts.less(room, freed, -1)
        if (more := amounts.room_for(room, need, most)) > slots:
            yield bundle, more - slots
            bundle, slots = [], more
