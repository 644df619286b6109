"""Carries out the scheduler's decisions. An attempt gets its settings and its allocations only here."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import orjson
from django.db import transaction
from django.utils import timezone

from core.languages import in_every_language
from jobs.admission.preemption import preempt
from jobs.admission.queue import Queue, load_queue, waiting_jobs
from jobs.admission.scheduler import Decisions, Preemption, Request, Start, schedule
from jobs.admission.scheduler.turns import MOST_STARTS
from jobs.models import Job, Reason, State, Why, because
from jobs.models.timeline import announce, timeline_event
from jobs.models.work_queue import enqueue_admission
from jobs.planning import Invalid, Plan
from jobs.planning.plan import Placement
from jobs.submission.assignments import open_assignments
from jobs.submission.preflight import prepare_attempt
from jobs.submission.resolve import shared_secrets
from jobs.usage.accounting.prices import price_in
from pools.models import Allocation, Installation

logger = logging.getLogger(__name__)

MOST_PASSES = 5
MOST_PREFERRED = 16  # Every pod lists them all.
BATCH = 500
UNREADABLE = because(Why.UNREADABLE)


def admit() -> list[str]:
    """Give every waiting job its turn. Returns those admitted or refused, or that wait for a new cause."""
    if not waiting_jobs().exists():
        return []
    with transaction.atomic():
        Installation.objects.select_for_update().first()  # Admitters take turns.
        admission = Round()
        # What was counted for a job that then could not start goes to others in the next pass.
        for _pass in range(MOST_PASSES):
            if admission.take_pass():
                break
        return admission.save()


class Round:
    def __init__(self) -> None:
        self.stored: dict[str, dict[str, Any]] = {}
        self.waiting: dict[str, dict[str, Any]] = {}
        self.refusals: dict[str, str] = {}
        self.set_aside: set[str] = set()
        self.ruled_out = False  # In the last pass, a job lost one of its choices.

    def take_pass(self) -> bool:
        """Returns whether every decision could be carried out."""
        queue = load_queue()
        self.stored |= {job_id: job.waiting for job_id, job in queue.jobs.items()}
        for job_id, fault in queue.faults.items():
            self._set_aside(job_id, fault)
        before, self.ruled_out = len(self.set_aside), False
        in_line = [each for each in queue.snapshot.waiting if each.job not in self.set_aside]
        decisions = schedule(replace(queue.snapshot, waiting=in_line), timezone.now().timestamp())
        self._note_waits(decisions)
        for start in decisions.starts:
            self._attend(start.request, partial(self._admit, start, queue))
        for request, preemptions in groupby(decisions.preemptions, lambda each: each.by):
            self._attend(request, partial(_preempt_for, list(preemptions)))
        # One that borrows in one pool may have reserved in another, earlier in the pass.
        frees_room = any(each.request.choices and each.request.terms.preemptible for each in decisions.starts)
        unfinished = len(decisions.starts) == MOST_STARTS or decisions.preemptions or self.ruled_out
        if unfinished or frees_room or self.refusals:
            enqueue_admission()
        return len(self.set_aside) == before and not self.ruled_out

    def save(self) -> list[str]:
        alike = defaultdict(list)
        for job_id, waiting in self.waiting.items():
            if not waiting or waiting != self.stored[job_id]:
                alike[orjson.dumps([waiting, self.refusals.get(job_id, "")])].append(job_id)
        for text, job_ids in alike.items():
            waiting, refusal = orjson.loads(text)
            done = {} if waiting else {"estimated_start": None, "estimate_basis": ""}
            for at in range(0, len(job_ids), BATCH):
                Job.objects.filter(pk__in=job_ids[at : at + BATCH], state=State.QUEUED).update(
                    waiting=waiting, refusal=refusal, **done
                )
        return [job_id for job_ids in alike.values() for job_id in job_ids]

    def _note_waits(self, decisions: Decisions) -> None:
        for request in decisions.order:
            if cause := decisions.waits.get(request.job):
                reserved = decisions.reservations.get(request.job)
                more = {"nodes": reserved.nodes, "turn": reserved.turn} if reserved else {}
                self.waiting[request.job] = cause.stored | more
            elif not self.stored[request.job]:
                self.waiting[request.job] = because(Why.QUEUED).stored

    def _attend(self, request: Request, action: Callable[[Job], None]) -> None:
        """Act for a job that still waits. Like the reconciler, lock its row before its attempt's."""
        job_id = request.job
        row = Job.objects.filter(pk=job_id, state=State.QUEUED, stop_requested_at=None).defer("secrets")
        try:
            with transaction.atomic():
                if job := row.select_for_update(no_key=True).first():
                    self._act_or_rule_out(job, request, action)
                else:
                    self.set_aside.add(job_id)
                    self.waiting.pop(job_id, None)
        except Exception as fault:
            self._set_aside(job_id, fault)

    def _act_or_rule_out(self, job: Job, request: Request, action: Callable[[Job], None]) -> None:
        """Where today's settings rule out the pools that were chosen, leave the job its others."""
        try:
            action(job)
        except Invalid as fault:
            finding, pools = fault.findings[0], list(request.shape.pools)
            job.ruled_out.append(pools)
            if not (request.choices and finding.field and _has_pools_left(job)):
                raise
            job.save(update_fields=["ruled_out"])
            why = because(Why.POOL_RULED_OUT, pools=", ".join(pools), message=finding.message)
            timeline_event(job, why).save()
            announce(job)
            self.ruled_out = True

    def _admit(self, start: Start, queue: Queue, job: Job) -> None:
        if cause := _start(job, start, queue):
            self.set_aside.add(job.pk)
        self.waiting[job.pk] = cause.stored if cause else {}

    def _set_aside(self, job_id: str, fault: Exception) -> None:
        if isinstance(fault, Invalid):
            self.waiting[job_id], self.refusals[job_id] = {}, in_every_language(fault.findings[0].message)
        else:
            if job_id not in self.set_aside and self.stored[job_id] != UNREADABLE.stored:
                logger.error("The queued job %s cannot be read", job_id, exc_info=fault)
            self.waiting[job_id] = UNREADABLE.stored
        self.set_aside.add(job_id)


