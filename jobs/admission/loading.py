"""Loads the scheduler's snapshot from the database."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import orjson
from django.db.models import F, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from core.resilience import logging_errors
from jobs.admission import history
from jobs.admission.scheduler import Admitted, PoolState, Request, Shape, Share, Snapshot, Terms
from jobs.models import Attempt, Phase
from jobs.planning.plan import Placement
from pools import capacity, quarantine
from pools.capacity import OurPod, amounts
from pools.capacity.demand import Demand
from pools.capacity.packing import FreeResources, add_to
from pools.models import Allocation, Pool, Quarantine
from pools.quota import Charge

# Pods that are still on no node after this long are stuck for a reason of their own.
PLACEMENT_TIME = timedelta(seconds=30)
PastRuns = Mapping[history.Likeness, Sequence[float]]


class ActiveAllocation(NamedTuple):
    """An allocation that is not released."""

    attempt: int
    pool: str
    demand: Demand
    placement: Placement
    since: datetime


def active_allocations() -> list[ActiveAllocation]:
    # Thousands of allocations have few shapes among them.
    read_demand, read_placement = cache(Demand.model_validate_json), cache(Placement.model_validate_json)
    texts = (Cast(name, TextField()) for name in ("demand", "placement"))
    held = Allocation.objects.filter(released_at=None, attempt__isnull=False, pool__isnull=False)
    rows = held.order_by("attempt", "pk").values_list("attempt", "pool__name", "cards", "created_at", *texts)
    found = []
    for attempt, pool, cards, since, demand, placement in rows:
        parts = None
        with logging_errors("The allocation of attempt %s cannot be read", attempt):
            parts = read_demand(demand), read_placement(placement)
        # One that cannot be read still counts against its quota.
        parts = parts or (Demand(charge=Charge(cards)), Placement())
        found.append(ActiveAllocation(attempt, pool, *parts, since))
    return found


def requested_in(pool: str, namespace: str) -> amounts.Amounts:
    """Return what the admitted jobs ask of a pool in one namespace, all together."""
    held = Allocation.objects.filter(released_at=None, pool__name=pool)
    rows = held.values_list("demand", "attempt__resolved__pools")
    demands = (demand for demand, pools in rows if pools and pools[pool]["namespace"] == namespace)
    groups = (group for demand in demands for group in demand.get("groups", []))
    return amounts.total({name: n * each["count"] for name, n in each["requests"].items()} for each in groups)


def load_snapshot(allocations: Sequence[ActiveAllocation], past_runs: PastRuns | None = None) -> Snapshot:
    """Return the pools with their admitted jobs, and as yet no waiting ones."""
    now, pools = timezone.now(), load_pools()
    pods: defaultdict[tuple[str, int], list[tuple[str, OurPod]]] = defaultdict(list)
    for node in {node.uid: node for pool in pools.values() for node in pool.nodes or []}.values():
        for pod in node.ours:
            pods[pod.job_id, pod.attempt].append((node.uid, pod))
    attempts, shapes, admitted = _attempts(), {}, []
    for attempt_id, group in groupby(allocations, lambda each: each.attempt):
        own = [each for each in group if each.pool in pools]
        if row := attempts.get(attempt_id):
            key = tuple((each.pool, id(each.demand)) for each in own)
            if key not in shapes:
                shapes[key] = Shape({each.pool: each.demand for each in own})
            like_runs = past_runs.get(history.likeness(*_like(row)), ()) if past_runs else ()
            job = _admitted(row, shapes[key], like_runs, own[0].since if own else now)
            admitted.append(_placed(job, own, pods.pop((row["job"], row["number"]), []), pools, now))
    # A deleted pod may still be listed after its allocation's release. Nobody need give way in its place.
    for (job_id, _number), stray in pods.items():
        request, at = Request(job_id, 0, 0, Shape({})), now.timestamp()
        admitted.append(Admitted(request, at, _on_nodes(stray), gone_by=at, leaving=True))
    return Snapshot(pools, admitted, use=history.recent_use(now))


def load_pools() -> dict[str, PoolState]:
    states = {}
    with_quarantines = set(Quarantine.objects.exclude(since=None).values_list("cluster", flat=True))
    pools = Pool.objects.defer("kubeconfig", "secret_env").select_related("profile")
    for pool in pools.prefetch_related("grants"):
        shares = {
            each.workspace_id: Share(
                each.quota, each.member_limit, each.weight, each.namespace or pool.namespace
            )
            for each in pool.grants.all()
        }
        states[pool.name] = PoolState(None, shares, reachable=False)
        with logging_errors("The pool %s cannot be read", pool):
            states[pool.name] = PoolState(
                nodes=None if pool.queue_system else capacity.nodes(pool),
                shares=shares,
                reachable=pool.reachable,
                superseded=pool.superseded,
                scheduled=not pool.local and pool.declared_nodes is None,
                quarantined=quarantine.closed_in(pool) if pool.cluster_id in with_quarantines else [],
                namespace_problems=pool.namespace_problems(),
                min_run=pool.min_run_seconds,
                preempts_by_priority=pool.preempts_by_priority,
            )
    return states


def _attempts() -> dict[int, dict[str, Any]]:
    holding = Allocation.objects.filter(released_at=None).values("attempt")
    of_job = (
        *("workspace_id", "priority", "created_at", "retained_until"),
        *("stop_requested_at", "release_requested_at", *history.LIKENESS_FIELDS),
    )
    rows = Attempt.objects.filter(pk__in=holding).order_by()
    rows = rows.annotate(**{f"job_{name}": F(f"job__{name}") for name in of_job})
    # As text, since orjson reads it several times faster than Django does.
    texts = {f"{name}_json": Cast(name, TextField()) for name in ("phase_times", "terms", "passed")}
    texts["preempted_by_json"] = Cast("job__preempted_by", TextField())
    own = ("pk", "job", "number", "requeue_requested_at")
    return {row["pk"]: row for row in rows.values(*own, *(f"job_{name}" for name in of_job), **texts)}


def _like(row: dict[str, Any]) -> list[Any]:
    return [row[f"job_{name}"] for name in history.LIKENESS_FIELDS]


def _admitted(
    row: dict[str, Any], shape: Shape, like_runs: Sequence[float], admitted_at: datetime
) -> Admitted:
    terms, times = Terms(**orjson.loads(row["terms_json"])), orjson.loads(row["phase_times_json"])
    request = Request(
        job=row["job"],
        workspace=row["job_workspace_id"],
        owner=row["job_owner_id"],
        shape=shape,
        priority=row["job_priority"],
        since=row["job_created_at"].timestamp(),
        terms=terms,
        preempted_by=frozenset(orjson.loads(row["preempted_by_json"])),
        like_runs=like_runs,
    )
    started_at, halted_at = (
        datetime.fromisoformat(times[phase]) if phase in times else None
        for phase in (Phase.RUNNING, Phase.TERMINATING)
    )
    told_at = halted_at or row["job_stop_requested_at"] or row["requeue_requested_at"]
    told_at, retained_until = told_at or row["job_release_requested_at"], row["job_retained_until"]
    if told_at:
        gone_by = told_at.timestamp() + terms.grace
    elif retained_until:
        gone_by = retained_until.timestamp()
    else:
        gone_by = (started_at or timezone.now()).timestamp() + terms.longest_stay
    return Admitted(
        request,
        since=(started_at or admitted_at).timestamp(),
        on_nodes={},
        gone_by=gone_by,
        leaving=bool(told_at),
        retained=bool(retained_until),
        passed=frozenset(orjson.loads(row["passed_json"])),
    )


def _placed(
    job: Admitted,
    allocations: list[ActiveAllocation],
    pods: list[tuple[str, OurPod]],
    pools: dict[str, PoolState],
    now: datetime,
) -> Admitted:
    """Return the job with the nodes of its pods, and with the instances that have none yet."""
    unplaced = {}
    for each in allocations:
        # A declared pool's pods are on real nodes, which another pool may see, but never on its own.
        placed = sum(pod.pool == each.pool for _uid, pod in pods) if pools[each.pool].scheduled else 0
        if each.demand.count > placed:
            unplaced[each.pool] = each.demand.heaviest(each.demand.count - placed), each.placement
    fresh = bool(unplaced) and not job.leaving and allocations[0].since > now - PLACEMENT_TIME
    return replace(job, on_nodes=_on_nodes(pods), unplaced=unplaced, fresh=fresh)


def _on_nodes(pods: list[tuple[str, OurPod]]) -> FreeResources:
    on_nodes: FreeResources = {}
    for uid, pod in pods:
        add_to(on_nodes, {uid: pod.requests})
    return on_nodes
