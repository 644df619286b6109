"""Tells a pool's jobs that it is lost or back, a few at a time, so that other jobs' news need not wait."""

import asyncio
from collections import deque

from django.db.models import Q

from jobs.models import Attempt, Job, Phase
from jobs.models.lease import is_leased
from jobs.watcher.debouncer import Debouncer
from jobs.watcher.loops import in_bulk, wait_for_event

AT_A_TIME, PAUSE_SECONDS = 20, 0.5


class OutageNews:
    def __init__(self, pool: str, debouncer: Debouncer) -> None:
        self._pool, self._debouncer = pool, debouncer
        self._untold: deque[str] = deque()
        self._changed = asyncio.Event()

    async def announce(self, is_back: bool) -> None:
        """Replace what is still untold: a job that never heard of a short outage need not hear of its end."""
        self._untold = deque(await in_bulk(jobs_to_tell, self._pool, is_back))
        self._changed.set()

    async def step(self) -> None:
        await wait_for_event(self._changed, PAUSE_SECONDS if self._untold else None)
        for _ in range(min(AT_A_TIME, len(self._untold))):
            self._debouncer.enqueue(self._untold.popleft())


def jobs_to_tell(pool: str, is_back: bool) -> list[str]:
    """Return the pool's admitted jobs. Those that simply run come last."""
    held = Attempt.objects.unreleased().exclude(phase=Phase.QUEUED).filter(job__pools__name=pool)
    if is_back:
        may_be_hearing = Q(job__in=Job.objects.filter(is_leased(), pk__in=held.values("job")))
        held = held.filter(may_be_hearing | ~Q(unreachable={}))
    rows = held.order_by().values_list("job", "phase", "job__stop_requested_at", "requeue_requested_at")
    in_order = sorted(rows, key=lambda row: row[1:] == (Phase.RUNNING, None, None))
    return [job_id for job_id, *_rest in in_order]
