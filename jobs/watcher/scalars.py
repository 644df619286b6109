"""Follows the event files of every running attempt that has an output folder."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from channels.db import DatabaseSyncToAsync
from django.db.models import Exists, OuterRef, Q

from core.resilience import logging_errors
from jobs.files.folders import Unreadable
from jobs.lifecycle.scalars import ScalarReader, has_output
from jobs.models import Attempt, Instance
from jobs.planning import ResolvedSpec, make_plan
from jobs.watcher.loops import in_bulk, paced, repeat
from pools.models import Pool
from pools.models.pool import DriverName

logger = logging.getLogger(__name__)

TICK_SECONDS = 2
PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 3, 30  # The pause grows while an attempt has no event files.
PAUSE_PER_COST = 10  # Searching a large folder must not keep its storage busy.
THREADS = 4


class ScalarWatch:
    def __init__(self, has_job: Callable[[str], bool]) -> None:
        self._has_job = has_job
        self._tasks: dict[int, asyncio.Task] = {}  # By attempt.
        self._threads = ThreadPoolExecutor(THREADS, "scalars")

    async def run(self) -> None:
        try:
            await repeat(self._tick, 0)
        finally:
            for task in self._tasks.values():
                task.cancel()
            self._threads.shutdown(wait=False, cancel_futures=True)

    async def _tick(self) -> None:
        found = await in_bulk(_attempts_with_output)
        running = {pk for pk, job_id in found if self._has_job(job_id)}
        for attempt_id in self._tasks.keys() - running:
            self._tasks.pop(attempt_id).cancel()
        for attempt_id in running - self._tasks.keys():
            self._tasks[attempt_id] = asyncio.create_task(self._follow(attempt_id))
        await asyncio.sleep(paced(TICK_SECONDS, len(found)))

    async def _follow(self, attempt_id: int) -> None:
        look = DatabaseSyncToAsync(_look, thread_sensitive=False, executor=self._threads)
        reader_of = DatabaseSyncToAsync(_reader_of, thread_sensitive=False, executor=self._threads)
        reader: ScalarReader | None = None
        pause: float = PAUSE_SECONDS
        await asyncio.sleep(TICK_SECONDS)  # An exec would slow an instance's start.
        try:
            while True:
                cost = 0.0
                with logging_errors("The event files of attempt number %d cannot be read", attempt_id):
                    if reader is None:
                        reader = await reader_of(attempt_id)
                    if reader is None:
                        return
                    caught_up, cost = await look(reader)
                    if not caught_up:
                        await asyncio.sleep(cost)
                        continue
                    if reader.scalars.files:
                        pause = PAUSE_SECONDS
                await asyncio.sleep(max(pause, min(PAUSE_PER_COST * cost, 10 * LONGEST_PAUSE_SECONDS)))
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        finally:
            if reader:
                reader.close()


def _attempts_with_output() -> list[tuple[int, str]]:
    """Return the running attempts that may have an output folder, each with its job."""
    alive = Instance.objects.filter(attempt=OuterRef("pk"), alive=True)
    local = alive.filter(pool__in=Pool.objects.filter(driver=DriverName.LOCAL).values("name"))
    attempts = Attempt.objects.unreleased().filter(Q(job__spec__tasks__0__has_key="output") | Exists(local))
    return list(attempts.filter(Exists(alive)).order_by().values_list("pk", "job"))


def _reader_of(attempt_id: int) -> ScalarReader | None:
    attempt = Attempt.objects.select_related("job").filter(pk=attempt_id).first()
    if attempt is None:  # Its job was deleted since the last tick.
        return None
    plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
    return ScalarReader(attempt, plan, wait=None) if has_output(plan) else None


def _look(reader: ScalarReader) -> tuple[bool, float]:
    """Read on and save. Return whether nothing more is to be read now, and how long it took."""
    began, caught_up = time.monotonic(), True
    try:
        caught_up = reader.catch_up()
    except Unreadable as failure:
        logger.debug("The event files of job %s cannot be read now: %s", reader.attempt.job_id, failure)
        reader.close()
    if reader.has_news:
        with suppress(OSError):  # A full disk has a banner of its own.
            reader.save(final=False)
    return caught_up, time.monotonic() - began
