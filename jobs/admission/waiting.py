"""“Why am I waiting?”: a job's place, the cause, and what would start now instead."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import User, Workspace
from jobs.admission import loading
from jobs.admission.estimates import in_words
from jobs.admission.queue import Queue, load_queue
from jobs.admission.scheduler import Request, Shape, schedule
from jobs.admission.scheduler.fit import Capacity
from jobs.models import Job, Why
from jobs.planning import Invalid, Plan
from jobs.planning.demands import charge_of
from jobs.planning.spec.values import MAX_INSTANCES
from jobs.submission.preflight import draft, prepare_attempt
from jobs.submission.resolve import snapshot_with_nodes
from pools.access import pools_for
from pools.capacity import amounts
from pools.capacity.demand import Demand, Group
from pools.capacity.packing import count_fitting, pick, requests_of
from pools.flavors import describe
from pools.models import Pool
from pools.sizes import MIB, Size, format_bytes, format_cpu

MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Alternative:
    label: str
    spec: dict[str, Any]


@dataclass(frozen=True)
class Waiting:
    place: int  # From 1, among the jobs that wait for the same pools.
    sentence: str
    estimate: str
    alternatives: list[Alternative] = field(default_factory=list)
    open_pools: list[str] = field(default_factory=list)  # If it has a choice.


def explain(job: Job, user: User | None = None) -> Waiting | None:
    """Explain why the job waits, or return None if it is not in Trainshed's own queue.

    The alternatives are those that `user` may submit.
    """
    if not job.waiting:
        return None
    queue = load_queue()
    order = schedule(queue.snapshot, timezone.now().timestamp()).order
    shapes = (shape for each in order if each.job == job.pk for shape in each.shapes)
    pools = list(dict.fromkeys(name for shape in shapes for name in shape.pools)) or job.named_pools
    rivals = [each.job for each in order if any(map(each.shape_in, pools))]
    place = (rivals.index(job.pk) if job.pk in rivals else len(rivals)) + 1
    estimate = in_words(job.estimated_start, job.estimate_basis)
    instead = alternatives(job, user, queue) if user else []
    return Waiting(place, job.why_waiting.sentence, estimate, instead, pools if job.has_choice else [])


def alternatives(job: Job, user: User, queue: Queue) -> list[Alternative]:
    if job.has_choice or job.why_waiting.code in (Why.UNREADABLE, Why.QUOTA_FULL, Why.PREEMPTING):
        return []
    try:
        plan = prepare_attempt(job).plan
    except Invalid:
        return []
    if plan.resolved.cross_pool:
        return []
    found: dict[str, Alternative] = {}
    for label, task in variations(job, user, plan):
        spec = job.spec | {"tasks": [task]}
        try:
            other = draft(user, spec | {"secret_env": {}})
        except Invalid:
            continue
        if other.errors or task["pool"] in found or queue.snapshot.pools[task["pool"]].nodes is None:
            continue
        snapshot = queue.with_new(other, user.pk, without=job.pk)
        if schedule(snapshot, timezone.now().timestamp()).starts_now(other.plan.resolved.job_id):
            found[task["pool"]] = Alternative(label, spec)
    return list(found.values())[:MOST_ALTERNATIVES]


def variations(job: Job, user: User, plan: Plan) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the same accelerators in other shapes, then the same shape in other pools that have that kind."""
    task, pool = job.spec["tasks"][0], plan.resolved.pools[plan.leader.pool]
    size, count = plan.resolved.size(plan.spec.tasks[0], ""), plan.spec.tasks[0].instances
    unsized = {name: value for name, value in task.items() if name != "flavor"}
    total = size.accelerators * count
    for cards in [*range(size.accelerators - 1, 0, -1), size.accelerators * 2]:
        if cards and total % cards == 0 and not (task.get("roles") or plan.spec.min_instances):
            label = f"{total // cards} × {describe(Size(accelerators=cards), pool.profile.unit)}"
            yield label, unsized | {"instances": total // cards, "resources": resources(scaled(size, cards))}
    for other in pools_for(user, job.workspace).exclude(name=pool.name):
        if other.local == pool.local and other.profile.settings.accelerator == pool.profile.accelerator:
            label = _("In pool %(pool)s") % {"pool": other.name}
            yield label, unsized | {"pool": other.name, "resources": resources(size)}


def scaled(size: Size, cards: int) -> Size:
    memory = size.memory * cards // size.accelerators // MIB * MIB
    return replace(size, accelerators=cards, cpu=size.cpu * cards // size.accelerators, memory=memory)


def resources(size: Size) -> dict[str, Any]:
    named = {
        "cpu": size.cpu and format_cpu(size.cpu),
        "memory": size.memory and format_bytes(size.memory),
        "accelerators": size.accelerators,
        "ephemeral_storage": size.storage and format_bytes(size.storage),
    }
    return {name: amount for name, amount in named.items() if amount}


def room(pool: Pool, workspace: Workspace, user: User, sizes: list[Size]) -> list[int | None]:
    """Return how many instances of each size are free within the member's limits, or None if unknown."""
    capacity = Capacity(loading.load_snapshot(loading.active_allocations()))
    nodes, profile = capacity.pools[pool.name].nodes, pool.profile.settings
    if nodes is None:
        return [None for _size in sizes]
    counts: list[int | None] = []
    limits = snapshot_with_nodes(pool, workspace).limits
    for size in sizes:
        # Nothing limits a local process's CPU or memory.
        requests = requests_of(Size(accelerators=size.accelerators) if pool.local else size, profile)
        charge = charge_of(size, 1, limits)
        shape = Shape({pool.name: Demand(groups=[Group(requests, 1)], charge=charge)})
        choices = capacity.candidates(shape, pool.name)
        count = max(count_fitting(requests, pick(capacity.free, each.nodes).values()) for each in choices)
        for limit in capacity.limits(Request("", workspace.pk, user.pk, shape)):
            count = amounts.room_for(capacity.free[limit.key], limit.asked, count)
        counts.append(min(count, MAX_INSTANCES))
    return counts
