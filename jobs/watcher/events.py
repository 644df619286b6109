"""Keeps what Kubernetes says about a job's objects. The cluster itself forgets it within hours."""

import asyncio
import re
from contextlib import aclosing
from datetime import datetime

from accounts.hints import hint
from jobs.lifecycle.agenda import kick
from jobs.lifecycle.pod_status import message_of
from jobs.models import Event, Job, State
from jobs.plan import JOB_ID_PATTERN
from jobs.watcher.loops import in_database
from pools.kube import AsyncCluster
from pools.models import Pool

# Events carry no labels, but the name of each of our objects holds its job and attempt.
OWNER = re.compile(rf".*-({JOB_ID_PATTERN})-(\d{{1,6}})(?:-|$)")
BATCH = 500


class EventWatch:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.unsaved: dict[str, Event] = {}
        self.news = asyncio.Event()

    async def follow(self) -> None:
        async with AsyncCluster(self.pool) as cluster, aclosing(cluster.watch("v1", "Event")) as changes:
            async for change, subject in changes:
                for item in subject if change == "SYNC" else [] if change == "DELETED" else [subject]:
                    if event := to_event(item, self.pool.name):
                        self.unsaved[event.uid] = event
                        self.news.set()

    async def save(self) -> None:
        await self.news.wait()
        self.news.clear()
        events, self.unsaved = list(self.unsaved.values()), {}
        for start in range(0, len(events), BATCH):
            await in_database(store, self.pool, events[start : start + BATCH])


def to_event(item: dict, pool: str) -> Event | None:
    subject = item.get("involvedObject", {}).get("name", "")
    owner = OWNER.match(subject)
    if owner is None or _is_our_own_doing(item):
        return None
    series = item.get("series") or {}
    at = series.get("lastObservedTime") or item.get("lastTimestamp") or item.get("eventTime")
    return Event(
        job_id=owner[1],
        attempt_number=int(owner[2]),
        source=Event.Source.KUBERNETES,
        at=datetime.fromisoformat(at or item["metadata"]["creationTimestamp"]),
        warning=item.get("type") == "Warning",
        uid=item["metadata"]["uid"],
        pool=pool,
        subject=subject[:253],
        title=item.get("reason", "")[:128],
        count=series.get("count") or item.get("count") or 1,
        reason_code="text",
        reason_args={"message": message_of(item)},
    )


def store(pool: Pool, events: list[Event]) -> None:
    jobs = Job.objects.filter(pk__in={each.job_id for each in events}, pools=pool)
    states = dict(jobs.values_list("pk", "state"))
    events = [each for each in events if each.job_id in states]
    saved = Event.objects.filter(job__in=states, uid__in=[each.uid for each in events])
    known = {uid: (pk, count) for uid, pk, count in saved.values_list("uid", "pk", "count")}
    fresh = [each for each in events if each.uid not in known]
    repeated = [each for each in events if each.uid in known and known[each.uid][1] != each.count]
    for each in repeated:
        each.pk = known[each.uid][0]
    Event.objects.bulk_create(fresh, ignore_conflicts=True)
    Event.objects.bulk_update(repeated, ["at", "count", "reason_args"])
    for job_id in {each.job_id for each in fresh + repeated}:
        hint(f"job.{job_id}")
    # Only an event tells why a volume does not mount.
    for job_id in {each.job_id for each in fresh if each.warning and states[each.job_id] == State.STARTING}:
        kick(job_id)


def _is_our_own_doing(item: dict) -> bool:
    """A deadline is how pods are stopped, and a failing probe is how a retained one tells of its end."""
    probe = item.get("reason") == "Unhealthy" and item.get("message", "").strip() == "Readiness probe failed:"
    return probe or item.get("reason") == "DeadlineExceeded"
