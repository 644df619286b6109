"""The logs that are open for writing: flushing them, telling viewers, and waiting out a full disk."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from core.broadcasts import abroadcast
from core.disk import require_room
from jobs.logs import broadcast_group
from jobs.logs.masking import Masker
from jobs.logs.redraws import ERASE_LINE, MAX_FRAME_LINES
from jobs.logs.store import Fenced, Source, Writer, attempt_dir
from jobs.logs.store.writer import segment_bytes
from jobs.watcher.collector.maintenance import LogKey, LogMaintenance
from jobs.watcher.collector.splitter import Splitter
from jobs.watcher.disk import on_disk

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.03
MANY_LOGS, SHARED_FLUSH_SECONDS = 1000, 0.1
RETRY_SECONDS = 2.0
MAX_WAITING_BYTES = 1024 * 1024


class LogSettings(NamedTuple):
    secrets: set[str]
    is_copied: bool  # To a log path.


class OpenLog(Writer):
    """A writer that flushes by itself: a line after a quiet spell at once, those that follow in batches.

    It is made in a thread, like all that touches its files. Its other methods are for the event loop.
    """

    def __init__(
        self,
        key: LogKey,
        masker: Masker,
        maintenance: LogMaintenance,
        on_fenced: Callable[[LogKey], None],
        wait_for_others: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(attempt_dir(*key))
        self.stalled = False  # The last flush failed.
        self.closed = False
        self.printed_at = 0  # The time of a program's last line, until one of them draws a display.
        self._has_display = False
        self._key, self._masker, self._maintenance, self._on_fenced = key, masker, maintenance, on_fenced
        self._wait_for_others = wait_for_others
        self._flushing: asyncio.Task | None = None
        self._confirmed = self.end  # The lines before it were stored while the fence held.
        self._allowed_bytes = 2 * segment_bytes()  # What may be stored before the cap is looked at.
        self._cap_lock, self._flush_lock = asyncio.Lock(), asyncio.Lock()

    def splitter(self, rank: int, source: Source, wrapper_follows: bool = False) -> Splitter:
        return Splitter(self, self._masker, rank, source, wrapper_follows)

    def append(self, rank: int, source: Source, texts: list[bytes], times: list[int]) -> None:
        super().append(rank, source, texts, times)
        if source == Source.PROGRAM and not self._has_display:
            self._has_display = ERASE_LINE in b"".join(texts[-MAX_FRAME_LINES:])
            self.printed_at = 0 if self._has_display else times[-1]
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush_in_batches())

    async def wait_for_room(self) -> None:
        """Hold a follower back while the disk or the cap has no room. Its source keeps the rest."""
        if self.stalled or self.waiting_bytes > MAX_WAITING_BYTES:
            await self.wait_until_stored()
        if self.stored_bytes > self._allowed_bytes:
            # The cap drops only what the curves have read, so a log at its cap grows at their pace.
            async with self._cap_lock:
                while (stored := self.stored_bytes) > self._allowed_bytes:
                    self._allowed_bytes = stored + await self._maintenance.trim(self._key)

    async def wait_until_stored(self) -> None:
        """Raises `Fenced`."""
        cursor = self.appended
        while not await self._store_until(cursor):
            await asyncio.sleep(RETRY_SECONDS)

    async def _flush_in_batches(self) -> None:
        announced = -1
        try:
            await self._wait_for_others()
            while announced < self.appended and not self.closed:
                await self._store_until(self.appended)
                announced = self._confirmed
                await abroadcast(broadcast_group(self._key[0]))
                await asyncio.sleep(RETRY_SECONDS if self.stalled else FLUSH_SECONDS)
        except Fenced:
            if not self.closed:
                self._on_fenced(self._key)
        finally:
            self._flushing = None

    async def _store_until(self, cursor: int) -> bool:
        """Flush unless the lines before a cursor are stored, and return whether they are."""
        async with self._flush_lock:
            if self._confirmed >= cursor:
                return True
            checkpointed, appended = self.checkpointed, self.appended
            self.end_batch()
            try:
                await on_disk(self._store_if_there_is_room)
            except OSError as error:
                if not self.stalled:
                    logger.error("The log of job %s cannot be stored, and waits: %s", self._key[0], error)
                self.stalled = True
            else:
                self.stalled, self._confirmed = False, appended
            if self.stalled or self.checkpointed > checkpointed:
                self._maintenance.due.add(self._key)
            return not self.stalled

    def _store_if_there_is_room(self) -> None:
        require_room(self.directory, self.waiting_bytes)
        self.store()


class OpenLogs:
    """Gives all instances of an attempt the same writer."""

    def __init__(
        self,
        maintenance: LogMaintenance,
        settings_of: Callable[[LogKey], Awaitable[LogSettings]],
        on_fenced: Callable[[LogKey], None],
    ) -> None:
        self._maintenance, self._settings_of = maintenance, settings_of
        self._for_each_log = maintenance, on_fenced, self._wait_for_others
        self._logs: dict[LogKey, asyncio.Task[OpenLog]] = {}
        self._followers: dict[LogKey, int] = {}
        self._unwritable: set[LogKey] = set()

    @property
    def any_stalled(self) -> bool:
        return bool(self._unwritable) or any(log.stalled for log in map(_opened, self._logs.values()) if log)

    def printed_at(self, key: LogKey) -> float:
        """Return when its programs last printed news, in seconds since 1970. 0: only its files can tell."""
        log = _opened(self._logs[key]) if key in self._logs else None
        return log.printed_at / 1e9 if log else 0

    @asynccontextmanager
    async def open(self, key: LogKey) -> AsyncIterator[OpenLog]:
        """Lend a log to a follower. When the block ends without an error, all that it appended is stored."""
        if key not in self._logs:
            self._logs[key] = asyncio.create_task(self._open(key))
        self._followers[key] = self._followers.get(key, 0) + 1
        try:
            log = await asyncio.shield(self._logs[key])
            yield log
            await log.wait_until_stored()
            if self._followers[key] == 1 and log.end:
                log.end_batch(with_checkpoints=True)  # They show a reader where the log should end.
                with suppress(OSError):
                    await on_disk(log.store)
        finally:
            self._followers[key] -= 1
            if not self._followers[key]:
                await self._close(key)

    async def _wait_for_others(self) -> None:
        """Have thousands of quiet logs flush at the same moments, and share the cost of waking threads."""
        if len(self._logs) > MANY_LOGS:
            await asyncio.sleep(SHARED_FLUSH_SECONDS - time.monotonic() % SHARED_FLUSH_SECONDS)

    async def _open(self, key: LogKey) -> OpenLog:
        settings = await self._settings_of(key)
        masker = Masker(settings.secrets)
        while True:
            try:
                log = await on_disk(OpenLog, key, masker, *self._for_each_log)
            except OSError as error:
                if key not in self._unwritable:
                    logger.error("The log of job %s cannot be opened, and waits: %s", key[0], error)
                self._unwritable.add(key)
                self._maintenance.due.add(key)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self._unwritable.discard(key)
                self._maintenance.log_opened(key, settings.is_copied)
                return log

    async def _close(self, key: LogKey) -> None:
        del self._followers[key]
        self._unwritable.discard(key)
        (opening := self._logs.pop(key)).cancel()
        if log := _opened(opening):
            log.closed = True
            self._maintenance.log_closed(key)
            await asyncio.shield(on_disk(log.close))


def _opened(opening: asyncio.Task[OpenLog]) -> OpenLog | None:
    return opening.result() if opening.done() and not (opening.cancelled() or opening.exception()) else None
