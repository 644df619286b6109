"""Keeps what Kubernetes says about a job's objects. The cluster itself forgets it within hours."""

import asyncio
import re
from contextlib import aclosing
from functools import cache

from core.broadcasts import broadcast
from core.resilience import logging_errors
from jobs.lifecycle.drivers.events import event_time
from jobs.lifecycle.drivers.pod_status import message_of
from jobs.logs.masking import Masker
from jobs.models import Attempt, Event, Job, State, Why
from jobs.models.secrets import secrets_given
from jobs.models.work_queue import enqueue
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.watcher.loops import in_bulk
from pools.kube import AsyncKubeClient
from pools.models import Pool

# Events carry no labels, but the name of each of our objects holds its job and attempt.
OWNER = re.compile(rf".*-({JOB_ID_PATTERN})-(\d{{1,6}})(?:-|$)")
BATCH = 500


class EventWatch:
    def __init__(self, pool: Pool, namespace: str) -> None:
        self.pool, self.namespace = pool, namespace
        self.unsaved: dict[str, Event] = {}
        self.news = asyncio.Event()

    async def follow(self) -> None:
        async with (
            AsyncKubeClient(self.pool, namespace=self.namespace) as cluster,
            aclosing(cluster.watch("v1", "Event", reduce=self._note)) as changes,
        ):
            async for change, subject in changes:
                if change not in ("SYNC", "DELETED"):
                    self._note(subject)

    def _note(self, item: dict) -> None:
        if event := to_event(item, self.pool.name):
            self.unsaved[event.uid] = event
            self.news.set()

    async def save(self) -> None:
        await self.news.wait()
        self.news.clear()
        events, self.unsaved = list(self.unsaved.values()), {}
        for start in range(0, len(events), BATCH):
            await in_bulk(store, self.pool, events[start : start + BATCH])


def to_event(item: dict, pool: str) -> Event | None:
    subject = item.get("involvedObject", {}).get("name", "")
    owner = OWNER.match(subject)
    if owner is None or _is_our_own_doing(item):
        return None
    series = item.get("series") or {}
    return Event(
        job_id=owner[1],
        attempt_number=int(owner[2]),
        source=Event.Source.KUBERNETES,
        at=event_time(item),
        warning=item.get("type") == "Warning",
        uid=item["metadata"]["uid"],
        pool=pool,
        subject=subject[:253],
        title=item.get("reason", "")[:128],
        count=series.get("count") or item.get("count") or 1,
        reason_code=Why.TEXT,
        reason_args={"message": message_of(item)},
    )


def store(pool: Pool, events: list[Event]) -> None:
    jobs = Job.objects.filter(pk__in={each.job_id for each in events}, pools=pool)
    states = dict(jobs.values_list("pk", "state"))
    events = _masked([each for each in events if each.job_id in states])
    saved = Event.objects.filter(job__in=states, uid__in=[each.uid for each in events])
    known = {uid: (pk, count) for uid, pk, count in saved.values_list("uid", "pk", "count")}
    fresh = [each for each in events if each.uid not in known]
    repeated = [each for each in events if each.uid in known and known[each.uid][1] != each.count]
    for each in repeated:
        each.pk = known[each.uid][0]
    Event.objects.bulk_create(fresh, ignore_conflicts=True)
    Event.objects.bulk_update(repeated, ["at", "count", "reason_args"])
    for job_id in {each.job_id for each in fresh + repeated}:
        broadcast(f"job.{job_id}")
    # Only an event tells why a volume does not mount.
    for job_id in {each.job_id for each in fresh if each.warning and states[each.job_id] == State.STARTING}:
        enqueue(job_id)


def _masked(events: list[Event]) -> list[Event]:
    """Mask secrets in warnings, which may quote a variable or a log.

    One that cannot be masked is left out.
    """

    @cache
    def masker(job_id: str, number: int) -> Masker:
        attempts = Attempt.objects.select_related("job").defer("resolved").filter(job=job_id, number=number)
        return Masker(value for attempt in attempts for value in secrets_given(attempt))

    kept = []
    for event in events:
        with logging_errors("An event of job %s could not be masked", event.job_id):
            if event.warning:
                mask = masker(event.job_id, event.attempt_number).mask_message
                event.reason_args = {"message": mask(event.reason_args["message"])}
            kept.append(event)
    return kept


def _is_our_own_doing(item: dict) -> bool:
    # Pods are stopped by a deadline, and a retained one tells of its end by a failing probe.
    probe = item.get("reason") == "Unhealthy" and item.get("message", "").strip() == "Readiness probe failed:"
    return probe or item.get("reason") == "DeadlineExceeded"
