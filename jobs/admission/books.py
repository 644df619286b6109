"""The ledger and the queue, read from the database."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from jobs.admission.fit import Demand, plan_to_demand
from jobs.admission.ledger import Ledger, PoolState, Request, Task
from jobs.kinds import KINDS, make_plan
from jobs.models import Attempt, Job, State
from jobs.plan import Launch, Placement, Plan
from pools import capacity
from pools.models import Allocation, Pool

# Pods that are still on no node after this long are stuck for a reason of their own.
SETTLING_TIME = timedelta(seconds=30)


class Held(NamedTuple):
    """An allocation that is not released."""

    task: Task
    workspace: int
    demand: Demand
    placement: Placement
    since: datetime


# Thousands of allocations have few shapes among them.
_demand = lru_cache(maxsize=1024)(Demand.model_validate_json)
_placement = lru_cache(maxsize=1024)(Placement.model_validate_json)


def active_allocations() -> list[Held]:
    texts = (Cast(name, TextField()) for name in ("demand", "placement"))
    held = Allocation.objects.filter(released_at=None).order_by("pk")
    rows = held.values_list("job_id", "attempt", "pool__name", "workspace", "created_at", *texts)
    return [
        Held((job_id, attempt, pool), workspace, _demand(demand), _placement(placement), since)
        for job_id, attempt, pool, workspace, since, demand, placement in rows
    ]


def read_ledger(allocations: Iterable[Held]) -> Ledger:
    ledger = Ledger({pool.name: pool_state(pool) for pool in Pool.objects.prefetch_related("grants")})
    fresh_since = timezone.now() - SETTLING_TIME
    for each in allocations:
        ledger.count_in(each.task, each.workspace, each.demand, each.placement, each.since > fresh_since)
    return ledger


def pool_state(pool: Pool) -> PoolState:
    return PoolState(
        nodes=None if pool.queue_system else capacity.nodes(pool),
        quotas={grant.workspace_id: grant.card_quota for grant in pool.grants.all()},
        reachable=pool.reachable,
        scheduled=not pool.local and pool.declared_nodes is None,
    )


def waiting_jobs() -> QuerySet[Job]:
    admitted = Allocation.objects.filter(job_id=OuterRef("pk"), attempt=OuterRef("attempt_number"))
    due = Q(not_before=None) | Q(not_before__lte=timezone.now())
    jobs = Job.objects.filter(due, ~Exists(admitted), state=State.QUEUED, stop_requested_at=None)
    return jobs.defer("spec", "secrets")


def job_to_request(job: Job) -> Request:
    demands = frozen_demands(job.pk, job.attempt_number)
    return Request(job.pk, job.workspace_id, job.priority, job.created_at, demands, job.avoid_nodes)


def frozen_plan(job_id: str, attempt: int) -> Plan:
    return make_plan(Launch.model_validate(Attempt.objects.get(job_id=job_id, number=attempt).launch))


@lru_cache(maxsize=20_000)
def frozen_demands(job_id: str, attempt: int) -> dict[str, Demand]:
    return plan_to_demands(frozen_plan(job_id, attempt))


def plan_to_demands(plan: Plan) -> dict[str, Demand]:
    demands = {task.pool: plan_to_demand(plan, task.pool) for task in plan.spec.tasks}
    if plan.launch.shares_network:
        for demand in demands.values():
            demand.ports = KINDS[plan.spec.kind].port_count(plan)
    return demands
