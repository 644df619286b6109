"""Shares one task's instances among its pools."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from jobs.admission.scheduler.snapshot import Request
from jobs.planning.spec import Assignment


def split(wholes: Sequence[Request], fits: Callable[[Request], object]) -> Request | None:
    """Return the job split so that it `fits`, or None. `wholes` are its forms in single pools.

    The pool with the most room is filled first, so that few instances talk across pools.
    """
    if len(wholes) < 2 or not (choices := wholes[0].choices) or not (plan := choices.plan_split):
        return None
    [(_pool, total)] = wholes[0].assignment

    def taking(assignment: Assignment) -> Request | None:
        choice = plan(assignment)
        return wholes[0].taking(choice) if choice else None

    def most_in(pool: str, beside: Assignment, wanted: int) -> int:
        def too_many(count: int) -> bool:
            part = taking((*beside, (pool, count)))
            return part is None or bool(part.held_back) or not fits(part)

        return 0 if too_many(1) else 1 + bisect_left(range(2, wanted + 1), True, key=too_many)

    room = {pool: most_in(pool, (), total - 1) for each in wholes for pool in each.shape.pools}
    if sum(room.values()) < total:
        return None
    assignment: Assignment = ()
    for pool in sorted(room, key=room.__getitem__, reverse=True):
        # Asked again, since the pools may share nodes.
        if count := most_in(pool, assignment, min(total, room[pool])):
            assignment, total = (*assignment, (pool, count)), total - count
        if not total:
            return taking(assignment)
    return None
