"""Turns many events into few kicks. The first goes at once; a large job's next ones are spaced out."""

import asyncio
import time

from jobs.lifecycle.agenda import kick
from jobs.models import Attempt
from jobs.watcher.loops import in_database, repeat

# A pass reads every pod of its job, so its cost grows with them.
PAUSE_PER_POD = 0.002


class Kicker:
    def __init__(self) -> None:
        self._owed: dict[str, int] = {}  # The number of pods, by job.
        self._not_before: dict[str, float] = {}
        self._news = asyncio.Event()

    def kick(self, job_id: str, pods: int = 1) -> None:
        self._owed[job_id] = pods
        self._news.set()

    async def kick_pool(self, name: str) -> None:
        for job_id in await in_database(_jobs_held_by, name):
            self.kick(job_id)

    async def run(self) -> None:
        await repeat(self._send_due, 0)

    async def _send_due(self) -> None:
        await self._news.wait()
        self._news.clear()
        now = time.monotonic()
        self._not_before = {job_id: at for job_id, at in self._not_before.items() if at > now}
        due = {job_id: self._owed.pop(job_id) for job_id in self._owed.keys() - self._not_before.keys()}
        self._not_before |= {job_id: now + pods * PAUSE_PER_POD for job_id, pods in due.items()}
        if self._owed:
            soonest = min(self._not_before[job_id] for job_id in self._owed)
            asyncio.get_running_loop().call_later(soonest - now, self._news.set)
        try:
            await in_database(_kick_all, list(due))
        except Exception:
            for job_id, pods in due.items():
                self.kick(job_id, pods)
            raise


def _kick_all(job_ids: list[str]) -> None:
    for job_id in job_ids:
        kick(job_id)


def _jobs_held_by(pool: str) -> list[str]:
    held = Attempt.objects.filter(released_at=None, admitted_at__isnull=False, job__pools__name=pool)
    return list(held.order_by().values_list("job_id", flat=True))
