"""“Why am I waiting?”: a job's place, the cause, and what would start now instead."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import User, Workspace
from jobs.admission import books
from jobs.admission.causes import Cause
from jobs.admission.fit import Demand, Group, pack
from jobs.admission.ledger import Ledger, Request, pick
from jobs.findings import Invalid
from jobs.models import Job
from jobs.plan import Plan
from jobs.preflight.report import draft
from jobs.spec.values import MAX_INSTANCES
from pools.access import pools_for
from pools.models import Pool
from pools.sizes import Size, format_bytes, format_cpu

MOST_ALTERNATIVES = 3
MIB = 1024**2


@dataclass(frozen=True)
class Alternative:
    label: str
    spec: dict[str, Any]


@dataclass(frozen=True)
class Waiting:
    place: int  # From 1, among the jobs that wait for the same pools.
    sentence: str
    alternatives: list[Alternative] = field(default_factory=list)


def explain(job: Job, user: User | None = None) -> Waiting | None:
    """None unless the job waits in Trainshed's own queue. Alternatives are those that `user` may submit."""
    if not job.waiting:
        return None
    earlier = Q(priority__gt=job.priority) | Q(priority=job.priority, created_at__lt=job.created_at)
    ahead = books.waiting_jobs().filter(earlier, pools__in=job.pools.all()).distinct().count()
    return Waiting(ahead + 1, Cause(**job.waiting).sentence, alternatives(job, user) if user else [])


def alternatives(job: Job, user: User) -> list[Alternative]:
    plan = books.frozen_plan(job.pk, job.attempt_number)
    if plan.launch.cross_pool:
        return []
    ledger = ledger_after_queue(without=job.pk)
    found: dict[str, Alternative] = {}
    for label, task in variations(job, user, plan):
        spec = job.spec | {"tasks": [task]}
        try:
            other = draft(user, spec | {"secret_env": {}})
        except Invalid:
            continue
        request = Request(
            "", job.workspace_id, job.priority, timezone.now(), books.plan_to_demands(other.plan)
        )
        known = ledger.pools[task["pool"]].nodes is not None
        if known and not other.errors and not isinstance(ledger.consider(request), Cause):
            found.setdefault(task["pool"], Alternative(label, spec))
    return list(found.values())[:MOST_ALTERNATIVES]


def variations(job: Job, user: User, plan: Plan) -> Iterator[tuple[str, dict[str, Any]]]:
    """The same cards in other shapes, then the same shape in other pools with that kind of card."""
    task, pool = job.spec["tasks"][0], plan.launch.pools[plan.leader.pool]
    size, count = plan.launch.size(plan.spec.tasks[0], ""), plan.spec.tasks[0].instances
    unsized = {name: value for name, value in task.items() if name != "flavor"}
    total = size.accelerators * count
    for cards in [*range(size.accelerators - 1, 0, -1), size.accelerators * 2]:
        if cards and total % cards == 0 and not task.get("roles"):
            label = _("%(count)d × %(cards)d cards") % {"count": total // cards, "cards": cards}
            yield label, unsized | {"instances": total // cards, "resources": resources(scaled(size, cards))}
    for other in pools_for(user, job.workspace).exclude(name=pool.name):
        if other.local == pool.local and other.profile.settings.accelerator == pool.profile.accelerator:
            label = _("In pool %(pool)s") % {"pool": other.name}
            yield label, unsized | {"pool": other.name, "resources": resources(size)}


def scaled(size: Size, cards: int) -> Size:
    memory = size.memory * cards // size.accelerators // MIB * MIB
    return replace(size, accelerators=cards, cpu=size.cpu * cards // size.accelerators, memory=memory)


def resources(size: Size) -> dict[str, Any]:
    amounts = {
        "cpu": size.cpu and format_cpu(size.cpu),
        "memory": size.memory and format_bytes(size.memory),
        "accelerators": size.accelerators,
        "ephemeral_storage": size.storage and format_bytes(size.storage),
    }
    return {name: amount for name, amount in amounts.items() if amount}


def ledger_after_queue(without: str = "") -> Ledger:
    """What a job submitted now would find, once those before it have had their turn."""
    ledger, now = books.read_ledger(books.active_allocations()), timezone.now()
    queue = map(books.job_to_request, books.waiting_jobs().exclude(pk=without))
    for request in sorted(queue, key=lambda request: request.turn):
        verdict = ledger.consider(request)
        if isinstance(verdict, Cause):
            ledger.wait(request, verdict, now)
        else:
            ledger.start(request, verdict)
    return ledger


def room(pool: Pool, workspace: Workspace, sizes: list[Size]) -> list[int | None]:
    """How many instances of each size are free for the workspace now. None where that is unknown."""
    ledger = books.read_ledger(books.active_allocations())
    state = ledger.pools[pool.name]
    if state.nodes is None:
        return [None for _size in sizes]
    quota = state.quotas.get(workspace.pk)
    counts: list[int | None] = []
    for size in sizes:
        demand = Demand(groups=[Group(size, MAX_INSTANCES)])
        demand = demand.only("accelerators") if pool.local else demand
        spots = ledger.spots(Request("", workspace.pk, 0, timezone.now(), {pool.name: demand}), pool.name)
        count = MAX_INSTANCES - min(pack(demand, pick(ledger.free, spot.nodes))[1] for spot in spots)
        if quota is not None and size.accelerators:
            count = min(count, max(0, quota - state.cards_held[workspace.pk]) // size.accelerators)
        counts.append(count)
    return counts
