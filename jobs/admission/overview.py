"""A pool's queue in its true order, and each workspace's share, as one user may see them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import prefetch_related_objects
from django.utils import timezone

from accounts.access import workspaces_for
from accounts.models import User
from jobs.admission.queue import load_queue
from jobs.admission.scheduler import Snapshot, schedule
from jobs.admission.scheduler.quotas import Quotas, Standing
from jobs.models import Job
from pools.access import visible_grants
from pools.models import Grant, Pool
from pools.quota import Charge


@dataclass(frozen=True)
class Entry:
    place: int
    job: Job | None  # None if it is another workspace's.
    priority: int
    instances: int
    cards: int
    preemptible: bool
    waiting_since: datetime
    estimated_start: datetime | None
    estimate_basis: str
    reserved_nodes: list[str]


@dataclass(frozen=True)
class TeamShare:
    grant: Grant
    held: Charge
    borrowed: Charge  # Held by the jobs that the quota does not cover.
    waiting: int
    recent_use: float | None  # Its part of all workspaces' decayed use, from 0 to 1.


@dataclass(frozen=True)
class Overview:
    entries: list[Entry]
    shares: list[TeamShare]


def overview(pool: Pool, user: User) -> Overview:
    queue, visible = load_queue(), set(workspaces_for(user).values_list("pk", flat=True))
    order = schedule(queue.snapshot, timezone.now().timestamp()).order
    entries, own_nodes = [], set(queue.snapshot.pools[pool.name].names.values())
    waiting = ((each, shape) for each in order if (shape := each.shape_in(pool.name)))
    for place, (request, shape) in enumerate(waiting, start=1):
        job = queue.jobs[request.job]
        entries.append(
            Entry(
                place=place,
                job=job if job.workspace_id in visible else None,
                priority=request.priority,
                instances=shape.demands[pool.name].count,
                cards=shape.charges[pool.name].cards,
                preemptible=request.terms.preemptible,
                waiting_since=job.waiting_since,
                estimated_start=job.estimated_start,
                estimate_basis=job.estimate_basis,
                reserved_nodes=[
                    name for name in job.waiting.get("nodes", []) if name in own_nodes or not request.choices
                ],
            )
        )
    grants = visible_grants(user).filter(pool=pool).select_related("workspace")
    return Overview(entries, _shares(queue.snapshot, pool.name, list(grants)))


def _shares(snapshot: Snapshot, pool: str, grants: list[Grant]) -> list[TeamShare]:
    held, borrowed = defaultdict[int, Charge](Charge), defaultdict[int, Charge](Charge)
    for job, standing in Quotas(snapshot.pools).count_admitted(snapshot.admitted).items():
        if charge := job.request.shape.charges.get(pool):
            team = job.request.workspace
            held[team] = held[team].plus(charge)
            if standing is Standing.BORROWING:
                borrowed[team] = borrowed[team].plus(charge)
    use: defaultdict[int, float] = defaultdict(float)
    for (name, team, _owner), seconds in snapshot.use.items():
        use[team] += seconds if name == pool else 0
    waiting, total = (
        [each.workspace for each in snapshot.waiting if each.shape_in(pool)],
        sum(use.values()),
    )
    return [
        TeamShare(
            grant, held[team], borrowed[team], waiting.count(team), use[team] / total if total else None
        )
        for grant, team in ((grant, grant.workspace_id) for grant in grants)
    ]


def with_people(entries: list[Entry]) -> list[Entry]:
    """Fetch the owners and workspaces of the entries that are to be shown."""
    prefetch_related_objects([each.job for each in entries if each.job], "owner", "workspace")
    return entries