def _has_pools_left(job: Job) -> bool:
    try:
        return bool(open_assignments(job))
    except Invalid:
        return False


def _preempt_for(preemptions: list[Preemption], job: Job) -> None:
    prepare_attempt(job, preemptions[0].by.assignment)  # Nobody gives way to a job that would be refused.
    for each in preemptions:
        preempt(each)


def _start(job: Job, start: Start, queue: Queue) -> Reason | None:
    """Admit the job in all of its pools, or return why it waits. Raises `Invalid` if it is ruled out."""
    request, demands = start.request, start.request.shape.demands
    prepared = prepare_attempt(job, request.assignment, request.shape.instances)
    plan, port_count = prepared.plan, max(demand.ports for demand in demands.values())
    port = queue.allocator.free_port(plan, port_count) if port_count else None
    if port_count and port is None:
        return because(Why.PORT_IN_USE, port=plan.port)
    placements = {pool: _placement(start, plan, pool, port, queue) for pool in demands}
    resolved = plan.resolved.model_copy(update={"placements": placements, "commits": job.commits})
    attempt = job.latest_attempt
    attempt.resolved = resolved.model_dump(mode="json")
    attempt.secrets = shared_secrets(prepared.pools, prepared.workspace)
    attempt.terms, attempt.passed = request.terms._asdict(), sorted(start.passed)
    attempt.save(update_fields=["resolved", "secrets", "terms", "passed"])
    Allocation.objects.bulk_create(
        Allocation(
            attempt=attempt,
            pool=pool,
            workspace_id=job.workspace_id,
            owner_id=job.owner_id,
            queued_at=max(attempt.created_at, job.not_before or attempt.created_at),
            used_since=None if pool.queue_system else timezone.now(),
            job_key=job.pk,
            attempt_number=attempt.number,
            **price_in(pool, plan)._asdict(),
            cards=demands[pool.name].cards,
            placement=placements[pool.name].model_dump(mode="json"),
            demand=demands[pool.name].model_dump(mode="json"),
        )
        for pool in prepared.pools
    )
    for placement in placements.values():
        queue.allocator.note(placement, port_count)
    return None


def _placement(start: Start, plan: Plan, name: str, port: int | None, queue: Queue) -> Placement:
    pool, chosen = queue.snapshot.pools[name], start.candidates[name]
    installed = [device for node in pool.nodes or [] for device in node.devices]
    planned = [pool.names[uid] for uid in start.on_nodes if uid in pool.names]
    steers = pool.scheduled and len(planned) < len(chosen.nodes) and len(planned) <= MOST_PREFERRED
    return Placement(
        port=port,
        arch=chosen.arch,
        avoid_nodes=chosen.avoided,
        prefer_nodes=planned if steers and start.request.shape.charges[name].cards else [],
        devices=queue.allocator.free_devices(plan, name, installed) if installed else {},
    )
