"""An elastic job waits, reserves and preempts for its smallest size, and starts with what else is free."""

from collections.abc import Callable
from dataclasses import replace

from jobs.admission.scheduler.decisions import Start
from jobs.admission.scheduler.quotas import Quotas
from jobs.admission.scheduler.snapshot import Request
from jobs.models import Reason


def grow(smallest: Start, quotas: Quotas, find_room: Callable[[Request], Start | Reason]) -> Start:
    """Return the largest start that has room, by bisection."""
    request, best = smallest.request, smallest
    fitting, too_many = request.shape.instances, request.terms.most_instances + 1
    while too_many - fitting > 1:
        count = (fitting + too_many) // 2
        larger = replace(request, shape=request.shape.resized(count))
        # Beyond its quota, all of the job would be borrowed.
        found = quotas.standing(larger) is quotas.standing(request) and find_room(larger)
        if isinstance(found, Start) and _is_as_safe(found, smallest):
            best, fitting = found, count
        else:
            too_many = count
    return best


def shrunk(request: Request) -> Request:
    """Return what an admitted job asks for when it waits again."""
    least = request.terms.least_instances
    return replace(request, shape=request.shape.resized(least)) if least else request


def _is_as_safe(larger: Start, smallest: Start) -> bool:
    """More instances are worth neither a faulty node, nor room that a waiting job will take back."""
    return larger.passed <= smallest.passed and all(
        set(chosen.avoided) <= set(larger.candidates[pool].avoided)
        for pool, chosen in smallest.candidates.items()
    )
