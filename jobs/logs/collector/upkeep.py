"""Work on stored logs that runs in threads beside collecting: curves, the cap, copies and retention."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings

from jobs.curves.tracker import Tracker
from jobs.logs import copying, retention
from jobs.logs.store import attempt_dir, job_dir
from jobs.logs.store.cap import enforce_cap
from jobs.models import Job

logger = logging.getLogger(__name__)

TEND_SECONDS = 1.0
EXPIRE_SECONDS = 3600.0
COPY_SECONDS = (10.0, 120.0)  # The pause between copies, and the longest after failures.
COPIES_AT_ONCE = 2

LogKey = tuple[str, int]  # The job's ID and the attempt's number.


class Upkeep:
    def __init__(self) -> None:
        self._untended: set[LogKey] = set()
        self._any_untended = asyncio.Event()
        self._copiers: dict[LogKey, tuple[asyncio.Task, asyncio.Event]] = {}  # The event: its log is closed.
        self._copy_turn = asyncio.Semaphore(COPIES_AT_ONCE)

    def log_opened(self, key: LogKey) -> None:
        if key not in self._copiers:
            closed = asyncio.Event()
            self._copiers[key] = asyncio.create_task(self._keep_copying(key, closed)), closed
        self._copiers[key][1].clear()

    def log_grew_much(self, key: LogKey) -> None:
        self._untended.add(key)
        self._any_untended.set()

    def log_closed(self, key: LogKey) -> None:
        self.log_grew_much(key)
        if key in self._copiers:
            self._copiers[key][1].set()

    async def run(self) -> None:
        for key in set(copying.owed()) - self._copiers.keys():
            self.log_opened(key)
            self.log_closed(key)
        try:
            await asyncio.gather(self._tend_logs(), self._expire_logs())
        finally:
            for task, _closed in self._copiers.values():
                task.cancel()

    async def _tend_logs(self) -> None:
        while await self._any_untended.wait():
            self._any_untended.clear()
            due, self._untended = self._untended, set()
            for key in due:
                await _in_thread(_tend, *key)
            await asyncio.sleep(TEND_SECONDS)

    async def _expire_logs(self) -> None:
        while True:
            await _in_thread(retention.remove_expired)
            await asyncio.sleep(EXPIRE_SECONDS)

    async def _keep_copying(self, key: LogKey, closed: asyncio.Event) -> None:
        pause = COPY_SECONDS[0]
        while (wanted := await _in_thread(copying.begin, *key)) is None:
            await asyncio.sleep(pause)
        while wanted:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await closed.wait()
            async with self._copy_turn:
                began, complete = time.monotonic(), closed.is_set()
                copied = await _in_thread(copying.copy_new_lines, *key)
            # A job of a thousand instances must not keep the watcher busy.
            pause = max(COPY_SECONDS[0], 5 * (time.monotonic() - began)) if copied else pause
            if not copied:
                await asyncio.sleep(pause)
                pause = min(2 * pause, COPY_SECONDS[1])
            elif complete and closed.is_set():
                copying.finish(*key)
                break
        del self._copiers[key]


def _tend(job_id: str, attempt: int) -> None:
    """Curves come first, so that they keep what the cap drops."""
    spec = Job.objects.filter(pk=job_id).values_list("spec", flat=True).first() or {}
    with suppress(FileNotFoundError):  # The job may be deleted at any moment.
        tracker = Tracker(attempt_dir(job_id, attempt), spec.get("curves", ()))
        try:
            tracker.catch_up()
            tracker.save()
        finally:
            enforce_cap(job_dir(job_id), settings.LOG_CAP_BYTES)


async def _in_thread(work: Callable[..., Any], *args: Any) -> Any:
    """None if it failed."""
    try:
        return await database_sync_to_async(work, thread_sensitive=False)(*args)
    except Exception:
        logger.exception("Log upkeep failed, and will be tried again.")
        return None
