"""The fair order of waiting jobs, and the recent use that it goes by."""

import math
from collections import defaultdict
from collections.abc import Iterable

from jobs.admission.scheduler.snapshot import Admitted, Request, Share, Snapshot, Turn, Use

HALF_LIFE = 24 * 3600
MEAN_LIFE = HALF_LIFE / math.log(2)
# A job counts with this much use from its start, so that one team cannot take all that is freed at once.
ADVANCE = 3600


def decayed(start: float, end: float, now: float) -> float:
    """Return what the seconds from `start` to `end` count for at `now`."""
    return MEAN_LIFE * (math.exp((end - now) / MEAN_LIFE) - math.exp((start - now) / MEAN_LIFE))


def use_after(use: Use, admitted: Iterable[Admitted], seconds: float) -> Use:
    """Return the use once those jobs have run for so many more seconds."""
    left = math.exp(-seconds / MEAN_LIFE)
    return _with_jobs({key: each * left for key, each in use.items()}, admitted, decayed(-seconds, 0, 0))


def fair_order(snapshot: Snapshot) -> list[Request]:
    """Sort by priority, by the workspace's use for its weight, by the member's use, and by age.

    Each job counts as use for those behind it, so teams and members with equal use take turns.
    """
    of_members = _with_jobs(snapshot.use, snapshot.admitted, ADVANCE)
    of_teams: defaultdict[tuple[str, int], float] = defaultdict(float)
    for (pool, workspace, _owner), use in of_members.items():
        of_teams[pool, workspace] += use
    queues = defaultdict(list)
    for request in sorted(snapshot.waiting, key=lambda each: (-each.priority, each.turn, each.since)):
        queues[request.workspace, request.shape.pools].append(request)

    ranked: list[tuple[int, Turn, float, float, int, Request]] = []
    for (workspace, pools), queue in queues.items():
        owners = {request.owner for request in queue}
        members = {o: sum(of_members.get((pool, workspace, o), 0) for pool in pools) for o in owners}
        use = sum(of_teams[pool, workspace] for pool in pools)
        weight = min(_weight(snapshot, pool, workspace) for pool in pools)
        for request in _by_member(queue, members) if len(owners) > 1 else queue:
            ranked.append(
                (-request.priority, request.turn, use / weight, request.since, len(ranked), request)
            )
            use += request.shape.size * ADVANCE
    return [each[-1] for each in sorted(ranked)]


def _by_member(queue: list[Request], use: dict[int, float]) -> list[Request]:
    ranked = []
    for position, request in enumerate(queue):
        ranked.append((-request.priority, request.turn, use[request.owner], position))
        use[request.owner] += request.shape.size * ADVANCE
    return [queue[each[-1]] for each in sorted(ranked)]


def _with_jobs(use: Use, admitted: Iterable[Admitted], seconds: float) -> Use:
    total = defaultdict(float, use)
    for request in (job.request for job in admitted):
        for pool, rate in request.shape.use_rates.items():
            total[pool, request.workspace, request.owner] += rate * seconds
    return dict(total)


def _weight(snapshot: Snapshot, pool: str, workspace: int) -> int:
    return snapshot.pools[pool].shares.get(workspace, Share()).weight if pool in snapshot.pools else 1
