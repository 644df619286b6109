"""The one place where an attempt is given its allocations: in all of its pools, or in none."""

from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from jobs.admission import books
from jobs.admission.causes import Cause
from jobs.admission.ledger import Ledger, Request, Spot
from jobs.admission.placements import Handouts
from jobs.models import Job
from jobs.plan import Placement, Plan
from pools.models import Allocation, Installation, Pool


def admit() -> list[str]:
    """Give every waiting job its turn. Returns those that were admitted or now wait for another cause."""
    if not books.waiting_jobs().exists():
        return []
    with transaction.atomic():
        Installation.objects.select_for_update().first()  # Admitters take turns.
        allocations = books.active_allocations()
        ledger, handouts = books.read_ledger(allocations), Handouts(allocations)
        queue = [(books.job_to_request(job), job) for job in books.waiting_jobs()]
        changed = []
        for request, job in sorted(queue, key=lambda pair: pair[0].turn):
            cause = take_turn(job, request, ledger, handouts)
            waiting = asdict(cause) if cause else {}
            if not cause or waiting != job.waiting:
                Job.objects.filter(pk=job.pk).update(waiting=waiting)
                changed.append(job.pk)
    return changed


def take_turn(job: Job, request: Request, ledger: Ledger, handouts: Handouts) -> Cause | None:
    verdict = ledger.consider(request)
    if isinstance(verdict, Cause):
        ledger.wait(request, verdict, timezone.now())
        return verdict
    plan = books.frozen_plan(job.pk, job.attempt_number)
    port_count = max(demand.ports for demand in request.demands.values())
    port = handouts.free_port(plan, port_count) if port_count else None
    if port_count and port is None:
        return Cause("port", {"port": plan.port})
    ledger.start(request, verdict)
    for pool, spot in verdict.items():
        placement = spot_to_placement(spot, plan, pool, ledger, handouts).model_copy(update={"port": port})
        handouts.note(placement, port_count)
        Allocation.objects.create(
            pool=Pool.objects.get(name=pool),
            workspace_id=job.workspace_id,
            owner_id=job.owner_id,
            job_id=job.pk,
            attempt=job.attempt_number,
            cards=request.demands[pool].cards,
            placement=placement.model_dump(mode="json"),
            demand=request.demands[pool].model_dump(mode="json"),
        )
    return None


def spot_to_placement(spot: Spot, plan: Plan, pool: str, ledger: Ledger, handouts: Handouts) -> Placement:
    installed = [device for node in ledger.pools[pool].nodes or [] for device in node.devices]
    devices = handouts.free_devices(plan, pool, installed) if installed else {}
    return Placement(arch=spot.arch, avoid_nodes=spot.avoided, devices=devices)
