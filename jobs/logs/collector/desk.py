"""The logs that are open for writing: flushing them, telling viewers, and waiting out a full disk."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from accounts.hints import ahint
from jobs.logs import hint_group
from jobs.logs.collector.upkeep import LogKey, Upkeep
from jobs.logs.store import Writer, attempt_dir

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.03
RETRY_SECONDS = 2.0
MAX_WAITING_BYTES = 1024 * 1024


class OpenLog:
    def __init__(self, desk: "Desk", job_id: str, attempt: int) -> None:
        self.job_id, self.key = job_id, (job_id, attempt)
        self.writer = Writer(attempt_dir(job_id, attempt))
        self.followers = 0
        self._desk = desk
        self._failing = False

    @property
    def stalled(self) -> bool:
        return self._failing and self.writer.waiting_bytes > 0

    async def wait_for_room(self) -> None:
        """Call after appending. A full disk holds the reader back here, and its source keeps the rest."""
        if self.writer.waiting_bytes > (0 if self._failing else MAX_WAITING_BYTES):
            await self.wait_until_stored()
            await asyncio.sleep(0)  # A source that always has more would starve the others.
        elif self.writer.waiting_bytes:
            self._desk.flush_soon(self)

    async def wait_until_stored(self) -> None:
        while not self.flush():
            await asyncio.sleep(RETRY_SECONDS)

    def flush(self) -> bool:
        end, marked = self.writer.end, self.writer.marked
        try:
            self.writer.flush()
        except OSError as error:
            if not self._failing:
                logger.error("The log of job %s cannot be stored, and waits: %s", self.job_id, error)
            self._failing = True
        else:
            self._failing = False
        if self.writer.end > end:
            self._desk.announce(self.job_id)
        if self.writer.marked > marked:
            self._desk.upkeep.log_grew_much(self.key)
        return not self.writer.waiting_bytes


class Desk:
    def __init__(self, upkeep: Upkeep) -> None:
        self.upkeep = upkeep
        self.logs: dict[LogKey, OpenLog] = {}
        self._unflushed: set[OpenLog] = set()
        self._flush_wanted = asyncio.Event()
        self._announcing: dict[str, asyncio.Task] = {}
        self._unannounced: set[str] = set()

    @asynccontextmanager
    async def open(self, job_id: str, attempt: int) -> AsyncIterator[OpenLog]:
        """When the block ends without an error, all that it appended is stored."""
        key = (job_id, attempt)
        if key not in self.logs:
            self.logs[key] = OpenLog(self, job_id, attempt)
            self.upkeep.log_opened(key)
        log = self.logs[key]
        log.followers += 1
        try:
            yield log
            await log.wait_until_stored()
        finally:
            log.followers -= 1
            if not log.followers:
                self._unflushed.discard(self.logs.pop(key))
                self.upkeep.log_closed(key)

    def flush_soon(self, log: OpenLog) -> None:
        self._unflushed.add(log)
        self._flush_wanted.set()

    def announce(self, job_id: str) -> None:
        self._unannounced.add(job_id)
        if job_id not in self._announcing:
            self._announcing[job_id] = asyncio.create_task(self._announce(job_id))

    async def run(self) -> None:
        """A line after a quiet spell is stored at once; those that follow it, in batches."""
        while await self._flush_wanted.wait():
            self._flush_wanted.clear()
            self._unflushed = {log for log in self._unflushed if not log.flush()}
            if self._unflushed:
                self._flush_wanted.set()
            await asyncio.sleep(RETRY_SECONDS if self._unflushed else FLUSH_SECONDS)

    async def _announce(self, job_id: str) -> None:
        while job_id in self._unannounced:
            self._unannounced.remove(job_id)
            await ahint(hint_group(job_id))
            await asyncio.sleep(FLUSH_SECONDS / 2)
        del self._announcing[job_id]
