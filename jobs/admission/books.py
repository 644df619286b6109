"""The ledger and the queue, read from the database."""

from collections import Counter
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
    nodes = {node.uid: node for pool in ledger.pools.values() for node in pool.nodes or []}
    placed = Counter((pod.job_id, pod.attempt, pod.pool) for node in nodes.values() for pod in node.ours)
    fresh = timezone.now() - SETTLING_TIME
    for allocation in allocations:
        name = allocation.pool.name
        pool, demand = ledger.pools[name], Demand.model_validate(allocation.demand)
        pool.cards_held[allocation.workspace_id] += allocation.cards
        owed = demand.heaviest(demand.count - placed[allocation.job_id, allocation.attempt, name])
        if owed.groups and pool.nodes:
            placement = Placement.model_validate(allocation.placement)
            among = [
                node.uid
                for node in pool.nodes
                if node.usable
                and placement.arch in ("", node.arch)
                and node.name not in placement.avoid_nodes
            ]
            ledger.promise(owed, among, settling=pool.scheduled and allocation.created_at > fresh)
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
