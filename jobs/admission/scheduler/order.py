"""The fair order of waiting jobs, and the recent use that it goes by."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from jobs.admission.scheduler.snapshot import Admitted, Request, Share, Snapshot, Use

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


class TeamQueue(NamedTuple):
    """One workspace's jobs that wait for the same pools, in its own order."""

    requests: list[Request]
    use: float
    weight: int

    def scores(self, least: Mapping[Request, float]) -> Iterator[tuple[Request, float]]:
        """Yield each job with the use before it, for the weight. One with a `least` score has that."""
        use = self.use
        for request in self.requests:
            use = max(use, least.get(request, 0) * self.weight)
            yield request, use / self.weight
            use += request.shape.size * ADVANCE


def fair_order(snapshot: Snapshot) -> list[Request]:
    """Sort by priority, by the workspace's use for its weight, by the member's use, and by age.

    Each job counts as use for those behind it, so teams and members with equal use take turns.
    """
    queues = list(_team_queues(snapshot))
    scores = _worst_scores(queues, {})
    # With a choice of pools, a job passes no other team in any of them, and its own team does not pass it.
    if with_choice := {request: score for request, score in scores.items() if request.choices}:
        scores = _worst_scores(queues, with_choice)
    return sorted(scores, key=lambda each: (-each.priority, each.turn, scores[each], each.since))


def _team_queues(snapshot: Snapshot) -> Iterator[TeamQueue]:
    of_members = _with_jobs(snapshot.use, snapshot.admitted, ADVANCE)
    of_teams: defaultdict[tuple[str, int], float] = defaultdict(float)
    for (pool, workspace, _owner), use in of_members.items():
        of_teams[pool, workspace] += use
    queues = defaultdict(list)
    for request in sorted(snapshot.waiting, key=lambda each: (-each.priority, each.turn, each.since)):
        for shape in request.shapes:
            queues[request.workspace, shape.pools].append(request)
    for (workspace, pools), queue in queues.items():
        owners = {request.owner for request in queue}
        members = {o: sum(of_members.get((pool, workspace, o), 0) for pool in pools) for o in owners}
        yield TeamQueue(
            _by_member(queue, members) if len(owners) > 1 else queue,
            use=sum(of_teams[pool, workspace] for pool in pools),
            weight=min(_weight(snapshot, pool, workspace) for pool in pools),
        )


def _worst_scores(queues: Iterable[TeamQueue], least: Mapping[Request, float]) -> dict[Request, float]:
    worst: dict[Request, float] = {}
    for queue in queues:
        for request, score in queue.scores(least):
            worst[request] = max(score, worst.get(request, score))
    return worst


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
