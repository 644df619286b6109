"""Turns many events into few kicks. The first goes at once; a large job's next ones are spaced out."""

import asyncio
import time
from math import inf

from jobs.lifecycle.agenda import kick
from jobs.models import Attempt
from jobs.watcher.loops import in_database, repeat

# A pass reads every pod of its job, so its cost grows with them.
PAUSE_PER_POD = 0.002
# While a job's other pods are still pending, one more that starts is only progress to show.
PROGRESS_PAUSE_PER_POD = 0.05
LONGEST_PAUSE = 10


class Kicker:
    def __init__(self) -> None:
        self._owed: dict[str, float] = {}  # By job: the pause that must follow its last kick.
        self._kicked_at: dict[str, float] = {}
        self._news = asyncio.Event()

    def kick(self, job_id: str, pods: int = 1, only_progress: bool = False) -> None:
        pause = min(pods * (PROGRESS_PAUSE_PER_POD if only_progress else PAUSE_PER_POD), LONGEST_PAUSE)
        self._owed[job_id] = min(pause, self._owed.get(job_id, pause))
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
        self._kicked_at = {job_id: at for job_id, at in self._kicked_at.items() if at > now - LONGEST_PAUSE}
        waits = {
            job_id: self._kicked_at.get(job_id, -inf) + pause - now for job_id, pause in self._owed.items()
        }
        due = [job_id for job_id, wait in waits.items() if wait <= 0]
        for job_id in due:
            del self._owed[job_id]
            self._kicked_at[job_id] = now
        if self._owed:
            asyncio.get_running_loop().call_later(min(waits[job_id] for job_id in self._owed), self._news.set)
        try:
            if due:
                await in_database(_kick_all, due)
        except Exception:
            for job_id in due:
                self.kick(job_id)
            raise


def _kick_all(job_ids: list[str]) -> None:
    for job_id in job_ids:
        kick(job_id)


def _jobs_held_by(pool: str) -> list[str]:
    held = Attempt.objects.filter(released_at=None, admitted_at__isnull=False, job__pools__name=pool)
    return list(held.order_by().values_list("job_id", flat=True))
