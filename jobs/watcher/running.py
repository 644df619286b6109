"""Tells the worker which running attempts to look into. Reconciling them all for that would cost far more."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from channels.db import database_sync_to_async
from django.conf import settings
from django.utils import timezone

from core.resilience import logging_errors
from jobs.lifecycle.silence import QUIET_SHARE, last_printed
from jobs.models import Attempt, Job, Phase
from jobs.models.work_queue import enqueue, send
from jobs.planning import KINDS
from jobs.watcher.collector.maintenance import LogKey
from jobs.watcher.loops import in_bulk, in_database

PAUSE_SECONDS = 5
SECONDS_PER_FIRST_LOOK = 0.02  # After a takeover, a job seems quiet until its log has caught up.
FIRST_STRAGGLER_SECONDS, LONGEST_STRAGGLER_SECONDS = 30, 600
# A look needs every instance's stacks within a minute, and a larger job's would not all come.
MOST_SAMPLED_INSTANCES = 512


@dataclass
class Schedule:
    """When an attempt is next looked at, by the monotonic clock."""

    attempt: Attempt
    silence_at: float
    straggler_at: float | None
    straggler_pause: float = FIRST_STRAGGLER_SECONDS / 2


class RunningWatch:
    def __init__(self, has_job: Callable[[str], bool], printed_at: Callable[[LogKey], float]) -> None:
        self._has_job, self._printed_at = has_job, printed_at
        self._schedules: dict[int, Schedule] = {}

    async def look(self) -> None:
        await in_bulk(self._update)
        now = time.monotonic()
        for each in (each for each in self._schedules.values() if each.silence_at <= now):
            quiet_for = time.time() - self._printed_at((each.attempt.job_id, each.attempt.number))
            each.silence_at = now + settings.HANG_SECONDS * QUIET_SHARE - max(quiet_for, 0)
        if due := [each for each in self._schedules.values() if each.silence_at <= now]:
            for job_id in await database_sync_to_async(_find_quiet, thread_sensitive=False)(due):
                await in_database(_enqueue_unless_watched, job_id)
        for pk, each in self._schedules.items():
            if each.straggler_at and each.straggler_at <= now:
                each.straggler_pause = min(2 * each.straggler_pause, LONGEST_STRAGGLER_SECONDS)
                each.straggler_at = now + each.straggler_pause
                await in_database(send, "look_for_straggler", str(pk))

    def _update(self) -> None:
        attempts, now = Attempt.objects.unreleased().filter(phase=Phase.RUNNING).order_by(), time.monotonic()
        running = {pk for pk, job_id in attempts.values_list("pk", "job") if self._has_job(job_id)}
        self._schedules = {pk: each for pk, each in self._schedules.items() if pk in running}
        if not (new := running - self._schedules.keys()):
            return
        spread = len(new) * SECONDS_PER_FIRST_LOOK
        columns = ("pk", "job", "number", "phase_times", "job__kind", "job__instance_count", "job__cards")
        for pk, job_id, number, times, kind, instances, cards in attempts.filter(pk__in=new).values_list(
            *columns
        ):
            has_peers = KINDS[kind].distributed and max(instances, cards) > 1
            attempt = Attempt(pk=pk, job_id=job_id, number=number, phase_times=times)
            self._schedules[pk] = Schedule(
                attempt,
                now + spread * random.uniform(1, 2),
                now + FIRST_STRAGGLER_SECONDS if has_peers and instances <= MOST_SAMPLED_INSTANCES else None,
            )


def _find_quiet(due: list[Schedule]) -> list[str]:
    patience, quiet = timedelta(seconds=settings.HANG_SECONDS * QUIET_SHARE), []
    for each in due:
        now, left = timezone.now(), patience
        with logging_errors("The log of job %s cannot be read", each.attempt.job_id):
            printed = last_printed(each.attempt, each.attempt.started_at or now, now - patience)
            if printed > now - patience:
                left = min(printed, now) + patience - now
            else:
                quiet.append(each.attempt.job_id)
        each.silence_at = time.monotonic() + left.total_seconds()
    return quiet


def _enqueue_unless_watched(job_id: str) -> None:
    """The reconciler sets its own deadlines once it knows that a job is quiet."""
    soon = timezone.now() + timedelta(seconds=settings.HANG_SECONDS * QUIET_SHARE)
    if not Job.objects.filter(pk=job_id, wake_at__lte=soon).exists():
        enqueue(job_id)
