"""Work on stored logs that runs in threads beside collecting: curves, the cap and copies."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from channels.db import database_sync_to_async
from django.conf import settings

from core.resilience import logging_errors
from jobs.logs import copying
from jobs.logs.curves.tracker import Tracker
from jobs.logs.shrinking import is_nearly_full, shrink_logs
from jobs.logs.store import attempt_dir, job_dir, peek_end
from jobs.logs.store.cap import enforce_cap
from jobs.logs.store.writer import segment_bytes
from jobs.models import Heartbeat, Job, health
from jobs.models.lease import Lease
from jobs.watcher.disk import on_disk
from jobs.watcher.loops import repeat, wait_for_event

logger = logging.getLogger(__name__)

TRIM_SECONDS = 1.0
CURVE_SECONDS = 0.25  # Then the next log has its turn.
SHRINK_TERM = timedelta(minutes=1)
COPY_SECONDS = (10.0, 120.0)  # The pause between copies, and the longest after failures.
COPIES_AT_ONCE = 2

LogKey = tuple[str, int]  # The job's ID and the attempt's number.
# A busy log is trimmed over and over, and loading its curves costs more than reading on.
_tracker = lru_cache(maxsize=8)(Tracker)


class TrimResult(NamedTuple):
    room: int  # The bytes by which the log may grow before it is trimmed again.
    behind: bool  # The curves have more to read.


class LogMaintenance:
    def __init__(self, has_job: Callable[[str], bool]) -> None:
        self._has_job = has_job
        self._shards_changed = asyncio.Event()
        self.due: set[LogKey] = set()  # To be trimmed: they have grown much, need room, or were closed.
        self._behind: set[LogKey] = set()
        self._trim_lock = asyncio.Lock()
        self._copiers: dict[LogKey, tuple[asyncio.Task, asyncio.Event]] = {}  # The event: its log is closed.
        self._copy_slots = asyncio.Semaphore(COPIES_AT_ONCE)

    def log_opened(self, key: LogKey, is_copied: bool) -> None:
        if not is_copied:
            return
        if key not in self._copiers:
            closed = asyncio.Event()
            self._copiers[key] = asyncio.create_task(self._keep_copying(key, closed)), closed
        self._copiers[key][1].clear()

    def log_closed(self, key: LogKey) -> None:
        self.due.add(key)
        if key in self._copiers:
            self._copiers[key][1].set()

    def shards_changed(self) -> None:
        for key in [key for key in self._copiers if not self._has_job(key[0])]:
            self._copiers.pop(key)[0].cancel()
        self._shards_changed.set()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._keep_trimming(), repeat(self._resume_copies, 0))
        finally:
            for task, _closed in self._copiers.values():
                task.cancel()

    async def trim(self, key: LogKey) -> int:
        """Trim a log now, and return the bytes by which it may grow."""
        async with self._trim_lock:
            room, behind = await _in_thread(trim_log, *key) or (segment_bytes(), False)
        if behind:
            self._behind.add(key)
        return room

    async def _resume_copies(self) -> None:
        """Finish what an earlier watcher left, and then wait for more shards."""
        for key in set(await on_disk(copying.unfinished)) - self._copiers.keys():
            if self._has_job(key[0]):
                self.log_opened(key, is_copied=True)
                self.log_closed(key)
        await wait_for_event(self._shards_changed)

    async def _keep_trimming(self) -> None:
        shrink_at = 0.0
        while True:
            due, self.due, self._behind = self.due | self._behind, set(), set()
            for key in due:
                if self._has_job(key[0]):
                    await self.trim(key)
            if due and (began := time.monotonic()) >= shrink_at:
                async with self._trim_lock:
                    await _in_thread(_shrink)
                # On a disk that stays full, it measures every log each time.
                shrink_at = began + 5 * (time.monotonic() - began)
            if not self._behind:
                await asyncio.sleep(TRIM_SECONDS)

    async def _keep_copying(self, key: LogKey, closed: asyncio.Event) -> None:
        pause = COPY_SECONDS[0]
        while not await _in_thread(copying.begin, *key):
            await asyncio.sleep(pause)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await closed.wait()
            async with self._copy_slots:
                began, complete = time.monotonic(), closed.is_set()
                copied = await _in_thread(copying.copy_new_lines, *key)
            if not copied:
                await asyncio.sleep(pause)
                pause = min(2 * pause, COPY_SECONDS[1])
            elif complete and closed.is_set():
                await _in_thread(copying.finish, *key)
                break
            else:  # A job of a thousand instances must not keep the watcher busy.
                pause = max(COPY_SECONDS[0], 5 * (time.monotonic() - began))
        del self._copiers[key]
        if not closed.is_set():  # It was opened again meanwhile.
            self.log_opened(key, is_copied=True)


def trim_log(job_id: str, attempt: int) -> TrimResult:
    """Read a log's curves and then enforce the cap, so that the curves keep what the cap drops."""
    directory, cap = attempt_dir(job_id, attempt), settings.LOG_CAP_BYTES
    read_curves = cache(_read_curves)
    behind = peek_end(directory) > read_curves(directory)
    room = cap + segment_bytes() - enforce_cap(job_dir(job_id), cap, read_curves)
    # Once the curves have read all, the cap can drop no more than it has.
    return TrimResult(room if behind else max(room, segment_bytes()), behind)


def _read_curves(directory: Path) -> int:
    """Read an attempt's curves for a while, and return the cursor that they have reached."""
    # If the job was deleted, the disk is full or the row cannot be read, room matters more than curves.
    with logging_errors("The curves in %s could not be read", directory), suppress(OSError):
        spec = Job.objects.filter(pk=directory.parent.name).values_list("spec", flat=True).first() or {}
        tracker = _tracker(directory, frozenset(spec.get("curves", ())))
        with tracker.lock:  # A trim that was cancelled may still be at work.
            before = tracker.cursor
            tracker.catch_up(CURVE_SECONDS)
            if tracker.cursor > before:
                tracker.save()
            return tracker.cursor
    return peek_end(directory)


def _shrink() -> None:
    if not is_nearly_full():
        return
    # Each watcher would free the room that is lacking, and so drop more lines than it must.
    Heartbeat.objects.get_or_create(name=health.SHRINKING)
    if not (lease := Lease(Heartbeat.objects.filter(name=health.SHRINKING), SHRINK_TERM)).take():
        return
    try:
        shrunk = shrink_logs(_read_curves)
    finally:
        lease.release()
    if shrunk:
        logger.warning("The disk is nearly full. Dropped lines from the logs of: %s", ", ".join(shrunk))
        health.beat(health.LOGS_SHRUNK)


async def _in_thread(work: Callable[..., Any], *args: Any) -> Any:
    """Run `work` in a thread, and return its result, or None if it failed."""
    with logging_errors("Log maintenance failed, and will be tried again."):
        return await database_sync_to_async(work, thread_sensitive=False)(*args)
    return None
