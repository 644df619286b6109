"""Which of its pools a job takes its turn in."""

import math
from collections.abc import Callable, Sequence

from jobs.admission.scheduler.fit import Capacity
from jobs.admission.scheduler.snapshot import Request
from jobs.admission.scheduler.splitting import split

Lateness = tuple[float, float]  # By when it is sure to start, and how many jobs must end for that.
NEVER: Lateness = math.inf, math.inf


def where_to_start(
    forms: Sequence[Request], capacity: Capacity, has_room: Callable[[Request], bool], may_split: bool
) -> Request | None:
    """Return the first form that has room, or else a split.

    A pool whose room is unknown comes last: it would take the job at once, and might keep it waiting.
    """
    seen = [each for each in forms if capacity.sees_room(each)]
    return (
        next(filter(has_room, seen), None)
        or (split(seen, has_room) if may_split else None)
        or next((each for each in forms if each not in seen and has_room(each)), None)
    )


def where_to_wait(
    forms: Sequence[Request], capacity: Capacity, lateness: Callable[[Request], Lateness]
) -> list[Request]:
    """Return the forms that the end of other jobs can help, the soonest first."""
    free = [each for each in forms if not each.held_back]
    if possible := list(filter(capacity.fits_alone, free)):
        return sorted(possible, key=lateness)
    found = split(list(filter(capacity.sees_room, free)), capacity.fits_alone)
    return [found] if found else []
