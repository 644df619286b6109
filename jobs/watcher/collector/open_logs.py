"""The logs that are open for writing: flushing them, telling viewers, and waiting out a full disk."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from core.broadcasts import abroadcast
from core.disk import require_room
from jobs.logs import broadcast_group
from jobs.logs.masking import Masker
from jobs.logs.store import Source, Writer, attempt_dir, root
from jobs.logs.store.writer import segment_bytes
from jobs.watcher.collector.maintenance import LogKey, LogMaintenance
from jobs.watcher.collector.splitter import Splitter

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.03
RETRY_SECONDS = 2.0
MAX_WAITING_BYTES = 1024 * 1024


class OpenLog(Writer):
    """A writer that flushes by itself: a line after a quiet spell at once, those that follow in batches."""

    def __init__(self, key: LogKey, masker: Masker, maintenance: LogMaintenance) -> None:
        super().__init__(attempt_dir(*key))
        self.followers = 0
        self.stalled = False  # The last flush failed.
        self._key, self._masker, self._maintenance = key, masker, maintenance
        self._flush_wanted = False
        self._flushing: asyncio.Task | None = None
        self._allowed_bytes = 2 * segment_bytes()  # What may be stored before the cap is looked at.
        self._cap_lock = asyncio.Lock()

    def splitter(self, rank: int, source: Source, wrapper_follows: bool = False) -> Splitter:
        return Splitter(self, self._masker, rank, source, wrapper_follows)

    def append(self, rank: int, source: Source, texts: list[bytes], times: list[int]) -> None:
        super().append(rank, source, texts, times)
        self._flush_wanted = True
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush_in_batches())

    async def wait_for_room(self) -> None:
        """Hold a follower back while the disk or the cap has no room. Its source keeps the rest."""
        if self.stalled or self.waiting_bytes > MAX_WAITING_BYTES:
            await self.wait_until_stored()
            await asyncio.sleep(0)  # A source that always has more would starve the others.
        if self.stored_bytes > self._allowed_bytes:
            # The cap drops only what the curves have read, so a log at its cap grows at their pace.
            async with self._cap_lock:
                while (stored := self.stored_bytes) > self._allowed_bytes:
                    self._allowed_bytes = stored + await self._maintenance.trim(self._key)

    async def wait_until_stored(self) -> None:
        while not self._try_flush():
            await asyncio.sleep(RETRY_SECONDS)

    async def _flush_in_batches(self) -> None:
        while self._flush_wanted:
            # Once the log is closed, another writer may have its files.
            self._flush_wanted = self.followers > 0 and not self._try_flush()
            await abroadcast(broadcast_group(self._key[0]))
            await asyncio.sleep(RETRY_SECONDS if self.stalled else FLUSH_SECONDS)

    def _try_flush(self) -> bool:
        """Flush, and return whether all lines are stored."""
        checkpointed = self.checkpointed
        try:
            if self.waiting_bytes:
                require_room(root(), self.waiting_bytes)
            self.flush()
        except OSError as error:
            if not self.stalled:
                logger.error("The log of job %s cannot be stored, and waits: %s", self._key[0], error)
        self.stalled = self.waiting_bytes > 0
        if self.stalled or self.checkpointed > checkpointed:
            self._maintenance.due.add(self._key)
        return not self.stalled


class OpenLogs:
    """Gives all instances of an attempt the same writer."""

    def __init__(self, maintenance: LogMaintenance, secrets_of: Callable[..., Awaitable[set[str]]]) -> None:
        self._maintenance, self._secrets_of = maintenance, secrets_of
        self._logs: dict[LogKey, OpenLog] = {}
        self._opening = asyncio.Lock()

    @property
    def any_stalled(self) -> bool:
        return any(log.stalled for log in self._logs.values())

    @asynccontextmanager
    async def open(self, key: LogKey) -> AsyncIterator[OpenLog]:
        """Lend a log to a follower. When the block ends without an error, all that it appended is stored."""
        async with self._opening:
            if key not in self._logs:
                self._logs[key] = OpenLog(key, Masker(await self._secrets_of(*key)), self._maintenance)
                self._maintenance.log_opened(key)
        log = self._logs[key]
        log.followers += 1
        try:
            yield log
            await log.wait_until_stored()
            if log.followers == 1 and log.end:
                with suppress(OSError):  # They show a reader where the log should end.
                    log.save_checkpoints()
        finally:
            log.followers -= 1
            if not log.followers:
                del self._logs[key]
                self._maintenance.log_closed(key)
