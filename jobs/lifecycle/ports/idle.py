"""Stops an app that nobody has used, and that has computed nothing, for its idle limit."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from jobs.lifecycle.ports.endpoints import Endpoint, Forbidden, NotListening, Unavailable, find_endpoint
from jobs.lifecycle.ports.http import fetch
from jobs.models import AppUse, Attempt, Job, Phase, State, Why, because
from jobs.models.timeline import announce
from jobs.models.work_queue import enqueue, send
from jobs.planning import KINDS
from jobs.planning.kinds.apps import DEFAULT_IDLE_SECONDS, Notebook, TensorBoard
from jobs.usage.samples import Activity, Sample
from jobs.usage.store import Series

BUSY_CORES = 0.25  # The servers themselves stay far below this.
LONGEST_RECHECK = timedelta(minutes=1)
MAX_REPLY_BYTES = 1024 * 1024


class JupyterActivity(BaseModel):
    """Of a kernel or a terminal."""

    last_activity: AwareDatetime
    execution_state: str = ""


def idle_seconds(job: Job) -> int:
    return job.spec.get("idle_seconds") or DEFAULT_IDLE_SECONDS


def note_use(attempt_id: int, at: datetime) -> None:
    use, created = AppUse.objects.get_or_create(attempt_id=attempt_id, defaults={"used_at": at})
    if not created:
        AppUse.objects.filter(pk=use.pk, used_at__lt=at).update(used_at=at)


def look_for_overdue() -> None:
    """Send a task for each app whose last known use is too long ago."""
    kinds = [name for name, kind in KINDS.items() if kind.is_app]
    running = Attempt.objects.unreleased().filter(
        phase=Phase.RUNNING, job__kind__in=kinds, job__stop_requested_at=None
    )
    now = timezone.now()
    for attempt in running.select_related("job", "app_use").defer("resolved", "secrets", "job__secrets"):
        limit = timedelta(seconds=idle_seconds(attempt.job))
        if not hasattr(attempt, "app_use"):
            note_use(attempt.pk, now)
        elif attempt.app_use.used_at + limit <= now:
            unchecked = Q(checked_at=None) | Q(checked_at__lte=now - min(limit, LONGEST_RECHECK))
            if AppUse.objects.filter(unchecked, pk=attempt.pk).update(checked_at=now):
                send("stop_app_if_idle", str(attempt.pk))


def stop_if_idle(attempt_id: int) -> None:
    attempt = Attempt.objects.filter(pk=attempt_id, phase=Phase.RUNNING).select_related("job").first()
    if attempt is None:
        return
    try:
        signs = _signs_of_work(attempt)
    except Unavailable:  # It may be computing behind a broken connection.
        return
    if signs:
        note_use(attempt.pk, min(max(signs), timezone.now()))  # A node's clock may run ahead of ours.
    _stop_if_overdue(attempt)


def _signs_of_work(attempt: Attempt) -> list[datetime]:
    job = attempt.job
    if job.kind == TensorBoard.name:  # It reads event files whether or not anyone looks.
        return []
    endpoint = find_endpoint(job, 0, job.kind)
    if not endpoint.target.pool.reachable:
        raise Unavailable
    samples = Series(job.pk, attempt.number, 0).read()
    signs = [datetime.fromtimestamp(each.time, UTC) for each in samples if _computes(each)]
    if job.kind == Notebook.name:
        with suppress(NotListening, Forbidden):  # Then nobody can have started a kernel.
            signs += asyncio.run(_jupyter_activity(endpoint))
    return signs


def _computes(sample: Sample) -> bool:
    working = any(each.activity is Activity.WORKING for each in sample.accelerators)
    return working or (sample.cpu_cores or 0) >= min(BUSY_CORES, (sample.cpu_limit or 1) / 2)


async def _jupyter_activity(endpoint: Endpoint) -> list[datetime]:
    found: list[JupyterActivity] = []
    for subject in ("kernels", "terminals"):
        _status, body = await fetch(endpoint, f"/api/{subject}?no_track_activity=1", MAX_REPLY_BYTES)
        with suppress(ValidationError):  # Terminals may be turned off.
            found += TypeAdapter(list[JupyterActivity]).validate_json(body)
    return [timezone.now() if each.execution_state == "busy" else each.last_activity for each in found]


@transaction.atomic
def _stop_if_overdue(attempt: Attempt) -> None:
    job, now = attempt.job, timezone.now()
    seconds = idle_seconds(job)
    if not AppUse.objects.filter(pk=attempt.pk, used_at__lte=now - timedelta(seconds=seconds)).exists():
        return
    why = because(Why.STOPPED_UNUSED, minutes=f"{round(seconds / 60, 1):g}")
    running = Job.objects.filter(
        pk=job.pk, state=State.RUNNING, attempt_number=attempt.number, stop_requested_at=None
    )
    if running.update(stop_requested_at=now, stop_reason=why.stored):
        enqueue(job.pk)
        announce(job)
