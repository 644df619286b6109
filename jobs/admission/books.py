"""The ledger and the queue, read from the database."""

from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from jobs.admission.fit import Demand, plan_to_demand
from jobs.admission.ledger import Ledger, PoolState, Request
from jobs.kinds import KINDS, make_plan
from jobs.models import Attempt, Job, State
from jobs.plan import Launch, Placement, Plan
from pools import capacity
from pools.models import Allocation, Pool

# Pods that are still on no node after this long are stuck for a reason of their own.
SETTLING_TIME = timedelta(seconds=30)


def active_allocations() -> list[Allocation]:
    return list(Allocation.objects.filter(released_at=None).select_related("pool").order_by("pk"))


def queues_elsewhere(pool: Pool) -> bool:
    return bool(pool.gang) or pool.operator == "ascendjob"


def read_ledger(allocations: Iterable[Allocation]) -> Ledger:
    ledger = Ledger({pool.name: pool_state(pool) for pool in Pool.objects.prefetch_related("grants")})
    fresh_since = timezone.now() - SETTLING_TIME
    for each in allocations:
        demand, placement = Demand.model_validate(each.demand), Placement.model_validate(each.placement)
        task = (each.job_id, each.attempt, each.pool.name)
        ledger.count_in(task, each.workspace_id, demand, placement, fresh=each.created_at > fresh_since)
    return ledger


def pool_state(pool: Pool) -> PoolState:
    return PoolState(
        nodes=None if queues_elsewhere(pool) else capacity.nodes(pool),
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
