"""Enqueues a job at its first event, and spaces out the next ones by the job's size."""

import asyncio
import time
from math import inf

from jobs.models.work_queue import enqueue
from jobs.watcher.loops import in_database, repeat, wait_for_event

# The reconciler reads every pod of a job, so its cost grows with them.
PAUSE_PER_POD = 0.002
# While a job's other pods are still pending, one more that starts is only progress to show.
PROGRESS_PAUSE_PER_POD = 0.05
PROGRESS_DELAY = 1  # A pod is bound, prepared and started within moments, and one look serves for all three.
LONGEST_PAUSE = 10


class Debouncer:
    def __init__(self) -> None:
        self._pending: dict[str, float] = {}  # By job: when it is to be enqueued.
        self._enqueued_at: dict[str, float] = {}
        self._news = asyncio.Event()

    def enqueue(self, job_id: str, pods: int = 1, only_progress: bool = False) -> None:
        pause = min(pods * (PROGRESS_PAUSE_PER_POD if only_progress else PAUSE_PER_POD), LONGEST_PAUSE)
        due = max(
            self._enqueued_at.get(job_id, -inf) + pause, time.monotonic() + PROGRESS_DELAY * only_progress
        )
        self._pending[job_id] = min(due, self._pending.get(job_id, due))
        self._news.set()

    async def run(self) -> None:
        await repeat(self._send_due, 0)

    async def _send_due(self) -> None:
        next_at = min(self._pending.values(), default=None)
        await wait_for_event(self._news, next_at and next_at - time.monotonic())
        now = time.monotonic()
        self._enqueued_at = {
            job_id: at for job_id, at in self._enqueued_at.items() if at > now - LONGEST_PAUSE
        }
        due = [job_id for job_id, at in self._pending.items() if at <= now]
        for job_id in due:
            del self._pending[job_id]
            self._enqueued_at[job_id] = now
        try:
            if due:
                await in_database(_enqueue_all, due)
        except Exception:
            for job_id in due:
                self.enqueue(job_id)
            raise


def _enqueue_all(job_ids: list[str]) -> None:
    for job_id in job_ids:
        enqueue(job_id)
